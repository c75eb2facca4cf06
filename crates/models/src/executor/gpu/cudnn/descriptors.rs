//! What cuDNN is told of tensors and operations. Making these needs no GPU.

use std::ffi::{c_int, c_void};

use candle_core::cuda_backend::CudaStorageSlice;
use candle_core::cuda_backend::cudarc::cudnn::sys::{self, cudnnDataType_t, cudnnStatus_t};
use candle_core::cuda_backend::cudarc::driver::DevicePtr;
use candle_core::{DType, Error, Result, Storage, Tensor, bail};

use super::super::Convolution;

/// The factors of the result and of what its tensor held before. They are float32 for bfloat16 too.
pub const ONE: *const c_void = std::ptr::from_ref(&1.0f32).cast();
pub const ZERO: *const c_void = std::ptr::from_ref(&0.0f32).cast();
const CHANNELS_LAST: sys::cudnnTensorFormat_t = sys::cudnnTensorFormat_t::CUDNN_TENSOR_NHWC;

pub fn check(status: cudnnStatus_t) -> Result<()> {
    status.result().map_err(|error| Error::Msg(format!("cuDNN failed with {:?}", error.0)))
}

/// An object of cuDNN's, which ends with this.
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

fn data_type(dtype: DType) -> Result<cudnnDataType_t> {
    match dtype {
        DType::F32 => Ok(cudnnDataType_t::CUDNN_DATA_FLOAT),
        DType::BF16 => Ok(cudnnDataType_t::CUDNN_DATA_BFLOAT16),
        _ => bail!("the tuned executor does not work in {dtype:?}"),
    }
}

/// cuDNN takes sizes with the channels second, whatever the layout, and counts in 32 bits.
fn sizes(dims: &[usize]) -> Result<[c_int; 4]> {
    if c_int::try_from(dims.iter().product::<usize>()).is_err() {
        bail!("a map of {dims:?} is too large for cuDNN; make the batch smaller")
    }
    match *dims {
        [first, height, width, channels] => Ok([first, channels, height, width].map(|size| size as c_int)),
        [channels] => Ok([1, channels as c_int, 1, 1]),
        _ => bail!("{dims:?} is neither a map nor a value for each channel"),
    }
}

pub fn map(dims: &[usize], dtype: DType) -> Result<Descriptor<sys::cudnnTensorStruct>> {
    let ([n, c, h, w], map) =
        (sizes(dims)?, Descriptor::new(sys::cudnnCreateTensorDescriptor, sys::cudnnDestroyTensorDescriptor)?);
    // As `cudnnDeriveBNTensorDescriptor` lays out batch norm's values.
    let format = if dims.len() == 1 { sys::cudnnTensorFormat_t::CUDNN_TENSOR_NCHW } else { CHANNELS_LAST };
    // SAFETY: the descriptor is live.
    check(unsafe { sys::cudnnSetTensor4dDescriptor(map.raw, format, data_type(dtype)?, n, c, h, w) }).map(|()| map)
}

pub fn filters(dims: &[usize], dtype: DType) -> Result<Descriptor<sys::cudnnFilterStruct>> {
    let ([k, c, h, w], filters) =
        (sizes(dims)?, Descriptor::new(sys::cudnnCreateFilterDescriptor, sys::cudnnDestroyFilterDescriptor)?);
    // SAFETY: the descriptor is live.
    check(unsafe { sys::cudnnSetFilter4dDescriptor(filters.raw, data_type(dtype)?, CHANNELS_LAST, k, c, h, w) })
        .map(|()| filters)
}

/// Sums are float32. So are float32's products, which by default would be rounded to TF32.
pub fn convolution(shapes: Convolution, dtype: DType) -> Result<Descriptor<sys::cudnnConvolutionStruct>> {
    use sys::cudnnMathType_t::{CUDNN_FMA_MATH, CUDNN_TENSOR_OP_MATH};
    let made = Descriptor::new(sys::cudnnCreateConvolutionDescriptor, sys::cudnnDestroyConvolutionDescriptor)?;
    let (pad, stride, mode) =
        (shapes.padding as c_int, shapes.stride as c_int, sys::cudnnConvolutionMode_t::CUDNN_CROSS_CORRELATION);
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
            data_type(DType::F32)?,
        ))?;
        check(sys::cudnnSetConvolutionMathType(
            made.raw,
            if dtype == DType::F32 { CUDNN_FMA_MATH } else { CUDNN_TENSOR_OP_MATH },
        ))?;
    }
    Ok(made)
}

pub fn pooling() -> Result<Descriptor<sys::cudnnPoolingStruct>> {
    let made = Descriptor::new(sys::cudnnCreatePoolingDescriptor, sys::cudnnDestroyPoolingDescriptor)?;
    let (mode, nan) = (sys::cudnnPoolingMode_t::CUDNN_POOLING_MAX, sys::cudnnNanPropagation_t::CUDNN_PROPAGATE_NAN);
    // SAFETY: the descriptor is live.
    check(unsafe { sys::cudnnSetPooling2dDescriptor(made.raw, mode, nan, 2, 2, 0, 0, 2, 2) }).map(|()| made)
}

