//! Samples single-class ROIs from labelled slices as they stream past (reservoir sampling), so that no slice is kept.

use std::collections::BTreeMap;

use lungaug_core::{Sample, Seed, Voxels};

use super::block::Block;
use super::store::Source;
use crate::{Classes, Plan};

/// The fraction of an ROI that its class must cover.
const PURITY: f64 = 0.9;

/// Each class keeps the candidates of the lowest rank.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// Candidates on the grid come first, since they do not overlap. Those halfway between fill up a rare class.
    is_off_grid: bool,
    random: u64,
}

pub struct RoiReservoir {
    seed: Seed,
    rois_per_class: usize,
    slices_seen: u64,
    by_class: Vec<BTreeMap<Rank, (Sample<'static>, Source)>>,
}

impl RoiReservoir {
    pub fn new(plan: &Plan, rois_per_class: usize) -> Self {
        let seed = Seed::new(plan.recipe.seed.into()).child(2);
        Self { seed, rois_per_class, slices_seen: 0, by_class: vec![BTreeMap::new(); plan.classes.classes.len()] }
    }

    /// Considers every candidate ROI of a slice, at a stride of half an ROI.
    pub fn offer(&mut self, slice: &Sample, source: Source, plan: &Plan) {
        let Some(labels) = slice.labels().map(|labels| labels.hard()) else { return };
        let side = plan.recipe.roi_size;
        let [_, height, width] = labels.shape();
        let indices = plan.classes.indices();
        let classes = labels.map(|label| indices[usize::from(label)]);
        let mut draws = self.seed.index(self.slices_seen).draws();
        self.slices_seen += 1;

        let starts = |len: usize| (0..).map(move |half| half * side / 2).take_while(move |start| start + side <= len);
        for y in starts(height) {
            for x in starts(width) {
                let rank = Rank { is_off_grid: y % side != 0 || x % side != 0, random: draws.key() };
                let Some(class) = pure_class(&classes, [y, x], side) else { continue };
                let kept = &mut self.by_class[class];
                if kept.len() < self.rois_per_class || kept.last_key_value().is_some_and(|(last, _)| rank < *last) {
                    let mut roi = crop_roi(slice, [y, x], side, plan.classes.classes[class].label);
                    plan.mark_as_roi(&mut roi);
                    kept.insert(rank, (roi, Source { start: [source.start[0], y, x], ..source }));
                }
                if kept.len() > self.rois_per_class {
                    kept.pop_last();
                }
            }
        }
    }

    pub fn into_rois(self) -> impl Iterator<Item = (Sample<'static>, Source)> {
        self.by_class.into_iter().flat_map(BTreeMap::into_values)
    }
}

/// A square of the slice, with `label` for every pixel.
fn crop_roi(slice: &Sample, [y, x]: [usize; 2], side: usize, label: u8) -> Sample<'static> {
    let roi = Block { start: [0, y as isize, x as isize], shape: [1, side, side] }.crop(slice.borrowed());
    roi.into_owned().with_labels(Voxels::filled([1, side, side], label)).expect("the labels have its size")
}

/// The class that covers at least [`PURITY`] of a square, if one does.
fn pure_class(classes: &Voxels<u8>, [y, x]: [usize; 2], side: usize) -> Option<usize> {
    let rows =
        || classes.values()[y * classes.shape()[2] + x..].chunks(classes.shape()[2]).take(side).map(|row| &row[..side]);
    // The Boyer-Moore majority vote finds the only class that can cover over half of the pixels.
    let vote = |(leader, lead): (u8, usize), &class: &u8| match lead {
        0 => (class, 1),
        _ => (leader, if class == leader { lead + 1 } else { lead - 1 }),
    };
    let (leader, _) = rows().flatten().fold((0, 0), vote);
    let count = || rows().flatten().filter(|&&class| class == leader).count();
    (leader != Classes::NONE && count() as f64 >= PURITY * (side * side) as f64).then_some(leader.into())
}
