//! Implements `Backend` with launches of kernels and cuDNN. A feature map stores its convolution's raw output, and each
//! kernel that reads it applies batch norm and ReLU.

use std::ops::Range;
use std::slice;

use candle_core::{Error, Result};
use lungaug_network::{
    Backend, ChannelMoments, ConvInput, Extent, Factors, GradientAccumulator, IN_PLANE, KernelSize, LayerParameters,
    SCALE_FACTOR, UNSCALED, WriteMode,
};

use crate::cudnn::{Convolution, Pass};
use crate::kernels::{Address, GradientTarget, View};
use crate::memory::BufferId;
use crate::state::{CudaBackend, FeatureMap, address_of};

/// cuDNN pads both ends alike, so the extra padding of a 4x4 kernel, below and to the right, is part of its input.
fn padded_conv(out: Extent, kernel: KernelSize, filters: &Range<usize>) -> Convolution {
    let inputs = filters.len() / (out.channels * kernel.taps());
    let extra = kernel.extra_padding();
    Convolution {
        input: [out.batch, out.depth, out.height + extra, out.width + extra, inputs],
        filters: [out.channels, kernel.depth(), kernel.side(), kernel.side(), inputs],
        padding: [kernel.depth() / 2, 1, 1],
        stride: UNSCALED,
    }
}

/// The strided convolution whose input gradient is the transposed convolution of a `coarse` map.
fn strided_conv(coarse: Extent, fine_channels: usize) -> Convolution {
    Convolution {
        input: [coarse.batch, coarse.depth, SCALE_FACTOR * coarse.height, SCALE_FACTOR * coarse.width, fine_channels],
        filters: [coarse.channels, 1, SCALE_FACTOR, SCALE_FACTOR, fine_channels],
        padding: [0; 3],
        stride: IN_PLANE,
    }
}

impl Backend for CudaBackend {
    type FeatureMap = FeatureMap;
    type Buffer = Address;
    type Error = Error;

    fn resize(&self, map: &mut FeatureMap, extent: Extent) {
        map.extent = extent;
    }

    fn stem(
        &mut self,
        images: &Address,
        kernel: KernelSize,
        weights: LayerParameters<Address>,
        out: &mut FeatureMap,
    ) -> Result<()> {
        let out = self.writable_view(out)?;
        let threads = self.main.kernels.for_map(out);
        let depth = kernel.depth() as i32;
        match kernel {
            KernelSize::Three | KernelSize::ThreeCubed => threads.stem_3(*images, address_of(&weights), depth, out),
            KernelSize::Four => threads.stem_4(*images, address_of(&weights), depth, out),
        }
    }

    fn stem_weight_gradient(
        &mut self,
        images: &Address,
        out_gradient: &FeatureMap,
        kernel: KernelSize,
        LayerParameters { range, .. }: LayerParameters<Address>,
        gradients: &mut Address,
    ) -> Result<()> {
        let threads = self.main.kernels.for_map(out_gradient.view).repeated(kernel.depth());
        let destination = gradients.plus_floats(range.start);
        match kernel {
            KernelSize::Three | KernelSize::ThreeCubed => {
                threads.stem_gradient_3(*images, out_gradient.view, destination, self.totals)
            }
            KernelSize::Four => threads.stem_gradient_4(*images, out_gradient.view, destination, self.totals),
        }
    }

    fn conv(
        &mut self,
        inputs: &[ConvInput<FeatureMap>],
        kernel: KernelSize,
        weights: LayerParameters<Address>,
        out: &mut FeatureMap,
    ) -> Result<()> {
        let shapes = padded_conv(out.extent, kernel, &weights.range);
        let input = self.gather_inputs(inputs, weights.range.start, shapes.input)?;
        let operands = [input, self.pack_filters(&weights, shapes.filters)?, self.writable_view(out)?.values];
        self.pass(shapes, Pass::Output, operands)
    }

