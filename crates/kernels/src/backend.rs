//! Implements `Backend` by calling the module of each operation.

use std::convert::Infallible;

use lungaug_core::simd::{self, LANES, Level, Line};
use lungaug_network::{
    Backend, ChannelMoments, ConvInput, Extent, Factors, GradientAccumulator, Graph, KernelSize, LayerParameters, Loss,
    Phase, allocated_feature_maps,
};

use crate::features::{FeatureMap, channel_blocks};
use crate::head::Logits;
use crate::winograd::{Filters, Winograd};
use crate::{add, batch_norm, pool, stem, transposed_conv};

/// The [`Backend`] on the CPU. It runs on rayon's current thread pool.
pub struct CpuBackend {
    /// The SIMD instruction set.
    level: Level,
    winograd: Winograd,
    /// Scratch memory for a transposed convolution's filters, in the layout of the matrix product.
    transposed_filters: Vec<Line>,
    /// The mean and variance of each batch-norm channel, until [`take_moments`](Self::take_moments).
    batch_moments: Vec<ChannelMoments>,
    logits: Logits,
}

impl Default for CpuBackend {
    /// Uses the SIMD instruction set that is selected on the calling thread.
    fn default() -> Self {
        Self {
            level: simd::level(),
            winograd: Winograd::default(),
            transposed_filters: Vec::new(),
            batch_moments: Vec::new(),
            logits: Logits::default(),
        }
    }
}

impl CpuBackend {
    /// The bytes of the feature maps and logits of one step on a batch of `images`. Scratch memory is not counted.
    pub fn activation_bytes(graph: &Graph, images: Extent, phase: Phase) -> u64 {
        // A `Line` is one SIMD vector of `LANES` floats.
        let mut lines = images.pixels().div_ceil(LANES) as u64 * graph.outputs as u64;
        for map in allocated_feature_maps(graph, images, phase) {
            lines += map.pixels() as u64 * channel_blocks(map) as u64;
        }
        lines * size_of::<Line>() as u64
    }

    /// The logits of the last forward pass, by output, volume, slice, row and column.
    pub fn logits(&self) -> Vec<f32> {
        self.logits.to_planes()
    }

    /// Computes the loss, and replaces the logits by their gradient. `targets` holds a plane of probabilities for each
    /// class. A pixel whose probabilities are all 0 is ignored.
    pub fn loss(&mut self, loss: Loss, targets: &[f32]) -> f32 {
        crate::loss::value_and_gradient(self.level, loss, &mut self.logits, targets)
    }

    /// The batch statistics that batch norm has computed since the last call, in execution order.
    pub fn take_moments(&mut self) -> Vec<ChannelMoments> {
        self.batch_moments.split_off(0)
    }
}

impl Backend for CpuBackend {
    type FeatureMap = FeatureMap;
    type Buffer = [f32];
    type Error = Infallible;

    fn resize(&self, map: &mut FeatureMap, extent: Extent) {
        map.resize(extent);
    }

    fn stem(
        &mut self,
        images: &[f32],
        kernel: KernelSize,
        weights: LayerParameters<[f32]>,
        out: &mut FeatureMap,
    ) -> Result<(), Infallible> {
        match kernel {
            KernelSize::Three => stem::forward::<1, 3>(self.level, images, weights.values(), out),
            KernelSize::ThreeCubed => stem::forward::<3, 3>(self.level, images, weights.values(), out),
            KernelSize::Four => stem::forward::<1, 4>(self.level, images, weights.values(), out),
        }
        Ok(())
    }

    fn stem_weight_gradient(
        &mut self,
        images: &[f32],
        out_gradient: &FeatureMap,
        kernel: KernelSize,
        weights: LayerParameters<[f32]>,
        gradients: &mut [f32],
    ) -> Result<(), Infallible> {
        let gradient = &mut gradients[weights.range];
        match kernel {
            KernelSize::Three => stem::backward::<1, 3>(self.level, images, out_gradient, gradient),
            KernelSize::ThreeCubed => stem::backward::<3, 3>(self.level, images, out_gradient, gradient),
            KernelSize::Four => stem::backward::<1, 4>(self.level, images, out_gradient, gradient),
        }
        Ok(())
    }

    fn conv(
        &mut self,
        inputs: &[ConvInput<FeatureMap>],
        kernel: KernelSize,
        weights: LayerParameters<[f32]>,
        out: &mut FeatureMap,
    ) -> Result<(), Infallible> {
        self.winograd.forward(self.level, inputs, Filters { kernel, weights: weights.values() }, out);
        Ok(())
    }

