//! The 2x2 transposed convolution of stride 2: one matrix product from each pixel to the four that it becomes.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, splat};
use lungaug_network::{Extent, GradientAccumulator, WriteMode};
use rayon::prelude::*;

use crate::features::{FeatureMap, block_line, store};
use crate::jobs::{grow_to, parallel_sum, with_scratch};
use crate::product::{self, Columns, PANEL, Squares, Totals};

const TAPS: usize = 4;
/// Each job of the backward pass sums into its own copy of the weight gradient, so jobs must not be small.
const MIN_JOB_PIXELS: usize = 4 * PANEL;
const MAX_JOBS: usize = 64;

/// The numbers of channels. The product has one output lane for each tap and output channel, tap by tap.
#[derive(Clone, Copy)]
struct ChannelCounts {
    inputs: usize,
    outputs: usize,
}

impl ChannelCounts {
    fn input_blocks(self) -> usize {
        self.inputs.div_ceil(LANES)
    }

    /// The blocks of all four taps together.
    fn tap_blocks(self) -> usize {
        TAPS * self.outputs.div_ceil(LANES)
    }

    /// The index of the weight between two lanes. `None` if either is only padding.
    fn weight_index(self, input: usize, tap_lane: usize) -> Option<usize> {
        let lanes = self.outputs.next_multiple_of(LANES);
        let tap = tap_lane / lanes;
        let output = tap_lane % lanes;
        (input < self.inputs && output < self.outputs).then(|| (input * self.outputs + output) * TAPS + tap)
    }

    fn first_bias(self) -> usize {
        self.inputs * self.outputs * TAPS
    }
}

/// Packs filters for [`product`], given `weight(input lane, output lane)`.
fn pack_filters(
    lines: &mut Vec<Line>,
    in_blocks: usize,
    out_blocks: usize,
    weight: impl Fn(usize, usize) -> Option<f32> + Sync,
) -> Squares<&[Line]> {
    let lines = grow_to(lines, in_blocks * out_blocks * LANES);
    lines.par_chunks_mut(LANES).enumerate().for_each(|(square, lines)| {
        for (input, line) in (square / out_blocks * LANES..).zip(lines) {
            *line = Line(std::array::from_fn(|lane| weight(input, square % out_blocks * LANES + lane).unwrap_or(0.0)));
        }
    });
    Squares { lines, pitch: LANES }
}

/// The index within its image of the output pixel for a tap of the input pixel at `y` and `x`. `None` if it is cropped.
#[inline(always)]
fn output_pixel(out: Extent, [y, x]: [usize; 2], tap: usize) -> Option<usize> {
    let y = 2 * y + tap / 2;
    let x = 2 * x + tap % 2;
    (y < out.height && x < out.width).then_some(y * out.width + x)
}

/// Loads `count` activated pixels from `first` on, as the columns of a panel.
#[inline(always)]
fn load<S: Simd>(simd: S, input: &FeatureMap, first: usize, count: usize, panel: &mut [Columns]) {
    for (slot, pixel) in input.lines()[first * input.blocks()..].chunks(input.blocks()).take(count).enumerate() {
        for ((columns, line), activation) in panel.iter_mut().zip(pixel).zip(&input.activation) {
            columns[slot].set(activation.apply(simd, line));
        }
    }
}

pub fn forward(level: Level, input: &FeatureMap, weights: &[f32], filters: &mut Vec<Line>, out: &mut FeatureMap) {
    let coarse = input.extent;
    let fine = out.extent;
    let blocks = out.blocks();
    let row_len = out.row_len();
    let counts = ChannelCounts { inputs: coarse.channels, outputs: fine.channels };
    let input_blocks = counts.input_blocks();
    let tap_blocks = counts.tap_blocks();
    let filters =
        pack_filters(filters, input_blocks, tap_blocks, |from, to| Some(weights[counts.weight_index(from, to)?]));
    let biases: Vec<Line> = (0..blocks)
        .map(|block| block_line(block, counts.outputs, |output| weights[counts.first_bias() + output]))
        .collect();
    let job_rows = MIN_JOB_PIXELS.div_ceil(coarse.width);
    out.lines_mut().par_chunks_mut(fine.height * row_len).enumerate().for_each(|(image, lines)| {
        lines.par_chunks_mut(2 * job_rows * row_len).enumerate().for_each(|(job, lines)| {
            let job_extent = Extent { height: lines.len() / row_len, ..fine };
            let start = (image * coarse.height + job * job_rows) * coarse.width;
            let pixels = job_extent.height.div_ceil(2) * coarse.width;
            with_scratch((input_blocks + tap_blocks) * PANEL, |scratch| {
                let (sources, results) = scratch.as_chunks_mut().0.split_at_mut(input_blocks);
                dispatch!(level, simd => for first in (0..pixels).step_by(PANEL) {
                    let count = PANEL.min(pixels - first);
                    load(simd, input, start + first, count, sources);
                    product::outputs(simd, sources, filters, count, results, Default::default());
                    for (slot, pixel) in (first..first + count).enumerate() {
                        for (tap, results) in results.chunks(blocks).enumerate() {
                            let position = [pixel / coarse.width, pixel % coarse.width];
                            let Some(at) = output_pixel(job_extent, position, tap) else { continue };
                            for ((line, columns), bias) in lines[at * blocks..].iter_mut().zip(results).zip(&biases) {
                                line.set(columns[slot].get(simd) + bias.get(simd));
                            }
                        }
                    }
                });
            });
        });
    });
}

