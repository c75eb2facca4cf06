use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd};
use rayon::prelude::*;

use super::transform::{self, KERNEL, POINTS, SPAN, TAPS, both_axes};
use crate::Input;
use crate::features::Features;
use crate::jobs::grown;

/// For each lane of the joined inputs, its channel in the weights, or `None` where it only pads a block.
pub fn padded_channels(inputs: &[Input<Features>]) -> Vec<Option<usize>> {
    let (mut lanes, mut first) = (Vec::new(), 0);
    for Input { map, .. } in inputs {
        lanes.extend((0..map.blocks() * LANES).map(|lane| (lane < map.extent.channels).then_some(first + lane)));
        first += map.extent.channels;
    }
    lanes
}

/// Transformed filters: for each block of outputs and each point, a line for each input lane.
#[derive(Default)]
pub struct Filters {
    lines: Vec<Line>,
    inputs: usize,
}

/// The lines from one point to the next. The spare line keeps the 36 points out of each other's cache sets.
pub fn point_pitch(inputs: usize) -> usize {
    inputs + 1
}

impl Filters {
    /// `taps(input, output)` starts at that pair's filter.
    pub fn transform<'w, const FLIPPED: bool>(
        &mut self,
        level: Level,
        inputs: &[Option<usize>],
        outputs: usize,
        taps: impl Fn(usize, usize) -> &'w [f32] + Sync,
    ) {
        self.inputs = inputs.len();
        let pitch = point_pitch(inputs.len());
        let lines = grown(&mut self.lines, outputs.div_ceil(LANES) * POINTS * pitch);
        lines.par_chunks_mut(POINTS * pitch).enumerate().for_each(|(block, lines)| {
            let mut gathered = vec![[Line::default(); TAPS]; inputs.len()];
            for (filter, input) in
                gathered.iter_mut().zip(inputs).filter_map(|(filter, input)| Some((filter, (*input)?)))
            {
                for (lane, output) in (block * LANES..outputs).take(LANES).enumerate() {
                    for (tap, &weight) in taps(input, output)[..TAPS].iter().enumerate() {
                        filter[if FLIPPED { TAPS - 1 - tap } else { tap }].0[lane] = weight;
                    }
                }
            }
            dispatch!(level, simd => transform_block(simd, &gathered, lines));
        });
    }

    #[inline(always)]
    pub fn at(&self, block: usize, point: usize) -> &[Line] {
        &self.lines[(block * POINTS + point) * point_pitch(self.inputs)..][..self.inputs]
    }
}

#[inline(always)]
fn transform_block<S: Simd>(simd: S, filters: &[[Line; TAPS]], lines: &mut [Line]) {
    let pitch = point_pitch(filters.len());
    for (input, filter) in filters.iter().enumerate() {
        both_axes(
            simd,
            #[inline(always)]
            |taps| transform::filter(taps),
            #[inline(always)]
            |y, x| filter[y * KERNEL + x].get(simd),
            #[inline(always)]
            |y, row| {
                for x in 0..SPAN {
                    lines[(y * SPAN + x) * pitch + input].set(row[x]);
                }
            },
        );
    }
}
