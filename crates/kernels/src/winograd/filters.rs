//! Transforms filters to Winograd's 36 points, packed for the matrix products.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, load_partial, splat, transpose};
use lungaug_network::{ConvInput, KernelSize};
use rayon::prelude::*;

use super::transform::{self, POINTS, SPAN, both_axes};
use crate::features::FeatureMap;
use crate::jobs::grow_to;
use crate::product::Squares;

/// The lines from one point of a square of filters to the next. The spare one keeps the points out of each other's
/// cache sets.
pub const POINT_PITCH: usize = LANES + 1;
/// The lines of all the points of one square.
pub const SQUARE_PITCH: usize = POINTS * POINT_PITCH;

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

/// Filters at the 36 points.
#[derive(Default)]
pub struct TransformedFilters(Vec<Line>);

impl TransformedFilters {
    /// `taps(input, output)` gives the weights from that pair of channels on. `FLIPPED` rotates each filter by 180
    /// degrees, for the input gradient.
    pub fn transform<'w, const FLIPPED: bool>(
        &mut self,
        level: Level,
        kernel: KernelSize,
        inputs: &[Range<usize>],
        outputs: usize,
        taps: impl Fn(usize, usize) -> &'w [f32] + Sync,
    ) {
        let out_blocks = outputs.div_ceil(LANES);
        let lines = grow_to(&mut self.0, inputs.len() * out_blocks * SQUARE_PITCH);
        lines.par_chunks_mut(SQUARE_PITCH).enumerate().with_min_len(2).for_each(|(square, lines)| {
            let first = square % out_blocks * LANES;
            let channels = [inputs[square / out_blocks].clone(), first..outputs.min(first + LANES)];
            match kernel {
                KernelSize::Three | KernelSize::ThreeCubed => {
                    dispatch!(level, simd => transform_square::<_, 3, FLIPPED>(simd, channels, &taps, lines))
                }
                KernelSize::Four => {
                    dispatch!(level, simd => transform_square::<_, 4, FLIPPED>(simd, channels, &taps, lines))
                }
            }
        });
    }

    /// The filters of one point, as the products take them.
    #[inline(always)]
    pub fn at(&self, point: usize) -> Squares<&[Line]> {
        Squares { lines: &self.0[point * POINT_PITCH..], pitch: SQUARE_PITCH }
    }
}

/// Transforms the filters between one input block and one output block. `K` is the kernel size.
#[inline(always)]
fn transform_square<'w, S: Simd, const K: usize, const FLIPPED: bool>(
    simd: S,
    [inputs, outputs]: [Range<usize>; 2],
    taps: impl Fn(usize, usize) -> &'w [f32],
    lines: &mut [Line],
) {
    let lines = &mut lines[..SQUARE_PITCH];
    for lane in 0..LANES {
        let mut filters = [splat(simd, 0.0); LANES];
        for (i, filter) in filters.iter_mut().enumerate() {
            if lane < inputs.len() && i < outputs.len() {
                *filter = load_partial(simd, taps(inputs.start + lane, outputs.start + i), 0.0);
            }
        }
        let by_tap = transpose(filters);
        both_axes::<S, K, SPAN>(
            simd,
            #[inline(always)]
            |taps| transform::filter(taps),
            #[inline(always)]
            |y, x| by_tap[if FLIPPED { K * K - 1 - (y * K + x) } else { y * K + x }],
            #[inline(always)]
            |y, row| {
                for x in 0..SPAN {
                    lines[(y * SPAN + x) * POINT_PITCH + lane].set(row[x]);
                }
            },
        );
    }
}
