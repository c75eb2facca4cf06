//! The last, 1x1 convolution. It has few outputs, so its lanes are pixels and not channels.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, SimdFloat, splat, transpose};
use rayon::prelude::*;

use crate::features::{Features, block_line};
use crate::jobs::{grown, summed};

/// The groups of 16 pixels in one job.
pub const JOB_GROUPS: usize = 128;

#[derive(Default)]
pub struct Logits {
    pub outputs: usize,
    pub pixels: usize,
    /// For each group of 16 pixels, a line for each output.
    storage: Vec<Line>,
}

/// For each output, its weights by block.
fn filters(input: &Features, weights: &[f32], outputs: usize) -> Vec<Line> {
    let (channels, blocks) = (input.extent.channels, input.blocks());
    (0..outputs * blocks)
        .map(|i| block_line(i % blocks, channels, |channel| weights[i / blocks * channels + channel]))
        .collect()
}

impl Logits {
    pub fn lines_mut(&mut self) -> &mut [Line] {
        grown(&mut self.storage, self.pixels.div_ceil(LANES) * self.outputs)
    }

    pub fn planes(&self) -> Vec<f32> {
        let mut planes = Vec::with_capacity(self.outputs * self.pixels + LANES);
        for output in 0..self.outputs {
            let lines = self.storage[output..].iter().step_by(self.outputs).take(self.pixels.div_ceil(LANES));
            lines.for_each(|line| planes.extend_from_slice(&line.0));
            planes.truncate((output + 1) * self.pixels);
        }
        planes
    }

    pub fn forward(&mut self, level: Level, input: &Features, weights: &[f32]) {
        let (blocks, outputs) = (input.blocks(), weights.len() / (input.extent.channels + 1));
        (self.outputs, self.pixels) = (outputs, input.extent.pixels());
        let (filters, biases) = (filters(input, weights, outputs), &weights[weights.len() - outputs..]);
        let jobs = self
            .lines_mut()
            .par_chunks_mut(JOB_GROUPS * outputs)
            .zip(input.lines().par_chunks(JOB_GROUPS * LANES * blocks));
        jobs.for_each(|(logits, lines)| {
            dispatch!(level, simd => for (logits, lines) in logits.chunks_exact_mut(outputs).zip(lines.chunks(LANES * blocks)) {
                logits.iter_mut().zip(biases).for_each(|(logit, &bias)| *logit = Line([bias; LANES]));
                for (block, activation) in input.activation.iter().enumerate() {
                    let mut pixels = [splat(simd, 0.0); LANES];
                    for (i, pixel) in pixels.iter_mut().enumerate() {
                        if let Some(line) = lines.get(i * blocks + block) {
                            *pixel = activation.apply(simd, line);
                        }
                    }
                    let channels = transpose(pixels);
                    for (logit, filters) in logits.iter_mut().zip(filters.chunks_exact(blocks)) {
                        let mut sums = [logit.get(simd), splat(simd, 0.0)];
                        for (i, channel) in channels.iter().enumerate() {
                            sums[i % 2] = channel.mul_add(filters[block].0[i], sums[i % 2]);
                        }
                        logit.set(sums[0] + sums[1]);
                    }
                }
            });
        });
    }

    /// The logits must hold their own gradient, with zeros past the last pixel.
    pub fn backward(
        &mut self,
        level: Level,
        input: &Features,
        weights: &[f32],
        in_gradient: &mut Features,
        gradient: &mut [f32],
    ) {
        let (blocks, channels, outputs) = (input.blocks(), input.extent.channels, self.outputs);
        let (filters, job_len) = (filters(input, weights, outputs), JOB_GROUPS * LANES * blocks);
        let maps = input.lines().par_chunks(job_len).zip(in_gradient.lines_mut().par_chunks_mut(job_len));
        let jobs = self.lines_mut().par_chunks(JOB_GROUPS * outputs).zip(maps);
        // For each output: its weights' blocks, then its bias by lane.
        let totals = summed(jobs, outputs * (blocks + 1), |(logits, (lines, gradients)), totals| {
            let groups = logits
                .chunks_exact(outputs)
                .zip(lines.chunks(LANES * blocks).zip(gradients.chunks_mut(LANES * blocks)));
            dispatch!(level, simd => for (logits, (lines, gradients)) in groups {
                for (output, (logit, totals)) in logits.iter().zip(totals.chunks_exact_mut(blocks + 1)).enumerate() {
                    for (block, activation) in input.activation.iter().enumerate() {
                        let (filter, mut sum) = (filters[output * blocks + block].get(simd), splat(simd, 0.0));
                        for (&share, index) in logit.0.iter().zip((block..lines.len()).step_by(blocks)) {
                            sum = activation.apply(simd, &lines[index]).mul_add(share, sum);
                            let before = if output == 0 { splat(simd, 0.0) } else { gradients[index].get(simd) };
                            gradients[index].set(filter.mul_add(share, before));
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
            row.iter_mut().zip(totals.as_flattened()).for_each(|(value, total)| *value = *total as f32);
            gradient[outputs * channels + output] = totals[blocks].iter().sum::<f64>() as f32;
        }
    }
}