pub fn backward(
    level: Level,
    out_gradient: &FeatureMap,
    weights: &[f32],
    filters: &mut Vec<Line>,
    accumulator: GradientAccumulator<FeatureMap>,
    gradient: &mut [f32],
) {
    let GradientAccumulator { input, gradient: in_gradient, mode, .. } = accumulator;
    let coarse = input.extent;
    let fine = out_gradient.extent;
    let blocks = out_gradient.blocks();
    let counts = ChannelCounts { inputs: coarse.channels, outputs: fine.channels };
    let input_blocks = counts.input_blocks();
    let tap_blocks = counts.tap_blocks();
    let filters =
        pack_filters(filters, tap_blocks, input_blocks, |from, to| Some(weights[counts.weight_index(to, from)?]));
    // A power of two divides evenly among the usual numbers of threads.
    let job_count = 1 << (coarse.pixels() / MIN_JOB_PIXELS).clamp(2, MAX_JOBS).ilog2();
    let job_pixels = coarse.pixels().div_ceil(job_count);
    let jobs = in_gradient.lines_mut().par_chunks_mut(job_pixels * input_blocks).enumerate();
    let totals = parallel_sum(jobs, input_blocks * tap_blocks * LANES + blocks, |(job, lines), totals| {
        let (totals, biases) = totals.split_at_mut(input_blocks * tap_blocks * LANES);
        with_scratch((input_blocks + tap_blocks) * PANEL, |scratch| {
            let (inputs, upstream) = scratch.as_chunks_mut().0.split_at_mut(input_blocks);
            let panels = (job * job_pixels..).step_by(PANEL).zip(lines.chunks_mut(PANEL * input_blocks));
            dispatch!(level, simd => for (first, lines) in panels {
                let count = lines.len() / input_blocks;
                for (slot, pixel) in (first..first + count).enumerate() {
                    let row = pixel / coarse.width;
                    let x = pixel % coarse.width;
                    let image_start = row / coarse.height * fine.height * out_gradient.row_len();
                    let image = &out_gradient.lines()[image_start..];
                    for (tap, upstream) in upstream.chunks_mut(blocks).enumerate() {
                        let at = output_pixel(fine, [row % coarse.height, x], tap);
                        for (block, (columns, bias)) in upstream.iter_mut().zip(&mut *biases).enumerate() {
                            let value = match at {
                                Some(at) => image[at * blocks + block].get(simd),
                                None => splat(simd, 0.0),
                            };
                            columns[slot].set(value);
                            store(WriteMode::Accumulate, value, bias);
                        }
                    }
                }
                load(simd, input, first, count, inputs);
                let totals = Squares { lines: &mut *totals, pitch: LANES };
                let totals = Totals { squares: totals, mode: WriteMode::Accumulate, upcoming: Default::default() };
                product::filter_gradients(simd, inputs, upstream, count, totals);
                // The input gradient replaces the inputs in their panel.
                product::outputs(simd, upstream, filters, count, inputs, Default::default());
                for (slot, pixel) in lines.chunks_mut(input_blocks).enumerate() {
                    for (line, columns) in pixel.iter_mut().zip(&*inputs) {
                        store(mode, columns[slot].get(simd), line);
                    }
                }
            });
        });
    });
    unpack_gradient(counts, &totals, gradient);
}

/// Writes the packed sums of the backward pass in PyTorch's layout: the weights, then the biases.
fn unpack_gradient(counts: ChannelCounts, totals: &[[f64; LANES]], gradient: &mut [f32]) {
    let tap_blocks = counts.tap_blocks();
    let (filter_totals, bias_totals) = totals.split_at(counts.input_blocks() * tap_blocks * LANES);
    for (index, line) in filter_totals.iter().enumerate() {
        let square = index / LANES;
        let input = square / tap_blocks * LANES + index % LANES;
        for (tap_lane, &total) in (square % tap_blocks * LANES..).zip(line) {
            if let Some(weight) = counts.weight_index(input, tap_lane) {
                gradient[weight] = total as f32;
            }
        }
    }
    for (value, &total) in gradient[counts.first_bias()..].iter_mut().zip(bias_totals.as_flattened()) {
        *value = total as f32;
    }
}
