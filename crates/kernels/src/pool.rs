//! 2x2 max pooling.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Select, Simd, SimdBase, Vector, splat};
use rayon::prelude::*;

use crate::Sink;
use crate::features::Features;

/// The activated values of the cell at `y` and `x` of the pooled map, in reading order. Past an odd edge they repeat.
#[inline(always)]
fn cell<S: Simd>(simd: S, input: &Features, [image, y, x]: [usize; 3], block: usize) -> [Vector<S>; 4] {
    let mut values = [splat(simd, 0.0); 4];
    for (i, value) in values.iter_mut().enumerate() {
        let row = image * input.extent.height + (2 * y + i / 2).min(input.extent.height - 1);
        let column = (2 * x + i % 2).min(input.extent.width - 1);
        *value = input.activation[block]
            .apply(simd, &input.lines()[row * input.row_len() + column * input.blocks() + block]);
    }
    values
}

pub fn forward(level: Level, input: &Features, out: &mut Features) {
    let (height, blocks, row_len) = (out.extent.height, out.blocks(), out.row_len());
    out.lines_mut().par_chunks_mut(row_len).enumerate().for_each(|(row, lines)| {
        dispatch!(level, simd => for (x, pixel) in lines.chunks_exact_mut(blocks).enumerate() {
            for (block, line) in pixel.iter_mut().enumerate() {
                let [a, b, c, d] = cell(simd, input, [row / height, row % height, x], block);
                line.set(a.max(b).max(c.max(d)));
            }
        });
    });
}

pub fn backward(level: Level, out_gradient: &Features, sink: Sink<Features>) {
    let Sink { map: input, gradient: in_gradient, write, .. } = sink;
    let (extent, blocks, row_len) = (input.extent, input.blocks(), input.row_len());
    in_gradient.lines_mut().par_chunks_mut(extent.height * row_len).enumerate().for_each(|(image, lines)| {
        lines.par_chunks_mut(2 * row_len).enumerate().for_each(|(y, rows)| {
            let pooled = &out_gradient.lines()[(image * out_gradient.extent.height + y) * out_gradient.row_len()..];
            dispatch!(level, simd => for (x, pixel) in pooled[..out_gradient.row_len()].chunks_exact(blocks).enumerate() {
                for (block, gradient) in pixel.iter().enumerate() {
                    let values = cell(simd, input, [image, y, x], block);
                    let largest = values[0].max(values[1]).max(values[2].max(values[3]));
                    let mut unclaimed = gradient.get(simd);
                    for (i, value) in values.into_iter().enumerate() {
                        let claimed = value.simd_eq(largest).select(unclaimed, splat(simd, 0.0));
                        unclaimed -= claimed;
                        if 2 * y + i / 2 < extent.height && 2 * x + i % 2 < extent.width {
                            write.store(claimed, &mut rows[i / 2 * row_len + (2 * x + i % 2) * blocks + block]);
                        }
                    }
                }
            });
        });
    });
}
