//! Max pooling by 1 or 2 along each axis. `TAPS` is the number of pixels in a window.

use std::array::from_fn;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Line, Select, Simd, SimdBase, Vector, splat};
use lungaug_network::{Extent, Factors, GradientAccumulator};
use rayon::prelude::*;

use crate::features::{FeatureMap, split_into_bands, store};

pub fn forward(level: Level, input: &FeatureMap, factors: Factors, out: &mut FeatureMap) {
    match factors.iter().product() {
        1 => forward_with::<1>(level, input, factors, out),
        2 => forward_with::<2>(level, input, factors, out),
        4 => forward_with::<4>(level, input, factors, out),
        _ => forward_with::<8>(level, input, factors, out),
    }
}

pub fn backward(
    level: Level,
    out_gradient: &FeatureMap,
    factors: Factors,
    accumulator: GradientAccumulator<FeatureMap>,
) {
    match factors.iter().product() {
        1 => backward_with::<1>(level, out_gradient, factors, accumulator),
        2 => backward_with::<2>(level, out_gradient, factors, accumulator),
        4 => backward_with::<4>(level, out_gradient, factors, accumulator),
        _ => backward_with::<8>(level, out_gradient, factors, accumulator),
    }
}

/// The windows of one row of the output. Past an odd edge, they repeat the last pixel.
struct Windows<'a, const TAPS: usize> {
    input: &'a FeatureMap,
    x_factor: usize,
    /// Each tap's offset along z, y and x, in row-major order.
    offsets: [[usize; 3]; TAPS],
    /// The row of the input that each tap reads.
    rows: [&'a [Line]; TAPS],
}

impl<'a, const TAPS: usize> Windows<'a, TAPS> {
    /// `row` is counted through the whole batch of the `pooled` map.
    fn new(input: &'a FeatureMap, [z_factor, y_factor, x_factor]: Factors, pooled: Extent, row: usize) -> Self {
        let Extent { depth, height, .. } = input.extent;
        let slice = row / pooled.height;
        let offsets = from_fn(|tap| [tap / x_factor / y_factor, tap / x_factor % y_factor, tap % x_factor]);
        let rows = offsets.map(|[dz, dy, _]| {
            let z = (slice % pooled.depth * z_factor + dz).min(depth - 1);
            let y = (row % pooled.height * y_factor + dy).min(height - 1);
            &input.lines()[((slice / pooled.depth * depth + z) * height + y) * input.row_len()..][..input.row_len()]
        });
        Self { input, x_factor, offsets, rows }
    }

    /// The activated inputs of the window at `x`, and the largest of them.
    #[inline(always)]
    fn read<S: Simd>(&self, simd: S, x: usize, block: usize) -> ([Vector<S>; TAPS], Vector<S>) {
        let mut values = [splat(simd, 0.0); TAPS];
        for (tap, value) in values.iter_mut().enumerate() {
            let column = (x * self.x_factor + self.offsets[tap][2]).min(self.input.extent.width - 1);
            *value = self.input.activation[block].apply(simd, &self.rows[tap][column * self.input.blocks() + block]);
        }
        let mut largest = values[0];
        for &value in &values[1..] {
            largest = largest.max(value);
        }
        (values, largest)
    }
}

fn forward_with<const TAPS: usize>(level: Level, input: &FeatureMap, factors: Factors, out: &mut FeatureMap) {
    let extent = out.extent;
    let blocks = out.blocks();
    let row_len = out.row_len();
    out.lines_mut().par_chunks_mut(row_len).enumerate().for_each(|(row, lines)| {
        let windows = Windows::<TAPS>::new(input, factors, extent, row);
        dispatch!(level, simd => for (x, pixel) in lines.chunks_exact_mut(blocks).enumerate() {
            for (block, line) in pixel.iter_mut().enumerate() {
                let (_, largest) = windows.read(simd, x, block);
                line.set(largest);
            }
        });
    });
}

fn backward_with<const TAPS: usize>(
    level: Level,
    out_gradient: &FeatureMap,
    factors: Factors,
    accumulator: GradientAccumulator<FeatureMap>,
) {
    let GradientAccumulator { input, gradient: in_gradient, mode, .. } = accumulator;
    let blocks = input.blocks();
    let row_len = input.row_len();
    let mut parts = split_into_bands(in_gradient.lines_mut(), input.extent, [factors[0], factors[1]]);
    let pooled_rows = out_gradient.lines().par_chunks(out_gradient.row_len());
    parts.par_chunks_mut(factors[0]).zip(pooled_rows).enumerate().for_each(|(row, (slices, pooled))| {
        let windows = Windows::<TAPS>::new(input, factors, out_gradient.extent, row);
        dispatch!(level, simd => for (x, pixel) in pooled.chunks_exact(blocks).enumerate() {
            for (block, gradient) in pixel.iter().enumerate() {
                let (values, largest) = windows.read(simd, x, block);
                // Of equal maxima, the first takes the whole gradient.
                let mut unclaimed = gradient.get(simd);
                for (value, [dz, dy, dx]) in values.into_iter().zip(windows.offsets) {
                    let claimed = value.simd_eq(largest).select(unclaimed, splat(simd, 0.0));
                    unclaimed -= claimed;
                    let in_row = (x * factors[2] + dx) * blocks + block;
                    if in_row < row_len && let Some(line) = slices[dz].get_mut(dy * row_len + in_row) {
                        store(mode, claimed, line);
                    }
                }
            }
        });
    });
}
