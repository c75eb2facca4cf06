//! Winograd's convolutions F(4x4, 3x3) and F(3x3, 4x4), for all three passes.
//!
//! A 6x6 tile of the input and a filter are each transformed to 36 points. At each point, the sum over channels is a
//! matrix product across tiles, and the outputs are transformed back: a quarter of the multiplications of a direct
//! convolution. The input gradient is the same with flipped filters. The weight gradient is summed at the 36 points
//! and transformed back once.

mod convolve;
mod filters;
mod panel;
mod store;
mod tiles;
mod transform;
mod weight_gradient;

use std::ops::Range;

use filters::{Transformed, channels_of};
use lungaug_core::simd::{Level, Line};
use store::{Layout, Tally};
use tiles::Tiling;

use crate::features::Features;
use crate::{Input, Kernel, Sink, Write};

/// The zero padding above and to the left.
const MARGIN: usize = 1;

/// A convolution's filters, in PyTorch's layout.
pub struct Filters<'a> {
    pub kernel: Kernel,
    pub weights: &'a [f32],
}

/// The memory that the passes reuse.
#[derive(Default)]
pub struct Winograd {
    filters: Transformed,
    partial_sums: Vec<Line>,
}

impl Winograd {
    pub fn forward(&mut self, level: Level, inputs: &[Input<Features>], filters: Filters, out: &mut Features) {
        let Filters { kernel, weights } = filters;
        let filter_len = weights.len() / out.extent.channels;
        let taps = |input: usize, output: usize| &weights[output * filter_len + input * kernel.taps()..];
        self.filters.transform::<false>(level, kernel, &channels_of(inputs), out.extent.channels, taps);
        let tiling = Tiling::new(out.extent, kernel, MARGIN);
        let layout = Layout { tiling, stored: out.extent, halved: false, write: Write::Replace, tally: Tally::Moments };
        convolve::run(level, inputs, &self.filters, layout, out);
    }

    pub fn input_gradient(
        &mut self,
        level: Level,
        out_gradient: &Features,
        Filters { kernel, weights }: Filters,
        channels: Range<usize>,
        halved: bool,
        Sink { map, gradient, write, completes_activation }: Sink<Features>,
    ) {
        let (inputs, extent) = ([Input { map: out_gradient, upsampled: false }], out_gradient.extent);
        let filter_len = weights.len() / extent.channels;
        let taps =
            |input: usize, output: usize| &weights[input * filter_len + (channels.start + output) * kernel.taps()..];
        self.filters.transform::<true>(level, kernel, &channels_of(&inputs), channels.len(), taps);
        let tiling = Tiling::new(extent, kernel, kernel.side() - 1 - MARGIN);
        let tally = if completes_activation { Tally::NormGradient(map) } else { Tally::Nothing };
        convolve::run(
            level,
            &inputs,
            &self.filters,
            Layout { tiling, stored: map.extent, halved, write, tally },
            gradient,
        );
    }

    pub fn weight_gradient(
        &mut self,
        level: Level,
        inputs: &[Input<Features>],
        out_gradient: &Features,
        kernel: Kernel,
        gradient: &mut [f32],
    ) {
        let tiling = Tiling::new(out_gradient.extent, kernel, MARGIN);
        weight_gradient::run(level, inputs, out_gradient, tiling, &mut self.partial_sums, gradient);
    }
}
