//! Transforms filters to Winograd's 36 points, packed for the matrix products.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, load_partial, splat, transpose};
use lungaug_network::{ConvInput, KernelSize};
use rayon::prelude::*;

use super::along_z;
use super::transform::{self, POINTS, SPAN, both_axes};
use crate::features::FeatureMap;
use crate::jobs::grow_to;
use crate::product::Squares;

/// The lines from one point of a square of filters to the next. The spare one keeps the points out of each other's
/// cache sets.
const POINT_PITCH: usize = LANES + 1;

/// The lines of all the points of one square.
#[inline(always)]
pub fn square_pitch(z_points: usize) -> usize {
    POINTS * z_points * POINT_PITCH
}

/// The first line of a point within its square.
#[inline(always)]
pub fn point_offset(point: usize, z_point: usize, z_points: usize) -> usize {
    (point * z_points + z_point) * POINT_PITCH
}

/// For each block of the concatenated inputs, its range of the input channels of the weights.
pub fn block_channels(inputs: &[ConvInput<FeatureMap>]) -> Vec<Range<usize>> {
    let mut blocks = Vec::new();
    let mut start = 0;
    for ConvInput { map, .. } in inputs {
        let end = start + map.extent.channels;
        blocks.extend((start..end).step_by(LANES).map(|first| first..end.min(first + LANES)));
        start = end;
    }
    blocks
}

/// Filters at the 36 points, and in 3D at each point along z.
#[derive(Default)]
pub struct TransformedFilters {
    lines: Vec<Line>,
    z_points: usize,
}

impl TransformedFilters {
    /// `taps(input, output)` gives the weights from that pair of channels on. `FLIPPED` reverses each filter along
    /// every axis, for the input gradient.
    pub fn transform<'w, const FLIPPED: bool>(
        &mut self,
        level: Level,
        kernel: KernelSize,
        inputs: &[Range<usize>],
        outputs: usize,
        taps: impl Fn(usize, usize) -> &'w [f32] + Sync,
    ) {
        let out_blocks = outputs.div_ceil(LANES);
        self.z_points = along_z::points(kernel);
        let pitch = square_pitch(self.z_points);
        let lines = grow_to(&mut self.lines, inputs.len() * out_blocks * pitch);
        lines.par_chunks_mut(pitch).enumerate().with_min_len(2).for_each(|(square, lines)| {
            let first = square % out_blocks * LANES;
            let channels = [inputs[square / out_blocks].clone(), first..outputs.min(first + LANES)];
            match kernel {
                KernelSize::ThreeCubed => {
                    dispatch!(level, simd => transform_square::<_, 3, 3, FLIPPED>(simd, channels, &taps, lines))
                }
                KernelSize::Three => {
                    dispatch!(level, simd => transform_square::<_, 1, 3, FLIPPED>(simd, channels, &taps, lines))
                }
                KernelSize::Four => {
                    dispatch!(level, simd => transform_square::<_, 1, 4, FLIPPED>(simd, channels, &taps, lines))
                }
            }
        });
    }

    /// The filters of one point from square `first` on, as the products take them.
    #[inline(always)]
    pub fn at(&self, point: usize, z_point: usize, first: usize) -> Squares<&[Line]> {
        let pitch = square_pitch(self.z_points);
        let lines = self.lines.get(first * pitch + point_offset(point, z_point, self.z_points)..);
        Squares { lines: lines.unwrap_or_default(), pitch }
    }
}

/// Transforms the filters between one input block and one output block. The kernel is `DEPTH` by `K` by `K`.
#[inline(always)]
fn transform_square<'w, S: Simd, const DEPTH: usize, const K: usize, const FLIPPED: bool>(
    simd: S,
    [inputs, outputs]: [Range<usize>; 2],
    taps: impl Fn(usize, usize) -> &'w [f32],
    lines: &mut [Line],
) {
    let tap_count = DEPTH * K * K;
    let z_points = if DEPTH > 1 { along_z::POINTS } else { 1 };
    let lines = &mut lines[..square_pitch(z_points)];
    let mut by_tap = [[splat(simd, 0.0); LANES]; 2];
    for lane in 0..LANES {
        for (first_tap, by_tap) in (0..tap_count).step_by(LANES).zip(&mut by_tap) {
            let mut filters = [splat(simd, 0.0); LANES];
            for (i, filter) in filters.iter_mut().enumerate() {
                if lane < inputs.len() && i < outputs.len() {
                    *filter = load_partial(simd, &taps(inputs.start + lane, outputs.start + i)[first_tap..], 0.0);
                }
            }
            *by_tap = transpose(filters);
        }
        let tap = |z: usize, y: usize, x: usize| {
            let index = (z * K + y) * K + x;
            by_tap.as_flattened()[if FLIPPED { tap_count - 1 - index } else { index }]
        };
        for z_point in 0..z_points {
            both_axes::<S, K, SPAN>(
                simd,
                #[inline(always)]
                |taps| transform::filter(taps),
                #[inline(always)]
                |y, x| match DEPTH {
                    1 => tap(0, y, x),
                    _ => along_z::filter(z_point, [tap(0, y, x), tap(1, y, x), tap(2, y, x)]),
                },
                #[inline(always)]
                |y, row| {
                    for x in 0..SPAN {
                        lines[point_offset(y * SPAN + x, z_point, z_points) + lane].set(row[x]);
                    }
                },
            );
        }
    }
}