    fn conv_weight_gradient(
        &mut self,
        inputs: &[ConvInput<FeatureMap>],
        out_gradient: &FeatureMap,
        kernel: KernelSize,
        weights: LayerParameters<[f32]>,
        gradients: &mut [f32],
    ) -> Result<(), Infallible> {
        self.winograd.weight_gradient(self.level, inputs, out_gradient, kernel, &mut gradients[weights.range]);
        Ok(())
    }

    fn conv_input_gradient(
        &mut self,
        out_gradient: &FeatureMap,
        kernel: KernelSize,
        weights: LayerParameters<[f32]>,
        first_channel: usize,
        upsampling: Factors,
        accumulator: GradientAccumulator<FeatureMap>,
    ) -> Result<(), Infallible> {
        let filters = Filters { kernel, weights: weights.values() };
        let channels = first_channel..first_channel + accumulator.input.extent.channels;
        self.winograd.input_gradient(self.level, out_gradient, filters, channels, upsampling, accumulator);
        Ok(())
    }

    fn batch_norm_relu(
        &mut self,
        map: &mut FeatureMap,
        running: Option<&[ChannelMoments]>,
        norm: LayerParameters<[f32]>,
    ) -> Result<(), Infallible> {
        let start = self.batch_moments.len();
        if running.is_none() {
            self.batch_moments.extend(batch_norm::batch_moments(self.level, map));
        }
        batch_norm::set_activation(map, running.unwrap_or(&self.batch_moments[start..]), norm.values());
        Ok(())
    }

    fn batch_norm_relu_backward(
        &mut self,
        map: &FeatureMap,
        map_gradient: &mut FeatureMap,
        norm: LayerParameters<[f32]>,
        gradients: &mut [f32],
    ) -> Result<(), Infallible> {
        batch_norm::backward(self.level, map, map_gradient, &mut gradients[norm.range]);
        Ok(())
    }

    fn max_pool(&mut self, input: &FeatureMap, factors: Factors, out: &mut FeatureMap) -> Result<(), Infallible> {
        pool::forward(self.level, input, factors, out);
        Ok(())
    }

    fn max_pool_backward(
        &mut self,
        out_gradient: &FeatureMap,
        factors: Factors,
        accumulator: GradientAccumulator<FeatureMap>,
    ) -> Result<(), Infallible> {
        pool::backward(self.level, out_gradient, factors, accumulator);
        Ok(())
    }

    fn add(&mut self, terms: [&FeatureMap; 2], out: &mut FeatureMap) -> Result<(), Infallible> {
        add::forward(self.level, terms, out);
        Ok(())
    }

    fn add_backward(
        &mut self,
        out_gradient: &FeatureMap,
        accumulator: GradientAccumulator<FeatureMap>,
    ) -> Result<(), Infallible> {
        add::backward(self.level, out_gradient, accumulator);
        Ok(())
    }

    fn transposed_conv(
        &mut self,
        input: &FeatureMap,
        weights: LayerParameters<[f32]>,
        out: &mut FeatureMap,
    ) -> Result<(), Infallible> {
        transposed_conv::forward(self.level, input, weights.values(), &mut self.transposed_filters, out);
        Ok(())
    }

    fn transposed_conv_backward(
        &mut self,
        out_gradient: &FeatureMap,
        weights: LayerParameters<[f32]>,
        accumulator: GradientAccumulator<FeatureMap>,
        gradients: &mut [f32],
    ) -> Result<(), Infallible> {
        let gradient = &mut gradients[weights.range.clone()];
        let scratch = &mut self.transposed_filters;
        transposed_conv::backward(self.level, out_gradient, weights.values(), scratch, accumulator, gradient);
        Ok(())
    }

    fn head(&mut self, input: &FeatureMap, weights: LayerParameters<[f32]>) -> Result<(), Infallible> {
        self.logits.forward(self.level, input, weights.values());
        Ok(())
    }

    fn head_backward(
        &mut self,
        weights: LayerParameters<[f32]>,
        accumulator: GradientAccumulator<FeatureMap>,
        gradients: &mut [f32],
    ) -> Result<(), Infallible> {
        let gradient = &mut gradients[weights.range.clone()];
        self.logits.backward(self.level, accumulator.input, weights.values(), accumulator.gradient, gradient);
        Ok(())
    }
}
