//! Collates samples into a batch of normalised images and one-hot (or soft) targets.

use lungaug_core::{Class, Labels, Sample};

use crate::batch::{Batch, checked_extent};
use crate::{Plan, Result};

/// Fills `batch`, reusing its memory. Smaller slices are padded with air, whose targets are 0 for every class.
/// Volumes must be of one size.
pub fn collate(plan: &Plan, samples: &[Sample], batch: &mut Batch) -> Result<()> {
    let shape = [0, 1, 2].map(|axis| samples.iter().map(|sample| sample.frame().shape[axis]).max().unwrap_or(0));
    let extent = checked_extent(samples.len(), shape)?;
    let width = extent.width;
    let preprocessing = plan.preprocessing;
    let classes = &plan.classes.classes;
    batch.extent = extent;
    batch.images.clear();
    batch.images.resize(extent.pixels(), preprocessing.normalise(f32::NEG_INFINITY));
    batch.targets.clear();
    batch.targets.resize(classes.len() * extent.pixels(), 0.0);

    for (number, sample) in samples.iter().enumerate() {
        let start = number * shape.iter().product::<usize>();
        let columns = sample.frame().shape[2];
        let image = sample.image().values();
        paste(&mut batch.images[start..], width, image, columns, |_, value| preprocessing.normalise(value));
        for (class, plane) in classes.iter().zip(batch.targets.chunks_mut(extent.pixels())) {
            paste_target(&mut plane[start..], width, sample, class);
        }
    }
    Ok(())
}

/// Writes each pixel's probability of `class` into rows of `width` zeros.
fn paste_target(plane: &mut [f32], width: usize, sample: &Sample, class: &Class) {
    let columns = sample.frame().shape[2];
    match sample.labels() {
        Some(Labels::Hard(labels)) => {
            for &member in &class.members {
                paste(plane, width, labels.values(), columns, |old, label| if label == member { 1.0 } else { old });
            }
        }
        Some(Labels::Soft(soft)) => {
            for (_, probabilities) in soft.iter().filter(|(label, _)| class.members.contains(label)) {
                paste(plane, width, probabilities.values(), columns, |total, probability| total + probability);
            }
        }
        None => {}
    }
}

/// Combines rows of `columns` values into the starts of rows of `width`.
fn paste<T: Copy>(into: &mut [f32], width: usize, values: &[T], columns: usize, combine: impl Fn(f32, T) -> f32) {
    for (into, row) in into.chunks_mut(width).zip(values.chunks(columns)) {
        for (old, &value) in into.iter_mut().zip(row) {
            *old = combine(*old, value);
        }
    }
}
