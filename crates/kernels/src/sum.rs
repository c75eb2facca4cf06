//! The sum of two maps, for residual blocks and summed skips.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::Level;
use rayon::prelude::*;

use crate::Sink;
use crate::features::Features;
use crate::jobs::JOB_LINES;

pub fn forward(level: Level, [a, b]: [&Features; 2], out: &mut Features) {
    let (blocks, job_len) = (out.blocks(), JOB_LINES.next_multiple_of(out.blocks()));
    let terms = a.lines().par_chunks(job_len).zip(b.lines().par_chunks(job_len));
    out.lines_mut().par_chunks_mut(job_len).zip(terms).for_each(|(sums, (first, second))| {
        dispatch!(level, simd => for ((sum, block), (first, second)) in sums.iter_mut().zip((0..blocks).cycle()).zip(first.iter().zip(second)) {
            sum.set(a.activation[block].apply(simd, first) + b.activation[block].apply(simd, second));
        });
    });
}

pub fn backward(level: Level, out_gradient: &Features, Sink { gradient, write, .. }: Sink<Features>) {
    let jobs = gradient.lines_mut().par_chunks_mut(JOB_LINES).zip(out_gradient.lines().par_chunks(JOB_LINES));
    jobs.for_each(|(lines, arriving)| {
        dispatch!(level, simd => for (line, arriving) in lines.iter_mut().zip(arriving) {
            write.store(arriving.get(simd), line);
        });
    });
}
