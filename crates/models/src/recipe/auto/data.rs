//! What the planner needs to know of the training cases together.

use std::array::from_fn;

use lungaug_core::Frame;

use crate::fingerprint::LabelStatistics;
use crate::preprocessing::median;
use crate::{CaseFingerprint, Domain, Error, Recipe, Result};

/// A label with this fraction of its voxels in one half of the images belongs to that half.
const ONE_SIDED: f64 = 0.9;

pub struct DataSetFingerprint {
    frames: Vec<Frame>,
    /// The median size along z, y and x, in voxels.
    pub shape: [f64; 3],
    /// The medians of the slices' sides, in pixels.
    pub shorter_side: f64,
    pub longer_side: f64,
    /// The median spacing, if every case states its own.
    pub spacing: Option<[f64; 3]>,
    /// The median size in millimetres, likewise.
    pub extent_mm: Option<[f64; 3]>,
    /// The mean width of the regions of the thinnest label, in pixels.
    pub thinnest_region: f64,
    /// The fraction of the voxels that were annotated.
    pub labelled_fraction: f64,
    /// Whether the values are HU.
    pub is_hu: bool,
    /// The usual range of the values under the labels other than 0, if they are HU.
    pub foreground_hu: Option<[f64; 2]>,
    /// Whether some labels belong to the left or the right, so that a flip would teach the wrong side.
    pub has_sided_labels: bool,
    /// Whether some label keeps to one half of the images along z, y and x.
    pub has_label_in_one_half: [bool; 3],
    /// Whether ROIs are to be sampled from labelled slices.
    pub draws_rois: bool,
    /// Whether the network is trained on ROIs, sampled or given.
    pub trains_on_rois: bool,
}

impl DataSetFingerprint {
    pub fn of(training: &[CaseFingerprint], recipe: &Recipe) -> Result<Self> {
        if training.is_empty() {
            return Err(Error::data("there is nothing to train on"));
        }
        let frames: Vec<Frame> = training.iter().map(|case| case.frame).collect();
        let median_of = |measure: &dyn Fn(&Frame) -> f64| median(frames.iter().map(measure)).unwrap_or_default();
        let has_spacing = frames.iter().all(|frame| frame.spacing.is_some());
        let mm = |frame: &Frame, axis: usize| frame.spacing.unwrap_or_default()[axis];

        let (ignored, labels): (Vec<_>, Vec<_>) =
            LabelStatistics::pooled(training).into_iter().partition(|(label, _)| recipe.ignore.contains(label));
        let any_label = |axis: usize, test: fn(f64) -> bool| {
            labels.iter().any(|(_, statistics)| test(statistics.fraction_in_first_half(axis)))
        };
        let in_first_half = |axis| any_label(axis, |fraction| fraction >= ONE_SIDED);
        let in_second_half = |axis| any_label(axis, |fraction| fraction <= 1.0 - ONE_SIDED);
        let states_sides = training.iter().any(|case| !case.laterality.labels.is_empty());

        // An ignored background is still annotated.
        let unlabelled: usize = ignored.iter().filter(|(label, _)| *label != 0).map(|(_, all)| all.voxels).sum();
        let voxels: usize = frames.iter().map(|frame| frame.shape.iter().product::<usize>()).sum();
        let foreground = labels.iter().map(|(label, _)| *label).filter(|&label| label != 0);
        let is_hu = Domain::of(training) == Domain::Hu;
        let foreground_hu = (foreground.filter_map(|label| usual_intensities(training, label)))
            .reduce(|[low, high], [other_low, other_high]| [low.min(other_low), high.max(other_high)])
            .filter(|_| is_hu);

        let is_all_rois = training.iter().all(|case| case.is_roi);
        let draws_rois = recipe.rois_per_class.is_some() && !is_all_rois;
        Ok(Self {
            shape: from_fn(|axis| median_of(&|frame| frame.shape[axis] as f64)),
            shorter_side: median_of(&|frame| frame.shape[1].min(frame.shape[2]) as f64),
            longer_side: median_of(&|frame| frame.shape[1].max(frame.shape[2]) as f64),
            spacing: has_spacing.then(|| from_fn(|axis| median_of(&|frame| mm(frame, axis)))),
            extent_mm: has_spacing
                .then(|| from_fn(|axis| median_of(&|frame| frame.shape[axis] as f64 * mm(frame, axis)))),
            thinnest_region: labels.iter().map(|(_, all)| all.mean_width()).fold(f64::INFINITY, f64::min),
            labelled_fraction: 1.0 - unlabelled as f64 / voxels as f64,
            is_hu,
            foreground_hu,
            has_sided_labels: states_sides || in_first_half(2) && in_second_half(2),
            has_label_in_one_half: from_fn(|axis| in_first_half(axis) || in_second_half(axis)),
            draws_rois,
            trains_on_rois: draws_rois || is_all_rois,
            frames,
        })
    }

    /// The fraction of the cases that have several slices, at most this far apart.
    pub fn fraction_of_volumes(&self, max_gap_mm: f64) -> f64 {
        let is_volume = |frame: &&Frame| frame.shape[0] > 1 && frame.spacing.is_some_and(|mm| mm[0] <= max_gap_mm);
        self.frames.iter().filter(is_volume).count() as f64 / self.frames.len() as f64
    }
}

/// The medians, over the cases that hold `label`, of the two ends of its intensity range.
fn usual_intensities(cases: &[CaseFingerprint], label: u8) -> Option<[f64; 2]> {
    let end = |end: usize| median(cases.iter().filter_map(|case| Some(case.intensity_range(label)?[end].into())));
    Some([end(0)?, end(1)?])
}
