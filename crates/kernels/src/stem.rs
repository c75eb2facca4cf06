//! The stem: the first convolution, computed directly. With one input channel, Winograd's transforms would cost more
//! than they save. The kernel is `DEPTH` by `K` by `K`, and is applied one plane at a time.
//!
//! A [`Line`] holds one pixel's values for a *block* of [`LANES`] channels. The padding is 1 before each axis and
//! `K - 2` after it, so the output has the input's size.

use std::array::from_fn;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, SimdFloat, splat};
use lungaug_network::{Extent, WriteMode};
use rayon::prelude::*;

use crate::features::{FeatureMap, block_line, store};
use crate::jobs::{JOB_LINES, parallel_sum, with_scratch};

/// Calls `work` with a [`Neighbourhood`] in this thread's scratch memory.
fn with_neighbourhood<const K: usize>(extent: Extent, work: impl FnOnce(Neighbourhood<K>)) {
    let len = K * (extent.width + K);
    with_scratch(len.div_ceil(LANES), |scratch| {
        let padded = &mut bytemuck::cast_slice_mut(scratch)[..len];
        padded.fill(0.0);
        work(Neighbourhood { padded, extent });
    });
}

/// The `K` image rows around one row, with zero padding.
struct Neighbourhood<'a, const K: usize> {
    padded: &'a mut [f32],
    extent: Extent,
}

impl<const K: usize> Neighbourhood<'_, K> {
    /// Copies in the rows that output `row` reads. Rows are counted through the whole batch.
    #[inline(always)]
    fn around(&mut self, images: &[f32], row: usize) -> [&[f32]; K] {
        let Extent { height, width, .. } = self.extent;
        for (i, padded) in self.padded.chunks_exact_mut(width + K).enumerate() {
            if (1..=height).contains(&(row % height + i)) {
                padded[1..=width].copy_from_slice(&images[(row + i - 1) * width..][..width]);
            } else {
                padded.fill(0.0);
            }
        }
        from_fn(|i| &self.padded[i * (width + K)..][..width + K])
    }
}

/// The planes of the kernel that lie within the volume at output `row`, each with the row at its centre.
#[inline(always)]
fn planes<const DEPTH: usize>(extent: Extent, row: usize) -> impl Iterator<Item = (usize, usize)> {
    let z = row / extent.height % extent.depth;
    let inside = (0..DEPTH).filter(move |plane| (z + plane).wrapping_sub(DEPTH / 2) < extent.depth);
    inside.map(move |plane| (plane, row + plane * extent.height - DEPTH / 2 * extent.height))
}

/// Convolves one-channel `images` with `weights`, which are ordered by output channel, z, y and x.
pub fn forward<const DEPTH: usize, const K: usize>(
    level: Level,
    images: &[f32],
    weights: &[f32],
    out: &mut FeatureMap,
) {
    let extent = out.extent;
    let blocks = out.blocks();
    let row_len = out.row_len();
    let tap =
        |block, z, y, x| block_line(block, extent.channels, |channel| weights[((channel * DEPTH + z) * K + y) * K + x]);
    let filters: [Vec<[[Line; K]; K]>; DEPTH] =
        from_fn(|z| (0..blocks).map(|block| from_fn(|y| from_fn(|x| tap(block, z, y, x)))).collect());
    let job_rows = JOB_LINES.div_ceil(row_len);
    out.lines_mut().par_chunks_mut(job_rows * row_len).enumerate().for_each(|(job, rows)| {
        with_neighbourhood::<K>(extent, |mut neighbourhood| {
            dispatch!(level, simd => for (row, lines) in (job * job_rows..).zip(rows.chunks_mut(row_len)) {
                for (index, (plane, centre)) in planes::<DEPTH>(extent, row).enumerate() {
                    let mode = if DEPTH == 1 || index == 0 { WriteMode::Overwrite } else { WriteMode::Accumulate };
                    let around = neighbourhood.around(images, centre);
                    for (block, &filter) in filters[plane].iter().enumerate() {
                        for (x, pixel) in lines.chunks_exact_mut(blocks).enumerate() {
                            let mut sum = splat(simd, 0.0);
                            for (weights, values) in filter.iter().zip(around) {
                                for (weight, &value) in weights.iter().zip(&values[x..][..K]) {
                                    sum = weight.get(simd).mul_add(value, sum);
                                }
                            }
                            store(mode, sum, &mut pixel[block]);
                        }
                    }
                }
            });
        });
    });
}

/// Writes the gradient of the weights, in their own order. The images need no gradient.
pub fn backward<const DEPTH: usize, const K: usize>(
    level: Level,
    images: &[f32],
    out_gradient: &FeatureMap,
    weight_gradient: &mut [f32],
) {
    let extent = out_gradient.extent;
    let blocks = out_gradient.blocks();
    let row_len = out_gradient.row_len();
    let taps = DEPTH * K * K;
    let job_rows = JOB_LINES.div_ceil(row_len);
    let jobs = out_gradient.lines().par_chunks(job_rows * row_len).enumerate();
    let totals = parallel_sum(jobs, blocks * taps, |(job, rows), totals| {
        with_neighbourhood::<K>(extent, |mut neighbourhood| {
            dispatch!(level, simd => for (row, lines) in (job * job_rows..).zip(rows.chunks(row_len)) {
                for (plane, centre) in planes::<DEPTH>(extent, row) {
                    let around = neighbourhood.around(images, centre);
                    for (block, totals) in totals.chunks_exact_mut(taps).enumerate() {
                        let mut sums = [[splat(simd, 0.0); K]; K];
                        for (x, pixel) in lines.chunks_exact(blocks).enumerate() {
                            for (sums, values) in sums.iter_mut().zip(around) {
                                for (sum, &value) in sums.iter_mut().zip(&values[x..][..K]) {
                                    *sum = pixel[block].get(simd).mul_add(value, *sum);
                                }
                            }
                        }
                        for (total, &sum) in totals[plane * K * K..].iter_mut().zip(sums.as_flattened()) {
                            store(WriteMode::Accumulate, sum, total);
                        }
                    }
                }
            });
        });
    });
    for (channel, gradient) in weight_gradient.chunks_mut(taps).enumerate() {
        for (value, total) in gradient.iter_mut().zip(&totals[channel / LANES * taps..]) {
            *value = total[channel % LANES] as f32;
        }
    }
}
