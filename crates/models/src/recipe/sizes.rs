//! The sizes that a recipe leaves open, from the data and the time there is.

use super::{Recipe, Settings};
use crate::preprocessing::median;
use crate::{Error, Result, Survey};

/// Slices are shrunk until their longer side is at most this.
const LONGEST_SIDE: f64 = 256.0;
const LARGEST_CROP: usize = 96;
const BATCH_PIXELS: usize = 8 * LARGEST_CROP * LARGEST_CROP;
const LARGEST_BATCH: usize = 32;
const DEEPEST: u32 = 3;
/// The lowest level keeps at least this many pixels along a side.
const SMALLEST_MAP: usize = 5;

impl Settings {
    /// Gives the side of what the network sees.
    pub(super) fn plan_sizes(&self, recipe: &mut Recipe, training: &[Survey], draws_rois: bool) -> Result<usize> {
        let side = |pick: fn(usize, usize) -> usize| {
            median(training.iter().map(|case| pick(case.frame.shape[1], case.frame.shape[2]) as f64))
        };
        let (shorter, longer) =
            side(usize::min).zip(side(usize::max)).ok_or_else(|| Error::Data("there is nothing to train on".into()))?;
        let is_open = |key: &str| !self.chosen.contains_key(key);
        if is_open("zoom") && !draws_rois {
            recipe.zoom = (LONGEST_SIDE / longer).clamp(0.01, 1.0);
        }
        let zoomed = if draws_rois { recipe.roi_size } else { (shorter * recipe.zoom).round().max(1.0) as usize };
        if is_open("crop") {
            recipe.crop = zoomed.min(LARGEST_CROP);
        }
        let seen = if recipe.crop == 0 { zoomed } else { recipe.crop };
        if is_open("width") {
            recipe.width = 16;
        }
        if is_open("depth") {
            recipe.depth = (seen / SMALLEST_MAP).max(2).ilog2().min(DEEPEST) as usize;
        }
        if is_open("batch") {
            recipe.batch = (BATCH_PIXELS / (seen * seen)).clamp(2, LARGEST_BATCH);
        }
        Ok(seen)
    }
}
