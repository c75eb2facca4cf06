use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, load_partial, splat, transpose};
use rayon::prelude::*;

use super::transform::{self, POINTS, SPAN, both_axes};
use crate::features::Features;
use crate::jobs::grown;
use crate::{Input, Kernel};

/// The lines from one point of a square of filters to the next. The spare one keeps the points out of each other's
/// cache sets.
pub const POINT_PITCH: usize = LANES + 1;
/// The lines of all the points of one square.
pub const SQUARE_PITCH: usize = POINTS * POINT_PITCH;

/// For each block of the joined inputs, its channels in the weights.
pub fn channels_of(inputs: &[Input<Features>]) -> Vec<Range<usize>> {
    let (mut blocks, mut start) = (Vec::new(), 0);
    for Input { map, .. } in inputs {
        let end = start + map.extent.channels;
        blocks.extend((start..end).step_by(LANES).map(|first| first..end.min(first + LANES)));
        start = end;
    }
    blocks
}

/// Filters at the 36 points.
#[derive(Default)]
pub struct Transformed(Vec<Line>);

impl Transformed {
    /// `taps(input, output)` starts at that pair's filter.
    pub fn transform<'w, const FLIPPED: bool>(
        &mut self,
        level: Level,
        kernel: Kernel,
        inputs: &[Range<usize>],
        outputs: usize,
        taps: impl Fn(usize, usize) -> &'w [f32] + Sync,
    ) {
        let out_blocks = outputs.div_ceil(LANES);
        let lines = grown(&mut self.0, inputs.len() * out_blocks * SQUARE_PITCH);
        lines.par_chunks_mut(SQUARE_PITCH).enumerate().with_min_len(2).for_each(|(square, lines)| {
            let first = square % out_blocks * LANES;
            let channels = [inputs[square / out_blocks].clone(), first..outputs.min(first + LANES)];
            match kernel {
                Kernel::Three => {
                    dispatch!(level, simd => transform_square::<_, 3, FLIPPED>(simd, channels, &taps, lines))
                }
                Kernel::Four => {
                    dispatch!(level, simd => transform_square::<_, 4, FLIPPED>(simd, channels, &taps, lines))
                }
            }
        });
    }

    /// The filters of one point, as the products take them.
    #[inline(always)]
    pub fn at(&self, point: usize) -> (&[Line], usize) {
        (&self.0[point * POINT_PITCH..], SQUARE_PITCH)
    }
}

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
