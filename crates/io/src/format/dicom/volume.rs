use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::Voxels;
use rayon::prelude::*;

use super::pixels::Pixels;
use super::series::{Series, Slice};
use crate::error::At;
use crate::raw::zeroed;
use crate::{Image, Result};

const AIR_HU: f32 = -1024.0;
/// Padding with one of these values may be tissue too.
const TISSUE_HU: std::ops::Range<f32> = -1000.0..3072.0;

pub fn read(series: &Series, path: &Path) -> Result<Image> {
    let (slices, header) = (series.distinct().at(path)?, series.header());
    let (shape, (space, warning)) =
        ([slices.len(), header.storage.size[0], header.storage.size[1]], series.space(&slices).at(path)?);
    if header.frames.len() > 1 {
        // One file may claim the whole volume, so see that it holds it before making room.
        Pixels::with(header, |_| Ok(())).at(&header.path)?;
    }
    let mut values = zeroed(shape).at(path)?;

    let mut by_file = BTreeMap::<&Path, Vec<(&Slice, &mut [f32])>>::new();
    for (slice, out) in slices.iter().zip(values.chunks_mut(shape[1] * shape[2])) {
        by_file.entry(&slice.header.path).or_default().push((slice, out));
    }
    let decode = |(file, frames): (&Path, Vec<(&Slice, &mut [f32])>)| {
        let header = frames[0].0.header.clone();
        Pixels::with(&header, |pixels| {
            frames
                .into_par_iter()
                .try_for_each(|(slice, out)| pixels.frame(slice.index).map(|stored| rescale(slice, &stored, out)))
        })
        .at(file)
    };
    by_file.into_par_iter().try_for_each(decode)?;

    let mut image = Image::new(Voxels::new(shape, values), header.storage.element()).placed(space);
    image.is_hu = slices[0].frame().is_hu;
    image.warnings.extend(warning);
    Ok(image)
}

fn rescale(slice: &Slice, stored: &[i32], out: &mut [f32]) {
    let ([slope, intercept], storage) = (slice.frame().rescale, &slice.header.storage);
    let rescaled = |value: i32| (f64::from(value) * slope + intercept) as f32;
    let padding = storage.padding.filter(|_| slice.frame().is_hu.unwrap_or(intercept < -500.0));
    let [low, high] = padding.unwrap_or([i32::MAX, i32::MIN]);
    let is_padding = |value: i32| (value >= low) & (value <= high);
    let is_ambiguous = padding.is_some_and(|ends| ends.iter().any(|&end| TISSUE_HU.contains(&rescaled(end))));
    lungaug_core::vectorised!(_ => for (out, &value) in out.iter_mut().zip(stored) {
        *out = if is_padding(value) & !is_ambiguous { AIR_HU } else { rescaled(value) };
    });
    // What was not scanned lies around the field of view, so it reaches each row from its ends.
    for (out, row) in out.chunks_mut(storage.size[1]).zip(stored.chunks(storage.size[1])).filter(|_| is_ambiguous) {
        out[..row.iter().take_while(|&&value| is_padding(value)).count()].fill(AIR_HU);
        out[row.len() - row.iter().rev().take_while(|&&value| is_padding(value)).count()..].fill(AIR_HU);
    }
}
