//! Scores a network on the validation data during training: on whole slices in 2D, and on fixed patches in 3D.

use lungaug_core::{Sample, Seed};
use lungaug_metrics::{Confusion, foreground_labels};

use super::block::Block;
use super::collate::collate;
use super::{SampleStore, TrainableNetwork};
use crate::batch::{Batch, most_likely};
use crate::{Plan, Result};

/// A larger validation set is subsampled evenly to at most this many slices.
pub const MAX_VALIDATION_SLICES: usize = 512;
/// The most patches that stand for the validation volumes.
pub const MAX_VALIDATION_PATCHES: usize = 48;
const MAX_BATCH_PIXELS: usize = 1 << 20;

pub struct Scores {
    pub loss: f32,
    pub f1: Option<f32>,
    pub collapsed_to: Option<u8>,
}

/// One input of a validation: a whole slice, or a patch of a volume.
#[derive(Clone, Copy)]
pub struct Input {
    sample: usize,
    shape: [usize; 3],
    /// The index of the class that a patch is placed on.
    pub class: Option<usize>,
    /// What places it, which is the same in every run.
    seed: Seed,
}

impl Input {
    pub fn read<'a>(&self, plan: &Plan, store: &'a SampleStore) -> Result<Sample<'a>> {
        let block = if plan.is_3d() {
            store.random_patch(self.sample, self.shape, self.class, plan, &mut self.seed.draws())?
        } else {
            Block::whole(self.shape)
        };
        Ok(store.read(self.sample, block)?)
    }

    fn voxels(&self) -> usize {
        self.shape.iter().product()
    }
}

/// The indices of the classes whose F1 counts.
fn foreground_classes(plan: &Plan) -> Vec<usize> {
    let indices = plan.classes.indices();
    let labels = foreground_labels(&plan.classes.classes, plan.lung_only);
    labels.into_iter().map(|label| indices[usize::from(label)].into()).collect()
}

/// Evenly spaced slices, or else patches of which every other one lies on a foreground class.
pub fn inputs(plan: &Plan, store: &SampleStore) -> Vec<Input> {
    let seed = |number: usize| Seed::new(0).index(number as u64);
    let Some(shape) = plan.patch_size().filter(|_| plan.is_3d()) else {
        let chosen = (0..store.len()).step_by(store.len().div_ceil(MAX_VALIDATION_SLICES).max(1));
        return chosen.map(|sample| Input { sample, shape: store.shape(sample), class: None, seed: seed(0) }).collect();
    };
    let to_fill_volumes: usize = (0..store.len()).map(|sample| plan.draws_per_epoch(store.shape(sample))).sum();
    let count = to_fill_volumes.min(MAX_VALIDATION_PATCHES);
    let mut classes = foreground_classes(plan);
    classes.retain(|&class| !store.samples_by_class()[class].is_empty());
    let patch = |number: usize| {
        let class = (number.is_multiple_of(2) && !classes.is_empty()).then(|| classes[number / 2 % classes.len()]);
        let sample = match class.map(|class| &store.samples_by_class()[class]) {
            Some(holders) => holders[number * holders.len() / count],
            None => number * store.len() / count,
        };
        Input { sample, shape, class, seed: seed(number) }
    };
    (0..count).map(patch).collect()
}

/// The inputs of each validation batch. A batch has inputs of one size, so that none is padded.
pub fn batches(plan: &Plan, store: &SampleStore) -> Vec<Vec<Input>> {
    let inputs = inputs(plan, store);
    let size = |input: &Input| (MAX_BATCH_PIXELS / input.voxels()).clamp(1, plan.recipe.batch);
    inputs.chunk_by(|a, b| a.shape == b.shape).flat_map(|run| run.chunks(size(&run[0]))).map(<[_]>::to_vec).collect()
}

/// Reads `inputs` into `batch`, and returns them.
pub fn load<'a>(plan: &Plan, store: &'a SampleStore, inputs: &[Input], batch: &mut Batch) -> Result<Vec<Sample<'a>>> {
    let samples = inputs.iter().map(|input| input.read(plan, store)).collect::<Result<Vec<_>>>()?;
    collate(plan, &samples, batch)?;
    Ok(samples)
}

/// The number of pixels in one validation.
pub fn pixels(plan: &Plan, store: &SampleStore) -> usize {
    inputs(plan, store).iter().map(Input::voxels).sum()
}

pub fn scores(plan: &Plan, store: &SampleStore, network: &mut TrainableNetwork) -> Result<Scores> {
    let classes = &plan.classes.classes;
    let indices = plan.classes.indices();
    let mut confusion = Confusion::new(classes.len());
    let mut loss = 0.0;
    let mut count = 0.0;
    let mut batch = Batch::default();
    for inputs in batches(plan, store) {
        let members = load(plan, store, &inputs, &mut batch)?;
        let inference = network.infer(&batch)?;
        loss += inference.loss.unwrap_or_default() * members.len() as f32;
        count += members.len() as f32;
        let predicted = most_likely(&inference.logits.chunks(batch.extent.pixels()).collect::<Vec<_>>());
        for (labels, predicted) in
            members.iter().filter_map(|member| member.labels()).zip(predicted.chunks(predicted.len() / members.len()))
        {
            confusion.add(labels.hard().map(|label| indices[usize::from(label)]).values(), predicted);
        }
    }
    let f1 = confusion.mean_f1(&foreground_classes(plan));
    Ok(Scores {
        loss: loss / count,
        f1: f1.map(|f1| f1 as f32),
        collapsed_to: confusion.collapsed_to().map(|class| classes[class].label),
    })
}
