//! Scores a network on the validation slices during training.

use lungaug_metrics::{Confusion, foreground_labels};

use super::collate::collate;
use super::{SliceStore, TrainableNetwork};
use crate::batch::{Batch, most_likely};
use crate::{Plan, Result};

/// A larger validation set is subsampled evenly to at most this many slices.
pub const MAX_VALIDATION_SLICES: usize = 512;
const MAX_BATCH_PIXELS: usize = 1 << 20;

pub struct Scores {
    pub loss: f32,
    pub f1: Option<f32>,
    pub collapsed_to: Option<u8>,
}

/// The indices of the slices in each validation batch. A batch has slices of one size, so that none is padded.
pub fn batches(plan: &Plan, slices: &SliceStore) -> Vec<Vec<usize>> {
    let chosen: Vec<usize> = (0..slices.len()).step_by(slices.len().div_ceil(MAX_VALIDATION_SLICES).max(1)).collect();
    let runs = chosen.chunk_by(|&a, &b| slices.frame(a).shape == slices.frame(b).shape);
    let size = |index: usize| {
        (MAX_BATCH_PIXELS / slices.frame(index).shape.iter().product::<usize>()).clamp(1, plan.recipe.batch)
    };
    runs.flat_map(|run| run.chunks(size(run[0]))).map(<[usize]>::to_vec).collect()
}

/// The number of pixels in one validation.
pub fn pixels(plan: &Plan, slices: &SliceStore) -> usize {
    batches(plan, slices).into_iter().flatten().map(|index| slices.frame(index).shape.iter().product::<usize>()).sum()
}

pub fn scores(plan: &Plan, slices: &SliceStore, network: &mut TrainableNetwork) -> Result<Scores> {
    let classes = &plan.classes.classes;
    let indices = plan.classes.indices();
    let mut confusion = Confusion::new(classes.len());
    let mut loss = 0.0;
    let mut count = 0.0;
    let mut batch = Batch::default();
    for members in batches(plan, slices) {
        let members = members.into_iter().map(|index| slices.get(index)).collect::<Result<Vec<_>, _>>()?;
        collate(plan, &members, &mut batch)?;
        let inference = network.infer(&batch)?;
        loss += inference.loss.unwrap_or_default() * members.len() as f32;
        count += members.len() as f32;
        let predicted = most_likely(&inference.logits.chunks(batch.extent.pixels()).collect::<Vec<_>>());
        for (labels, predicted) in
            members.iter().filter_map(|slice| slice.labels()).zip(predicted.chunks(predicted.len() / members.len()))
        {
            confusion.add(labels.hard().map(|label| indices[usize::from(label)]).values(), predicted);
        }
    }
    let index_of = |label: u8| usize::from(indices[usize::from(label)]);
    let foreground: Vec<usize> = foreground_labels(classes, plan.lung_only).into_iter().map(index_of).collect();
    let f1 = confusion.mean_f1(&foreground);
    Ok(Scores {
        loss: loss / count,
        f1: f1.map(|f1| f1 as f32),
        collapsed_to: confusion.collapsed_to().map(|class| classes[class].label),
    })
}
