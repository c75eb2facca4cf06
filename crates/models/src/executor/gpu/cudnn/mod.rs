//! The [`Library`] on cuDNN. cudarc's safe layer has neither batch norm nor the gradient of pooling, and does not
//! share its handle, so the calls are made on its bindings.
//!
//! Every call is sound for the same reasons. The handle works on the device's one stream, which also orders candle's
//! kernels and frees. Each [`Operand`] describes the tensor that it points into. Results go to tensors of their own.
#![allow(unsafe_code)]

mod convolution;
mod descriptors;

use std::collections::HashMap;
use std::ptr::null_mut;

use candle_core::cuda_backend::cudarc::cudnn::{result, sys};
use candle_core::cuda_backend::cudarc::driver;
use candle_core::{CudaDevice, DType, Device, Error, Result, Tensor};
use convolution::Choice;
use descriptors::{Descriptor, ONE, Operand, ZERO, check, pooling};
use lungaug_kernels::NORM_EPSILON;

use super::layout::dims;
use super::{Convolution, Library, Pass};

/// The persistent mode is faster, but NVIDIA warns that it can overflow.
const PER_CHANNEL: sys::cudnnBatchNormMode_t = sys::cudnnBatchNormMode_t::CUDNN_BATCHNORM_SPATIAL;

pub struct Cudnn {
    handle: Descriptor<sys::cudnnContext>,
    device: CudaDevice,
    choices: HashMap<(Convolution, Pass, DType), Choice>,
    workspace: Tensor,
}

// SAFETY: a handle may pass from thread to thread as long as one uses it at a time, which `&mut self` ensures.
unsafe impl Send for Cudnn {}

/// Opens a GPU, and gives its name.
pub fn open(number: usize) -> Result<(Device, String)> {
    // candle's usual device has a stream for each thread, and a training's steps move between rayon's threads.
    let device = Device::new_cuda_with_stream(number)?;
    let stream = device.as_cuda_device()?.cuda_stream();
    let context = stream.context();
    // SAFETY: events order work between streams, and this device has one.
    unsafe { context.disable_event_tracking() };
    if context.has_async_alloc() {
        // Otherwise the pool hands its memory back at every synchronisation.
        let (threshold, mut never) = (driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, u64::MAX);
        // SAFETY: the device is open, and this attribute is one 64-bit number, which is read during the call.
        let raised = unsafe {
            driver::result::device::get_mem_pool(context.cu_device())
                .and_then(|pool| driver::result::mem_pool::set_attribute(pool, threshold, (&raw mut never).cast()))
        };
        raised.map_err(Error::wrap)?;
    }
    let name = context.name().map_err(Error::wrap)?;
    Ok((device, format!("{name}, cuDNN {}", result::get_version())))
}

impl Cudnn {
    pub fn new(device: &Device) -> Result<Self> {
        let (workspace, device) = (Tensor::zeros(1, DType::U8, device)?, device.as_cuda_device()?.clone());
        device.cuda_stream().context().bind_to_thread().map_err(Error::wrap)?;
        let handle = Descriptor::new(sys::cudnnCreate, sys::cudnnDestroy)?;
        // SAFETY: the handle is live, and `device` keeps the stream for as long as the handle.
        check(unsafe { sys::cudnnSetStream(handle.raw, device.cuda_stream().cu_stream().cast()) })?;
        Ok(Self { handle, device, choices: HashMap::new(), workspace })
    }

    /// The handle, with its GPU made the calling thread's.
    fn handle(&self) -> Result<sys::cudnnHandle_t> {
        self.device.cuda_stream().context().bind_to_thread().map_err(Error::wrap).map(|()| self.handle.raw)
    }
}

impl Library for Cudnn {
    fn convolve(&mut self, shapes: Convolution, pass: Pass, operands: [&Tensor; 2]) -> Result<Tensor> {
        self.run_pass(shapes, pass, operands)
    }

