//! The operations that a device implements to run a graph.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{ChannelMoments, Extent, Factors, KernelSize};

lungaug_core::choice! {
    /// The floating-point precision of activations and convolutions. Parameters are always float32.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Precision {
        /// bfloat16, for the tuned executor on a GPU.
        Bf16 = "bf16",
        /// float32.
        F32 = "f32",
    }
}

/// One layer's part of the network's flat parameters.
pub struct LayerParameters<'a, Buffer: ?Sized> {
    /// All the network's parameters.
    pub all: &'a Buffer,
    /// The layer's range of them, and so of their gradient.
    pub range: Range<usize>,
}

impl<'a> LayerParameters<'a, [f32]> {
    /// The layer's own values.
    pub fn values(&self) -> &'a [f32] {
        &self.all[self.range.clone()]
    }
}

/// One of the feature maps that are concatenated into a convolution's input.
pub struct ConvInput<'a, FeatureMap> {
    /// The feature map.
    pub map: &'a FeatureMap,
    /// How often each pixel is repeated along each axis. Where that is 2, the map has half the output's size, rounded
    /// up. A 4x4 kernel takes no upsampled input.
    pub upsampling: Factors,
}

/// How a gradient is written to its buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WriteMode {
    /// Replace the contents: this is the first contribution.
    Overwrite,
    /// Add to the contribution of another consumer of the same feature map.
    Accumulate,
}

/// The destination of the gradient of a layer's input.
pub struct GradientAccumulator<'a, FeatureMap> {
    /// The input, as the forward pass left it.
    pub input: &'a FeatureMap,
    /// Its gradient.
    pub gradient: &'a mut FeatureMap,
    /// How to write it.
    pub mode: WriteMode,
    /// Whether this is the last contribution before [`Backend::batch_norm_relu_backward`], so that a backend can take
    /// batch norm's sums as it writes.
    pub feeds_batch_norm: bool,
}

/// The forward and backward operations of every layer, on one device.
///
/// Weights have PyTorch's layout. Every output has been given its shape by [`resize`](Self::resize). `gradients` is
/// the gradient of all the parameters, of which an operation overwrites the range of its own.
pub trait Backend {
    /// A batch of feature maps, or their gradient.
    type FeatureMap: Default;
    /// Float32 values on the device: the images, the parameters, or their gradient.
    type Buffer: ?Sized;
    /// Why an operation failed.
    type Error;

    /// Gives a feature map its shape, reusing its memory where possible. Its contents are unspecified.
    fn resize(&self, map: &mut Self::FeatureMap, extent: Extent);

    /// The first convolution, of images with one channel. It has no bias.
    fn stem(
        &mut self,
        images: &Self::Buffer,
        kernel: KernelSize,
        weights: LayerParameters<Self::Buffer>,
        out: &mut Self::FeatureMap,
    ) -> Result<(), Self::Error>;

    /// The gradient of [`stem`](Self::stem)'s weights.
    fn stem_weight_gradient(
        &mut self,
        images: &Self::Buffer,
        out_gradient: &Self::FeatureMap,
        kernel: KernelSize,
        weights: LayerParameters<Self::Buffer>,
        gradients: &mut Self::Buffer,
    ) -> Result<(), Self::Error>;

    /// Convolves the concatenated inputs, without a bias.
    fn conv(
        &mut self,
        inputs: &[ConvInput<Self::FeatureMap>],
        kernel: KernelSize,
        weights: LayerParameters<Self::Buffer>,
        out: &mut Self::FeatureMap,
    ) -> Result<(), Self::Error>;

    /// The gradient of [`conv`](Self::conv)'s weights.
    fn conv_weight_gradient(
        &mut self,
        inputs: &[ConvInput<Self::FeatureMap>],
        out_gradient: &Self::FeatureMap,
        kernel: KernelSize,
        weights: LayerParameters<Self::Buffer>,
        gradients: &mut Self::Buffer,
    ) -> Result<(), Self::Error>;

    /// The gradient of the input of [`conv`](Self::conv) that starts at `first_channel` of the concatenation. It is
    /// called for each input in order.
    fn conv_input_gradient(
        &mut self,
        out_gradient: &Self::FeatureMap,
        kernel: KernelSize,
        weights: LayerParameters<Self::Buffer>,
        first_channel: usize,
        upsampling: Factors,
        accumulator: GradientAccumulator<Self::FeatureMap>,
    ) -> Result<(), Self::Error>;

    /// Applies batch norm and ReLU in place, with the `running` moments or else the batch's own. `norm` holds a weight
    /// for each channel, then a bias for each.
    fn batch_norm_relu(
        &mut self,
        map: &mut Self::FeatureMap,
        running: Option<&[ChannelMoments]>,
        norm: LayerParameters<Self::Buffer>,
    ) -> Result<(), Self::Error>;

    /// Backpropagates `map_gradient` in place through [`batch_norm_relu`](Self::batch_norm_relu) in training mode.
    fn batch_norm_relu_backward(
        &mut self,
        map: &Self::FeatureMap,
        map_gradient: &mut Self::FeatureMap,
        norm: LayerParameters<Self::Buffer>,
        gradients: &mut Self::Buffer,
    ) -> Result<(), Self::Error>;

    /// Max pooling by 1 or 2 along each axis. Odd sizes are rounded up.
    fn max_pool(
        &mut self,
        input: &Self::FeatureMap,
        factors: Factors,
        out: &mut Self::FeatureMap,
    ) -> Result<(), Self::Error>;

    /// The gradient of [`max_pool`](Self::max_pool)'s input. Of equal maxima, only one receives it.
    fn max_pool_backward(
        &mut self,
        out_gradient: &Self::FeatureMap,
        factors: Factors,
        accumulator: GradientAccumulator<Self::FeatureMap>,
    ) -> Result<(), Self::Error>;

    /// Adds two feature maps of the same shape.
    fn add(&mut self, terms: [&Self::FeatureMap; 2], out: &mut Self::FeatureMap) -> Result<(), Self::Error>;

    /// The gradient of one term of [`add`](Self::add).
    fn add_backward(
        &mut self,
        out_gradient: &Self::FeatureMap,
        accumulator: GradientAccumulator<Self::FeatureMap>,
    ) -> Result<(), Self::Error>;

    /// A 2x2 transposed convolution of stride 2, cropped to the size of `out`. `weights` ends with the biases.
    fn transposed_conv(
        &mut self,
        input: &Self::FeatureMap,
        weights: LayerParameters<Self::Buffer>,
        out: &mut Self::FeatureMap,
    ) -> Result<(), Self::Error>;

    /// The gradients of [`transposed_conv`](Self::transposed_conv)'s input, weights and biases.
    fn transposed_conv_backward(
        &mut self,
        out_gradient: &Self::FeatureMap,
        weights: LayerParameters<Self::Buffer>,
        accumulator: GradientAccumulator<Self::FeatureMap>,
        gradients: &mut Self::Buffer,
    ) -> Result<(), Self::Error>;

    /// The 1x1 convolution into logits, which the backend keeps. `weights` ends with the biases.
    fn head(&mut self, input: &Self::FeatureMap, weights: LayerParameters<Self::Buffer>) -> Result<(), Self::Error>;

    /// Backpropagates through [`head`](Self::head). The backend's loss must have replaced the logits by their gradient.
    fn head_backward(
        &mut self,
        weights: LayerParameters<Self::Buffer>,
        accumulator: GradientAccumulator<Self::FeatureMap>,
        gradients: &mut Self::Buffer,
    ) -> Result<(), Self::Error>;
}
