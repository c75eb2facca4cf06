//! Batch norm followed by ReLU. The forward pass only records their coefficients, which readers of the map apply.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Select, Simd, SimdBase, SimdFloat, Vector, splat};
use lungaug_network::{ChannelMoments, NORM_EPSILON};
use rayon::prelude::*;

use crate::features::{Activation, FeatureMap, block_line};
use crate::jobs::{JOB_LINES, parallel_sum, sum_in_order};

/// Pixels that are visited one channel block after another: few enough to keep the reads close to sequential.
const CHUNK_PIXELS: usize = 16;

/// Sums `terms(line index, block)` over `len` lines, into two lines of `totals` for each block.
#[inline(always)]
fn sum_by_block<S: Simd>(simd: S, len: usize, totals: &mut [Line], terms: impl Fn(usize, usize) -> [Vector<S>; 2]) {
    let blocks = totals.len() / 2;
    for start in (0..len).step_by(CHUNK_PIXELS * blocks) {
        for (block, [first, second]) in totals.as_chunks_mut().0.iter_mut().enumerate() {
            let mut sums = [splat(simd, 0.0); 2];
            for index in (start + block..len.min(start + CHUNK_PIXELS * blocks)).step_by(blocks) {
                let [a, b] = terms(index, block);
                sums = [sums[0] + a, sums[1] + b];
            }
            first.set(first.get(simd) + sums[0]);
            second.set(second.get(simd) + sums[1]);
        }
    }
}

/// The two sums of each block of `map`: those that its convolution took, or else those of a `pass` over its lines.
fn sums(map: &FeatureMap, pass: impl Fn(Range<usize>, &mut [Line]) + Sync + Send) -> Vec<[f64; LANES]> {
    let len = map.lines().len();
    let job_len = JOB_LINES.next_multiple_of(map.blocks());
    if !map.band_sums.is_empty() {
        return sum_in_order(map.band_sums.as_flattened(), 2 * map.blocks());
    }
    let jobs = (0..len).into_par_iter().step_by(job_len);
    parallel_sum(jobs, 2 * map.blocks(), |start, totals| pass(start..len.min(start + job_len), totals))
}

/// What a value adds to the sums for the mean and the variance.
#[inline(always)]
pub fn moment_terms<S: Simd>(value: Vector<S>) -> [Vector<S>; 2] {
    [value, value * value]
}

/// What a value adds to the sums for the gradients of batch norm's bias and weight: the gradient after the ReLU's
/// backward pass, and that times the centred value.
#[inline(always)]
pub fn gradient_terms<S: Simd>(activation: &Activation, value: &Line, gradient: Vector<S>) -> [Vector<S>; 2] {
    let simd = gradient.simd;
    let after_relu = activation.apply(simd, value).simd_gt(0.0).select(gradient, splat(simd, 0.0));
    [after_relu, after_relu * (value.get(simd) - activation.mean.get(simd))]
}

fn channel_sums(totals: &[[f64; LANES]], channel: usize) -> [f64; 2] {
    [0, 1].map(|term| totals[channel / LANES * 2 + term][channel % LANES])
}

/// The mean and the biased variance of each channel.
pub fn batch_moments(level: Level, map: &FeatureMap) -> impl Iterator<Item = ChannelMoments> {
    let count = map.extent.pixels() as f64;
    let totals = sums(map, |job, totals| {
        let lines = &map.lines()[job];
        dispatch!(level, simd => sum_by_block(simd, lines.len(), totals, #[inline(always)] |index, _| {
            moment_terms(lines[index].get(simd))
        }));
    });
    (0..map.extent.channels).map(move |channel| {
        let [mean, mean_square] = channel_sums(&totals, channel).map(|sum| sum / count);
        ChannelMoments { mean: mean as f32, variance: (mean_square - mean * mean).max(0.0) as f32 }
    })
}

fn inverse_std(moments: ChannelMoments) -> f32 {
    (moments.variance + NORM_EPSILON).sqrt().recip()
}

/// Makes readers of `map` see it through batch norm and ReLU. `norm` holds the weights, then the biases.
pub fn set_activation(map: &mut FeatureMap, moments: &[ChannelMoments], norm: &[f32]) {
    let (weights, biases) = norm.split_at(moments.len());
    let scale = |channel: usize| weights[channel] * inverse_std(moments[channel]);
    for (block, activation) in map.activation.iter_mut().enumerate() {
        let offset =
            block_line(block, moments.len(), |channel| biases[channel] - scale(channel) * moments[channel].mean);
        let mean = block_line(block, moments.len(), |channel| moments[channel].mean);
        *activation = Activation { scale: block_line(block, moments.len(), scale), offset, mean, floor: 0.0 };
    }
    moments.clone_into(&mut map.moments);
}

/// Backpropagates `gradient` in place, and writes the gradients of batch norm's weights and then its biases.
pub fn backward(level: Level, map: &FeatureMap, gradient: &mut FeatureMap, norm_gradient: &mut [f32]) {
    let totals = sums(gradient, |job, totals| {
        let values = &map.lines()[job.clone()];
        let gradients = &gradient.lines()[job];
        dispatch!(level, simd => sum_by_block(simd, values.len(), totals, #[inline(always)] |index, block| {
            gradient_terms(&map.activation[block], &values[index], gradients[index].get(simd))
        }));
    });
    let (weight_gradient, bias_gradient) = norm_gradient.split_at_mut(map.extent.channels);
    for (channel, &moments) in map.moments.iter().enumerate() {
        let [sum, centred_sum] = channel_sums(&totals, channel);
        weight_gradient[channel] = centred_sum as f32 * inverse_std(moments);
        bias_gradient[channel] = sum as f32;
    }
    input_gradient(level, map, gradient, weight_gradient, bias_gradient);
}

/// What is subtracted from a value's gradient because the value is part of the batch's statistics.
struct Correction {
    through_mean: Line,
    /// To be multiplied by the centred value.
    through_variance: Line,
}

fn input_gradient(
    level: Level,
    map: &FeatureMap,
    gradient: &mut FeatureMap,
    weight_gradient: &[f32],
    bias_gradient: &[f32],
) {
    let blocks = map.blocks();
    let channels = map.extent.channels;
    let per_pixel = (map.extent.pixels() as f32).recip();
    let correction = |block| Correction {
        through_mean: block_line(block, channels, |channel| bias_gradient[channel] * per_pixel),
        through_variance: block_line(block, channels, |channel| {
            weight_gradient[channel] * per_pixel * inverse_std(map.moments[channel])
        }),
    };
    let corrections: Vec<Correction> = (0..blocks).map(correction).collect();
    let job_len = JOB_LINES.next_multiple_of(blocks);
    map.lines().par_chunks(job_len).zip(gradient.lines_mut().par_chunks_mut(job_len)).for_each(
        |(values, gradients)| {
            let pixels = values.chunks_exact(blocks).zip(gradients.chunks_exact_mut(blocks));
            dispatch!(level, simd => for (values, gradients) in pixels {
                let coefficients = map.activation.iter().zip(&corrections);
                for ((value, gradient), (activation, correction)) in values.iter().zip(gradients).zip(coefficients) {
                    let centred = value.get(simd) - activation.mean.get(simd);
                    let through_mean = correction.through_mean.get(simd);
                    let correction = centred.mul_add(correction.through_variance.get(simd), through_mean);
                    let [after_relu, _] = gradient_terms(activation, value, gradient.get(simd));
                    gradient.set((after_relu - correction) * activation.scale.get(simd));
                }
            });
        },
    );
}
