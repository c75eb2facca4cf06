//! The 2x2 transposed convolution of stride 2: one matrix product from each pixel to the four that it becomes.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, splat};
use rayon::prelude::*;

use crate::features::{Features, block_line};
use crate::jobs::{grown, summed, with_scratch};
use crate::product::{self, Columns, PANEL};
use crate::{Extent, Sink, Write};

const TAPS: usize = 4;
/// Each job of the backward pass has a gradient of the weights to itself, so it must be worth one.
const LEAST_JOB_PIXELS: usize = 4 * PANEL;
const MOST_JOBS: usize = 64;

/// The channels of both sides. On the output's side, the lanes of the four taps follow each other.
#[derive(Clone, Copy)]
struct Sides {
    inputs: usize,
    outputs: usize,
}

impl Sides {
    fn blocks(self) -> [usize; 2] {
        [self.inputs.div_ceil(LANES), TAPS * self.outputs.div_ceil(LANES)]
    }

    /// The place among the weights of a pair of lanes, unless either only pads a block.
    fn weight(self, input: usize, wide_lane: usize) -> Option<usize> {
        let lanes = self.outputs.next_multiple_of(LANES);
        let (tap, output) = (wide_lane / lanes, wide_lane % lanes);
        (input < self.inputs && output < self.outputs).then(|| (input * self.outputs + output) * TAPS + tap)
    }

    fn biases(self) -> usize {
        self.inputs * self.outputs * TAPS
    }
}

/// Lays filters out for [`product`], from the weight of each pair of lanes.
fn matrix(
    lines: &mut Vec<Line>,
    [from, to]: [usize; 2],
    weight: impl Fn(usize, usize) -> Option<f32> + Sync,
) -> &[Line] {
    let lines = grown(lines, from * to * LANES);
    lines.par_chunks_mut(LANES).enumerate().for_each(|(square, lines)| {
        for (input, line) in (square / to * LANES..).zip(lines) {
            *line = Line(std::array::from_fn(|lane| weight(input, square % to * LANES + lane).unwrap_or(0.0)));
        }
    });
    lines
}

/// The output pixel that a tap of the input pixel at `y` and `x` lands on, within its image, unless it is cropped.
#[inline(always)]
fn landing(out: Extent, [y, x]: [usize; 2], tap: usize) -> Option<usize> {
    let (y, x) = (2 * y + tap / 2, 2 * x + tap % 2);
    (y < out.height && x < out.width).then_some(y * out.width + x)
}

#[inline(always)]
fn load<S: Simd>(simd: S, input: &Features, first: usize, count: usize, panel: &mut [Columns]) {
    for (slot, pixel) in input.lines()[first * input.blocks()..].chunks(input.blocks()).take(count).enumerate() {
        for ((columns, line), activation) in panel.iter_mut().zip(pixel).zip(&input.activation) {
            columns[slot].set(activation.apply(simd, line));
        }
    }
}

pub fn forward(level: Level, input: &Features, weights: &[f32], filters: &mut Vec<Line>, out: &mut Features) {
    let (small, large, blocks, row_len) = (input.extent, out.extent, out.blocks(), out.row_len());
    let sides = Sides { inputs: small.channels, outputs: large.channels };
    let [narrow, wide] = sides.blocks();
    let filters = matrix(filters, [narrow, wide], |from, to| Some(weights[sides.weight(from, to)?]));
    let biases: Vec<Line> =
        (0..blocks).map(|block| block_line(block, sides.outputs, |output| weights[sides.biases() + output])).collect();
    let job_rows = LEAST_JOB_PIXELS.div_ceil(small.width);
    out.lines_mut().par_chunks_mut(large.height * row_len).enumerate().for_each(|(image, lines)| {
        lines.par_chunks_mut(2 * job_rows * row_len).enumerate().for_each(|(job, lines)| {
            let part = Extent { height: lines.len() / row_len, ..large };
            let (start, pixels) = ((image * small.height + job * job_rows) * small.width, part.height.div_ceil(2) * small.width);
            with_scratch((narrow + wide) * PANEL, |scratch| {
                let (sources, results) = scratch.as_chunks_mut().0.split_at_mut(narrow);
                dispatch!(level, simd => for first in (0..pixels).step_by(PANEL) {
                    let count = PANEL.min(pixels - first);
                    load(simd, input, start + first, count, sources);
                    product::outputs(simd, sources, (filters, LANES), count, results);
                    for (slot, pixel) in (first..first + count).enumerate() {
                        for (tap, results) in results.chunks(blocks).enumerate() {
                            let Some(at) = landing(part, [pixel / small.width, pixel % small.width], tap) else { continue };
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
    out_gradient: &Features,
    weights: &[f32],
    filters: &mut Vec<Line>,
    Sink { map: input, gradient: in_gradient, write, .. }: Sink<Features>,
    gradient: &mut [f32],
) {
    let (small, large, blocks) = (input.extent, out_gradient.extent, out_gradient.blocks());
    let sides = Sides { inputs: small.channels, outputs: large.channels };
    let [narrow, wide] = sides.blocks();
    let filters = matrix(filters, [wide, narrow], |from, to| Some(weights[sides.weight(to, from)?]));
    let job_pixels = small.pixels().div_ceil(1 << (small.pixels() / LEAST_JOB_PIXELS).clamp(2, MOST_JOBS).ilog2());
    let jobs = in_gradient.lines_mut().par_chunks_mut(job_pixels * narrow).enumerate();
    let totals = summed(jobs, narrow * wide * LANES + blocks, |(job, lines), totals| {
        let (totals, biases) = totals.split_at_mut(narrow * wide * LANES);
        with_scratch((narrow + wide) * PANEL, |scratch| {
            let (near, arriving) = scratch.as_chunks_mut().0.split_at_mut(narrow);
            dispatch!(level, simd => for (first, lines) in (job * job_pixels..).step_by(PANEL).zip(lines.chunks_mut(PANEL * narrow)) {
                let count = lines.len() / narrow;
                for (slot, pixel) in (first..first + count).enumerate() {
                    let (row, x) = (pixel / small.width, pixel % small.width);
                    let image = &out_gradient.lines()[row / small.height * large.height * out_gradient.row_len()..];
                    for (tap, arriving) in arriving.chunks_mut(blocks).enumerate() {
                        let at = landing(large, [row % small.height, x], tap);
                        for (block, (columns, bias)) in arriving.iter_mut().zip(&mut *biases).enumerate() {
                            let value = if let Some(at) = at { image[at * blocks + block].get(simd) } else { splat(simd, 0.0) };
                            columns[slot].set(value);
                            Write::Add.store(value, bias);
                        }
                    }
                }
                load(simd, input, first, count, near);
                product::filter_gradients(simd, [near, arriving], count, (totals, LANES), Write::Add);
                product::outputs(simd, arriving, (filters, LANES), count, near);
                for (slot, pixel) in lines.chunks_mut(narrow).enumerate() {
                    for (line, columns) in pixel.iter_mut().zip(&*near) {
                        write.store(columns[slot].get(simd), line);
                    }
                }
            });
        });
    });
    let (filter_totals, biases) = totals.split_at(narrow * wide * LANES);
    for (index, line) in filter_totals.iter().enumerate() {
        let (input, first) = (index / LANES / wide * LANES + index % LANES, index / LANES % wide * LANES);
        for (wide_lane, &total) in (first..).zip(line) {
            sides.weight(input, wide_lane).into_iter().for_each(|place| gradient[place] = total as f32);
        }
    }
    gradient[sides.biases()..].iter_mut().zip(biases.as_flattened()).for_each(|(value, total)| *value = *total as f32);
}
