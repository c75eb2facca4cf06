//! The head: the 1x1 convolution into logits. It has few outputs, so its SIMD lanes are pixels and not channels.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, SimdFloat, splat, transpose};
use rayon::prelude::*;

use crate::features::{FeatureMap, block_line};
use crate::jobs::{grow_to, parallel_sum};

/// The groups of 16 pixels in one job.
pub const JOB_GROUPS: usize = 128;

/// The logits of a batch, or after the loss their gradient.
#[derive(Default)]
pub struct Logits {
    pub outputs: usize,
    pub pixels: usize,
    /// For each group of 16 pixels, a line for each output.
    storage: Vec<Line>,
}

/// The weights as lines: for each output, one line per input block.
fn filter_lines(input: &FeatureMap, weights: &[f32], outputs: usize) -> Vec<Line> {
    let channels = input.extent.channels;
    let blocks = input.blocks();
    (0..outputs * blocks)
        .map(|i| block_line(i % blocks, channels, |channel| weights[i / blocks * channels + channel]))
        .collect()
}

impl Logits {
    pub fn lines_mut(&mut self) -> &mut [Line] {
        grow_to(&mut self.storage, self.pixels.div_ceil(LANES) * self.outputs)
    }

    /// One plane of pixels for each output.
    pub fn to_planes(&self) -> Vec<f32> {
        let mut planes = Vec::with_capacity(self.outputs * self.pixels + LANES);
        for output in 0..self.outputs {
            let lines = self.storage[output..].iter().step_by(self.outputs).take(self.pixels.div_ceil(LANES));
            for line in lines {
                planes.extend_from_slice(&line.0);
            }
            planes.truncate((output + 1) * self.pixels);
        }
        planes
    }

    /// `weights` ends with a bias for each output.
    pub fn forward(&mut self, level: Level, input: &FeatureMap, weights: &[f32]) {
        let blocks = input.blocks();
        let outputs = weights.len() / (input.extent.channels + 1);
        self.outputs = outputs;
        self.pixels = input.extent.pixels();
        let filter_lines = filter_lines(input, weights, outputs);
        let biases = &weights[weights.len() - outputs..];
        let jobs = self
            .lines_mut()
            .par_chunks_mut(JOB_GROUPS * outputs)
            .zip(input.lines().par_chunks(JOB_GROUPS * LANES * blocks));
        jobs.for_each(|(logits, lines)| {
            let groups = logits.chunks_exact_mut(outputs).zip(lines.chunks(LANES * blocks));
            dispatch!(level, simd => for (logits, lines) in groups {
                for (logit, &bias) in logits.iter_mut().zip(biases) {
                    *logit = Line([bias; LANES]);
                }
                for (block, activation) in input.activation.iter().enumerate() {
                    let mut pixels = [splat(simd, 0.0); LANES];
                    for (i, pixel) in pixels.iter_mut().enumerate() {
                        if let Some(line) = lines.get(i * blocks + block) {
                            *pixel = activation.apply(simd, line);
                        }
                    }
                    let channels = transpose(pixels);
                    for (logit, filter_lines) in logits.iter_mut().zip(filter_lines.chunks_exact(blocks)) {
                        // Two sums, so that each multiply-add need not wait for the one before.
                        let mut sums = [logit.get(simd), splat(simd, 0.0)];
                        for (i, channel) in channels.iter().enumerate() {
                            sums[i % 2] = channel.mul_add(filter_lines[block].0[i], sums[i % 2]);
                        }
                        logit.set(sums[0] + sums[1]);
                    }
                }
            });
        });
    }

    /// Writes the gradients of the input and of `weights`. The logits must hold their own gradient, with zeros past the
    /// last pixel.
    pub fn backward(
        &mut self,
        level: Level,
        input: &FeatureMap,
        weights: &[f32],
        in_gradient: &mut FeatureMap,
        gradient: &mut [f32],
    ) {
        let blocks = input.blocks();
        let channels = input.extent.channels;
        let outputs = self.outputs;
        let filter_lines = filter_lines(input, weights, outputs);
        let job_len = JOB_GROUPS * LANES * blocks;
        let maps = input.lines().par_chunks(job_len).zip(in_gradient.lines_mut().par_chunks_mut(job_len));
        let jobs = self.lines_mut().par_chunks(JOB_GROUPS * outputs).zip(maps);
        // For each output: a line for each block of its weights, then one whose lanes add up to its bias's gradient.
        let totals = parallel_sum(jobs, outputs * (blocks + 1), |(logits, (lines, gradients)), totals| {
            let groups = logits
                .chunks_exact(outputs)
                .zip(lines.chunks(LANES * blocks).zip(gradients.chunks_mut(LANES * blocks)));
            dispatch!(level, simd => for (logits, (lines, gradients)) in groups {
                for (output, (logit, totals)) in logits.iter().zip(totals.chunks_exact_mut(blocks + 1)).enumerate() {
                    for (block, activation) in input.activation.iter().enumerate() {
                        let filter = filter_lines[output * blocks + block].get(simd);
                        let mut sum = splat(simd, 0.0);
                        for (&logit_gradient, index) in logit.0.iter().zip((block..lines.len()).step_by(blocks)) {
                            sum = activation.apply(simd, &lines[index]).mul_add(logit_gradient, sum);
                            let accumulated = if output == 0 { splat(simd, 0.0) } else { gradients[index].get(simd) };
                            gradients[index].set(filter.mul_add(logit_gradient, accumulated));
                        }
                        let total = totals[block].get(simd) + sum;
                        totals[block].set(total);
                    }
                    let total = totals[blocks].get(simd) + logit.get(simd);
                    totals[blocks].set(total);
                }
            });
        });
        for (output, totals) in totals.chunks(blocks + 1).enumerate() {
            let row = &mut gradient[output * channels..][..channels];
            for (value, &total) in row.iter_mut().zip(totals.as_flattened()) {
                *value = total as f32;
            }
            gradient[outputs * channels + output] = totals[blocks].iter().sum::<f64>() as f32;
        }
    }
}
