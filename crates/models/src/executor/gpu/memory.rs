//! Buffers on the GPU that last from step to step, and only grow.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::cuda_backend::cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};
use candle_core::{Error, Result};

use super::kernels::Address;

/// What a buffer is for. A layer is known by the place of its first parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Purpose {
    Map(usize),
    /// A layer's input, as cuDNN reads it.
    Input(usize),
    /// The gradient of a layer's output, likewise.
    Slopes(usize),
    Filters(usize),
    FilterGradient,
    /// A result of cuDNN's that a kernel of ours takes up at once.
    Passing,
    Workspace(usize),
    Images,
    Targets,
    Logits,
    LossByPixel,
    LossByClass,
    Moments,
    Totals,
}

pub struct Memory {
    streams: [Arc<CudaStream>; 2],
    buffers: HashMap<Purpose, CudaSlice<u8>>,
    /// How often a buffer has been made or moved.
    pub moves: usize,
}

impl Memory {
    /// `streams` are all that will touch it.
    pub fn new(streams: [Arc<CudaStream>; 2]) -> Self {
        Self { streams, buffers: HashMap::new(), moves: 0 }
    }

    /// At least `bytes`. A buffer that has to grow starts again from zeros.
    pub fn reserve(&mut self, purpose: Purpose, bytes: usize) -> Result<Address> {
        if self.buffers.get(&purpose).is_none_or(|buffer| buffer.len() < bytes) {
            self.wait()?;
            self.buffers.remove(&purpose);
            self.moves += 1;
            let buffer = self.streams[0].alloc_zeros(bytes.max(1)).map_err(|error| {
                let held: usize = self.buffers.values().map(CudaSlice::len).sum();
                Error::Msg(format!(
                    "the GPU has no room for {} MB more than {} MB ({error}); make the batch or the crop smaller",
                    bytes.div_ceil(1_000_000),
                    held / 1_000_000
                ))
            })?;
            self.buffers.insert(purpose, buffer);
            self.wait()?;
        }
        Ok(Address(self.buffers[&purpose].device_ptr(&self.streams[0]).0))
    }

    pub fn floats(&mut self, purpose: Purpose, count: usize) -> Result<Address> {
        self.reserve(purpose, count * size_of::<f32>())
    }

    fn wait(&self) -> Result<()> {
        self.streams.iter().try_for_each(|stream| stream.synchronize()).map_err(Error::wrap)
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // Only a failed step leaves work behind, and it has reported its error.
        let _ = self.wait();
    }
}

pub fn upload(stream: &CudaStream, values: &[f32], to: Address) -> Result<()> {
    stream.context().bind_to_thread().map_err(Error::wrap)?;
    // SAFETY: pageable memory has been read when the call returns. For the address, see the parent module.
    unsafe { result::memcpy_htod_async(to.0, values, stream.cu_stream()) }.map_err(Error::wrap)
}

pub fn download(stream: &CudaStream, from: Address, count: usize) -> Result<Vec<f32>> {
    let mut values = vec![0.0; count];
    stream.context().bind_to_thread().map_err(Error::wrap)?;
    // SAFETY: the copy is waited for. For the address, see the parent module.
    unsafe { result::memcpy_dtoh_async(&mut values, from.0, stream.cu_stream()) }.map_err(Error::wrap)?;
    stream.synchronize().map_err(Error::wrap).map(|()| values)
}
