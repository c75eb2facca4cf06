use std::collections::HashSet;
use std::path::{Path, PathBuf};

use lungaug_core::{Augmented, HasRemedy, Partners, Pipeline, Record, Sample, Seed};
use lungaug_io::{Format, Outputs};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::copy_writer::{CopyWriter, Stems};
use super::stale::{StaleFiles, files_in, image_stem};
use super::{Destination, Inputs, USUAL_MEMORY, Written, condensed};
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

pub(super) const MOST_COPIES: usize = 100_000;
/// Making a copy takes up to this many bytes for each voxel.
const BYTES_A_VOXEL: usize = 16;

/// What to do to an image.
#[derive(Clone, Debug)]
pub struct Augmentation {
    /// The steps.
    pub pipeline: Pipeline,
    /// How many copies to spread the first such step over. With none, there is one, drawn at random.
    pub copies: Option<usize>,
    /// With none, a fresh one is taken and reported.
    pub seed: Option<u64>,
}

/// How [`augment`] writes.
#[derive(Clone, Copy, Debug)]
pub struct AugmentOptions {
    /// With none, the input's format.
    pub format: Option<Format>,
    /// The bytes that scans and copies may take when they are worked on side by side. One at a time is always allowed.
    pub memory: usize,
}

impl Default for AugmentOptions {
    fn default() -> Self {
        Self { format: None, memory: USUAL_MEMORY }
    }
}

/// The version of the files that say how copies were made.
pub(super) const RECORD_FORMAT: u32 = 1;

/// The file that says how the copies of one image were made.
#[derive(Serialize, Deserialize)]
struct RecordFile {
    format: u32,
    seed: u64,
    copies: Vec<Record>,
}

impl Augmentation {
    pub(super) fn count(&self, most: usize) -> Result<usize> {
        let count = self.copies.unwrap_or(1);
        if (1..=most).contains(&count) {
            Ok(count)
        } else {
            Err(Error::usage(format!("{count} copies were asked for; ask for 1 to {most}")))
        }
    }

    /// Hands each copy with its number to `finish`, on several threads. Gives the results in order.
    pub(super) fn for_each_copy<T: Send>(
        &self,
        sample: &Sample,
        partners: Option<&dyn Partners>,
        (seed, memory): (Seed, usize),
        finish: impl Fn(usize, lungaug_core::Result<Augmented>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Some(count) = self.copies else {
            return Ok(vec![finish(0, self.pipeline.apply(sample.borrowed(), partners, seed))?]);
        };
        let (copies, at_once) = (
            self.pipeline.copies(sample, partners, count, seed),
            (memory / BYTES_A_VOXEL / sample.image().values().len()).max(1),
        );
        let mut results = Vec::with_capacity(count);
        for first in (0..count).step_by(at_once) {
            let numbers = (first..count.min(first + at_once)).into_par_iter();
            results.extend(numbers.map(|number| finish(number, copies.get(number))).collect::<Result<Vec<_>>>()?);
        }
        Ok(results)
    }
}

/// Writes augmented copies of an image and its mask into a folder, with a record of what was drawn.
///
/// Copies are float32 where the format allows, since rounding erases much of a small noise. Their names sort in the
/// order in which they were spread.
pub fn augment(
    inputs: &Inputs,
    augmentation: &Augmentation,
    destination: &Destination,
    options: AugmentOptions,
    listener: Listener,
) -> Result<Written> {
    let (count, seed) = (augmentation.count(MOST_COPIES)?, augmentation.seed.unwrap_or_else(Seed::entropy));
    let (stem, own_format) = Format::for_result_of(&inputs.image);
    let format = options.format.unwrap_or(own_format);
    let copy_stem = |number: usize| copy_stem(&stem, number, count);
    let (scan, partner) = inputs.read(&augmentation.pipeline)?;
    let outputs = Outputs::new(&destination.path, destination.replace, inputs.paths())?;
    (0..count).try_for_each(|number| outputs.claim(format!("{}.{}", copy_stem(number), format.ending())).map(drop))?;
    let record_name = format!("{stem}_record.json");
    outputs.claim(&record_name)?;

    let writer =
        CopyWriter::new(&outputs, &scan, format, &inputs.read_options).map_err(|fault| fault.at(&inputs.image))?;
    listener(Progress::Stage("augmenting", count));
    let copies = augmentation.for_each_copy(
        &scan.sample,
        partner.as_ref().map(|partner| partner as _),
        (Seed::new(seed), options.memory),
        |number, copy| {
            let Augmented { sample, record } = copy.map_err(|error| in_file(&inputs.image, error.to_message()))?;
            let stems = Stems { image: copy_stem(number), mask: Some(copy_stem(number) + "_mask"), lungs: None };
            let written = writer.write(&sample, stems)?;
            listener(Progress::Advanced);
            Ok((written, record))
        },
    )?;

    let (copies, records): (Vec<Written>, Vec<Record>) = copies.into_iter().unzip();
    let earlier = earlier_copies(&destination.path, &record_name, &stem);
    let records = serde_json::to_vec_pretty(&RecordFile { format: RECORD_FORMAT, seed, copies: records })
        .expect("it is plain data");
    let files: Vec<PathBuf> =
        copies.iter().flat_map(|copy| copy.files.clone()).chain([outputs.bytes(record_name, records)?]).collect();
    let stale = StaleFiles::among(earlier, &files, inputs.paths());
    outputs.commit()?;
    stale.remove()?;
    let warnings = scan.warnings.iter().cloned().chain(copies.into_iter().flat_map(|copy| copy.warnings)).collect();
    Ok(Written { files, seed: Some(seed), warnings: condensed(warnings) })
}

/// The name of a copy, counted from 0, of `count`.
fn copy_stem(stem: &str, number: usize, count: usize) -> String {
    format!("{stem}_{:01$}", number + 1, count.to_string().len())
}

/// The copies of an image, with their masks, that an earlier command wrote into `folder`, going by its record.
fn earlier_copies(folder: &Path, record_name: &str, stem: &str) -> Vec<PathBuf> {
    let bytes = std::fs::read(folder.join(record_name)).unwrap_or_default();
    let count = serde_json::from_slice(&bytes).map_or(0, |earlier: RecordFile| earlier.copies.len());
    let stems: HashSet<String> = (0..count).map(|number| copy_stem(stem, number, count)).collect();
    let is_earlier =
        |file: &PathBuf| image_stem(file).is_some_and(|own| stems.contains(own.strip_suffix("_mask").unwrap_or(&own)));
    files_in(folder).into_iter().filter(is_earlier).collect()
}
