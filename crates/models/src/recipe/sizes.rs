//! The sizes and the augmentation that a recipe leaves open, from the data and the time there is.

use super::{Recipe, Settings};
use crate::fingerprint::Spread;
use crate::preprocessing::median;
use crate::{CaseFingerprint, Error, Result};

/// What a budget affords. A short run learns most from small pictures, which show much of the anatomy in few pixels.
struct Tier {
    /// The budget from which it applies: seconds times threads, or steps.
    least_work: [f64; 2],
    /// Slices are shrunk until their longer side is this.
    longer_side: f64,
    crop: usize,
    batch: usize,
    width: usize,
}

const TIERS: [Tier; 3] = [
    Tier { least_work: [0.0, 0.0], longer_side: 144.0, crop: 56, batch: 10, width: 16 },
    Tier { least_work: [400.0, 12000.0], longer_side: 224.0, crop: 80, batch: 6, width: 16 },
    Tier { least_work: [4000.0, 30000.0], longer_side: 256.0, crop: 96, batch: 8, width: 32 },
];
/// No label's regions are shrunk to a mean width of fewer pixels than this.
const LEAST_REGION_WIDTH: f64 = 5.0;
const LARGEST_BATCH: usize = 32;
const DEEPEST: u32 = 3;
/// The lowest level keeps at least this many pixels along a side.
const SMALLEST_MAP: usize = 5;
/// A label with this share of its pixels in one half of the images belongs to that side.
const ONE_SIDED: f64 = 0.9;

const AFFINE: &str = "affine(degrees=-20..20, scale=0.8..1.25, p=0.5)";
const INTENSITIES: &str = "gamma(gamma=0.7..1.4, p=0.3) + brightness(p=0.3) + contrast(p=0.3)";
const NOISE: &str = "gaussian_noise(std=0..0.1, p=0.15)";

impl Settings {
    /// Gives the side of what the network sees.
    pub(super) fn plan_sizes(
        &self,
        recipe: &mut Recipe,
        training: &[CaseFingerprint],
        draws_rois: bool,
    ) -> Result<usize> {
        let side = |pick: fn(usize, usize) -> usize| {
            median(training.iter().map(|case| pick(case.frame.shape[1], case.frame.shape[2]) as f64))
        };
        let (shorter, longer) =
            side(usize::min).zip(side(usize::max)).ok_or_else(|| Error::data("there is nothing to train on"))?;
        let work = [recipe.max_seconds * rayon::current_num_threads() as f64, recipe.steps as f64];
        let is_afforded = |tier: &&Tier| (0..2).any(|kind| work[kind] >= tier.least_work[kind]);
        let tier = TIERS.iter().rfind(is_afforded).unwrap_or(&TIERS[0]);
        let (spreads, are_rois) =
            (Spread::pooled(training, &recipe.ignore), draws_rois || training.iter().all(|case| case.is_roi));

        let is_open = |key: &str| !self.chosen.contains_key(key);
        // An ROI's class lies in its texture, which shrinking would smooth away.
        if is_open("zoom") && !are_rois {
            let thinnest = spreads.iter().map(Spread::width).fold(f64::INFINITY, f64::min);
            recipe.zoom = (tier.longer_side / longer).max(LEAST_REGION_WIDTH / thinnest).clamp(0.01, 1.0);
        }
        let zoomed = if draws_rois { recipe.roi_size } else { (shorter * recipe.zoom).round().max(1.0) as usize };
        if is_open("crop") {
            recipe.crop = zoomed.min(tier.crop);
        }
        let seen = if recipe.crop == 0 { zoomed } else { recipe.crop };
        if is_open("width") {
            recipe.width = tier.width;
        }
        if is_open("depth") {
            recipe.depth = (seen / SMALLEST_MAP).max(2).ilog2().min(DEEPEST) as usize;
        }
        if is_open("batch") {
            recipe.batch = (tier.batch * tier.crop * tier.crop / (seen * seen)).clamp(2, LARGEST_BATCH);
        }

        // A mirror image would teach that the left lung is the right one.
        let lefts = || spreads.iter().map(Spread::share_on_left);
        let has_sides = training.iter().any(|case| !case.laterality.labels.is_empty())
            || lefts().any(|share| share >= ONE_SIDED) && lefts().any(|share| share <= 1.0 - ONE_SIDED);
        if is_open("flips") {
            recipe.flips = is_open("augmentation") && !are_rois && !has_sides;
        }
        if is_open("augmentation") {
            recipe.augmentation = match (are_rois, has_sides) {
                // An ROI has one class, and only a mix shows the network where two meet.
                (true, _) => format!("flip + quarter_turn + perlin_mix(size={seen}, p=0.75) + {NOISE}"),
                (false, true) => format!("{AFFINE} + {INTENSITIES} + {NOISE}"),
                (false, false) => format!("flip + {AFFINE} + {INTENSITIES} + {NOISE}"),
            };
        }
        Ok(seen)
    }
}
