//! Winograd's F(4x4, 3x3) convolution, for all three passes.
//!
//! A 6x6 tile of the input and a filter are each transformed to 36 points. At each point, the sum over channels is a
//! matrix product across tiles, and 4x4 outputs are transformed back: a quarter of the multiplications of a direct
//! convolution. The input gradient is the same with flipped filters. The weight gradient is summed at the 36 points
//! and transformed back once.

mod convolve;
mod filters;
mod product;
mod tiles;
mod transform;
mod weight_gradient;

use std::ops::Range;

use convolve::Target;
use filters::{Filters, padded_channels};
use lungaug_core::simd::{Level, Line};
use transform::TAPS;

use crate::features::Features;
use crate::{Input, Write};

/// The memory that the passes reuse.
#[derive(Default)]
pub struct Winograd {
    filters: Filters,
    partial_sums: Vec<Line>,
}

impl Winograd {
    pub fn forward(&mut self, level: Level, inputs: &[Input<Features>], weights: &[f32], out: &mut Features) {
        let filter_len = weights.len() / out.extent.channels;
        let taps = |input: usize, output: usize| &weights[output * filter_len + input * TAPS..];
        self.filters.transform::<false>(level, &padded_channels(inputs), out.extent.channels, taps);
        convolve::run(
            level,
            inputs,
            &self.filters,
            Target { extent: out.extent, map: out, halved: false, write: Write::Replace },
        );
    }

    pub fn input_gradient(
        &mut self,
        level: Level,
        out_gradient: &Features,
        weights: &[f32],
        channels: Range<usize>,
        halved: bool,
        (map, write): (&mut Features, Write),
    ) {
        let (inputs, extent) = ([Input { map: out_gradient, upsampled: false }], out_gradient.extent);
        let filter_len = weights.len() / extent.channels;
        let taps = |input: usize, output: usize| &weights[input * filter_len + (channels.start + output) * TAPS..];
        self.filters.transform::<true>(level, &padded_channels(&inputs), channels.len(), taps);
        convolve::run(level, &inputs, &self.filters, Target { extent, map, halved, write });
    }

    pub fn weight_gradient(
        &mut self,
        level: Level,
        inputs: &[Input<Features>],
        out_gradient: &Features,
        gradient: &mut [f32],
    ) {
        weight_gradient::run(level, inputs, out_gradient, &mut self.partial_sums, gradient);
    }
}
