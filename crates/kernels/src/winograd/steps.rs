//! The order of a panel's matrix products, and which of them are known to be zero.

use lungaug_network::ConvInput;

use super::filters::point_offset;
use super::tiles::Tiling;
use super::transform::POINTS;
use crate::features::FeatureMap;

/// The product at one point.
#[derive(Clone, Copy)]
pub struct Step {
    pub point: usize,
    pub z_point: usize,
    /// The first line of this point within a square of filters.
    pub offset: usize,
    /// The number of blocks at the start of the concatenated inputs that add nothing to it.
    pub skipped: usize,
}

/// The steps by point of the plane, and then along z.
pub fn steps(inputs: &[ConvInput<FeatureMap>], tiling: &Tiling) -> Vec<Step> {
    let z_points = tiling.z_points();
    let step = |index: usize| {
        let point = index / z_points;
        let z_point = index % z_points;
        let vanishing = inputs.iter().take_while(|input| tiling.vanishes(input.upsampling, point, z_point));
        let skipped = vanishing.map(|input| input.map.blocks()).sum();
        Step { point, z_point, offset: point_offset(point, z_point, z_points), skipped }
    };
    (0..POINTS * z_points).map(step).collect()
}

/// The first step after the one at `index` that multiplies any of the `blocks`. It may be one of the next panel.
#[inline(always)]
pub fn step_after(steps: &[Step], index: usize, blocks: usize) -> Step {
    *steps[index + 1..].iter().find(|step| step.skipped < blocks).unwrap_or(&steps[0])
}

/// Whether each step should prefetch the filters of the next. In 2D that gains nothing, and in 3D a single square of
/// 16 by 16 channels stays in the cache.
pub fn should_prefetch(tiling: &Tiling, squares: usize) -> bool {
    tiling.depth > 1 && squares > 1
}
