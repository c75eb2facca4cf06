//! The tuned executor on a GPU: channels last, in bfloat16 or float32, from float32 parameters.
//!
//! Convolutions are cuDNN's, and all else is in `kernels`. Both are given bare addresses, which is sound for these
//! reasons. Each address comes from [`memory::Memory`] with the size of the shape that goes with it, or from a tensor
//! whose length was checked. No buffer is freed while a stream has work. A recording is replayed only while no buffer
//! has moved.
#![allow(unsafe_code)]

mod backend;
mod cudnn;
mod kernels;
mod memory;
mod recording;
mod state;
mod tuned;

use candle_core::cuda_backend::cudarc::{cudnn::result::get_version, driver};
use candle_core::{Device, Error, Result};
pub use tuned::Tuned;

/// Opens a GPU, and gives its name.
pub fn open(number: usize) -> Result<(Device, String)> {
    let _exclusive = recording::exclude();
    // candle's usual device has a stream for each thread, and a training's steps move between rayon's threads.
    let device = Device::new_cuda_with_stream(number)?;
    let stream = device.as_cuda_device()?.cuda_stream();
    let context = stream.context();
    // SAFETY: these events order work between streams. candle has one, and the tuned executor orders its own.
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
    Ok((device, format!("{name}, cuDNN {}", get_version())))
}
