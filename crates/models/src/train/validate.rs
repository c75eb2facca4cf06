use lungaug_metrics::{Confusion, foreground_labels};

use super::assemble::assemble;
use super::{Learner, SliceSet};
use crate::batch::{Batch, most_likely};
use crate::{Plan, Result};

/// Past this many, evenly spaced slices stand for the rest.
pub const MOST_VALIDATED: usize = 512;
const MOST_BATCH_PIXELS: usize = 1 << 20;

pub struct Scores {
    pub loss: f32,
    pub f1: Option<f32>,
    pub collapsed_to: Option<u8>,
}

/// Runs of slices of one size, so that none is padded.
fn batches(plan: &Plan, slices: &SliceSet) -> Vec<Vec<usize>> {
    let chosen: Vec<usize> = (0..slices.len()).step_by(slices.len().div_ceil(MOST_VALIDATED)).collect();
    let runs = chosen.chunk_by(|&a, &b| slices.frame(a).shape == slices.frame(b).shape);
    let size = |index: usize| {
        (MOST_BATCH_PIXELS / slices.frame(index).shape.iter().product::<usize>()).clamp(1, plan.recipe.batch)
    };
    runs.flat_map(|run| run.chunks(size(run[0]))).map(<[usize]>::to_vec).collect()
}

pub fn pixels(plan: &Plan, slices: &SliceSet) -> usize {
    batches(plan, slices).into_iter().flatten().map(|index| slices.frame(index).shape.iter().product::<usize>()).sum()
}

pub fn scores(plan: &Plan, slices: &SliceSet, learner: &mut Learner) -> Result<Scores> {
    let (classes, indices) = (&plan.classes.classes, plan.classes.indices());
    let (mut confusion, mut loss, mut count) = (Confusion::new(classes.len()), 0.0, 0.0);
    let mut batch = Batch::default();
    for members in batches(plan, slices) {
        let members = members.into_iter().map(|index| slices.get(index)).collect::<Result<Vec<_>, _>>()?;
        assemble(plan, &members, &mut batch)?;
        let inference = learner.infer(&batch)?;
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
