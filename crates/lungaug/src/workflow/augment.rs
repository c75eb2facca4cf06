//! `augment` on one image: writes augmented copies, and a record of their random parameters.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lungaug_core::{Augmented, HasRemedy, Partners, Pipeline, Record, Sample, Seed};
use lungaug_io::{Format, Outputs};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::copy_writer::{CopyWriter, Stems};
use super::stale::{StaleFiles, files_in, image_stem};
use super::{DEFAULT_MEMORY, Destination, Inputs, Written, condense_warnings};
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

pub(super) const MAX_COPIES: usize = 100_000;
/// An upper bound on the memory that making one copy takes.
const BYTES_PER_VOXEL: usize = 16;

/// A pipeline, with the number of copies to make and their seed.
#[derive(Clone, Debug)]
pub struct Augmentation {
    /// The augmentation pipeline.
    pub pipeline: Pipeline,
    /// The number of copies, over which the first `eta`, `gamma` or elastic shift is spread evenly. With `None`, there
    /// is one copy, and all its parameters are random.
    pub copies: Option<usize>,
    /// The random seed. With `None`, a fresh one is taken and reported.
    pub seed: Option<u64>,
}

/// The output format and the memory budget of [`augment`].
#[derive(Clone, Copy, Debug)]
pub struct AugmentOptions {
    /// The output format. By default it is the input's.
    pub format: Option<Format>,
    /// The memory budget in bytes for the scans and copies that are processed in parallel. One is always allowed.
    pub memory: usize,
}

impl Default for AugmentOptions {
    fn default() -> Self {
        Self { format: None, memory: DEFAULT_MEMORY }
    }
}

/// The format version of the record files.
pub(super) const RECORD_FORMAT: u32 = 1;

/// The record file: the seed, and the random parameters of each copy.
#[derive(Serialize, Deserialize)]
struct RecordFile {
    format: u32,
    seed: u64,
    copies: Vec<Record>,
}

impl Augmentation {
    /// The number of copies, which must be from 1 to `max`.
    pub(super) fn count(&self, max: usize) -> Result<usize> {
        let requested = self.copies.unwrap_or(1);
        if (1..=max).contains(&requested) { Ok(requested) } else { Err(Error::CopyCount { requested, max }) }
    }

    /// Makes the copies in parallel, as many at once as fit in `memory` bytes, and passes each with its index to
    /// `finish`. Returns the results in order.
    pub(super) fn for_each_copy<T: Send>(
        &self,
        sample: &Sample,
        partners: Option<&dyn Partners>,
        seed: Seed,
        memory: usize,
        finish: impl Fn(usize, lungaug_core::Result<Augmented>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Some(count) = self.copies else {
            return Ok(vec![finish(0, self.pipeline.apply(sample.borrowed(), partners, seed))?]);
        };
        let copies = self.pipeline.copies(sample, partners, count, seed);
        let chunk_size = (memory / BYTES_PER_VOXEL / sample.image().values().len()).max(1);
        let mut results = Vec::with_capacity(count);
        for first in (0..count).step_by(chunk_size) {
            let indices = (first..count.min(first + chunk_size)).into_par_iter();
            results.extend(indices.map(|index| finish(index, copies.get(index))).collect::<Result<Vec<_>>>()?);
        }
        Ok(results)
    }
}

/// Writes augmented copies of an image and its mask into a folder, with a record of the random parameters.
///
/// Copies are float32 where the format allows, since rounding erases much of a small noise. Their numbers are
/// zero-padded, so that the names sort in order.
pub fn augment(
    inputs: &Inputs,
    augmentation: &Augmentation,
    destination: &Destination,
    options: AugmentOptions,
    listener: Listener,
) -> Result<Written> {
    let count = augmentation.count(MAX_COPIES)?;
    let seed = augmentation.seed.unwrap_or_else(Seed::entropy);
    let (stem, input_format) = Format::for_result_of(&inputs.image);
    let format = options.format.unwrap_or(input_format);
    let (scan, partner) = inputs.read(&augmentation.pipeline)?;

    let outputs = Outputs::new(&destination.path, destination.replace, inputs.paths())?;
    for index in 0..count {
        outputs.claim(format!("{}.{}", copy_stem(&stem, index, count), format.ending()))?;
    }
    let record_name = format!("{stem}_record.json");
    outputs.claim(&record_name)?;

    let writer =
        CopyWriter::new(&outputs, &scan, format, &inputs.read_options).map_err(|fault| fault.at(&inputs.image))?;
    let write_copy = |index: usize, copy: lungaug_core::Result<Augmented>| {
        let Augmented { sample, record } = copy.map_err(|error| in_file(&inputs.image, error.to_message()))?;
        let image = copy_stem(&stem, index, count);
        let written = writer.write(&sample, Stems { mask: Some(format!("{image}_mask")), image, lungs: None })?;
        listener(Progress::Advanced);
        Ok((written, record))
    };
    listener(Progress::Stage("augmenting", count));
    let partners = partner.as_ref().map(|partner| partner as &dyn Partners);
    let copies = augmentation.for_each_copy(&scan.sample, partners, Seed::new(seed), options.memory, write_copy)?;

    let mut files = Vec::new();
    let mut warnings = scan.warnings.clone();
    let mut record_file = RecordFile { format: RECORD_FORMAT, seed, copies: Vec::new() };
    for (written, record) in copies {
        files.extend(written.files);
        warnings.extend(written.warnings);
        record_file.copies.push(record);
    }
    let earlier = earlier_copies(&destination.path, &record_name, &stem);
    files.push(outputs.bytes(record_name, serde_json::to_vec_pretty(&record_file).expect("it is plain data"))?);

    let stale = StaleFiles::among(earlier, &files, inputs.paths());
    outputs.commit()?;
    stale.remove()?;
    Ok(Written { files, seed: Some(seed), warnings: condense_warnings(warnings) })
}

/// The file stem of the copy with this index: `ct_01` for the first of ten.
fn copy_stem(stem: &str, index: usize, count: usize) -> String {
    let digits = count.to_string().len();
    format!("{stem}_{:0digits$}", index + 1)
}

/// The copies of an image and their masks that an earlier call wrote into `folder`, according to its record.
fn earlier_copies(folder: &Path, record_name: &str, stem: &str) -> Vec<PathBuf> {
    let bytes = std::fs::read(folder.join(record_name)).unwrap_or_default();
    let count = serde_json::from_slice(&bytes).map_or(0, |earlier: RecordFile| earlier.copies.len());
    let stems: HashSet<String> = (0..count).map(|index| copy_stem(stem, index, count)).collect();
    let is_earlier_copy = |file: &PathBuf| {
        image_stem(file).is_some_and(|stem| stems.contains(stem.strip_suffix("_mask").unwrap_or(&stem)))
    };
    files_in(folder).into_iter().filter(is_earlier_copy).collect()
}
