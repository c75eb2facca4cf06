//! The planner's rules: it chooses the resolution, patch size, network size, batch size and augmentation from the data
//! set's fingerprint and the training budget, wherever the recipe leaves them open.

use lungaug_core::prelude::*;
use lungaug_perlin::PerlinMix;
use lungaug_transforms::{Affine, Brightness, Contrast, Flip, Gamma, GaussianNoise, QuarterTurn};

use super::{Origin, Recipe, Settings};
use crate::fingerprint::LabelStatistics;
use crate::preprocessing::median;
use crate::{CaseFingerprint, Error, Result};

/// The sizes that suit a budget. A short run learns most at a low resolution, where a small patch shows much anatomy.
struct Tier {
    /// The tier applies from this time limit, multiplied by the number of threads.
    min_thread_seconds: f64,
    /// It also applies from this limit in steps.
    min_steps: usize,
    /// Slices are downsampled until their longer side has this many pixels.
    longer_side: f64,
    patch_size: usize,
    batch_size: usize,
    width: usize,
}

const TIERS: [Tier; 3] = [
    Tier { min_thread_seconds: 0.0, min_steps: 0, longer_side: 144.0, patch_size: 56, batch_size: 10, width: 16 },
    Tier { min_thread_seconds: 400.0, min_steps: 12000, longer_side: 224.0, patch_size: 80, batch_size: 6, width: 16 },
    Tier { min_thread_seconds: 4000.0, min_steps: 30000, longer_side: 256.0, patch_size: 96, batch_size: 8, width: 32 },
];
/// Downsampling leaves every label's regions at least this many pixels wide on average.
const MIN_REGION_WIDTH: f64 = 5.0;
const MAX_BATCH_SIZE: usize = 32;
const MAX_DEPTH: u32 = 3;
/// The bottleneck's feature map keeps at least this many pixels along a side.
const MIN_FEATURE_MAP: usize = 5;
/// A label with this fraction of its pixels in one half of the images belongs to that side.
const ONE_SIDED: f64 = 0.9;

impl Tier {
    fn for_budget(recipe: &Recipe) -> &'static Self {
        let thread_seconds = recipe.max_seconds.unwrap_or(0.0) * rayon::current_num_threads() as f64;
        let steps = recipe.steps.unwrap_or(0);
        let is_affordable = |tier: &&Self| thread_seconds >= tier.min_thread_seconds || steps >= tier.min_steps;
        TIERS.iter().rfind(is_affordable).unwrap_or(&TIERS[0])
    }
}

/// What the planner needs to know of the training cases together.
pub(super) struct DataSetFingerprint {
    /// The medians of the slices' sides, in pixels.
    shorter_side: f64,
    longer_side: f64,
    /// The mean width of the regions of the thinnest label, in pixels.
    thinnest_region: f64,
    /// Whether some labels belong to the left or the right, so that a flip would teach the wrong side.
    has_sided_labels: bool,
    /// Whether ROIs are to be sampled from labelled slices.
    pub draws_rois: bool,
    /// Whether the network is trained on ROIs, sampled or given.
    pub trains_on_rois: bool,
}

impl DataSetFingerprint {
    pub fn of(training: &[CaseFingerprint], recipe: &Recipe) -> Result<Self> {
        let median_side = |pick: fn(usize, usize) -> usize| {
            let sides = training.iter().map(|case| pick(case.frame.shape[1], case.frame.shape[2]) as f64);
            median(sides).ok_or_else(|| Error::data("there is nothing to train on"))
        };
        let labels = LabelStatistics::pooled(training, &recipe.ignore);
        let has_left_label = labels.iter().any(|label| label.fraction_on_left() >= ONE_SIDED);
        let has_right_label = labels.iter().any(|label| label.fraction_on_left() <= 1.0 - ONE_SIDED);
        let states_sides = training.iter().any(|case| !case.laterality.labels.is_empty());
        let is_all_rois = training.iter().all(|case| case.is_roi);
        let draws_rois = recipe.rois_per_class.is_some() && !is_all_rois;
        Ok(Self {
            shorter_side: median_side(usize::min)?,
            longer_side: median_side(usize::max)?,
            thinnest_region: labels.iter().map(LabelStatistics::mean_width).fold(f64::INFINITY, f64::min),
            has_sided_labels: states_sides || has_left_label && has_right_label,
            draws_rois,
            trains_on_rois: draws_rois || is_all_rois,
        })
    }
}

impl Settings {
    fn is_planned(&self, key: &str) -> bool {
        self.origin(key) == Origin::Planner
    }

    /// Plans the resolution and the patch size. Returns the side of the network's input, in pixels.
    pub(super) fn plan_input(&self, recipe: &mut Recipe, data: &DataSetFingerprint) -> usize {
        let tier = Tier::for_budget(recipe);
        // An ROI's class lies in its texture, which downsampling would smooth away.
        if self.is_planned("zoom") && !data.trains_on_rois {
            let for_budget = tier.longer_side / data.longer_side;
            let for_thin_regions = MIN_REGION_WIDTH / data.thinnest_region;
            recipe.zoom = for_budget.max(for_thin_regions).clamp(0.01, 1.0);
        }
        let resampled_side = (data.shorter_side * recipe.zoom).round().max(1.0) as usize;
        let image_side = if data.draws_rois { recipe.roi_size } else { resampled_side };
        if self.is_planned("crop") {
            recipe.crop = Some(image_side.min(tier.patch_size));
        }
        recipe.crop.unwrap_or(image_side)
    }

    /// Plans the network's width and depth, and the batch size.
    pub(super) fn plan_network(&self, recipe: &mut Recipe, input_side: usize) {
        let tier = Tier::for_budget(recipe);
        if self.is_planned("width") {
            recipe.width = tier.width;
        }
        if self.is_planned("depth") {
            recipe.depth = (input_side / MIN_FEATURE_MAP).max(2).ilog2().min(MAX_DEPTH) as usize;
        }
        if self.is_planned("batch") {
            let pixels_per_batch = tier.batch_size * tier.patch_size * tier.patch_size;
            recipe.batch = (pixels_per_batch / (input_side * input_side)).clamp(2, MAX_BATCH_SIZE);
        }
    }

    /// Plans the augmentation for training and for test time, and spells out every parameter of the pipeline.
    pub(super) fn plan_augmentation(
        &self,
        recipe: &mut Recipe,
        data: &DataSetFingerprint,
        input_side: usize,
    ) -> Result<()> {
        let is_planned = self.is_planned("augmentation");
        if self.is_planned("flips") {
            recipe.flips = is_planned && !data.trains_on_rois && !data.has_sided_labels;
        }
        let pipeline = if is_planned { default_pipeline(data, input_side).build()? } else { recipe.pipeline()? };
        recipe.augmentation = pipeline.to_string();
        Ok(())
    }
}

fn default_pipeline(data: &DataSetFingerprint, input_side: usize) -> PipelineBuilder {
    let noise = GaussianNoise::new().std(0.0..0.1).p(0.15);
    if data.trains_on_rois {
        // An ROI has one class, and only a mix shows the network where two meet.
        return Flip::new() + QuarterTurn::new() + PerlinMix::new().size(input_side as f64).p(0.75) + noise;
    }
    let without_flips = Affine::new().degrees(-20.0..20.0).scale(0.8..1.25).p(0.5)
        + Gamma::new().gamma(0.7..1.4).p(0.3)
        + Brightness::new().p(0.3)
        + Contrast::new().p(0.3)
        + noise;
    if data.has_sided_labels { without_flips } else { Flip::new() + without_flips }
}
