//! Draws pure ROIs from labelled slices as they stream past, so that no slice is kept.

use std::collections::BTreeMap;

use lungaug_core::warp::Mapping;
use lungaug_core::{Sample, Seed, Voxels};

use crate::{Classes, Plan};

/// The least share of an ROI that its class must cover.
const PURITY: f64 = 0.9;

/// Each class keeps the candidates of the lowest rank. Those of a grid come first, since they do not overlap, and those
/// halfway between fill up a rare class. Within each kind the rank is random.
type Rank = (bool, u64);

pub struct RoiDraw {
    seed: Seed,
    slices_seen: u64,
    by_class: Vec<BTreeMap<Rank, Sample<'static>>>,
}

impl RoiDraw {
    pub fn new(plan: &Plan) -> Self {
        let seed = Seed::new(plan.recipe.seed.into()).child(2);
        Self { seed, slices_seen: 0, by_class: vec![BTreeMap::new(); plan.classes.classes.len()] }
    }

    pub fn offer(&mut self, slice: &Sample, plan: &Plan) {
        let Some(labels) = slice.labels().map(|labels| labels.hard()) else { return };
        let (side, [_, height, width], indices) = (plan.recipe.roi_size, labels.shape(), plan.classes.indices());
        let (classes, mut draws) =
            (labels.map(|label| indices[usize::from(label)]), self.seed.index(self.slices_seen).draws());
        self.slices_seen += 1;
        let starts = |len: usize| (0..).map(move |half| half * side / 2).take_while(move |start| start + side <= len);
        for [y, x] in starts(height).flat_map(|y| starts(width).map(move |x| [y, x])) {
            let rank = (y % side != 0 || x % side != 0, draws.key());
            let Some(class) = pure_class(&classes, [y, x], side) else { continue };
            let kept = &mut self.by_class[class];
            if kept.len() < plan.recipe.rois_per_class || kept.last_key_value().is_some_and(|(last, _)| rank < *last) {
                let mut roi = slice.borrowed();
                Mapping::block(slice.frame(), [0, y as isize, x as isize], [1, side, side]).resample(&mut roi);
                let labels = Voxels::filled([1, side, side], plan.classes.classes[class].label);
                kept.insert(rank, plan.as_roi(roi.into_owned().with_labels(labels).expect("the labels have its size")));
            }
            if kept.len() > plan.recipe.rois_per_class {
                kept.pop_last();
            }
        }
    }

    pub fn into_rois(self) -> impl Iterator<Item = Sample<'static>> {
        self.by_class.into_iter().flat_map(BTreeMap::into_values)
    }
}

fn pure_class(classes: &Voxels<u8>, [y, x]: [usize; 2], side: usize) -> Option<usize> {
    let rows =
        || classes.values()[y * classes.shape()[2] + x..].chunks(classes.shape()[2]).take(side).map(|row| &row[..side]);
    // A class that covers over half of the pixels wins a running vote.
    let vote = |(leader, lead): (u8, usize), &class: &u8| match lead {
        0 => (class, 1),
        _ => (leader, if class == leader { lead + 1 } else { lead - 1 }),
    };
    let (leader, _) = rows().flatten().fold((0, 0), vote);
    let count = || rows().flatten().filter(|&&class| class == leader).count();
    (leader != Classes::NONE && count() as f64 >= PURITY * (side * side) as f64).then_some(leader.into())
}
