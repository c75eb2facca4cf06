//! Reduces one case's label maps to the counts and distances that its scores need.

use std::collections::{BTreeMap, BTreeSet};

use lungaug_core::Voxels;

use super::rules::{LABEL_COUNT, ScoringRules};
use crate::tally::Tally;
use crate::{Confusion, hd95};

/// The label maps of one case, all of one shape.
#[derive(Clone, Copy, Debug)]
pub struct Maps<'a> {
    /// The reference (ground truth).
    pub truth: &'a Voxels<'a, u8>,
    /// The prediction, or a second reader's labels.
    pub predicted: &'a Voxels<'a, u8>,
    /// The lung mask, which is 0 outside the lung.
    pub lungs: Option<&'a Voxels<'a, u8>>,
    /// The voxel spacing along z, y and x, in millimetres.
    pub spacing: Option<[f64; 3]>,
    /// Whether the case is an ROI. An ROI is lung throughout, and gets no HD95.
    pub is_roi: bool,
}

/// One entry of a sparse confusion matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The reference label.
    pub truth: u8,
    /// The predicted label.
    pub predicted: u8,
    /// The number of pixels or cells with these two labels.
    pub count: u64,
}

/// The counts and distances of one case. It is small, so that the label maps need not stay in memory.
#[derive(Clone, Debug)]
pub struct Measured {
    /// The case's name.
    pub name: String,
    /// The patient's id. Cases belong to one patient if their ids are exactly equal.
    pub patient: String,
    /// The confusion matrix of the scored pixels.
    pub pixels: Vec<Pair>,
    /// The confusion matrix of the cells, if they were measured.
    pub(super) cells: Option<Vec<Pair>>,
    /// The reference labels that occur and were not scored.
    pub(super) left_out: BTreeSet<u8>,
    /// HD95 by class label.
    pub(super) hd95: BTreeMap<u8, f64>,
    /// Whether HD95 is in millimetres, and not in pixels.
    pub(super) has_spacing: bool,
}

/// Which pixels of a case are scored: those that pass both tests.
struct ScoredRegion<'a> {
    /// If there is a mask, a pixel must not be 0 in it.
    lungs: Option<&'a [u8]>,
    /// Whether each reference label is scored.
    is_scored: [bool; LABEL_COUNT],
}

/// The sparse confusion matrix of the pixels where `mask` is not 0.
fn count_pairs(truth: &[u8], predicted: &[u8], mask: Option<&[u8]>) -> Vec<Pair> {
    let highest_label = truth.iter().chain(predicted).fold(0, |highest, &label| label.max(highest));
    let mut confusion = Confusion::new(usize::from(highest_label) + 1);
    if let Some(mask) = mask {
        let mut start = 0;
        for run in mask.chunk_by(|a, b| a == b) {
            let end = start + run.len();
            if run[0] != 0 {
                confusion.add(&truth[start..end], &predicted[start..end]);
            }
            start = end;
        }
    } else {
        confusion.add(truth, predicted);
    }

    let mut pairs = Vec::new();
    for (truth, row) in (0..=u8::MAX).zip(confusion.rows()) {
        for (predicted, &count) in (0..=u8::MAX).zip(row) {
            if count > 0 {
                pairs.push(Pair { truth, predicted, count });
            }
        }
    }
    pairs
}

/// Sums `pairs` by class. `class_indices` gives the index of each label's class.
pub(super) fn tally(pairs: &[Pair], class_count: usize, class_indices: &[u8; LABEL_COUNT]) -> Tally {
    let class_of = |label: u8| usize::from(class_indices[usize::from(label)]);
    let mut tally = Tally::new(class_count);
    for pair in pairs {
        tally.add_pixels(class_of(pair.truth), class_of(pair.predicted), pair.count);
    }
    tally
}

