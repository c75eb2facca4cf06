//! Which slice each place of each batch takes, how it is augmented and where it is cropped.

use std::borrow::Cow;
use std::collections::BTreeSet;

use lungaug_core::warp::Mapping;
use lungaug_core::{Class, Draws, Partners, Pipeline, Role, Sample, Seed, Voxels};
use rand::seq::SliceRandom;
use rayon::prelude::*;

use super::SliceSet;
use super::assemble::assemble;
use crate::batch::Batch;
use crate::{Plan, Result};

/// A slice with the area of this many crops is large.
const LARGE_SLICE: usize = 9;

#[derive(Clone, Copy)]
enum Treatment {
    /// Augmented anew each time.
    Fresh,
    Original,
    /// The same augmented copy in every epoch.
    Copy(usize),
}

type Item = (usize, Treatment);

pub struct Sampler<'a> {
    plan: &'a Plan,
    slices: &'a SliceSet,
    pipeline: Pipeline,
    seed: Seed,
    /// What one epoch holds.
    items: Vec<Item>,
    /// An epoch's number, and its items in order.
    shuffled: (usize, Vec<Item>),
    /// The classes that any slice holds, and those slices.
    classes: Vec<&'a Class>,
    holders: Vec<Vec<usize>>,
}

impl<'a> Sampler<'a> {
    pub fn new(plan: &'a Plan, slices: &'a SliceSet, seed: Seed) -> Result<Self> {
        let held = || plan.classes.classes.iter().zip(slices.holders()).filter(|(_, holders)| !holders.is_empty());
        let copies = plan.recipe.copies;
        let diseased: BTreeSet<usize> =
            held().filter(|(class, _)| class.role == Some(Role::Disease)).flat_map(|held| held.1).copied().collect();
        let originals =
            (0..slices.len()).map(|slice| (slice, if copies == 0 { Treatment::Fresh } else { Treatment::Original }));
        let replicas =
            diseased.into_iter().flat_map(|slice| (0..copies).map(move |copy| (slice, Treatment::Copy(copy))));
        let (classes, holders) = held().map(|(class, holders)| (class, holders.clone())).unzip();
        let (pipeline, items) = (plan.recipe.pipeline()?, originals.chain(replicas).collect());
        Ok(Self { plan, slices, pipeline, seed, items, shuffled: (usize::MAX, Vec::new()), classes, holders })
    }

    pub fn epoch_len(&self) -> usize {
        self.items.len()
    }

    /// Makes the batch of a step, which depends on nothing but the step's number and the seed.
    pub fn fill(&mut self, step: usize, batch: &mut Batch) -> Result<()> {
        let size = self.plan.recipe.batch;
        let items: Vec<_> = (step * size..(step + 1) * size).map(|position| (position, self.item(position))).collect();
        let this = &*self;
        let samples =
            items.into_par_iter().map(|(position, item)| this.sample(position, item)).collect::<Result<Vec<_>>>()?;
        assemble(self.plan, &samples, batch)
    }

    fn item(&mut self, position: usize) -> Item {
        let epoch = position / self.items.len();
        if self.shuffled.0 != epoch {
            self.shuffled = (epoch, self.items.clone());
            self.shuffled.1.shuffle(self.seed.child(0).epoch(epoch as u64).draws().rng());
        }
        self.shuffled.1[position % self.items.len()]
    }

    fn sample(&self, position: usize, (mut index, treatment): Item) -> Result<Sample<'static>> {
        let recipe = &self.plan.recipe;
        let mut draws = self.seed.child(1).index(position as u64).draws();
        let class = (draws.chance(recipe.balance) && !self.classes.is_empty()).then(|| draws.below(self.classes.len()));
        if let (Some(class), Treatment::Fresh) = (class, treatment) {
            index = self.holders[class][draws.below(self.holders[class].len())];
        }
        let (mut source, class, crop) = (self.slices.get(index)?, class.map(|class| self.classes[class]), recipe.crop);
        let (whole, mut place) = (source.frame().shape, [0.5; 3]);
        // Most of a large slice would be augmented only to be cropped away.
        let is_cut_first =
            matches!(treatment, Treatment::Fresh) && crop > 0 && whole[1] * whole[2] > LARGE_SLICE * crop * crop;
        if is_cut_first {
            let [_, y, x] = crop_start(&source, crop, class, &mut draws).map(|start| start - (crop / 2) as isize);
            Mapping::block(source.frame(), [0, y, x], [1, 2 * crop, 2 * crop]).resample(&mut source);
            place = [0.5, (y as f64 + crop as f64) / whole[1] as f64, (x as f64 + crop as f64) / whole[2] as f64];
        }
        let partners = FittedPartners { sampler: self, shape: source.frame().shape, place };
        let mut sample = match treatment {
            Treatment::Original => source.borrowed(),
            Treatment::Fresh => {
                self.pipeline
                    .apply(source.borrowed(), Some(&partners), self.seed.child(2).index(position as u64))?
                    .sample
            }
            Treatment::Copy(copy) => {
                let seed = self.seed.child(3).index(index as u64);
                self.pipeline.copies(&source, Some(&partners), recipe.copies, seed).get(copy)?.sample
            }
        };
        if crop > 0 {
            let middle = block_at(sample.frame().shape, [0.5; 3], [1, crop, crop]);
            let start = if is_cut_first { middle } else { crop_start(&sample, crop, class, &mut draws) };
            Mapping::block(sample.frame(), start, [1, crop, crop]).resample(&mut sample);
        }
        Ok(sample.into_owned())
    }
}

/// The start of a block whose middle lies at these shares of `whole`.
fn block_at(whole: [usize; 3], place: [f64; 3], block: [usize; 3]) -> [isize; 3] {
    [0, 1, 2].map(|axis| (whole[axis] as f64 * place[axis] - block[axis] as f64 / 2.0) as isize)
}

/// A crop near a pixel of `class`, or else near one of the lungs, or else anywhere.
fn crop_start(sample: &Sample, side: usize, class: Option<&Class>, draws: &mut Draws) -> [isize; 3] {
    let in_class = class
        .zip(sample.labels())
        .and_then(|(class, labels)| random_pixel(&labels.hard(), |label| class.members.contains(&label), draws));
    let pixel = in_class.or_else(|| random_pixel(sample.lungs()?, |side| side > 0, draws));
    let mut start = |axis: usize| {
        let room = sample.frame().shape[axis] as isize - side as isize;
        let near = pixel.map(|pixel| pixel[axis] as isize - (side / 4 + draws.below(side / 2 + 1)) as isize);
        near.map_or_else(
            || room.min(0) + draws.below(room.unsigned_abs() + 1) as isize,
            |start| start.clamp(room.min(0), room.max(0)),
        )
    };
    [0, start(1), start(2)]
}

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
    place: [f64; 3],
}

impl Partners for FittedPartners<'_> {
    fn count(&self) -> usize {
        self.sampler.slices.len()
    }

    fn get(&self, index: usize) -> lungaug_core::Result<Sample<'_>> {
        let mut partner = self.sampler.slices.get(index)?;
        let frame = partner.frame();
        Mapping::block(frame, block_at(frame.shape, self.place, self.shape), self.shape).resample(&mut partner);
        Ok(partner)
    }

    fn by_class(&self) -> Cow<'_, [Vec<usize>]> {
        self.sampler.holders.as_slice().into()
    }
}
