//! The first convolution. With one input channel there is nothing for Winograd's transforms to be shared over.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, SimdFloat, splat};
use rayon::prelude::*;

use crate::Extent;
use crate::features::{Features, block_line};
use crate::jobs::{JOB_LINES, summed};

const TAPS: usize = 9;

/// The three image rows around one row, with zero padding.
struct Neighbourhood([Vec<f32>; 3]);

impl Neighbourhood {
    fn new(width: usize) -> Self {
        Self(std::array::from_fn(|_| vec![0.0; width + 2]))
    }

    /// The 3x3 values around each pixel of `row`, which counts through the whole batch.
    #[inline(always)]
    fn windows(&mut self, images: &[f32], extent: Extent, row: usize) -> impl Iterator<Item = [&[f32; 3]; 3]> + Clone {
        for (i, padded) in self.0.iter_mut().enumerate() {
            if (1..=extent.height).contains(&(row % extent.height + i)) {
                padded[1..=extent.width].copy_from_slice(&images[(row + i - 1) * extent.width..][..extent.width]);
            } else {
                padded.fill(0.0);
            }
        }
        let [above, middle, below] = &self.0;
        above.array_windows().zip(middle.array_windows()).zip(below.array_windows()).map(|((a, b), c)| [a, b, c])
    }
}

pub fn forward(level: Level, images: &[f32], weights: &[f32], out: &mut Features) {
    let (extent, blocks, row_len) = (out.extent, out.blocks(), out.row_len());
    let filter =
        |block| std::array::from_fn(|tap| block_line(block, extent.channels, |channel| weights[channel * TAPS + tap]));
    let filters: Vec<[Line; TAPS]> = (0..blocks).map(filter).collect();
    let job_rows = JOB_LINES.div_ceil(row_len);
    out.lines_mut().par_chunks_mut(job_rows * row_len).enumerate().for_each(|(job, rows)| {
        let mut neighbourhood = Neighbourhood::new(extent.width);
        dispatch!(level, simd => for (row, lines) in (job * job_rows..).zip(rows.chunks_mut(row_len)) {
            let windows = neighbourhood.windows(images, extent, row);
            for (block, &filter) in filters.iter().enumerate() {
                for (window, pixel) in windows.clone().zip(lines.chunks_exact_mut(blocks)) {
                    let mut sum = splat(simd, 0.0);
                    for (tap, weight) in filter.iter().enumerate() {
                        sum = weight.get(simd).mul_add(window[tap / 3][tap % 3], sum);
                    }
                    pixel[block].set(sum);
                }
            }
        });
    });
}

pub fn backward(level: Level, images: &[f32], out_gradient: &Features, weight_gradient: &mut [f32]) {
    let (extent, blocks, row_len) = (out_gradient.extent, out_gradient.blocks(), out_gradient.row_len());
    let job_rows = JOB_LINES.div_ceil(row_len);
    let totals = summed(
        out_gradient.lines().par_chunks(job_rows * row_len).enumerate(),
        blocks * TAPS,
        |(job, rows), totals| {
            let mut neighbourhood = Neighbourhood::new(extent.width);
            dispatch!(level, simd => for (row, lines) in (job * job_rows..).zip(rows.chunks(row_len)) {
                let windows = neighbourhood.windows(images, extent, row);
                for (block, totals) in totals.chunks_exact_mut(TAPS).enumerate() {
                    let mut sums = [splat(simd, 0.0); TAPS];
                    for (window, pixel) in windows.clone().zip(lines.chunks_exact(blocks)) {
                        for (tap, sum) in sums.iter_mut().enumerate() {
                            *sum = pixel[block].get(simd).mul_add(window[tap / 3][tap % 3], *sum);
                        }
                    }
                    for (total, sum) in totals.iter_mut().zip(sums) {
                        total.set(total.get(simd) + sum);
                    }
                }
            });
        },
    );
    for (channel, gradient) in weight_gradient.chunks_mut(TAPS).enumerate() {
        for (value, total) in gradient.iter_mut().zip(&totals[channel / LANES * TAPS..]) {
            *value = total[channel % LANES] as f32;
        }
    }
}
