//! Batch norm followed by ReLU.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Select, Simd, SimdBase, SimdFloat, Vector, splat};
use rayon::prelude::*;

use crate::features::{Activation, Features, block_line};
use crate::jobs::{JOB_LINES, summed};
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

fn channel_sums(totals: &[[f64; LANES]], channel: usize) -> [f64; 2] {
    [0, 1].map(|term| totals[channel / LANES * 2 + term][channel % LANES])
}

pub fn moments(level: Level, map: &Features, moments: &mut [ChannelMoments]) {
    let (blocks, count) = (map.blocks(), map.extent.pixels() as f64);
    let totals = summed(map.lines().par_chunks(JOB_LINES.next_multiple_of(blocks)), 2 * blocks, |lines, totals| {
        dispatch!(level, simd => sum_by_block(simd, lines.len(), totals, #[inline(always)] |index, _| {
            let value = lines[index].get(simd);
            [value, value * value]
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
        *activation = Activation { slope: block_line(block, moments.len(), slope), offset, lowest: 0.0 };
    }
    moments.clone_into(&mut map.moments);
}

/// The gradient where the ReLU let the value through.
#[inline(always)]
fn passed<S: Simd>(simd: S, activation: &Activation, value: &Line, gradient: &Line) -> Vector<S> {
    activation.apply(simd, value).simd_gt(0.0).select(gradient.get(simd), splat(simd, 0.0))
}

pub fn backward(level: Level, map: &Features, gradient: &mut Features, norm_gradient: &mut [f32]) {
    let (blocks, channels, job_len) = (map.blocks(), map.extent.channels, JOB_LINES.next_multiple_of(map.blocks()));
    let means: Vec<Line> =
        (0..blocks).map(|block| block_line(block, channels, |channel| map.moments[channel].mean)).collect();

    let jobs = map.lines().par_chunks(job_len).zip(gradient.lines().par_chunks(job_len));
    let totals = summed(jobs, 2 * blocks, |(values, gradients), totals| {
        dispatch!(level, simd => sum_by_block(simd, values.len(), totals, #[inline(always)] |index, block| {
            let passed = passed(simd, &map.activation[block], &values[index], &gradients[index]);
            [passed, passed * (values[index].get(simd) - means[block].get(simd))]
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
    let terms = |block| {
        [means[block], block_line(block, channels, through_mean), block_line(block, channels, through_variance)]
    };
    let terms: Vec<[Line; 3]> = (0..blocks).map(terms).collect();
    map.lines().par_chunks(job_len).zip(gradient.lines_mut().par_chunks_mut(job_len)).for_each(|(values, gradients)| {
        dispatch!(level, simd => for (values, gradients) in values.chunks_exact(blocks).zip(gradients.chunks_exact_mut(blocks)) {
            for ((value, gradient), (activation, terms)) in values.iter().zip(gradients).zip(map.activation.iter().zip(&terms)) {
                let given_back = (value.get(simd) - terms[0].get(simd)).mul_add(terms[2].get(simd), terms[1].get(simd));
                gradient.set((passed(simd, activation, value, gradient) - given_back) * activation.slope.get(simd));
            }
        });
    });
}
