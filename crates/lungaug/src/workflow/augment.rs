use std::path::PathBuf;

use lungaug_core::{Augmented, Labels, Partners, Pipeline, Record, Sample, Seed, Voxels};
use lungaug_io::{Element, Format, Outputs, Scan, Values, Warning};
use rayon::prelude::*;
use serde::Serialize;

use super::{Destination, Inputs, Written, condensed};
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

const MOST_COPIES: usize = 100_000;
/// Copies are made side by side only while they hold this many voxels in all.
const VOXELS_AT_ONCE: usize = 1 << 27;
/// Rounding is reported when it leaves this share of the changed pixels as they were.
const ERASED_SHARE: f64 = 0.25;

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
#[derive(Clone, Copy, Debug, Default)]
pub struct AugmentOptions {
    /// With none, the input's format.
    pub format: Option<Format>,
}

/// The file that says how the copies were made.
#[derive(Serialize)]
struct Records {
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
            Err(Error::Usage(format!("{count} copies were asked for; ask for 1 to {most}")))
        }
    }

    /// Hands each copy with its number to `finish`, on several threads. Gives the results in order.
    pub(super) fn for_each_copy<T: Send>(
        &self,
        sample: &Sample,
        partners: Option<&dyn Partners>,
        seed: Seed,
        finish: impl Fn(usize, lungaug_core::Result<Augmented>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let Some(count) = self.copies else {
            return Ok(vec![finish(0, self.pipeline.apply(sample.borrowed(), partners, seed))?]);
        };
        let (copies, at_once) = (
            self.pipeline.copies(sample, partners, count, seed),
            (VOXELS_AT_ONCE / sample.image().values().len()).max(1),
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
    let copy_stem = |number: usize| format!("{stem}_{:01$}", number + 1, count.to_string().len());
    let (scan, partner) = inputs.read(&augmentation.pipeline)?;
    let outputs = Outputs::new(&destination.path, destination.replace, inputs.paths())?;
    (0..count).try_for_each(|number| outputs.claim(format!("{}.{}", copy_stem(number), format.ending())).map(drop))?;
    let record_name = format!("{stem}_record.json");
    outputs.claim(&record_name)?;

    listener(Progress::Stage("augmenting", count));
    let copies = augmentation.for_each_copy(
        &scan.sample,
        partner.as_ref().map(|partner| partner as _),
        Seed::new(seed),
        |number, copy| {
            let Augmented { sample, record } = copy.map_err(|error| in_file(&inputs.image, error))?;
            let written = write_copy(&outputs, &scan, &sample, &copy_stem(number), format)?;
            listener(Progress::Advanced);
            Ok((written, record))
        },
    )?;

    let (copies, records): (Vec<Written>, _) = copies.into_iter().unzip();
    let records =
        serde_json::to_vec_pretty(&Records { format: 1, seed, copies: records }).expect("records are plain data");
    let files =
        copies.iter().flat_map(|copy| copy.files.clone()).chain([outputs.bytes(record_name, records)?]).collect();
    outputs.commit()?;
    let warnings = scan.warnings.iter().cloned().chain(copies.into_iter().flat_map(|copy| copy.warnings)).collect();
    Ok(Written { files, seed: Some(seed), warnings: condensed(warnings) })
}

fn write_copy(outputs: &Outputs, source: &Scan, copy: &Sample, stem: &str, format: Format) -> Result<Written> {
    let (geometry, mut written) = (source.geometry_of(copy), Written::default());
    let write = |suffix: &str, values: &Values, format: Format| -> Result<PathBuf> {
        Ok(outputs.image(format!("{stem}{suffix}.{}", format.ending()), values, &geometry)?)
    };
    let image = if format == Format::Png {
        rounded(source, copy, &mut written.warnings)?
    } else {
        Values::F32(copy.image().borrowed())
    };
    written.files.push(write("", &image, format)?);
    if let Some(labels) = copy.labels() {
        written.files.push(write("_mask", &Values::U8(labels.hard()), format)?);
    }
    if let Some(Labels::Soft(soft)) = copy.labels() {
        for (label, shares) in soft.iter() {
            let format = if format == Format::Png { Format::Npy } else { format };
            written.files.push(write(&format!("_share{label}"), &Values::F32(shares.borrowed()), format)?);
        }
    }
    Ok(written)
}

/// The copy in its source's bit depth, saturated at the ends as the source is.
fn rounded(source: &Scan, copy: &Sample, warnings: &mut Vec<Warning>) -> Result<Values<'static>> {
    const REMEDY: &str = "--format npy keeps every value";
    let most = if source.element == Element::U8 { 255.0 } else { 65535.0 };
    let (scale, own) = (copy.scale, source.sample.scale);
    let is_rescaled = scale.span() < own.span() / 20.0 || scale.floor < -scale.span() / 4.0;
    if is_rescaled || own.floor < 0.0 || !matches!(source.element, Element::U8 | Element::U16 | Element::I16) {
        return Err(Error::Usage(format!(
            "a PNG cannot hold values from {} to {}; {REMEDY}",
            scale.floor, scale.ceiling
        )));
    }
    let (before, after) = (source.sample.image(), copy.image());
    let whole: Voxels<f32> = after.map(|value| value.round().clamp(0.0, most));
    let clipped = after.values().iter().filter(|value| !(-0.5..most + 0.5).contains(*value)).count();
    if clipped > 0 {
        warnings.push(Warning::new(
            "clipped",
            format!("{clipped} pixels left the PNG's range of 0 to {most} and were clipped; {REMEDY}"),
        ));
    }
    let changed =
        |image: &Voxels<f32>| image.values().iter().zip(before.values()).filter(|(new, old)| new != old).count() as f64;
    let erased = if after.shape() == before.shape() { 1.0 - changed(&whole) / changed(after) } else { 0.0 };
    if erased > ERASED_SHARE {
        let message = format!(
            "rounding to whole numbers erased the change in {:.0}% of the changed pixels; {REMEDY}",
            100.0 * erased
        );
        warnings.push(Warning::new("change_erased", message));
    }
    Ok(if source.element == Element::U8 {
        Values::U8(whole.map(|value| value as u8))
    } else {
        Values::U16(whole.map(|value| value as u16))
    })
}
