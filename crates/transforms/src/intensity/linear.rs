//! The linear intensity map that several steps share.

use lungaug_core::simd::{SimdBase, map_in_place};
use lungaug_core::{Sample, vectorised};

/// Bounds that clip nothing.
pub const UNBOUNDED: [f32; 2] = [f32::NEG_INFINITY, f32::INFINITY];

/// Replaces each value by `value * slope + offset`, clipped to `low..=high`. The caller updates the intensity scale.
pub fn map_linearly(sample: &mut Sample, slope: f32, offset: f32, [low, high]: [f32; 2]) {
    // Not a fused multiply-add: air must round as the scale's floor does.
    sample.update_image(|_, block| {
        vectorised!(simd => map_in_place(simd, block, #[inline(always)] |value| {
            (value * slope + offset).max(low).min(high)
        }));
    });
}
