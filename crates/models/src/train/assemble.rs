use lungaug_core::{Labels, Sample};

use crate::batch::{Batch, checked_extent};
use crate::{Plan, Result};

/// Normalises slices into one batch. Smaller ones are padded with air that is ignored.
pub fn assemble(plan: &Plan, slices: &[Sample], batch: &mut Batch) -> Result<()> {
    let [height, width] = [1, 2].map(|axis| slices.iter().map(|slice| slice.frame().shape[axis]).max().unwrap_or(0));
    let extent = checked_extent(slices.len(), height, width)?;
    let (preprocessing, indices) = (plan.preprocessing, plan.classes.indices());
    let Batch { images, targets, .. } = batch;
    images.clear();
    images.resize(extent.pixels(), preprocessing.normalise(f32::NEG_INFINITY));
    targets.clear();
    targets.resize(plan.classes.classes.len() * extent.pixels(), 0.0);
    for (number, slice) in slices.iter().enumerate() {
        let (start, columns) = (number * height * width, slice.frame().shape[2]);
        paste(&mut images[start..], width, slice.image().values(), columns, |_, value| preprocessing.normalise(value));
        for (class, plane) in targets.chunks_mut(extent.pixels()).enumerate() {
            let is_member = |label: u8| usize::from(indices[usize::from(label)]) == class;
            match slice.labels() {
                Some(Labels::Hard(labels)) => {
                    for &member in &plan.classes.classes[class].members {
                        paste(&mut plane[start..], width, labels.values(), columns, |share, label| {
                            if label == member { 1.0 } else { share }
                        });
                    }
                }
                Some(Labels::Soft(soft)) => {
                    for (_, shares) in soft.iter().filter(|(label, _)| is_member(*label)) {
                        paste(&mut plane[start..], width, shares.values(), columns, |total, share| total + share);
                    }
                }
                None => {}
            }
        }
    }
    batch.extent = extent;
    Ok(())
}

/// Combines rows of `columns` values into the starts of rows of `width`.
fn paste<T: Copy>(into: &mut [f32], width: usize, values: &[T], columns: usize, combine: impl Fn(f32, T) -> f32) {
    for (into, row) in into.chunks_mut(width).zip(values.chunks(columns)) {
        into.iter_mut().zip(row).for_each(|(old, &value)| *old = combine(*old, value));
    }
}
