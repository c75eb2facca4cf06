//! The elementwise sum of two feature maps, for residual blocks and additive skip connections.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::Level;
use lungaug_network::GradientAccumulator;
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
