//! The options of inference.

use std::ops::RangeInclusive;

use lungaug_io::ToHu;

use crate::{Error, Result, Run};

const MAX_OVERLAP: f64 = 0.9;
const PATCH_SIZES: RangeInclusive<usize> = 4..=2048;

/// The options of sliding-window inference, test-time augmentation and post-processing.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PredictOptions {
    /// The patch size: the side of the sliding window, in pixels at the model's spacing. By default, that of the 3D
    /// patches or the ROIs that the model was trained on, or else the whole slice.
    pub tile: Option<usize>,
    /// The fraction of a patch's side that the next patch overlaps. By default 0.5, but 0.25 for the patches that
    /// only a very large slice is cut into.
    pub overlap: Option<f64>,
    /// Test-time augmentation: whether logits are averaged over flips along the run's flip axes. By default, as its
    /// recipe says.
    pub flips: Option<bool>,
    /// How the stored values that a model was trained on relate to HU, so that it can be given HU.
    pub trained_as: Option<ToHu>,
    /// Whether to keep the components that the run's [post-processing](crate::Postprocessing) would remove.
    pub skip_postprocessing: bool,
    /// Whether to map where the members of an ensemble [disagree](crate::Prediction::disagreement).
    pub disagreement: bool,
}

impl PredictOptions {
    pub(super) fn check(&self, run: &Run) -> Result<()> {
        if self.disagreement && !run.is_ensemble() {
            return Err(Error::setting(
                "a single model has no disagreement; give an ensemble of cross-validation folds",
            ));
        }
        if let Some(size) = self.tile.filter(|size| !PATCH_SIZES.contains(size)) {
            let message =
                format!("the patch size is {size}; set it from {} to {}", PATCH_SIZES.start(), PATCH_SIZES.end());
            return Err(Error::setting(message));
        }
        if let Some(overlap) = self.overlap.filter(|overlap| !(0.0..=MAX_OVERLAP).contains(overlap)) {
            let message =
                format!("the overlap is {overlap}; give a fraction of the patch size, from 0 to {MAX_OVERLAP}");
            return Err(Error::setting(message));
        }
        Ok(())
    }
}
