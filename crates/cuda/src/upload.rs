//! Uploads batches from pinned memory on a stream of their own, so that the next one arrives during a step.

use std::sync::Arc;

use candle_core::cuda_backend::cudarc::driver::{CudaStream, PinnedHostSlice, result};
use candle_core::{Error, Result};
use lungaug_network::Batch;

use crate::capture;
use crate::kernels::Address;
use crate::memory::{BufferId, DeviceMemory, upload};

/// A batch is copied in chunks of this many values, so that one is uploaded while the next is copied.
const CHUNK_LEN: usize = 1 << 18;

pub struct Uploader {
    pub stream: Arc<CudaStream>,
    pinned: Option<PinnedHostSlice<f32>>,
    /// The batch in the staging buffer, and that buffer. Holding the batch keeps it from changing.
    staged: Option<(Arc<Batch>, Address)>,
}

impl Uploader {
    pub fn new(stream: Arc<CudaStream>) -> Self {
        Self { stream, pinned: None, staged: None }
    }

    /// Starts to upload a batch that a later step will need, beside the one that is in use.
    pub fn stage(&mut self, memory: &mut DeviceMemory, batch: Arc<Batch>) -> Result<()> {
        self.staged = None;
        let staging = memory.floats(BufferId::StagedBatch, value_count(&batch))?;
        self.upload(&batch, staging)?;
        self.staged = Some((batch, staging));
        Ok(())
    }

    /// Starts to put a batch where a step reads it: the images, and then the targets. No step may be running.
    pub fn deliver(&mut self, memory: &mut DeviceMemory, batch: &Batch) -> Result<Address> {
        let count = value_count(batch);
        let destination = memory.floats(BufferId::Batch, count)?;
        match self.staged.take_if(|(staged, _)| std::ptr::eq(&**staged, batch)) {
            Some((_, staging)) => {
                self.stream.context().bind_to_thread().map_err(Error::wrap)?;
                let bytes = count * size_of::<f32>();
                // SAFETY: both buffers were reserved for this batch.
                unsafe { result::memcpy_dtod_async(destination.0, staging.0, bytes, self.stream.cu_stream()) }
                    .map_err(Error::wrap)?;
            }
            None => self.upload(batch, destination)?,
        }
        Ok(destination)
    }

    fn upload(&mut self, batch: &Batch, destination: Address) -> Result<()> {
        // The last upload may still be reading the pinned memory.
        self.stream.synchronize().map_err(Error::wrap)?;
        let count = value_count(batch);
        if self.pinned.as_ref().is_none_or(|pinned| pinned.len() < count) {
            let _exclusive = capture::exclude();
            // SAFETY: each value is written before it is read.
            self.pinned = Some(unsafe { self.stream.context().alloc_pinned(count.max(1)) }.map_err(Error::wrap)?);
        }
        let pinned = self.pinned.as_mut().expect("it was just allocated").as_mut_slice().map_err(Error::wrap)?;
        let mut start = 0;
        for chunk in batch.images.chunks(CHUNK_LEN).chain(batch.targets.chunks(CHUNK_LEN)) {
            let pinned_chunk = &mut pinned[start..][..chunk.len()];
            pinned_chunk.copy_from_slice(chunk);
            upload(&self.stream, pinned_chunk, destination.plus_floats(start))?;
            start += chunk.len();
        }
        Ok(())
    }
}

impl Drop for Uploader {
    fn drop(&mut self) {
        // Freeing pinned memory synchronises the GPU, and must wait for an upload that is still reading it.
        let _exclusive = capture::exclude();
        let _ = self.stream.synchronize();
        self.pinned = None;
    }
}

fn value_count(batch: &Batch) -> usize {
    batch.images.len() + batch.targets.len()
}