/// Where a contiguous tensor starts in the GPU's memory.
pub fn address(tensor: &Tensor) -> Result<*mut c_void> {
    let (storage, layout) = tensor.storage_and_layout();
    let (Storage::Cuda(storage), true) = (&*storage, layout.is_contiguous()) else {
        bail!("cuDNN needs contiguous tensors on its GPU")
    };
    let stream = storage.device.cuda_stream();
    let start = match &storage.slice {
        CudaStorageSlice::F32(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::BF16(slice) => slice.device_ptr(&stream).0,
        CudaStorageSlice::U8(slice) => slice.device_ptr(&stream).0,
        _ => bail!("cuDNN is given no {:?}", tensor.dtype()),
    };
    Ok(std::ptr::without_provenance_mut(start as usize + layout.start_offset() * tensor.dtype().size_in_bytes()))
}

/// A tensor with its description and its address.
pub struct Operand {
    pub tensor: Tensor,
    pub data: *mut c_void,
    shape: Descriptor<sys::cudnnTensorStruct>,
}

impl Operand {
    /// A view is copied, since cuDNN's kernels expect the alignment of an allocation.
    pub fn of(tensor: &Tensor) -> Result<Self> {
        let tensor = if tensor.layout().start_offset() == 0 { tensor.clone() } else { tensor.force_contiguous()? };
        Ok(Self { data: address(&tensor)?, shape: map(tensor.dims(), tensor.dtype())?, tensor })
    }

    /// Batch norm's values, which share one description and so must each have a float32 for every channel of `map`.
    pub fn rows<const N: usize>(map: &Tensor, rows: [&Tensor; N]) -> Result<[Self; N]> {
        if rows.iter().any(|row| row.dtype() != DType::F32 || row.dims() != &map.dims()[3..]) {
            bail!("batch norm needs one float32 for each channel of {:?}", map.dims())
        }
        let rows: Vec<Self> = rows.into_iter().map(Self::of).collect::<Result<_>>()?;
        Ok(rows.try_into().unwrap_or_else(|_| unreachable!("there is one for each")))
    }

    /// Room for a result, with the type of `like`.
    pub fn fresh(dims: &[usize], like: &Tensor) -> Result<Self> {
        // SAFETY: with a factor of 0 on the old contents, cuDNN does not read them and writes every value.
        Self::of(&unsafe { Tensor::empty(dims, like.dtype(), like.device()) }?)
    }

    pub fn like(tensor: &Tensor) -> Result<Self> {
        Self::fresh(tensor.dims(), tensor)
    }

    pub fn shape(&self) -> sys::cudnnTensorDescriptor_t {
        self.shape.raw
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn described(map: &Descriptor<sys::cudnnTensorStruct>) -> (cudnnDataType_t, [c_int; 8]) {
        let (mut kind, mut all) = (cudnnDataType_t::CUDNN_DATA_DOUBLE, [0; 8]);
        let [n, c, h, w, n_step, c_step, h_step, w_step] = all.each_mut();
        // SAFETY: the descriptor is live, and each pointer is to one number.
        check(unsafe {
            sys::cudnnGetTensor4dDescriptor(map.raw, &mut kind, n, c, h, w, n_step, c_step, h_step, w_step)
        })
        .unwrap();
        (kind, all)
    }

    #[test]
    fn cudnn_reads_the_descriptions_as_they_are_meant() {
        for dtype in [DType::F32, DType::BF16] {
            let input = map(&[2, 10, 14, 5], dtype).unwrap();
            assert_eq!(described(&input).1, [2, 5, 10, 14, 700, 1, 70, 5]);
            for (side, padding, stride) in [(3, 1, 1), (4, 1, 1), (2, 0, 2), (1, 0, 1)] {
                let shapes = Convolution { input: [2, 10, 14, 5], filters: [7, side, side, 5], padding, stride };
                let (operation, filters, mut found) =
                    (convolution(shapes, dtype).unwrap(), filters(&shapes.filters, dtype).unwrap(), [0; 4]);
                let [n, c, h, w] = found.each_mut();
                // SAFETY: the descriptors are live, and each pointer is to one number.
                check(unsafe {
                    sys::cudnnGetConvolution2dForwardOutputDim(operation.raw, input.raw, filters.raw, n, c, h, w)
                })
                .unwrap();
                assert_eq!(found, sizes(&shapes.output()).unwrap());
            }

            let (window, derived, mut found) = (pooling().unwrap(), map(&[1], DType::F32).unwrap(), [0; 4]);
            let [n, c, h, w] = found.each_mut();
            // SAFETY: as above.
            unsafe {
                check(sys::cudnnGetPooling2dForwardOutputDim(window.raw, input.raw, n, c, h, w)).unwrap();
                check(sys::cudnnDeriveBNTensorDescriptor(derived.raw, input.raw, super::super::PER_CHANNEL)).unwrap();
            }
            assert_eq!((found, described(&derived)), ([2, 5, 5, 7], described(&map(&[5], DType::F32).unwrap())));
        }
    }
}
