//! Rearranges channels-last maps and filters. Where it can, it copies whole rows, which candle does fastest.

use candle_core::{DType, Result, Tensor};
use lungaug_kernels::Extent;

pub fn dims(tensor: &Tensor) -> Result<[usize; 4]> {
    tensor.dims4().map(Into::into)
}

pub fn dims_of(Extent { batch, height, width, channels }: Extent) -> [usize; 4] {
    [batch, height, width, channels]
}

/// Crops a map below and to the right, or pads it there with zeros.
pub fn resized(map: &Tensor, [height, width]: [usize; 2]) -> Result<Tensor> {
    let fit = |map: &Tensor, axis: usize, len: usize| match len.checked_sub(map.dim(axis)?) {
        Some(missing) => map.pad_with_zeros(axis, 0, missing),
        None => map.narrow(axis, 0, len),
    };
    fit(&fit(map, 1, height)?, 2, width)?.contiguous()
}

/// Pads a map to an even size.
pub fn even(map: &Tensor) -> Result<Tensor> {
    resized(map, [map.dim(1)?.next_multiple_of(2), map.dim(2)?.next_multiple_of(2)])
}

/// Each pixel as 2x2.
pub fn doubled(map: &Tensor) -> Result<Tensor> {
    let [images, height, width, channels] = dims(map)?;
    let rows = Tensor::cat(&[map, map], 3)?.reshape((images, height, 2 * width * channels))?;
    Tensor::cat(&[&rows, &rows], 2)?.reshape((images, 2 * height, 2 * width, channels))
}

/// The sum of each 2x2 pixels. An odd size is rounded up.
pub fn halved(map: &Tensor) -> Result<Tensor> {
    let map = even(map)?;
    let [images, height, width, channels] = dims(&map)?;
    let pairs = |map: Tensor, len: usize| {
        map.reshape(((), 2 * len)).and_then(|both| both.narrow(1, 0, len)? + both.narrow(1, len, len)?)
    };
    pairs(pairs(map, width * channels)?, channels)?.reshape((images, height / 2, width / 2, channels))
}

/// Square filters in PyTorch's layout, as a view with channels last.
pub fn filters(weights: &Tensor, outputs: usize, side: usize) -> Result<Tensor> {
    weights.reshape((outputs, (), side, side))?.permute((0, 2, 3, 1))
}

/// The reverse of [`filters`], in float32.
pub fn flat(filters: &Tensor) -> Result<Tensor> {
    filters.permute((0, 3, 1, 2))?.to_dtype(DType::F32)?.flatten_all()?.contiguous()
}
