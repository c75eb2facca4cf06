use std::collections::BTreeSet;

use lungaug_core::Voxels;

use super::ScoringRules;
use crate::tally::Tally;
use crate::{Confusion, hd95};

const LABELS: usize = 256;

/// The label maps of one case, all of one shape.
#[derive(Clone, Copy, Debug)]
pub struct Maps<'a> {
    /// The reference.
    pub truth: &'a Voxels<'a, u8>,
    /// What is scored against it.
    pub predicted: &'a Voxels<'a, u8>,
    /// Where the lung is.
    pub lungs: Option<&'a Voxels<'a, u8>>,
    /// Millimetres between voxels along z, y and x.
    pub spacing: Option<[f64; 3]>,
    /// Whether it is an ROI. All of one is lung, and its edge is no outline to measure.
    pub is_roi: bool,
}

/// How often a true label met a predicted one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The true label.
    pub truth: u8,
    /// The predicted label.
    pub predicted: u8,
    /// The pixels or cells.
    pub count: u64,
}

/// All that the scores need of one case. It is small, so that the maps need not stay in memory.
#[derive(Clone, Debug)]
pub struct Measured {
    /// The case's name.
    pub name: String,
    /// Whose it is. Letter case does not tell two patients apart.
    pub patient: String,
    /// Its scored pixels.
    pub pixels: Vec<Pair>,
    pub(super) cells: Option<Vec<Pair>>,
    pub(super) left_out: BTreeSet<u8>,
    pub(super) hd95: Vec<(u8, f64)>,
    pub(super) has_spacing: bool,
}

/// The pairs that occur, in the runs of pixels that are `inside`.
fn count(truth: &[u8], predicted: &[u8], inside: Option<&[u8]>) -> Vec<Pair> {
    let highest = truth.iter().chain(predicted).fold(0, |highest, &label| label.max(highest));
    let mut confusion = Confusion::new(usize::from(highest) + 1);
    let mut start = 0;
    match inside {
        None => confusion.add(truth, predicted),
        Some(inside) => inside.chunk_by(|a, b| a == b).for_each(|run| {
            if run[0] != 0 {
                confusion.add(&truth[start..][..run.len()], &predicted[start..][..run.len()]);
            }
            start += run.len();
        }),
    }
    let rows = (0..=u8::MAX).zip(confusion.rows());
    let pairs = rows.flat_map(|(truth, row)| {
        (0..=u8::MAX).zip(row).map(move |(predicted, &count)| Pair { truth, predicted, count })
    });
    pairs.filter(|pair| pair.count > 0).collect()
}

impl ScoringRules {
    /// The lung mask that limits a case's scores, and whether each true label is scored.
    fn scope<'a>(&self, maps: Maps<'a>) -> (Option<&'a [u8]>, [bool; LABELS]) {
        let is_limited = self.inside_lung && !maps.is_roi;
        let lungs = maps.lungs.filter(|_| is_limited).map(Voxels::values);
        let outside = self.outside.iter().filter(|_| is_limited && lungs.is_none());
        let mut is_scored = [true; LABELS];
        self.ignored.iter().chain(outside).for_each(|&label| is_scored[usize::from(label)] = false);
        (lungs, is_scored)
    }

    /// Counts a case's pixels, and measures its outlines if the scheme asks for that.
    ///
    /// # Panics
    /// If the maps differ in shape.
    pub fn measure(&self, name: String, patient: String, maps: Maps) -> Measured {
        let is_alike = |map: &Voxels<u8>| map.shape() == maps.truth.shape();
        assert!(is_alike(maps.predicted) && maps.lungs.is_none_or(is_alike), "a case's maps share one grid");
        let (lungs, is_scored) = self.scope(maps);
        let (pixels, left_out): (Vec<Pair>, Vec<Pair>) = count(maps.truth.values(), maps.predicted.values(), lungs)
            .into_iter()
            .partition(|pair| is_scored[usize::from(pair.truth)]);
        let hd95 = if self.hd95 && !maps.is_roi { self.distances(maps, &pixels) } else { Vec::new() };
        let left_out = left_out.into_iter().map(|pair| pair.truth).collect();
        Measured { name, patient, pixels, cells: None, left_out, hd95, has_spacing: maps.spacing.is_some() }
    }

    /// Adds a case's cells, as the true and the predicted label of each.
    pub fn measure_cells(&self, case: &mut Measured, cells: impl IntoIterator<Item = (u8, u8)>) {
        let (truth, predicted): (Vec<u8>, Vec<u8>) =
            cells.into_iter().filter(|(truth, _)| !self.ignored.contains(truth)).unzip();
        case.cells = Some(count(&truth, &predicted, None));
    }

    fn distances(&self, maps: Maps, pixels: &[Pair]) -> Vec<(u8, f64)> {
        let (representatives, [truth, predicted]) = (self.representatives(), self.as_scored(maps));
        let labels: BTreeSet<u8> = pixels.iter().map(|pair| representatives[usize::from(pair.truth)]).collect();
        let spacing = maps.spacing.unwrap_or([1.0; 3]);
        let distance = |label| Some((label, hd95([&truth, &predicted], label, self.unlabelled, spacing)?));
        labels.into_iter().filter(|&label| self.is_foreground(label)).filter_map(distance).collect()
    }

    /// The true and the predicted map with one label for each class. What is not scored is 0, or stays unlabelled.
    pub fn as_scored(&self, maps: Maps) -> [Voxels<'static, u8>; 2] {
        let (representatives, (lungs, is_scored)) = (self.representatives(), self.scope(maps));
        [maps.truth, maps.predicted].map(|map| {
            let scored = |(index, (&truth, &label)): (usize, (&u8, &u8))| {
                if is_scored[usize::from(truth)] && lungs.is_none_or(|lungs| lungs[index] != 0) {
                    representatives[usize::from(label)]
                } else {
                    self.unlabelled.filter(|&unlabelled| unlabelled == truth).unwrap_or(0)
                }
            };
            let labels: Vec<u8> = maps.truth.values().iter().zip(map.values()).enumerate().map(scored).collect();
            Voxels::new(map.shape(), labels)
        })
    }

    /// A case's Dice, as the mean over the classes that truly occur in it.
    pub fn mean_dice(&self, case: &Measured) -> Option<f64> {
        Tally::of(&case.pixels, LABELS, &self.representatives()).mean(|scores| scores.f1)
    }
}

impl Tally {
    /// `class_of` gives each label's class.
    pub(super) fn of(pairs: &[Pair], classes: usize, class_of: &[u8; LABELS]) -> Self {
        let (mut tally, class) = (Self::new(classes), |label: u8| usize::from(class_of[usize::from(label)]));
        pairs.iter().for_each(|pair| tally.count(class(pair.truth), class(pair.predicted), pair.count));
        tally
    }
}