impl ScoringRules {
    fn scored_region<'a>(&self, maps: Maps<'a>) -> ScoredRegion<'a> {
        let lung_only = self.inside_lung && !maps.is_roi;
        let lungs = maps.lungs.filter(|_| lung_only).map(Voxels::values);
        // Without a lung mask, the reference labels say what is lung.
        let outside: &[u8] = if lung_only && lungs.is_none() { &self.outside } else { &[] };
        let mut is_scored = [true; LABEL_COUNT];
        for &label in self.ignored.iter().chain(outside) {
            is_scored[usize::from(label)] = false;
        }
        ScoredRegion { lungs, is_scored }
    }

    /// Counts a case's pixels, and computes its HD95 if the rules ask for that.
    ///
    /// # Panics
    /// If the maps differ in shape.
    pub fn measure(&self, name: String, patient: String, maps: Maps) -> Measured {
        let has_same_shape = |map: &Voxels<u8>| map.shape() == maps.truth.shape();
        assert!(
            has_same_shape(maps.predicted) && maps.lungs.is_none_or(has_same_shape),
            "a case's maps share one grid"
        );
        let region = self.scored_region(maps);
        let pairs = count_pairs(maps.truth.values(), maps.predicted.values(), region.lungs);
        let (pixels, unscored): (Vec<Pair>, Vec<Pair>) =
            pairs.into_iter().partition(|pair| region.is_scored[usize::from(pair.truth)]);
        let hd95 = if self.hd95 && !maps.is_roi { self.hd95_by_class(maps, &pixels) } else { BTreeMap::new() };
        let left_out = unscored.into_iter().map(|pair| pair.truth).collect();
        Measured { name, patient, pixels, cells: None, left_out, hd95, has_spacing: maps.spacing.is_some() }
    }

    /// Adds a case's grid cells, given as the reference label and the predicted label of each.
    pub fn measure_cells(&self, case: &mut Measured, cells: impl IntoIterator<Item = (u8, u8)>) {
        let scored = cells.into_iter().filter(|(truth, _)| !self.ignored.contains(truth));
        let (truth, predicted): (Vec<u8>, Vec<u8>) = scored.unzip();
        case.cells = Some(count_pairs(&truth, &predicted, None));
    }

    fn hd95_by_class(&self, maps: Maps, pixels: &[Pair]) -> BTreeMap<u8, f64> {
        let class_labels = self.class_labels();
        let in_reference: BTreeSet<u8> = pixels.iter().map(|pair| class_labels[usize::from(pair.truth)]).collect();
        let [truth, predicted] = self.as_scored(maps);
        let spacing = maps.spacing.unwrap_or([1.0; 3]);
        let distance = |label| Some((label, hd95([&truth, &predicted], label, self.unlabelled, spacing)?));
        in_reference.into_iter().filter(|&label| self.has_surface(label)).filter_map(distance).collect()
    }

    /// The reference and the prediction as they are scored, with one label for each class.
    ///
    /// A pixel that is not scored becomes 0, or keeps the [`unlabelled`](Self::unlabelled) label.
    pub fn as_scored(&self, maps: Maps) -> [Voxels<'static, u8>; 2] {
        let class_labels = self.class_labels();
        let region = self.scored_region(maps);
        let scored_label = |index: usize, truth: u8, label: u8| {
            if region.is_scored[usize::from(truth)] && region.lungs.is_none_or(|lungs| lungs[index] != 0) {
                class_labels[usize::from(label)]
            } else if self.unlabelled == Some(truth) {
                truth
            } else {
                0
            }
        };
        [maps.truth, maps.predicted].map(|map| {
            let pixels = maps.truth.values().iter().zip(map.values()).enumerate();
            let labels: Vec<u8> = pixels.map(|(index, (&truth, &label))| scored_label(index, truth, label)).collect();
            Voxels::new(map.shape(), labels)
        })
    }

    /// A case's mean Dice, over the classes that occur in its reference.
    pub fn mean_dice(&self, case: &Measured) -> Option<f64> {
        tally(&case.pixels, LABEL_COUNT, &self.class_labels()).mean(|scores| scores.f1)
    }
}
