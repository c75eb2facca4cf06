//! Batch norm followed by ReLU.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Select, Simd, SimdBase, SimdFloat, Vector, splat};
use rayon::prelude::*;

use crate::features::{Activation, Features, block_line};
use crate::jobs::{JOB_LINES, summed, totals};
use crate::{ChannelMoments, NORM_EPSILON};

/// Pixels that are visited one channel block after another: few enough to keep the reads close to sequential.
const RUN: usize = 16;

/// For each block, adds the two `terms` of each of its lines into two lines of `totals`.
#[inline(always)]
fn sum_by_block<S: Simd>(simd: S, len: usize, totals: &mut [Line], terms: impl Fn(usize, usize) -> [Vector<S>; 2]) {
    let blocks = totals.len() / 2;
    for start in (0..len).step_by(RUN * blocks) {
        for (block, [first, second]) in totals.as_chunks_mut().0.iter_mut().enumerate() {
            let mut sums = [splat(simd, 0.0); 2];
            for index in (start + block..len.min(start + RUN * blocks)).step_by(blocks) {
                let [a, b] = terms(index, block);
                sums = [sums[0] + a, sums[1] + b];
            }
            first.set(first.get(simd) + sums[0]);
            second.set(second.get(simd) + sums[1]);
        }
    }
}

/// The two sums of each block of `map`: those that its convolution took, or else those of a `pass` over its lines.
fn sums(map: &Features, pass: impl Fn(Range<usize>, &mut [Line]) + Sync + Send) -> Vec<[f64; LANES]> {
    let (len, job_len) = (map.lines().len(), JOB_LINES.next_multiple_of(map.blocks()));
    if !map.band_sums.is_empty() {
        return totals(map.band_sums.as_flattened(), 2 * map.blocks());
    }
    let jobs = (0..len).into_par_iter().step_by(job_len);
    summed(jobs, 2 * map.blocks(), |start, totals| pass(start..len.min(start + job_len), totals))
}

#[inline(always)]
pub fn moment_terms<S: Simd>(value: Vector<S>) -> [Vector<S>; 2] {
    [value, value * value]
}

/// The gradient where the ReLU let the value through, and that times the value's distance from the mean.
#[inline(always)]
pub fn gradient_terms<S: Simd>(activation: &Activation, value: &Line, gradient: Vector<S>) -> [Vector<S>; 2] {
    let simd = gradient.simd;
    let passed = activation.apply(simd, value).simd_gt(0.0).select(gradient, splat(simd, 0.0));
    [passed, passed * (value.get(simd) - activation.mean.get(simd))]
}

fn channel_sums(totals: &[[f64; LANES]], channel: usize) -> [f64; 2] {
    [0, 1].map(|term| totals[channel / LANES * 2 + term][channel % LANES])
}

pub fn moments(level: Level, map: &Features, moments: &mut [ChannelMoments]) {
    let count = map.extent.pixels() as f64;
    let totals = sums(map, |job, totals| {
        let lines = &map.lines()[job];
        dispatch!(level, simd => sum_by_block(simd, lines.len(), totals, #[inline(always)] |index, _| {
            moment_terms(lines[index].get(simd))
        }));
    });
    for (channel, moments) in moments.iter_mut().enumerate() {
        let [mean, square] = channel_sums(&totals, channel).map(|sum| sum / count);
        *moments = ChannelMoments { mean: mean as f32, variance: (square - mean * mean).max(0.0) as f32 };
    }
}

fn per_std(moments: ChannelMoments) -> f32 {
    (moments.variance + NORM_EPSILON).sqrt().recip()
}

pub fn activate(map: &mut Features, moments: &[ChannelMoments], norm: &[f32]) {
    let (factors, offsets) = norm.split_at(moments.len());
    let slope = |channel: usize| factors[channel] * per_std(moments[channel]);
    for (block, activation) in map.activation.iter_mut().enumerate() {
        let offset =
            block_line(block, moments.len(), |channel| offsets[channel] - slope(channel) * moments[channel].mean);
        let mean = block_line(block, moments.len(), |channel| moments[channel].mean);
        *activation = Activation { slope: block_line(block, moments.len(), slope), offset, mean, lowest: 0.0 };
    }
    moments.clone_into(&mut map.moments);
}

pub fn backward(level: Level, map: &Features, gradient: &mut Features, norm_gradient: &mut [f32]) {
    let (blocks, channels, job_len) = (map.blocks(), map.extent.channels, JOB_LINES.next_multiple_of(map.blocks()));
    let totals = sums(gradient, |job, totals| {
        let (values, gradients) = (&map.lines()[job.clone()], &gradient.lines()[job]);
        dispatch!(level, simd => sum_by_block(simd, values.len(), totals, #[inline(always)] |index, block| {
            gradient_terms(&map.activation[block], &values[index], gradients[index].get(simd))
        }));
    });
    for channel in 0..channels {
        let [sum, weighted] = channel_sums(&totals, channel);
        norm_gradient[channel] = weighted as f32 * per_std(map.moments[channel]);
        norm_gradient[channels + channel] = sum as f32;
    }

    // What each value gives back for its part in the batch's mean and variance.
    let per_pixel = (map.extent.pixels() as f32).recip();
    let through_mean = |channel: usize| norm_gradient[channels + channel] * per_pixel;
    let through_variance = |channel: usize| norm_gradient[channel] * per_pixel * per_std(map.moments[channel]);
    let terms = |block| [block_line(block, channels, through_mean), block_line(block, channels, through_variance)];
    let terms: Vec<[Line; 2]> = (0..blocks).map(terms).collect();
    map.lines().par_chunks(job_len).zip(gradient.lines_mut().par_chunks_mut(job_len)).for_each(|(values, gradients)| {
        dispatch!(level, simd => for (values, gradients) in values.chunks_exact(blocks).zip(gradients.chunks_exact_mut(blocks)) {
            for ((value, gradient), (activation, terms)) in values.iter().zip(gradients).zip(map.activation.iter().zip(&terms)) {
                let given_back = (value.get(simd) - activation.mean.get(simd)).mul_add(terms[1].get(simd), terms[0].get(simd));
                let [passed, _] = gradient_terms(activation, value, gradient.get(simd));
                gradient.set((passed - given_back) * activation.slope.get(simd));
            }
        });
    });
}
