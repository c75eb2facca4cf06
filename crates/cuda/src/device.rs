//! Opens a GPU as a candle device that the tuned executor can share.

use candle_core::cuda_backend::cudarc::cudnn;
use candle_core::cuda_backend::cudarc::driver::sys::CUmemPool_attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD;
use candle_core::cuda_backend::cudarc::driver::{CudaContext, result, sys};
use candle_core::{Device, Error, Result};

use crate::{capture, kernels};

/// A GPU that has been opened.
pub struct OpenGpu {
    /// candle's device, which has a single stream.
    pub device: Device,
    /// The GPU's model and the version of cuDNN.
    pub name: String,
    /// Whether it computes in bfloat16, as Ampere and later GPUs do.
    pub has_bf16: bool,
}

/// Opens the visible GPU with this ordinal.
pub fn open(ordinal: usize) -> Result<OpenGpu> {
    let _no_capture = capture::exclude();
    // candle's usual device has a stream for each thread, and a training's steps move between rayon's threads.
    let device = Device::new_cuda_with_stream(ordinal)?;
    let stream = device.as_cuda_device()?.cuda_stream();
    let context = stream.context();
    // SAFETY: these events order work between streams. candle has one stream, and the tuned executor orders its own.
    unsafe { context.disable_event_tracking() };
    if context.has_async_alloc() {
        keep_pooled_memory(context)?;
    }
    let model = context.name().map_err(Error::wrap)?;
    let (major, _) = context.compute_capability().map_err(Error::wrap)?;
    Ok(OpenGpu { device, name: format!("{model}, cuDNN {}", cudnn::result::get_version()), has_bf16: major >= 8 })
}

/// A text that changes with the driver's CUDA version and with the kernels' source.
pub fn software_identity() -> String {
    let mut version = 0;
    // SAFETY: it writes one number. If it fails, the version stays 0.
    unsafe { sys::cuDriverGetVersion(&raw mut version) };
    format!("{version} {}", kernels::SOURCE)
}

/// Gives the memory that has been freed back to the driver, for another process to use.
pub fn release_unused_memory(device: &Device) -> Result<()> {
    let _no_capture = capture::exclude();
    let stream = device.as_cuda_device()?.cuda_stream();
    let context = stream.context();
    // Memory is freed in the order of its stream.
    context.synchronize().map_err(Error::wrap)?;
    // SAFETY: the device is open, and trimming leaves the memory that is in use alone.
    unsafe { result::device::get_mem_pool(context.cu_device()).and_then(|pool| result::mem_pool::trim_to(pool, 0)) }
        .map_err(Error::wrap)
}

/// By default, the memory pool returns its memory to the driver at every synchronisation.
fn keep_pooled_memory(context: &CudaContext) -> Result<()> {
    let mut threshold = u64::MAX;
    // SAFETY: the device is open, and this attribute is one 64-bit number, which is read during the call.
    unsafe {
        let pool = result::device::get_mem_pool(context.cu_device()).map_err(Error::wrap)?;
        result::mem_pool::set_attribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, (&raw mut threshold).cast())
            .map_err(Error::wrap)
    }
}
