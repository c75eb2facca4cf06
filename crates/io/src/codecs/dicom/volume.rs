//! Decodes the slices of a series into one volume of rescaled values.

use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::{UnitSource, Units, Voxels, Warning, counted};
use rayon::prelude::*;

use super::pixels::Pixels;
use super::series::{Series, Slice};
use crate::data_type::{DataType, Float};
use crate::error::{At, Fault, Result};
use crate::image::Image;
use crate::raw::zeroed;

const AIR_HU: f32 = -1024.0;
/// Padding with one of these values may be tissue too.
const TISSUE_HU: std::ops::Range<f64> = -1000.0..3072.0;
/// A series with no more distinct values than this may be a mask, whose empty slices are ordinary.
const MAX_MASK_VALUES: usize = 32;

/// A slice and its part of the volume.
struct Job<'a, T> {
    slice: &'a Slice,
    values: &'a mut [T],
    /// Set if all its stored values are zero.
    is_blank: &'a mut bool,
}

pub fn read<T: Float>(series: &Series, path: &Path) -> Result<Image<T>> {
    let header = series.header();
    let slices = series.distinct().at(path)?;
    let shape = series.shape(&slices);
    let (space, mut warnings) = series.space(&slices).at(path)?;
    if header.frames.len() > 1 {
        // One file may claim the whole volume, so see that it holds it before making room.
        Pixels::with(header, |_| Ok(())).at(&header.path)?;
    }
    let mut values: Vec<T> = zeroed(shape).at(path)?;
    let mut blank = vec![false; slices.len()];

    let mut by_file = BTreeMap::<&Path, Vec<Job<T>>>::new();
    for ((slice, values), is_blank) in slices.iter().zip(values.chunks_mut(shape[1] * shape[2])).zip(&mut blank) {
        by_file.entry(&slice.header.path).or_default().push(Job { slice, values, is_blank });
    }
    by_file.into_par_iter().try_for_each(|(file, jobs)| decode(jobs).at(file))?;
    if blank.contains(&true) && !may_be_mask(&values) {
        warnings.extend(check_blank_slices(&slices, &blank)?);
    }

    let mut image = Image::new(Voxels::new(shape, values), header.storage.element()).with_header(space, warnings);
    image.stated_units = slices[0].frame.is_hu.map(|is_hu| Units { is_hu, source: UnitSource::File });
    image.is_series = slices.len() > 1;
    Ok(image)
}

/// Decodes the frames of one file.
fn decode<T: Float>(jobs: Vec<Job<T>>) -> Result<(), Fault> {
    let slice = jobs[0].slice;
    Pixels::with(&slice.header, |pixels| {
        jobs.into_par_iter().try_for_each(|job| {
            let stored = pixels.frame(job.slice.index)?;
            *job.is_blank = stored.iter().all(|&value| value == 0);
            rescale(job.slice, &stored, job.values);
            Ok(())
        })
    })
}

fn may_be_mask<T: Float>(values: &[T]) -> bool {
    let mut distinct = Vec::new();
    values.chunk_by(|a, b| a == b).all(|run| {
        if !distinct.contains(&run[0]) {
            distinct.push(run[0]);
        }
        distinct.len() <= MAX_MASK_VALUES
    })
}

/// No scanner gives a slice of zeros, so a failed copy left it. Only resampling pads the ends of a series with them.
fn check_blank_slices(slices: &[&Slice], blank: &[bool]) -> Result<Option<Warning>> {
    let first_real = blank.iter().position(|is_blank| !is_blank).unwrap_or(0);
    let last_real = blank.iter().rposition(|is_blank| !is_blank).unwrap_or(0);
    let may_be_padding =
        |z: usize| !(first_real..=last_real).contains(&z) && slices[z].header.image_type.contains("DERIVED");
    if let Some(z) = (0..slices.len()).find(|&z| blank[z] && !may_be_padding(z)) {
        let text = "its pixels are all zero, amid slices that hold an image; copy or export it again, or remove it";
        return Err(Fault::content(text).at(&slices[z].header.path));
    }
    let count = counted(blank.iter().filter(|&&is_blank| is_blank).count(), "slices");
    Ok(Some(Warning::new("blank_slices", format!("it has {count} of zeros at its ends, which hold no image"))))
}

/// Applies the slope and the intercept, and turns declared padding into air.
fn rescale<T: Float>(slice: &Slice, stored: &[i32], out: &mut [T]) {
    let storage = &slice.header.storage;
    let slope = slice.frame.slope;
    let intercept = slice.frame.intercept;
    if storage.element() == DataType::U32 && stored.iter().any(|&value| value < 0) {
        for (out, &value) in out.iter_mut().zip(stored) {
            *out = T::nearest(f64::from(value as u32) * slope + intercept);
        }
        return;
    }
    let rescaled = |value: i32| f64::from(value) * slope + intercept;
    let air = T::from(AIR_HU);
    let padding = storage.padding.filter(|_| slice.frame.is_hu.unwrap_or(intercept < -500.0));
    let [low, high] = padding.unwrap_or([i32::MAX, i32::MIN]);
    let is_padding = |value: i32| (value >= low) & (value <= high);
    let is_ambiguous = padding.is_some_and(|ends| ends.iter().any(|&end| TISSUE_HU.contains(&rescaled(end))));
    lungaug_core::vectorised!(_ => for (out, &value) in out.iter_mut().zip(stored) {
        *out = if is_padding(value) & !is_ambiguous { air } else { T::nearest(rescaled(value)) };
    });
    if is_ambiguous {
        // What was not scanned lies around the field of view, so it reaches each row from its ends.
        for (out, row) in out.chunks_mut(storage.size[1]).zip(stored.chunks(storage.size[1])) {
            out[..row.iter().take_while(|&&value| is_padding(value)).count()].fill(air);
            out[row.len() - row.iter().rev().take_while(|&&value| is_padding(value)).count()..].fill(air);
        }
    }
}
