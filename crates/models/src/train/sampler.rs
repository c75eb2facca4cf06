//! The data loader: picks the slices of each batch, augments them and crops patches, with foreground oversampling.

use std::borrow::Cow;
use std::collections::BTreeSet;

use lungaug_core::warp::Mapping;
use lungaug_core::{Class, Draws, Partners, Pipeline, Role, Sample, Seed, Voxels};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::SliceStore;
use super::collate::collate;
use crate::batch::Batch;
use crate::{Plan, Result};

/// A slice with more than the area of this many patches is cropped before it is augmented.
const LARGE_SLICE: usize = 9;
/// The number of samples on which a pipeline is tried before training, where a flip could be refused.
const TRIAL_SAMPLES: usize = 128;
/// The centre of an image, as a fraction of each side.
const CENTRE: [f64; 3] = [0.5; 3];

#[derive(Clone, Copy)]
enum Augmentation {
    /// A new random augmentation each time.
    OnTheFly,
    /// The slice as it is.
    None,
    /// The augmented copy with this number, which is the same in every epoch.
    FixedCopy(usize),
}

/// One entry of an epoch.
#[derive(Clone, Copy)]
struct Item {
    slice: usize,
    augmentation: Augmentation,
}

pub struct Sampler<'a> {
    plan: &'a Plan,
    slices: &'a SliceStore,
    pipeline: Pipeline,
    seed: Seed,
    /// The items of one epoch.
    items: Vec<Item>,
    /// The same items, in the order of `shuffled_epoch`.
    shuffled: Vec<Item>,
    shuffled_epoch: Option<usize>,
    /// The classes that occur in any slice.
    classes: Vec<&'a Class>,
    /// For each of those classes, the slices that contain it.
    slices_by_class: Vec<Vec<usize>>,
}

impl<'a> Sampler<'a> {
    pub fn new(plan: &'a Plan, slices: &'a SliceStore) -> Result<Self> {
        let all_classes = plan.classes.classes.iter().zip(slices.slices_by_class().iter().cloned());
        let (classes, slices_by_class) = all_classes.filter(|(_, indices)| !indices.is_empty()).unzip();
        let sampler = Self {
            plan,
            slices,
            pipeline: plan.recipe.pipeline()?,
            seed: Seed::new(plan.recipe.seed.into()).child(0),
            items: epoch_items(plan, slices),
            shuffled: Vec::new(),
            shuffled_epoch: None,
            classes,
            slices_by_class,
        };
        if !plan.laterality.labels.unpaired.is_empty() {
            sampler.try_pipeline()?;
        }
        Ok(sampler)
    }

    /// A left-right flip refuses labels that have no mirror image, but only when it is drawn. This draws it early.
    fn try_pipeline(&self) -> Result<()> {
        (0..TRIAL_SAMPLES).into_par_iter().try_for_each(|position| {
            let item = Item { slice: position % self.slices.len(), augmentation: Augmentation::OnTheFly };
            self.sample(position, item).map(drop)
        })
    }

    /// The number of samples in an epoch.
    pub fn epoch_len(&self) -> usize {
        self.items.len()
    }

    /// Makes the batch of a step, which depends only on the step's number and the seed.
    pub fn fill(&mut self, step: usize, batch: &mut Batch) -> Result<()> {
        let size = self.plan.recipe.batch;
        let positions = step * size..(step + 1) * size;
        let items: Vec<_> = positions.map(|position| (position, self.item_at(position))).collect();
        let samples: Result<Vec<_>> =
            items.into_par_iter().map(|(position, item)| self.sample(position, item)).collect();
        collate(self.plan, &samples?, batch)
    }

    /// The item at a position in the endless sequence of shuffled epochs.
    fn item_at(&mut self, position: usize) -> Item {
        let epoch = position / self.items.len();
        if self.shuffled_epoch != Some(epoch) {
            self.shuffled.clone_from(&self.items);
            self.shuffled.shuffle(self.seed.child(0).epoch(epoch as u64).draws().rng());
            self.shuffled_epoch = Some(epoch);
        }
        self.shuffled[position % self.items.len()]
    }

    fn sample(&self, position: usize, mut item: Item) -> Result<Sample<'static>> {
        let mut draws = self.seed.child(1).index(position as u64).draws();
        let class = self.oversample(&mut item, &mut draws);
        let mut slice = self.slices.get(item.slice)?;
        let Some(side) = self.plan.recipe.crop else {
            return Ok(self.augment(&slice, CENTRE, position, item)?.into_owned());
        };

        // Most of a large slice would be augmented only to be cropped away.
        let [_, height, width] = slice.frame().shape;
        let crops_first =
            matches!(item.augmentation, Augmentation::OnTheFly) && height * width > LARGE_SLICE * side * side;
        let centre = if crops_first { crop_with_margin(&mut slice, side, class, &mut draws) } else { CENTRE };

