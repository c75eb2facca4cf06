//! Buffers on the GPU that are reused from step to step, and only grow.

use std::collections::HashMap;
use std::sync::Arc;

use candle_core::cuda_backend::cudarc::driver::{CudaSlice, CudaStream, DevicePtr, result};
use candle_core::{Error, Result};

use crate::kernels::Address;

/// Identifies a buffer by its use. A layer is identified by the index of its first parameter.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum BufferId {
    FeatureMap(usize),
    /// A layer's input, as cuDNN reads it.
    LayerInput(usize),
    /// The gradient of a layer's output, likewise.
    OutputGradient(usize),
    /// A layer's filters in cuDNN's layout.
    Filters(usize),
    FilterGradient,
    /// A result of cuDNN's that the next kernel consumes.
    Scratch,
    /// cuDNN's workspace, by the address of its handle.
    Workspace(usize),
    /// Which tap of each window a pooling took, by the moments of the map that it pools.
    Argmax(Address),
    /// The images, and then the targets.
    Batch,
    /// The next batch, which is uploaded during a step.
    StagedBatch,
    Logits,
    LossByPixel,
    LossByClass,
    Moments,
    Totals,
}

pub struct DeviceMemory {
    streams: [Arc<CudaStream>; 3],
    buffers: HashMap<BufferId, CudaSlice<u8>>,
    /// How often a buffer has been allocated. A change invalidates captured CUDA graphs.
    pub reallocations: usize,
}

impl DeviceMemory {
    /// `streams` are all those that will use the buffers.
    pub fn new(streams: [Arc<CudaStream>; 3]) -> Self {
        Self { streams, buffers: HashMap::new(), reallocations: 0 }
    }

    /// The address of a buffer of at least `bytes`. If it has to grow, its contents become zeros.
    pub fn reserve(&mut self, id: BufferId, bytes: usize) -> Result<Address> {
        if self.buffers.get(&id).is_none_or(|buffer| buffer.len() < bytes) {
            self.synchronise()?;
            self.buffers.remove(&id);
            self.reallocations += 1;
            let buffer = self.streams[0].alloc_zeros(bytes.max(1)).map_err(|error| {
                let held: usize = self.buffers.values().map(CudaSlice::len).sum();
                Error::Msg(format!(
                    "the GPU is out of memory: {} MB are needed on top of {} MB ({error}); \
                     lower the batch size, the patch size or the network's width",
                    bytes.div_ceil(1_000_000),
                    held / 1_000_000
                ))
            })?;
            self.buffers.insert(id, buffer);
            self.synchronise()?;
        }
        Ok(Address(self.buffers[&id].device_ptr(&self.streams[0]).0))
    }

    pub fn floats(&mut self, id: BufferId, count: usize) -> Result<Address> {
        self.reserve(id, count * size_of::<f32>())
    }

    pub fn synchronise(&self) -> Result<()> {
        self.streams.iter().try_for_each(|stream| stream.synchronize()).map_err(Error::wrap)
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // Only a failed step leaves work behind, and it has reported its error.
        let _ = self.synchronise();
    }
}

/// Pageable `values` have been read when this returns. Pinned ones must stay as they are until the stream is done.
pub fn upload(stream: &CudaStream, values: &[f32], to: Address) -> Result<()> {
    stream.context().bind_to_thread().map_err(Error::wrap)?;
    // SAFETY: only `Uploader` has pinned memory, and it waits before it reuses that. For the address, see the crate's documentation.
    unsafe { result::memcpy_htod_async(to.0, values, stream.cu_stream()) }.map_err(Error::wrap)
}

pub fn download(stream: &CudaStream, from: Address, count: usize) -> Result<Vec<f32>> {
    let mut values = vec![0.0; count];
    stream.context().bind_to_thread().map_err(Error::wrap)?;
    // SAFETY: the copy is waited for. For the address, see the crate's documentation.
    unsafe { result::memcpy_dtoh_async(&mut values, from.0, stream.cu_stream()) }.map_err(Error::wrap)?;
    stream.synchronize().map_err(Error::wrap).map(|()| values)
}
