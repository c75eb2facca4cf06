//! cuDNN's descriptors of tensors and convolutions. Making these needs no GPU.

use std::ffi::{c_int, c_void};

use candle_core::cuda_backend::cudarc::cudnn::sys::{self, cudnnDataType_t, cudnnStatus_t};
use candle_core::{Error, Result, bail};
use lungaug_network::Precision;

use super::Convolution;

/// cuDNN's alpha and beta, which scale the result and what its tensor held before.
/// They are float32 for bfloat16 too.
pub const ONE: *const c_void = std::ptr::from_ref(&1.0f32).cast();
pub const ZERO: *const c_void = std::ptr::from_ref(&0.0f32).cast();
const CHANNELS_LAST: sys::cudnnTensorFormat_t = sys::cudnnTensorFormat_t::CUDNN_TENSOR_NHWC;

pub fn check(status: cudnnStatus_t) -> Result<()> {
    status.result().map_err(|error| Error::Msg(format!("cuDNN failed with {:?}", error.0)))
}

/// Owns a cuDNN object, and destroys it on drop.
pub struct Descriptor<T> {
    pub raw: *mut T,
    destroy: unsafe fn(*mut T) -> cudnnStatus_t,
}

impl<T> Descriptor<T> {
    pub fn new(
        create: unsafe fn(*mut *mut T) -> cudnnStatus_t,
        destroy: unsafe fn(*mut T) -> cudnnStatus_t,
    ) -> Result<Self> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: each of cuDNN's constructors only writes the pointer.
        check(unsafe { create(&raw mut raw) }).map(|()| Self { raw, destroy })
    }
}

impl<T> Drop for Descriptor<T> {
    fn drop(&mut self) {
        // SAFETY: the matching constructor made it, and nothing else destroys it.
        unsafe { (self.destroy)(self.raw) };
    }
}

fn data_type(precision: Precision) -> cudnnDataType_t {
    match precision {
        Precision::F32 => cudnnDataType_t::CUDNN_DATA_FLOAT,
        Precision::Bf16 => cudnnDataType_t::CUDNN_DATA_BFLOAT16,
    }
}

/// cuDNN takes sizes with the channels second, whatever the layout, and counts in 32 bits.
fn sizes(dims @ [first, height, width, channels]: [usize; 4]) -> Result<[c_int; 4]> {
    if c_int::try_from(dims.iter().product::<usize>()).is_err() {
        bail!("a map of {dims:?} is too large for cuDNN; lower the batch size or the patch size")
    }
    Ok([first, channels, height, width].map(|size| size as c_int))
}

fn map(dims: [usize; 4], precision: Precision) -> Result<Descriptor<sys::cudnnTensorStruct>> {
    let [n, c, h, w] = sizes(dims)?;
    let map = Descriptor::new(sys::cudnnCreateTensorDescriptor, sys::cudnnDestroyTensorDescriptor)?;
    // SAFETY: the descriptor is live.
    check(unsafe { sys::cudnnSetTensor4dDescriptor(map.raw, CHANNELS_LAST, data_type(precision), n, c, h, w) })
        .map(|()| map)
}

fn filters(dims: [usize; 4], precision: Precision) -> Result<Descriptor<sys::cudnnFilterStruct>> {
    let [k, c, h, w] = sizes(dims)?;
    let filters = Descriptor::new(sys::cudnnCreateFilterDescriptor, sys::cudnnDestroyFilterDescriptor)?;
    // SAFETY: the descriptor is live.
    check(unsafe { sys::cudnnSetFilter4dDescriptor(filters.raw, data_type(precision), CHANNELS_LAST, k, c, h, w) })
        .map(|()| filters)
}

/// Accumulation is in float32. `CUDNN_FMA_MATH` keeps float32 products from being rounded to TF32.
fn convolution(shapes: Convolution, precision: Precision) -> Result<Descriptor<sys::cudnnConvolutionStruct>> {
    use sys::cudnnMathType_t::{CUDNN_FMA_MATH, CUDNN_TENSOR_OP_MATH};
    let made = Descriptor::new(sys::cudnnCreateConvolutionDescriptor, sys::cudnnDestroyConvolutionDescriptor)?;
    let pad = shapes.padding as c_int;
    let stride = shapes.stride as c_int;
    let mode = sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION;
    // SAFETY: the descriptor is live.
    unsafe {
        check(sys::cudnnSetConvolution2dDescriptor(
            made.raw,
            pad,
            pad,
            stride,
            stride,
            1,
            1,
            mode,
            data_type(Precision::F32),
        ))?;
        check(sys::cudnnSetConvolutionMathType(
            made.raw,
            if precision == Precision::F32 { CUDNN_FMA_MATH } else { CUDNN_TENSOR_OP_MATH },
        ))?;
    }
    Ok(made)
}

/// The four descriptors that every pass of a convolution takes.
pub struct ConvDescriptors {
    pub input: Descriptor<sys::cudnnTensorStruct>,
    pub filters: Descriptor<sys::cudnnFilterStruct>,
    pub convolution: Descriptor<sys::cudnnConvolutionStruct>,
    pub output: Descriptor<sys::cudnnTensorStruct>,
}

impl ConvDescriptors {
    pub fn new(shapes: Convolution, precision: Precision) -> Result<Self> {
        Ok(Self {
            input: map(shapes.input, precision)?,
            filters: filters(shapes.filters, precision)?,
            convolution: convolution(shapes, precision)?,
            output: map(shapes.output(), precision)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cudnn_reads_the_descriptions_as_they_are_meant() {
        for precision in [Precision::F32, Precision::Bf16] {
            let input = map([2, 10, 14, 5], precision).unwrap();
            let mut kind = cudnnDataType_t::CUDNN_DATA_DOUBLE;
            let mut all = [0; 8];
            let [n, c, h, w, n_step, c_step, h_step, w_step] = all.each_mut();
            // SAFETY: the descriptor is live, and each pointer is to one number.
            check(unsafe {
                sys::cudnnGetTensor4dDescriptor(input.raw, &mut kind, n, c, h, w, n_step, c_step, h_step, w_step)
            })
            .unwrap();
            assert_eq!((kind, all), (data_type(precision), [2, 5, 10, 14, 700, 1, 70, 5]));
            for (side, padding, stride) in [(3, 1, 1), (4, 1, 1), (2, 0, 2)] {
                let shapes = Convolution { input: [2, 10, 14, 5], filters: [7, side, side, 5], padding, stride };
                let operation = convolution(shapes, precision).unwrap();
                let filters = filters(shapes.filters, precision).unwrap();
                let mut found = [0; 4];
                let [n, c, h, w] = found.each_mut();
                // SAFETY: the descriptors are live, and each pointer is to one number.
                check(unsafe {
                    sys::cudnnGetConvolution2dForwardOutputDim(operation.raw, input.raw, filters.raw, n, c, h, w)
                })
                .unwrap();
                assert_eq!(found, sizes(shapes.output()).unwrap());
            }
        }
    }
}
