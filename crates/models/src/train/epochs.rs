//! The endless sequence of shuffled epochs, which any thread may read at any position.

use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::sync::{Mutex, PoisonError};

use lungaug_core::Seed;
use rand::seq::SliceRandom;

use super::SampleStore;
use crate::Plan;

#[derive(Clone, Copy)]
pub enum Augmentation {
    /// A new random augmentation each time.
    OnTheFly,
    /// The sample as it is.
    None,
    /// The augmented copy with this number, which is the same in every epoch.
    FixedCopy(usize),
}

/// One entry of an epoch.
#[derive(Clone, Copy)]
pub struct Item {
    pub sample: usize,
    pub augmentation: Augmentation,
}

pub struct Epochs {
    /// The items of one epoch.
    items: Vec<Item>,
    seed: Seed,
    /// The last even and the last odd epoch that were read, since steps in progress may lie in two.
    shuffled: [Mutex<ShuffledEpoch>; 2],
}

#[derive(Default)]
struct ShuffledEpoch {
    number: Option<usize>,
    items: Vec<Item>,
}

impl Epochs {
    pub fn new(plan: &Plan, store: &SampleStore, seed: Seed) -> Self {
        Self { items: items(plan, store), seed, shuffled: Default::default() }
    }

    /// The number of items in one epoch.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    pub fn item_at(&self, position: usize) -> Item {
        let number = position / self.len();
        let mut epoch = self.shuffled[number % 2].lock().unwrap_or_else(PoisonError::into_inner);
        if epoch.number != Some(number) {
            epoch.items.clone_from(&self.items);
            epoch.items.shuffle(self.seed.epoch(number as u64).draws().rng());
            epoch.number = Some(number);
        }
        epoch.items[position % self.len()]
    }
}

impl Plan {
    /// How often an epoch draws from a sample: once from a slice, and from a volume as many patches as would fill it.
    pub(crate) fn draws_per_epoch(&self, shape: [usize; 3]) -> usize {
        let patch = self.patch_size().filter(|_| self.is_3d());
        patch.map_or(1, |patch| shape.iter().product::<usize>().div_ceil(patch.iter().product()))
    }
}

/// The draws from every sample, and with offline augmentation also the copies of each sample with disease.
fn items(plan: &Plan, store: &SampleStore) -> Vec<Item> {
    let from_every_sample = |augmentation| {
        let draws = |sample| repeat_n(Item { sample, augmentation }, plan.draws_per_epoch(store.shape(sample)));
        (0..store.len()).flat_map(draws).collect()
    };
    let Some(copies) = plan.recipe.copies else {
        return from_every_sample(Augmentation::OnTheFly);
    };
    let mut diseased = BTreeSet::<usize>::new();
    for (class, indices) in plan.classes.classes.iter().zip(store.samples_by_class()) {
        if class.is_disease() {
            diseased.extend(indices);
        }
    }
    let mut items: Vec<Item> = from_every_sample(Augmentation::None);
    for sample in diseased {
        items.extend((0..copies).map(|number| Item { sample, augmentation: Augmentation::FixedCopy(number) }));
    }
    items
}