    fn conv_weight_gradient(
        &mut self,
        _: &[ConvInput<FeatureMap>],
        out_gradient: &FeatureMap,
        kernel: KernelSize,
        LayerParameters { range, .. }: LayerParameters<Address>,
        gradients: &mut Address,
    ) -> Result<()> {
        let shapes = padded_conv(out_gradient.extent, kernel, &range);
        let input = self.buffer_view(BufferId::LayerInput(range.start), shapes.input)?.values;
        self.filter_gradient(shapes, [input, out_gradient.view.values], gradients.plus_floats(range.start))
    }

    /// The call for the first input runs cuDNN for all inputs, and each call takes its channels from that result.
    fn conv_input_gradient(
        &mut self,
        out_gradient: &FeatureMap,
        kernel: KernelSize,
        weights: LayerParameters<Address>,
        first_channel: usize,
        upsampling: Factors,
        accumulator: GradientAccumulator<FeatureMap>,
    ) -> Result<()> {
        let shapes = padded_conv(out_gradient.extent, kernel, &weights.range);
        // cuDNN can write the gradient itself if nothing has to be added, split or cropped.
        let is_direct = accumulator.mode == WriteMode::Overwrite && shapes.input == accumulator.input.view.dims();
        let target = GradientTarget { stores: i32::from(!is_direct), ..self.gradient_target(accumulator)? };
        let concatenated = if is_direct { target.gradient } else { self.buffer_view(BufferId::Scratch, shapes.input)? };
        if first_channel == 0 {
            let filters = self.buffer_view(BufferId::Filters(weights.range.start), shapes.filters)?.values;
            self.pass(shapes, Pass::InputGradient, [filters, out_gradient.view.values, concatenated.values])?;
        }
        let threads = self.main.kernels.for_map(target.map);
        let upstream = self.channels_from(concatenated, first_channel);
        let is_complete = is_direct && target.norm_sums == Address::NULL;
        if is_complete {
            Ok(())
        } else if upsampling != UNSCALED {
            threads.accumulate_downsampled(upstream, upsampling.into(), target)
        } else {
            threads.accumulate(upstream, target)
        }
    }

    /// The executor has uploaded the running moments before the pass.
    fn batch_norm_relu(
        &mut self,
        map: &mut FeatureMap,
        running: Option<&[ChannelMoments]>,
        norm: LayerParameters<Address>,
    ) -> Result<()> {
        map.view = View {
            moments: self.moments.plus_floats(2 * self.normalised_channels),
            weights: address_of(&norm),
            ..map.view
        };
        self.normalised_channels += map.extent.channels;
        match running {
            Some(_) => Ok(()),
            None => self.main.kernels.for_map(map.view).batch_moments(map.view, map.view.moments, self.totals),
        }
    }

    fn batch_norm_relu_backward(
        &mut self,
        map: &FeatureMap,
        map_gradient: &mut FeatureMap,
        norm: LayerParameters<Address>,
        gradients: &mut Address,
    ) -> Result<()> {
        // Not in place: the runner reuses the gradient's own buffer while the side stream still reads this result.
        let out = self.buffer_view(BufferId::OutputGradient(norm.range.start), map.view.dims())?;
        let upstream = std::mem::replace(&mut map_gradient.view, out);
        let destination = gradients.plus_floats(norm.range.start);
        self.main.kernels.for_map(out).norm_gradient(map.view, upstream, self.norm_sums(map), out, destination)
    }

    fn max_pool(&mut self, input: &FeatureMap, factors: Factors, out: &mut FeatureMap) -> Result<()> {
        let out = self.writable_view(out)?;
        let argmax = self.buffer_view(BufferId::Argmax(input.view.moments), out.dims())?;
        self.main.kernels.for_map(out).max_pool(input.view, factors.into(), out, argmax)
    }

    fn max_pool_backward(
        &mut self,
        out_gradient: &FeatureMap,
        factors: Factors,
        accumulator: GradientAccumulator<FeatureMap>,
    ) -> Result<()> {
        let target = self.gradient_target(accumulator)?;
        let argmax = self.buffer_view(BufferId::Argmax(target.map.moments), out_gradient.view.dims())?;
        self.main.kernels.for_map(target.map).max_pool_backward(out_gradient.view, factors.into(), argmax, target)
    }

