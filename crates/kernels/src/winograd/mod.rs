//! Winograd's convolutions F(4x4, 3x3) and F(3x3, 4x4), for all three passes.
//!
//! A 6x6 tile of the input and a filter are each transformed to 36 points. At each point, the sum over channels is a
//! matrix product across tiles, and the outputs are transformed back: a quarter of the multiplications of a direct
//! convolution. The input gradient is the same with flipped filters. The weight gradient is summed at the 36 points
//! and transformed back once.
//!
//! A 3x3x3 convolution is the sum of three such convolutions of neighbouring slices. Each slice is transformed once,
//! and F(2, 3) along z then gives two slices of outputs from four products instead of six.
//!
//! A *slab* is a run of slices, which for a kernel within one slice is that slice alone. A *band* is one row of tiles
//! through a slab. A *panel* holds the transforms of a few dozen consecutive tiles, and fits in the cache.

mod along_z;
mod convolve;
mod filters;
mod load;
mod panel;
mod products;
mod store;
mod tiles;
mod transform;
mod weight_gradient;

use std::ops::Range;

use filters::{TransformedFilters, block_channels};
use lungaug_core::simd::{Level, Line};
use lungaug_network::{ConvInput, Factors, GradientAccumulator, KernelSize, UNSCALED, WriteMode};
use store::{NormSums, OutputLayout};
use tiles::Tiling;

use crate::add;
use crate::features::FeatureMap;

/// The zero padding above and to the left.
const PADDING: usize = 1;

/// A convolution's filters, in PyTorch's layout.
pub struct Filters<'a> {
    pub kernel: KernelSize,
    pub weights: &'a [f32],
}

/// The scratch memory that the passes reuse.
#[derive(Default)]
pub struct Winograd {
    filters: TransformedFilters,
    partial_sums: Vec<Line>,
    summed_slices: FeatureMap,
}

impl Winograd {
    pub fn forward(&mut self, level: Level, inputs: &[ConvInput<FeatureMap>], filters: Filters, out: &mut FeatureMap) {
        let Filters { kernel, weights } = filters;
        let filter_len = weights.len() / out.extent.channels;
        let taps = |input: usize, output: usize| &weights[output * filter_len + input * kernel.taps()..];
        self.filters.transform::<false>(level, kernel, &block_channels(inputs), out.extent.channels, taps);
        let tiling = Tiling::new(out.extent, kernel, PADDING);
        let layout = OutputLayout {
            tiling,
            stored: out.extent,
            downsampling: UNSCALED,
            mode: WriteMode::Overwrite,
            norm_sums: NormSums::Moments,
        };
        convolve::run(level, inputs, &self.filters, layout, out);
    }

    /// The gradient of the input `channels`. `upsampling` is what the forward pass did to that input.
    pub fn input_gradient(
        &mut self,
        level: Level,
        out_gradient: &FeatureMap,
        Filters { kernel, weights }: Filters,
        channels: Range<usize>,
        upsampling: Factors,
        accumulator: GradientAccumulator<FeatureMap>,
    ) {
        let GradientAccumulator { input, gradient, mode, feeds_batch_norm } = accumulator;
        let (out_gradient, downsampling) = if upsampling[0] > 1 && kernel.depth() == 1 {
            // Slices that were copies of each other went through the same filters, so their gradients can be summed first.
            add::pairs_of_slices(level, out_gradient, &mut self.summed_slices);
            (&self.summed_slices, [1, upsampling[1], upsampling[2]])
        } else {
            (out_gradient, upsampling)
        };
        let inputs = [ConvInput { map: out_gradient, upsampling: UNSCALED }];
        let extent = out_gradient.extent;
        let filter_len = weights.len() / extent.channels;
        let taps =
            |input: usize, output: usize| &weights[input * filter_len + (channels.start + output) * kernel.taps()..];
        self.filters.transform::<true>(level, kernel, &block_channels(&inputs), channels.len(), taps);
        let tiling = Tiling::new(extent, kernel, kernel.side() - 1 - PADDING);
        let norm_sums = if feeds_batch_norm { NormSums::NormGradient(input) } else { NormSums::Nothing };
        let layout = OutputLayout { tiling, stored: input.extent, downsampling, mode, norm_sums };
        convolve::run(level, &inputs, &self.filters, layout, gradient);
    }

    pub fn weight_gradient(
        &mut self,
        level: Level,
        inputs: &[ConvInput<FeatureMap>],
        out_gradient: &FeatureMap,
        kernel: KernelSize,
        gradient: &mut [f32],
    ) {
        let tiling = Tiling::new(out_gradient.extent, kernel, PADDING);
        weight_gradient::run(level, inputs, out_gradient, tiling, &mut self.partial_sums, gradient);
    }
}
