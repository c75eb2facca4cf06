//! Launches that are recorded once as a CUDA graph, and then replayed with one call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::cuda_backend::cudarc::driver::{CudaGraph, CudaStream, sys};
use candle_core::{Error, Result};

pub struct Recording(CudaGraph);

// SAFETY: a graph may pass from thread to thread as long as one uses it at a time, which `&mut self` ensures.
unsafe impl Send for Recording {}

/// Keeps other threads from recording. Whatever waits for the whole GPU needs this, or it would spoil their recordings.
pub fn exclude() -> MutexGuard<'static, ()> {
    static RECORDING: Mutex<()> = Mutex::new(());
    RECORDING.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Recording {
    /// What `launch` puts on `stream`, and on those that join it, is recorded and not run.
    pub fn of(stream: &Arc<CudaStream>, launch: impl FnOnce() -> Result<()>) -> Result<Self> {
        let _exclusive = exclude();
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).map_err(Error::wrap)?;
        let (launched, graph) = (launch(), stream.end_capture(sys::CUgraphInstantiate_flags(0)));
        launched?;
        graph.map_err(Error::wrap)?.map(Self).ok_or_else(|| Error::Msg("CUDA recorded no graph".into()))
    }

    pub fn replay(&mut self) -> Result<()> {
        self.0.launch().map_err(Error::wrap)
    }
}
