//! The data loader: picks the samples of each batch, augments them and crops patches, with foreground oversampling.

use std::borrow::Cow;

use lungaug_core::{Draws, Partners, Pipeline, Sample, Seed};
use rayon::prelude::*;

use super::SampleStore;
use super::block::{Block, MIDDLE};
use super::collate::collate;
use super::epochs::{Augmentation, Epochs, Item};
use super::patches::random_patch_of_slice;
use super::scanner::rescanned;
use crate::batch::Batch;
use crate::{Plan, Result};

/// A slice with more than the area of this many patches is cropped before it is augmented.
const LARGE_SLICE: usize = 9;
/// The number of samples on which a pipeline is tried before training, where a flip could be refused.
const TRIAL_SAMPLES: usize = 128;

/// Makes batches. Any number of threads may ask for any steps at once.
pub struct Sampler<'a> {
    plan: &'a Plan,
    store: &'a SampleStore,
    /// The steps that run before resampling, and those that run after it.
    scanner_steps: Option<Pipeline>,
    pipeline: Pipeline,
    seed: Seed,
    epochs: Epochs,
    /// The indices of the classes that occur in any sample.
    classes: Vec<usize>,
    /// For each of those classes, the samples that contain it.
    samples_by_class: Vec<Vec<usize>>,
}

impl<'a> Sampler<'a> {
    pub fn new(plan: &'a Plan, store: &'a SampleStore) -> Result<Self> {
        let all_classes = store.samples_by_class().iter().cloned().enumerate();
        let (classes, samples_by_class) = all_classes.filter(|(_, indices)| !indices.is_empty()).unzip();
        let pipeline = plan.recipe.pipeline()?;
        let seed = Seed::new(plan.recipe.seed.into()).child(0);
        let sampler = Self {
            plan,
            store,
            scanner_steps: pipeline.scanner_steps(),
            pipeline: pipeline.without_scanner_steps(),
            seed,
            epochs: Epochs::new(plan, store, seed.child(0)),
            classes,
            samples_by_class,
        };
        if !plan.laterality.labels.unpaired.is_empty() {
            sampler.try_pipeline()?;
        }
        Ok(sampler)
    }

    /// A left-right flip refuses labels that have no mirror image, but only when it is drawn. This draws it early.
    fn try_pipeline(&self) -> Result<()> {
        (0..TRIAL_SAMPLES).into_par_iter().try_for_each(|position| {
            let item = Item { sample: position % self.store.len(), augmentation: Augmentation::OnTheFly };
            self.sample(position, item).map(drop)
        })
    }

    /// The number of samples in an epoch.
    pub fn epoch_len(&self) -> usize {
        self.epochs.len()
    }

    /// Makes the batch of a step, which depends only on the step's number and the seed.
    pub fn fill(&self, step: usize, batch: &mut Batch) -> Result<()> {
        let size = self.plan.recipe.batch;
        let positions = step * size..(step + 1) * size;
        let items: Vec<_> = positions.map(|position| (position, self.epochs.item_at(position))).collect();
        let samples: Result<Vec<_>> =
            items.into_par_iter().map(|(position, item)| self.sample(position, item)).collect();
        collate(self.plan, &samples?, batch)
    }

    fn sample(&self, position: usize, mut item: Item) -> Result<Sample<'static>> {
        let mut draws = self.seed.child(1).index(position as u64).draws();
        let class = self.oversample(&mut item, &mut draws);
        let whole = Block::whole(self.store.shape(item.sample));
        let Some(size) = self.plan.patch_size() else {
            return self.augmented(item, position, whole, None);
        };

        let is_large = whole.voxels() > LARGE_SLICE * size.iter().product::<usize>();
        let crops_first = self.plan.is_3d() || is_large && matches!(item.augmentation, Augmentation::OnTheFly);
        if !crops_first {
            let slice = self.augmented(item, position, whole, None)?;
            return Ok(random_patch_of_slice(&slice, size, class, self.plan, &mut draws).crop(slice));
        }

