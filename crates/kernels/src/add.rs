//! The elementwise sum of two feature maps, for residual blocks and additive skip connections.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::Level;
use lungaug_network::{Extent, GradientAccumulator};
use rayon::prelude::*;

use crate::features::{FeatureMap, store};
use crate::jobs::JOB_LINES;

pub fn forward(level: Level, [a, b]: [&FeatureMap; 2], out: &mut FeatureMap) {
    let blocks = out.blocks();
    let job_len = JOB_LINES.next_multiple_of(out.blocks());
    let terms = a.lines().par_chunks(job_len).zip(b.lines().par_chunks(job_len));
    out.lines_mut().par_chunks_mut(job_len).zip(terms).for_each(|(sums, (first, second))| {
        let sums_with_blocks = sums.iter_mut().zip((0..blocks).cycle());
        dispatch!(level, simd => for ((sum, block), (first, second)) in sums_with_blocks.zip(first.iter().zip(second)) {
            sum.set(a.activation[block].apply(simd, first) + b.activation[block].apply(simd, second));
        });
    });
}

pub fn backward(level: Level, out_gradient: &FeatureMap, accumulator: GradientAccumulator<FeatureMap>) {
    let GradientAccumulator { gradient, mode, .. } = accumulator;
    let jobs = gradient.lines_mut().par_chunks_mut(JOB_LINES).zip(out_gradient.lines().par_chunks(JOB_LINES));
    jobs.for_each(|(lines, upstream)| {
        dispatch!(level, simd => for (line, upstream) in lines.iter_mut().zip(upstream) {
            store(mode, upstream.get(simd), line);
        });
    });
}

/// Sums each two slices of a `gradient` into one. The last of an odd number is copied.
pub fn pairs_of_slices(level: Level, gradient: &FeatureMap, out: &mut FeatureMap) {
    let Extent { depth, height, .. } = gradient.extent;
    let out_depth = depth.div_ceil(2);
    let slice_len = height * gradient.row_len();
    out.resize(Extent { depth: out_depth, ..gradient.extent });
    out.lines_mut().par_chunks_mut(slice_len).enumerate().for_each(|(slice, sums)| {
        let volume = &gradient.lines()[slice / out_depth * depth * slice_len..][..depth * slice_len];
        let (first, rest) = volume[2 * (slice % out_depth) * slice_len..].split_at(slice_len);
        sums.copy_from_slice(first);
        dispatch!(level, simd => for (sum, second) in sums.iter_mut().zip(rest) {
            sum.set(sum.get(simd) + second.get(simd));
        });
    });
}
