//! 2x2 max pooling.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Select, Simd, SimdBase, Vector, splat};
use lungaug_network::GradientAccumulator;
use rayon::prelude::*;

use crate::features::{FeatureMap, store};

/// The four activated inputs of the output pixel at `y` and `x`, in row-major order. Past an odd edge, they repeat.
#[inline(always)]
fn pooling_window<S: Simd>(simd: S, input: &FeatureMap, [image, y, x]: [usize; 3], block: usize) -> [Vector<S>; 4] {
    let mut values = [splat(simd, 0.0); 4];
    for (tap, value) in values.iter_mut().enumerate() {
        let row = image * input.extent.height + (2 * y + tap / 2).min(input.extent.height - 1);
        let column = (2 * x + tap % 2).min(input.extent.width - 1);
        *value = input.activation[block]
            .apply(simd, &input.lines()[row * input.row_len() + column * input.blocks() + block]);
    }
    values
}

pub fn forward(level: Level, input: &FeatureMap, out: &mut FeatureMap) {
    let height = out.extent.height;
    let blocks = out.blocks();
    let row_len = out.row_len();
    out.lines_mut().par_chunks_mut(row_len).enumerate().for_each(|(row, lines)| {
        dispatch!(level, simd => for (x, pixel) in lines.chunks_exact_mut(blocks).enumerate() {
            for (block, line) in pixel.iter_mut().enumerate() {
                let [a, b, c, d] = pooling_window(simd, input, [row / height, row % height, x], block);
                line.set(a.max(b).max(c.max(d)));
            }
        });
    });
}

pub fn backward(level: Level, out_gradient: &FeatureMap, accumulator: GradientAccumulator<FeatureMap>) {
    let GradientAccumulator { input, gradient: in_gradient, mode, .. } = accumulator;
    let extent = input.extent;
    let blocks = input.blocks();
    let row_len = input.row_len();
    in_gradient.lines_mut().par_chunks_mut(extent.height * row_len).enumerate().for_each(|(image, lines)| {
        lines.par_chunks_mut(2 * row_len).enumerate().for_each(|(y, rows)| {
            let pooled = &out_gradient.lines()[(image * out_gradient.extent.height + y) * out_gradient.row_len()..];
            dispatch!(level, simd => for (x, pixel) in pooled[..out_gradient.row_len()].chunks_exact(blocks).enumerate() {
                for (block, gradient) in pixel.iter().enumerate() {
                    let values = pooling_window(simd, input, [image, y, x], block);
                    let largest = values[0].max(values[1]).max(values[2].max(values[3]));
                    // Of equal maxima, the first takes the whole gradient.
                    let mut unclaimed = gradient.get(simd);
                    for (tap, value) in values.into_iter().enumerate() {
                        let claimed = value.simd_eq(largest).select(unclaimed, splat(simd, 0.0));
                        unclaimed -= claimed;
                        if 2 * y + tap / 2 < extent.height && 2 * x + tap % 2 < extent.width {
                            store(mode, claimed, &mut rows[tap / 2 * row_len + (2 * x + tap % 2) * blocks + block]);
                        }
                    }
                }
            });
        });
    });
}