    fn norm(&mut self, map: &Tensor, [factors, offsets]: [&Tensor; 2]) -> Result<[Tensor; 3]> {
        let (x, y) = (Operand::of(map)?, Operand::like(map)?);
        let ([scale, bias], [mean, per_std]) =
            (Operand::rows(map, [factors, offsets])?, [Operand::like(factors)?, Operand::like(factors)?]);
        // SAFETY: see the module. The running moments may be null if both are.
        check(unsafe {
            sys::cudnnBatchNormalizationForwardTraining(
                self.handle()?,
                PER_CHANNEL,
                ONE,
                ZERO,
                x.shape(),
                x.data,
                y.shape(),
                y.data,
                scale.shape(),
                scale.data,
                bias.data,
                1.0,
                null_mut(),
                null_mut(),
                NORM_EPSILON.into(),
                mean.data,
                per_std.data,
            )
        })?;
        Ok([y.tensor, mean.tensor, per_std.tensor])
    }

    fn fixed_norm(
        &mut self,
        map: &Tensor,
        [factors, offsets]: [&Tensor; 2],
        [means, variances]: [&Tensor; 2],
    ) -> Result<Tensor> {
        let (x, y) = (Operand::of(map)?, Operand::like(map)?);
        let [scale, bias, mean, variance] = Operand::rows(map, [factors, offsets, means, variances])?;
        // SAFETY: see the module.
        check(unsafe {
            sys::cudnnBatchNormalizationForwardInference(
                self.handle()?,
                PER_CHANNEL,
                ONE,
                ZERO,
                x.shape(),
                x.data,
                y.shape(),
                y.data,
                scale.shape(),
                scale.data,
                bias.data,
                mean.data,
                variance.data,
                NORM_EPSILON.into(),
            )
        })?;
        Ok(y.tensor)
    }

    fn norm_gradient(
        &mut self,
        map: &Tensor,
        out_gradient: &Tensor,
        factors: &Tensor,
        [means, per_std]: [&Tensor; 2],
    ) -> Result<[Tensor; 3]> {
        let (x, dy, dx) = (Operand::of(map)?, Operand::of(out_gradient)?, Operand::like(map)?);
        let [scale, mean, per_std] = Operand::rows(map, [factors, means, per_std])?;
        let [of_scale, of_bias] = [Operand::like(factors)?, Operand::like(factors)?];
        // SAFETY: see the module.
        check(unsafe {
            sys::cudnnBatchNormalizationBackward(
                self.handle()?,
                PER_CHANNEL,
                ONE,
                ZERO,
                ONE,
                ZERO,
                x.shape(),
                x.data,
                dy.shape(),
                dy.data,
                dx.shape(),
                dx.data,
                scale.shape(),
                scale.data,
                of_scale.data,
                of_bias.data,
                NORM_EPSILON.into(),
                mean.data,
                per_std.data,
            )
        })?;
        Ok([dx.tensor, of_scale.tensor, of_bias.tensor])
    }

    fn pool(&mut self, map: &Tensor) -> Result<Tensor> {
        let [images, height, width, channels] = dims(map)?;
        let (x, y, window) =
            (Operand::of(map)?, Operand::fresh(&[images, height / 2, width / 2, channels], map)?, pooling()?);
        // SAFETY: see the module.
        check(unsafe {
            sys::cudnnPoolingForward(self.handle()?, window.raw, ONE, x.shape(), x.data, ZERO, y.shape(), y.data)
        })?;
        Ok(y.tensor)
    }

    fn pool_gradient(&mut self, map: &Tensor, out: &Tensor, out_gradient: &Tensor) -> Result<Tensor> {
        let (x, y, dy, dx) = (Operand::of(map)?, Operand::of(out)?, Operand::of(out_gradient)?, Operand::like(map)?);
        let window = pooling()?;
        // SAFETY: see the module.
        check(unsafe {
            sys::cudnnPoolingBackward(
                self.handle()?,
                window.raw,
                ONE,
                y.shape(),
                y.data,
                dy.shape(),
                dy.data,
                x.shape(),
                x.data,
                ZERO,
                dx.shape(),
                dx.data,
            )
        })?;
        Ok(dx.tensor)
    }
}