    fn add(&mut self, [first, second]: [&FeatureMap; 2], out: &mut FeatureMap) -> Result<()> {
        let out = self.writable_view(out)?;
        self.main.kernels.for_map(out).add(first.view, second.view, out)
    }

    fn add_backward(&mut self, out_gradient: &FeatureMap, accumulator: GradientAccumulator<FeatureMap>) -> Result<()> {
        let target = self.gradient_target(accumulator)?;
        self.main.kernels.for_map(target.map).accumulate(out_gradient.view, target)
    }

    fn transposed_conv(
        &mut self,
        input: &FeatureMap,
        weights: LayerParameters<Address>,
        out: &mut FeatureMap,
    ) -> Result<()> {
        let shapes = strided_conv(input.extent, out.extent.channels);
        let input = ConvInput { map: input, upsampling: UNSCALED };
        let coarse = self.gather_inputs(slice::from_ref(&input), weights.range.start, shapes.output())?;
        let filters = self.pack_filters(&weights, shapes.filters)?;
        let fine = self.buffer_view(BufferId::Scratch, shapes.input)?;
        self.pass(shapes, Pass::InputGradient, [filters, coarse, fine.values])?;
        let biases = weights.all.plus_floats(weights.range.end - out.extent.channels);
        let out = self.writable_view(out)?;
        self.main.kernels.for_map(out).gather(View { weights: biases, ..fine }, UNSCALED.into(), out)
    }

    fn transposed_conv_backward(
        &mut self,
        out_gradient: &FeatureMap,
        LayerParameters { range, .. }: LayerParameters<Address>,
        accumulator: GradientAccumulator<FeatureMap>,
        gradients: &mut Address,
    ) -> Result<()> {
        let channels = out_gradient.extent.channels;
        let layer = range.start;
        let shapes = strided_conv(accumulator.input.extent, channels);
        let target = self.gradient_target(accumulator)?;
        let fine = self.buffer_view(BufferId::OutputGradient(layer), shapes.input)?;
        self.main.kernels.for_map(fine).gather(out_gradient.view, UNSCALED.into(), fine)?;
        let coarse = self.buffer_view(BufferId::LayerInput(layer), shapes.output())?.values;
        self.filter_gradient(shapes, [fine.values, coarse], gradients.plus_floats(range.start))?;
        let bias_gradient = gradients.plus_floats(range.end - channels);
        self.main.kernels.for_map(fine).bias_gradient(fine, bias_gradient, self.totals)?;

        let filters = self.buffer_view(BufferId::Filters(layer), shapes.filters)?.values;
        let upstream = self.buffer_view(BufferId::Scratch, shapes.output())?;
        self.pass(shapes, Pass::Output, [fine.values, filters, upstream.values])?;
        self.main.kernels.for_map(target.map).accumulate(upstream, target)
    }

    fn head(&mut self, input: &FeatureMap, weights: LayerParameters<Address>) -> Result<()> {
        let pixels = input.extent.pixels();
        let logits = self.logits(pixels)?;
        self.main.kernels.for_items(pixels).head(input.view, address_of(&weights), self.outputs as i32, logits)
    }

    fn head_backward(
        &mut self,
        weights: LayerParameters<Address>,
        accumulator: GradientAccumulator<FeatureMap>,
        gradients: &mut Address,
    ) -> Result<()> {
        let upstream = self.logits(accumulator.input.extent.pixels())?;
        let target = self.gradient_target(accumulator)?;
        let threads = || self.main.kernels.for_map(target.map);
        let destination = gradients.plus_floats(weights.range.start);
        threads().repeated(self.outputs).head_weight_gradient(target.map, upstream, destination, self.totals)?;
        threads().head_input_gradient(upstream, address_of(&weights), self.outputs as i32, target)
    }
}