        // Most of a large sample would be augmented only to be cropped away. Warps need some context around the patch.
        let patch = self.store.random_patch(item.sample, size, class, self.plan, &mut draws)?;
        let sample = if self.plan.is_3d() {
            let context = patch.grown(size.map(|side| side / 2)).clipped(whole.shape);
            self.augmented(item, position, context, Some(patch))?
        } else {
            self.augmented(item, position, patch.grown([0, size[1], size[2]]), None)?
        };
        Ok(Block::centred(sample.frame().shape, MIDDLE, size).crop(sample))
    }

    /// With probability `balance`, draws the index of a class to centre the patch on. An item that is augmented on the
    /// fly then takes a sample with that class.
    fn oversample(&self, item: &mut Item, draws: &mut Draws) -> Option<usize> {
        if !draws.chance(self.plan.recipe.balance) || self.classes.is_empty() {
            return None;
        }
        let class = draws.below(self.classes.len());
        if matches!(item.augmentation, Augmentation::OnTheFly) {
            let candidates = &self.samples_by_class[class];
            item.sample = candidates[draws.below(candidates.len())];
        }
        Some(self.classes[class])
    }

    /// Augments a block of an item's sample. With a `patch`, only that is computed, and the block is its context.
    fn augmented(&self, item: Item, position: usize, block: Block, patch: Option<Block>) -> Result<Sample<'static>> {
        let result = patch.unwrap_or(block);
        let centre = result.centre(self.store.shape(item.sample));
        let partners = |seed| FittedPartners { sampler: self, shape: result.shape, centre, seed };
        let sample = match item.augmentation {
            Augmentation::None => self.store.read(item.sample, block)?.into_owned(),
            Augmentation::OnTheFly => {
                let seed = self.seed.child(2).index(position as u64);
                let sample = self.scanned(item.sample, block, seed)?;
                let partners = partners(seed);
                let augmented = match patch.map(|patch| patch.within(block).mapping(sample.frame())) {
                    Some(crop) => self.pipeline.apply_after(crop, sample, Some(&partners), seed)?,
                    None => self.pipeline.apply(sample, Some(&partners), seed)?,
                };
                augmented.sample.into_owned()
            }
            Augmentation::FixedCopy(number) => {
                let seed = self.seed.child(3).index(item.sample as u64);
                let seed_of_copy = seed.child(number as u64);
                let sample = self.scanned(item.sample, block, seed_of_copy)?;
                let count = self.plan.recipe.copies.unwrap_or(0);
                self.pipeline
                    .copies(&sample, Some(&partners(seed_of_copy)), count, seed)
                    .get(number)?
                    .sample
                    .into_owned()
            }
        };
        Ok(sample)
    }

    /// A block of a sample, after the steps that model the scanner.
    fn scanned(&self, index: usize, block: Block, seed: Seed) -> lungaug_core::Result<Sample<'a>> {
        let Some((steps, acquired)) = self.scanner_steps.as_ref().zip(self.store.acquired(index)) else {
            return self.store.read(index, block);
        };
        let inside = block.clipped(self.store.shape(index));
        let mut sample = self.store.read(index, inside)?;
        if let Some(image) = rescanned(&acquired, inside, &self.plan.preprocessing, steps, seed)? {
            sample.set_image(image);
        }
        Ok(block.within(inside).crop(sample))
    }
}

/// The training samples as partners, each cropped or padded to the size and the place of what is being mixed.
struct FittedPartners<'a> {
    sampler: &'a Sampler<'a>,
    shape: [usize; 3],
    /// Where that lies in its own sample, as a fraction of each side.
    centre: [f64; 3],
    /// The seed of its augmentation.
    seed: Seed,
}

impl Partners for FittedPartners<'_> {
    fn count(&self) -> usize {
        self.sampler.store.len()
    }

    fn get(&self, index: usize) -> lungaug_core::Result<Sample<'_>> {
        let block = Block::centred(self.sampler.store.shape(index), self.centre, self.shape);
        self.sampler.scanned(index, block, self.seed.child(index as u64))
    }

    fn by_class(&self) -> Cow<'_, [Vec<usize>]> {
        self.sampler.samples_by_class.as_slice().into()
    }
}
