//! The layers of a network, on tensors of shape (batch, channels, height, width).

use candle_core::{D, Result, Tensor};
use candle_nn::{BatchNorm, BatchNormConfig, Conv2d, Conv2dConfig, ModuleT, VarBuilder};
use lungaug_network::{ConvBlock, NORM_EPSILON};

/// Convolution, batch norm and ReLU. The output has the input's size.
#[derive(Clone, Debug)]
pub struct ConvNormRelu {
    conv: Conv2d,
    pub norm: BatchNorm,
    /// `Conv2d` pads all sides alike, but a 4x4 kernel needs one more row below and one more column to the right.
    extra_padding: usize,
}

impl ConvNormRelu {
    pub fn new(block: &ConvBlock, out_channels: usize, momentum: f64, vb: VarBuilder) -> Result<Self> {
        let conv_config = Conv2dConfig { padding: 1, ..Conv2dConfig::default() };
        let norm_config = BatchNormConfig { eps: NORM_EPSILON.into(), momentum, ..BatchNormConfig::default() };
        let kernel_size = block.kernel.side();
        Ok(Self {
            conv: candle_nn::conv2d_no_bias(block.in_channels, out_channels, kernel_size, conv_config, vb.pp("conv"))?,
            norm: candle_nn::batch_norm(out_channels, norm_config, vb.pp("norm"))?,
            extra_padding: block.kernel.extra_padding(),
        })
    }
}

impl ModuleT for ConvNormRelu {
    fn forward_t(&self, xs: &Tensor, train: bool) -> Result<Tensor> {
        let padded = xs.pad_with_zeros(2, 0, self.extra_padding)?.pad_with_zeros(3, 0, self.extra_padding)?;
        padded.contiguous()?.apply(&self.conv)?.apply_t(&self.norm, train)?.relu()
    }
}

/// 2x2 max pooling that rounds odd sizes up.
///
/// It uses `argmax` and `gather` because candle's `max_pool2d` passes back only a quarter of the gradient, and its
/// `max` passes all of it to each of several equal values.
pub fn max_pool(xs: &Tensor) -> Result<Tensor> {
    let (batch, channels, height, width) = xs.dims4()?;
    let out_height = height.div_ceil(2);
    let out_width = width.div_ceil(2);
    let even = xs.pad_with_same(2, 0, height % 2)?.pad_with_same(3, 0, width % 2)?;
    let windows = even
        .reshape((batch * channels * out_height, 2, out_width, 2))?
        .transpose(1, 2)?
        .reshape((batch, channels, out_height, out_width, 4))?;
    windows.gather(&windows.argmax_keepdim(D::Minus1)?, D::Minus1)?.squeeze(D::Minus1)
}

/// Nearest-neighbour upsampling by 2.
///
/// It uses a broadcast because the gradient of candle's `upsample_nearest2d` overwrites that of the input's other uses.
pub fn upsample(xs: &Tensor) -> Result<Tensor> {
    let (batch, channels, height, width) = xs.dims4()?;
    let rows = batch * channels * height;
    let repeated = xs.reshape((rows, 1, width, 1))?.broadcast_as((rows, 2, width, 2))?;
    repeated.reshape((batch, channels, 2 * height, 2 * width))
}

/// The top left `height` by `width` pixels. After upsampling, it drops what pooling added to an odd size.
pub fn crop(xs: &Tensor, height: usize, width: usize) -> Result<Tensor> {
    xs.narrow(2, 0, height)?.narrow(3, 0, width)
}
