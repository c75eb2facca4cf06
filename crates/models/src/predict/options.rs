//! The options of inference.

use std::ops::RangeInclusive;

use lungaug_io::ToHu;

use crate::{Error, Result};

const MAX_OVERLAP: f64 = 0.9;
const PATCH_SIZES: RangeInclusive<usize> = 4..=2048;

/// The options of sliding-window inference and test-time augmentation.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct PredictOptions {
    /// The patch size: the side of the sliding window, in pixels at the model's spacing. By default, that of the ROIs
    /// that the model was trained on, or else the whole slice.
    pub tile: Option<usize>,
    /// The fraction of a patch's side that the next patch overlaps. By default 0.5 for a fixed patch size, and 0.25 for
    /// the patches that only a very large slice is cut into.
    pub overlap: Option<f64>,
    /// Test-time augmentation: whether logits are averaged over flips along y and x. By default, as the run's recipe says.
    pub flips: Option<bool>,
    /// How the stored values that a model was trained on relate to HU, so that it can be given HU.
    pub trained_as: Option<ToHu>,
}

impl PredictOptions {
    pub(super) fn check(&self) -> Result<()> {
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
