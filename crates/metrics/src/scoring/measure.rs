//! Reduces one case's label maps to the counts and distances that its scores need.

use std::collections::{BTreeMap, BTreeSet};

use lungaug_core::Voxels;

use super::rules::{LABEL_COUNT, ScoringRules};
use crate::tally::Tally;
use crate::{Confusion, LesionCounts, Volumes, VoxelVolumes, hd95};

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
    /// The size of the voxels. Without it, the case has no volumes.
    pub voxel_volumes: Option<&'a VoxelVolumes>,
    /// Whether the case is an ROI. An ROI is lung throughout, and gets no HD95, volumes or lesions.
    pub is_roi: bool,
}

impl<'a> Maps<'a> {
    /// Two maps of a scan of which nothing else is known.
    pub fn new(truth: &'a Voxels<'a, u8>, predicted: &'a Voxels<'a, u8>) -> Self {
        Self { truth, predicted, lungs: None, spacing: None, voxel_volumes: None, is_roi: false }
    }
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
    /// The volumes by class label, if they are known. A class that neither map has is left out.
    pub(super) volumes: Option<BTreeMap<u8, Volumes>>,
    /// Whether those volumes are estimates.
    pub(super) is_volume_estimate: bool,
    /// The lesions by class label, if they were counted. A class that neither map has is left out.
    pub(super) lesions: Option<BTreeMap<u8, LesionCounts>>,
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

    /// Counts a case's pixels, measures its volumes, and computes its HD95 and lesions if the rules ask for them.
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
        let mut case = Measured {
            name,
            patient,
            pixels,
            cells: None,
            left_out: unscored.into_iter().map(|pair| pair.truth).collect(),
            hd95: BTreeMap::new(),
            has_spacing: maps.spacing.is_some(),
            volumes: None,
            is_volume_estimate: false,
            lesions: None,
        };
        if !maps.is_roi && (self.hd95 || self.lesions || maps.voxel_volumes.is_some()) {
            self.measure_regions(&mut case, maps);
        }
        case
    }

    /// Adds what depends on where the pixels lie: HD95, volumes and lesions.
    fn measure_regions(&self, case: &mut Measured, maps: Maps) {
        let class_labels = self.class_labels();
        let class_of = |label: u8| class_labels[usize::from(label)];
        let in_reference: BTreeSet<u8> = case.pixels.iter().map(|pair| class_of(pair.truth)).collect();
        let mut in_either = in_reference.clone();
        in_either.extend(case.pixels.iter().map(|pair| class_of(pair.predicted)));
        let [truth, predicted] = self.as_scored(maps);

        if self.hd95 {
            let spacing = maps.spacing.unwrap_or([1.0; 3]);
            let distance = |label| Some((label, hd95([&truth, &predicted], label, self.unlabelled, spacing)?));
            case.hd95 =
                in_reference.into_iter().filter(|&label| self.has_surface(label)).filter_map(distance).collect();
        }
        // What lies in a part that nobody labelled is unknown, and so is the whole volume.
        let is_partly_labelled = self.unlabelled.is_some_and(|marker| case.left_out.contains(&marker));
        if let Some(voxels) = maps.voxel_volumes.filter(|_| !is_partly_labelled) {
            let [ml, predicted_ml] = [&truth, &predicted].map(|map| voxels.by_label(map.values(), map.shape()));
            let volumes = |index: usize| Volumes { ml: ml[index], predicted_ml: predicted_ml[index] };
            case.volumes = Some(in_either.iter().map(|&label| (label, volumes(label.into()))).collect());
            case.is_volume_estimate = voxels.is_estimate;
        }
        if self.lesions {
            let foreground = self.foreground(in_either.iter().copied()).into_iter();
            let count = |label| (label, LesionCounts::of(&truth, &predicted, label));
            case.lesions = Some(foreground.filter(|label| in_either.contains(label)).map(count).collect());
        }
    }

    /// Adds a case's grid cells, given as the reference label and the predicted label of each.
    pub fn measure_cells(&self, case: &mut Measured, cells: impl IntoIterator<Item = (u8, u8)>) {
        let scored = cells.into_iter().filter(|(truth, _)| !self.ignored.contains(truth));
        let (truth, predicted): (Vec<u8>, Vec<u8>) = scored.unzip();
        case.cells = Some(count_pairs(&truth, &predicted, None));
    }

    /// The label for what is not scored: 0, unless that is a class of lung.
    fn unscored_label(&self) -> u8 {
        if !self.lung_only {
            return 0;
        }
        // Such a model is scored on its own classes only, so any other label is free.
        let is_free = |label: &u8| self.ignored.contains(label) && self.unlabelled != Some(*label);
        let is_no_class = |label: &u8| !self.classes.iter().any(|class| class.members.contains(label));
        [0].into_iter().chain((1..=u8::MAX).rev()).filter(is_free).find(is_no_class).unwrap_or(0)
    }

    /// The reference and the prediction as they are scored, with one label for each class.
    ///
    /// A pixel that is not scored gets label 0, or a free one where 0 is a class of lung, or keeps the
    /// [`unlabelled`](Self::unlabelled) one.
    pub fn as_scored(&self, maps: Maps) -> [Voxels<'static, u8>; 2] {
        let class_labels = self.class_labels();
        let region = self.scored_region(maps);
        let unscored = self.unscored_label();
        let scored_label = |index: usize, truth: u8, label: u8| {
            if region.is_scored[usize::from(truth)] && region.lungs.is_none_or(|lungs| lungs[index] != 0) {
                class_labels[usize::from(label)]
            } else if self.unlabelled == Some(truth) {
                truth
            } else {
                unscored
            }
        };
        [maps.truth, maps.predicted].map(|map| {
            let pixels = maps.truth.values().iter().zip(map.values()).enumerate();
            let labels: Vec<u8> = pixels.map(|(index, (&truth, &label))| scored_label(index, truth, label)).collect();
            Voxels::new(map.shape(), labels)
        })
    }

    /// A prediction with `outside_label` wherever the case's lung mask, or else its reference, shows no lung. If only
    /// the lung is scored, it scores the same.
    pub fn within_lung(&self, maps: Maps, outside_label: u8) -> Voxels<'static, u8> {
        let lungs = maps.lungs.map(Voxels::values);
        let is_lung = |index: usize, truth: u8| {
            maps.is_roi || lungs.map_or_else(|| !self.outside.contains(&truth), |lungs| lungs[index] != 0)
        };
        let pixels = maps.truth.values().iter().zip(maps.predicted.values()).enumerate();
        let labels = pixels.map(|(index, (&truth, &label))| if is_lung(index, truth) { label } else { outside_label });
        Voxels::new(maps.truth.shape(), labels.collect::<Vec<u8>>())
    }

    /// A case's mean Dice, over the foreground classes that occur in its reference.
    pub fn mean_dice(&self, case: &Measured) -> Option<f64> {
        let foreground = self.foreground(case.pixels.iter().map(|pair| pair.truth));
        let indices: Vec<usize> = foreground.into_iter().map(usize::from).collect();
        tally(&case.pixels, LABEL_COUNT, &self.class_labels()).mean_dice(&indices)
    }

    /// Whether any of a case's scored pixels is given another class than its own.
    pub fn has_errors(&self, case: &Measured) -> bool {
        let class_labels = self.class_labels();
        case.pixels
            .iter()
            .any(|pair| class_labels[usize::from(pair.truth)] != class_labels[usize::from(pair.predicted)])
    }
}
