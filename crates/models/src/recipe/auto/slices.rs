//! The resolution, the patch and the network for 2D.

use super::Planner;

/// Downsampling leaves every label's regions at least this many pixels wide on average.
const MIN_REGION_WIDTH: f64 = 5.0;
const MAX_DEPTH: u32 = 3;
/// The bottleneck's feature map keeps at least this many pixels along a side.
const MIN_FEATURE_MAP: usize = 5;

impl Planner<'_> {
    pub(super) fn plan_for_slices(&mut self) {
        let tier = self.slice_tier();
        let data = self.data;
        // A 3D run's recipe may be repeated in 2D.
        self.recipe.slice_mm = None;
        self.recipe.crop_depth = None;
        self.recipe.kernel_sizes.clear();
        self.recipe.pool_sizes.clear();

        // An ROI's class lies in its texture, which downsampling would smooth away.
        if self.is_planned("zoom") && !data.trains_on_rois {
            self.plan_zoom(tier.longer_side / data.longer_side, MIN_REGION_WIDTH);
        }
        let resampled_side = (data.shorter_side * self.recipe.zoom).round().max(1.0) as usize;
        let image_side = if data.draws_rois { self.recipe.roi_size } else { resampled_side };
        if self.is_planned("crop") {
            self.recipe.crop = Some(image_side.min(tier.patch_size));
        }
        self.input_side = self.recipe.crop.unwrap_or(image_side);

        if self.is_planned("width") {
            self.recipe.width = tier.width;
        }
        if self.is_planned("depth") {
            self.recipe.depth = (self.input_side / MIN_FEATURE_MAP).max(2).ilog2().min(MAX_DEPTH) as usize;
        }
        self.plan_batch(tier.batch_size * tier.patch_size.pow(2), self.input_side.pow(2));
    }

    /// Downsamples as far as the budget asks, while every label's regions stay `min_region_width` pixels wide.
    pub(super) fn plan_zoom(&mut self, for_budget: f64, min_region_width: f64) {
        let for_thin_regions = min_region_width / self.data.thinnest_region;
        self.recipe.zoom = for_budget.max(for_thin_regions).clamp(0.01, 1.0);
        let reason = if for_budget >= 1.0 {
            "the budget affords the full resolution".into()
        } else if for_budget >= for_thin_regions {
            "as fine as the budget affords".into()
        } else {
            format!("the thinnest label is {:.1} pixels wide on average", self.data.thinnest_region)
        };
        self.explain("zoom", reason);
    }
}