        let mut sample = self.augment(&slice, centre, position, item)?;
        let start = if crops_first {
            block_start(sample.frame().shape, CENTRE, [1, side, side])
        } else {
            patch_start(&sample, side, class, &mut draws)
        };
        Mapping::block(sample.frame(), start, [1, side, side]).resample(&mut sample);
        Ok(sample.into_owned())
    }

    /// With probability `balance`, draws a class to centre the patch on. An item that is augmented on the fly then
    /// takes a slice with that class.
    fn oversample(&self, item: &mut Item, draws: &mut Draws) -> Option<&'a Class> {
        if !draws.chance(self.plan.recipe.balance) || self.classes.is_empty() {
            return None;
        }
        let class = draws.below(self.classes.len());
        if matches!(item.augmentation, Augmentation::OnTheFly) {
            let candidates = &self.slices_by_class[class];
            item.slice = candidates[draws.below(candidates.len())];
        }
        Some(self.classes[class])
    }

    /// `centre` is where `image` lies in its slice. The partners of a mix are cropped at the same place.
    fn augment<'s>(&self, image: &'s Sample, centre: [f64; 3], position: usize, item: Item) -> Result<Sample<'s>> {
        let partners = FittedPartners { sampler: self, shape: image.frame().shape, centre };
        Ok(match item.augmentation {
            Augmentation::None => image.borrowed(),
            Augmentation::OnTheFly => {
                let seed = self.seed.child(2).index(position as u64);
                self.pipeline.apply(image.borrowed(), Some(&partners), seed)?.sample
            }
            Augmentation::FixedCopy(number) => {
                let seed = self.seed.child(3).index(item.slice as u64);
                let count = self.plan.recipe.copies.unwrap_or(0);
                self.pipeline.copies(image, Some(&partners), count, seed).get(number)?.sample.into_owned()
            }
        })
    }
}

/// Every slice once, and with offline augmentation also the copies of each slice with disease.
fn epoch_items(plan: &Plan, slices: &SliceStore) -> Vec<Item> {
    let every_slice = |augmentation| (0..slices.len()).map(|slice| Item { slice, augmentation }).collect();
    let Some(copies) = plan.recipe.copies else {
        return every_slice(Augmentation::OnTheFly);
    };
    let mut diseased = BTreeSet::<usize>::new();
    for (class, indices) in plan.classes.classes.iter().zip(slices.slices_by_class()) {
        if class.role == Some(Role::Disease) {
            diseased.extend(indices);
        }
    }
    let mut items: Vec<Item> = every_slice(Augmentation::None);
    for slice in diseased {
        items.extend((0..copies).map(|number| Item { slice, augmentation: Augmentation::FixedCopy(number) }));
    }
    items
}

/// Crops a slice to twice the patch size around a random patch. Returns the crop's centre as a fraction of each side.
fn crop_with_margin(slice: &mut Sample, side: usize, class: Option<&Class>, draws: &mut Draws) -> [f64; 3] {
    let [_, height, width] = slice.frame().shape;
    let [_, y, x] = patch_start(slice, side, class, draws).map(|start| start - (side / 2) as isize);
    Mapping::block(slice.frame(), [0, y, x], [1, 2 * side, 2 * side]).resample(slice);
    [0.5, (y as f64 + side as f64) / height as f64, (x as f64 + side as f64) / width as f64]
}

/// The start of a block whose centre lies at these fractions of `whole`.
fn block_start(whole: [usize; 3], centre: [f64; 3], block: [usize; 3]) -> [isize; 3] {
    [0, 1, 2].map(|axis| (whole[axis] as f64 * centre[axis] - block[axis] as f64 / 2.0) as isize)
}

/// The start of a random patch near a pixel of `class`, or else near a lung pixel, or else anywhere.
fn patch_start(sample: &Sample, side: usize, class: Option<&Class>, draws: &mut Draws) -> [isize; 3] {
    let in_class = class
        .zip(sample.labels())
        .and_then(|(class, labels)| random_pixel(&labels.hard(), |label| class.members.contains(&label), draws));
    let anchor = in_class.or_else(|| random_pixel(sample.lungs()?, |lung| lung > 0, draws));
    let mut start_along = |axis: usize| {
        // It is negative where the patch is larger than the image.
        let slack = sample.frame().shape[axis] as isize - side as isize;
        match anchor {
            Some(pixel) => {
                let offset_in_patch = side / 4 + draws.below(side / 2 + 1);
                (pixel[axis] as isize - offset_in_patch as isize).clamp(slack.min(0), slack.max(0))
            }
            None => slack.min(0) + draws.below(slack.unsigned_abs() + 1) as isize,
        }
    };
    [0, start_along(1), start_along(2)]
}

/// A uniformly random pixel among those with a wanted label.
fn random_pixel(labels: &Voxels<u8>, is_wanted: impl Fn(u8) -> bool, draws: &mut Draws) -> Option<[usize; 3]> {
    let counts: Vec<(u8, usize)> =
        (0..=u8::MAX).zip(labels.histogram()).filter(|&(label, count)| count > 0 && is_wanted(label)).collect();
    let mut skipped = draws.below(counts.iter().map(|(_, count)| count).sum::<usize>().max(1));
    for (label, count) in counts {
        if skipped < count {
            return labels.find(label, skipped);
        }
        skipped -= count;
    }
    None
}

/// The training slices as partners, each cropped or padded to the size and the place of what is being mixed.
struct FittedPartners<'a> {
    sampler: &'a Sampler<'a>,
    shape: [usize; 3],
    centre: [f64; 3],
}

impl Partners for FittedPartners<'_> {
    fn count(&self) -> usize {
        self.sampler.slices.len()
    }

    fn get(&self, index: usize) -> lungaug_core::Result<Sample<'_>> {
        let mut partner = self.sampler.slices.get(index)?;
        let frame = partner.frame();
        Mapping::block(frame, block_start(frame.shape, self.centre, self.shape), self.shape).resample(&mut partner);
        Ok(partner)
    }

    fn by_class(&self) -> Cow<'_, [Vec<usize>]> {
        self.sampler.slices_by_class.as_slice().into()
    }
}
