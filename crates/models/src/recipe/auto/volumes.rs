//! The spacing, the patch and the network for 3D. As in nnU-Net, the coarser axes are resampled and pooled last.

use lungaug_network::MAX_DEPTH;

use super::Planner;
use super::budget::VolumeTier;
use crate::Result;
use crate::recipe::settings::Origin;

/// Downsampling leaves every label's regions at least this many pixels wide on average.
const MIN_REGION_WIDTH: f64 = 4.0;
/// A patch's number of slices and its side are multiples of these.
const SLICE_MULTIPLE: usize = 4;
const SIDE_MULTIPLE: usize = 8;
/// Pooling leaves at least this many voxels along an axis.
const MIN_FEATURE_MAP: usize = 4;
/// A level convolves and pools along z once its voxels are less than this many times as long as they are wide.
const MAX_ANISOTROPY: f64 = 2.0;

impl Planner<'_> {
    pub(super) fn plan_for_volumes(&mut self) -> Result<()> {
        if let Some(setting) = self.settings.setting_for_slices(&self.recipe) {
            let message = format!("{setting} is for slices; change it, or set `dimensions` to 2");
            return Err(self.invalid(&["dimensions", "network", "copies", "closing", "crop"], &message));
        }
        let tier = self.volume_tier();
        // Without a spacing, voxels are taken for cubes.
        let spacing = self.data.spacing.unwrap_or([1.0; 3]);
        let extent = self.data.extent_mm.unwrap_or(self.data.shape);
        let [slice_mm, pixel_mm] = self.plan_spacing(tier, spacing, extent)?;
        let anisotropy = slice_mm / pixel_mm;
        let [slices, side] =
            self.plan_patch(tier, [extent[0] / slice_mm, extent[1].max(extent[2]) / pixel_mm], anisotropy);
        self.input_side = side;
        self.plan_levels(tier, [slices, side], anisotropy);
        if self.is_planned("width") {
            self.recipe.width = tier.width;
        }
        let has_default_rate = self.settings.origin("learning_rate") == Origin::Default;
        if let Some(rate) = tier.learning_rate.filter(|_| has_default_rate && self.recipe.init.is_none()) {
            self.recipe.learning_rate = rate;
        }
        self.plan_batch(tier.batch_size * tier.patch_voxels, slices * side * side);
        Ok(())
    }

    /// Returns the target spacing along z and within a slice.
    fn plan_spacing(&mut self, tier: &VolumeTier, spacing: [f64; 3], extent: [f64; 3]) -> Result<[f64; 2]> {
        let [gap, _, pixel] = spacing;
        let can_resample_z = self.data.spacing.is_some();
        if self.recipe.slice_mm.is_some() && !can_resample_z {
            let message = "`slice_mm` needs the spacing of every scan; state it, or set `slice_mm` to 0";
            return Err(self.invalid(&["slice_mm"], message));
        }
        let plans_z = self.is_planned("slice_mm") && self.recipe.match_spacing && can_resample_z;
        let mut slice_mm = self.recipe.slice_mm.unwrap_or(gap);
        if self.is_planned("zoom") {
            let voxel_volume = extent.iter().product::<f64>() / tier.case_voxels;
            let is_isotropic = plans_z && voxel_volume.cbrt() > gap;
            let affordable = if is_isotropic { voxel_volume.cbrt() } else { (voxel_volume / slice_mm).sqrt() };
            self.plan_zoom(pixel / affordable, MIN_REGION_WIDTH);
        }
        let pixel_mm = pixel / self.recipe.zoom;
        if plans_z {
            slice_mm = gap.max(pixel_mm);
            self.recipe.slice_mm = Some(slice_mm);
        }
        Ok([slice_mm, pixel_mm])
    }

    /// Plans a patch that is about a cube in millimetres, and no larger than the median case. Sizes are the number of
    /// slices and the side.
    fn plan_patch(&mut self, tier: &VolumeTier, case: [f64; 2], anisotropy: f64) -> [usize; 2] {
        let nearest_multiple =
            |size: f64, multiple: usize| ((size / multiple as f64).round() as usize).max(1) * multiple;
        let voxels = tier.patch_voxels as f64;
        let cube_side = nearest_multiple((voxels * anisotropy).cbrt() + SIDE_MULTIPLE as f64 / 2.0, SIDE_MULTIPLE);
        let side = self.recipe.crop.unwrap_or(cube_side.min(nearest_multiple(case[1], SIDE_MULTIPLE)));
        let affordable_slices = voxels / (side * side) as f64;
        let slices = self.recipe.crop_depth.unwrap_or(nearest_multiple(affordable_slices.min(case[0]), SLICE_MULTIPLE));
        if self.recipe.crop.is_none() && self.recipe.crop_depth.is_none() {
            let is_whole_case = case[0] < affordable_slices;
            self.explain(
                "crop",
                if is_whole_case { "as deep as the median case" } else { "as large as the budget affords" },
            );
        }
        self.recipe.crop = Some(side);
        self.recipe.crop_depth = Some(slices);
        [slices, side]
    }

    /// Plans the depth, and each level's kernel size and pooling.
    fn plan_levels(&mut self, tier: &VolumeTier, [mut slices, side]: [usize; 2], mut anisotropy: f64) {
        let is_depth_planned = self.is_planned("depth");
        let recipe = &mut self.recipe;
        if is_depth_planned {
            recipe.depth = match (recipe.pool_sizes.len(), recipe.kernel_sizes.len()) {
                (0, 0) => ((side / MIN_FEATURE_MAP).max(2).ilog2() as usize).min(tier.max_depth),
                (0, levels) => levels - 1,
                (poolings, _) => poolings,
            };
        }
        let mut kernel_sizes = Vec::new();
        let mut pool_sizes = Vec::new();
        // A greater depth is refused when the network is built.
        for level in 0..=recipe.depth.min(MAX_DEPTH) {
            let is_isotropic = anisotropy < MAX_ANISOTROPY;
            // The lowest level always looks across slices, or the network would be 2D.
            let spans_slices = is_isotropic && level >= tier.planar_levels || level == recipe.depth;
            kernel_sizes.push([if spans_slices { 3 } else { 1 }, 3, 3]);
            if level < recipe.depth {
                let pools_z = is_isotropic && slices >= 2 * MIN_FEATURE_MAP;
                let pooling = recipe.pool_sizes.get(level).copied().unwrap_or([if pools_z { 2 } else { 1 }, 2, 2]);
                pool_sizes.push(pooling);
                slices = slices.div_ceil(pooling[0].max(1));
                anisotropy *= pooling[0] as f64 / pooling[2] as f64;
            }
        }
        if recipe.kernel_sizes.is_empty() {
            recipe.kernel_sizes = kernel_sizes;
        }
        if recipe.pool_sizes.is_empty() {
            recipe.pool_sizes = pool_sizes;
        }
    }
}
