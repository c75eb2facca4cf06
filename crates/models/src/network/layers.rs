//! The layers of a network. candle has no 3D convolution, so a batch of volumes is held as the batch of all their
//! slices, of shape (batch * depth, channels, height, width). A 2D image is a volume of depth one.

use candle_core::{D, Result, Tensor};
use candle_nn::init::DEFAULT_KAIMING_NORMAL;
use candle_nn::{BatchNorm, BatchNormConfig, Init, VarBuilder};
use lungaug_network::{ConvBlock, Extent, Factors, Graph, KernelSize, NORM_EPSILON};

/// Convolution, batch norm and ReLU. The output has the input's size.
#[derive(Clone, Debug)]
pub struct ConvNormRelu {
    kernel: KernelSize,
    /// Of shape (output channels, input channels, kernel depth, kernel height, kernel width).
    weight: Tensor,
    pub norm: BatchNorm,
}

impl ConvNormRelu {
    pub fn new(graph: &Graph, block: &ConvBlock, out_channels: usize, momentum: f64, vb: VarBuilder) -> Result<Self> {
        let ConvBlock { kernel, in_channels, .. } = *block;
        let stored_shape = graph.filter_shape([out_channels, in_channels], kernel.depth(), kernel.side());
        let weight = vb.pp("conv").get_with_hints(stored_shape, "weight", DEFAULT_KAIMING_NORMAL)?;
        let norm_config = BatchNormConfig { eps: NORM_EPSILON.into(), momentum, ..BatchNormConfig::default() };
        Ok(Self {
            kernel,
            weight: weight.reshape((out_channels, in_channels, kernel.depth(), kernel.side(), kernel.side()))?,
            norm: candle_nn::batch_norm(out_channels, norm_config, vb.pp("norm"))?,
        })
    }

    /// `xs` holds volumes of `depth` slices.
    pub fn forward_t(&self, xs: &Tensor, depth: usize, train: bool) -> Result<Tensor> {
        self.convolve(xs, depth)?.apply_t(&self.norm, train)?.relu()
    }

    /// A 3D convolution is the sum of the 2D convolutions of neighbouring slices.
    fn convolve(&self, xs: &Tensor, depth: usize) -> Result<Tensor> {
        // `conv2d` pads all sides alike, but a 4x4 kernel needs one more row below and one more column to the right.
        let extra = self.kernel.extra_padding();
        let xs = xs.pad_with_zeros(2, 0, extra)?.pad_with_zeros(3, 0, extra)?;
        let z_padding = self.kernel.depth() / 2;
        let padded = volumes(&xs, depth)?.pad_with_zeros(1, z_padding, z_padding)?;
        let term = |z: usize| {
            let slices = padded.narrow(1, z, depth)?.flatten_to(1)?.contiguous()?;
            slices.conv2d(&self.weight.get_on_dim(2, z)?.contiguous()?, 1, 1, 1, 1)
        };
        (1..self.kernel.depth()).try_fold(term(0)?, |sum, z| sum + term(z)?)
    }
}

/// The 1x1 convolution into logits.
pub fn head(graph: &Graph, vb: VarBuilder) -> Result<candle_nn::Conv2d> {
    let in_channels = graph.head_in_channels();
    let stored_shape = graph.filter_shape([graph.outputs, in_channels], 1, 1);
    let weight = vb.get_with_hints(stored_shape, "weight", DEFAULT_KAIMING_NORMAL)?;
    let bound = (in_channels as f64).sqrt().recip();
    let bias = vb.get_with_hints(graph.outputs, "bias", Init::Uniform { lo: -bound, up: bound })?;
    Ok(candle_nn::Conv2d::new(weight.reshape((graph.outputs, in_channels, 1, 1))?, Some(bias), Default::default()))
}

/// Max pooling of volumes of `depth` slices. Odd sizes are rounded up.
///
/// It uses `argmax` and `gather` because candle's `max_pool2d` passes back only a quarter of the gradient, and its
/// `max` passes all of it to each of several equal values.
pub fn max_pool(xs: &Tensor, depth: usize, factors: Factors) -> Result<Tensor> {
    let mut pooled = volumes(xs, depth)?;
    // In this order, the first of equal maxima takes the gradient, as in PyTorch.
    for (dim, factor) in SPATIAL_DIMS.into_iter().zip(factors).rev().filter(|&(_, factor)| factor > 1) {
        let mut shape = pooled.dims().to_vec();
        let padded = pooled.pad_with_same(dim, 0, shape[dim].next_multiple_of(factor) - shape[dim])?;
        shape.splice(dim..=dim, [shape[dim].div_ceil(factor), factor]);
        let windows = padded.reshape(shape)?.unsqueeze(D::Minus1)?.transpose(dim + 1, D::Minus1)?;
        let windows = windows.squeeze(dim + 1)?.contiguous()?;
        pooled = windows.gather(&windows.argmax_keepdim(D::Minus1)?, D::Minus1)?.squeeze(D::Minus1)?;
    }
    pooled.flatten_to(1)
}

/// Nearest-neighbour upsampling to the size of `out`. It drops what pooling added to an odd size.
///
/// It uses a broadcast because the gradient of candle's `upsample_nearest2d` overwrites that of the input's other uses.
pub fn upsample(xs: &Tensor, factors: Factors, out: Extent) -> Result<Tensor> {
    let mut upsampled = volumes(xs, xs.dim(0)? / out.batch)?;
    for ((dim, factor), size) in SPATIAL_DIMS.into_iter().zip(factors).zip(out.shape()) {
        if factor > 1 {
            let mut shape = upsampled.dims().to_vec();
            shape.insert(dim + 1, factor);
            let repeated = upsampled.unsqueeze(dim + 1)?.broadcast_as(shape)?;
            upsampled = repeated.flatten(dim, dim + 1)?.narrow(dim, 0, size)?;
        }
    }
    upsampled.flatten_to(1)
}

/// The dimensions of [`volumes`] that are z, y and x.
const SPATIAL_DIMS: [usize; 3] = [1, 3, 4];

/// Groups slices into the shape (batch, depth, channels, height, width).
pub fn volumes(xs: &Tensor, depth: usize) -> Result<Tensor> {
    let (slices, channels, height, width) = xs.dims4()?;
    xs.reshape((slices / depth, depth, channels, height, width))
}
