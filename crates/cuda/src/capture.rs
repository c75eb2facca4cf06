//! Launches that are captured once as a CUDA graph, and then replayed with one call.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::cuda_backend::cudarc::driver::{CudaGraph, CudaStream, sys};
use candle_core::{Error, Result};

pub struct CapturedGraph(CudaGraph);

// SAFETY: a graph may pass from thread to thread as long as one uses it at a time, which `&mut self` ensures.
unsafe impl Send for CapturedGraph {}

/// Keeps other threads from capturing. Any call that synchronises the whole GPU needs it, or it invalidates their
/// captures.
pub fn exclude() -> MutexGuard<'static, ()> {
    static CAPTURE: Mutex<()> = Mutex::new(());
    CAPTURE.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CapturedGraph {
    /// Captures, without running it, what `launch` puts on `stream` and on streams that wait for it.
    pub fn capture(stream: &Arc<CudaStream>, launch: impl FnOnce() -> Result<()>) -> Result<Self> {
        let _exclusive = exclude();
        stream.begin_capture(sys::CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_THREAD_LOCAL).map_err(Error::wrap)?;
        let launched = launch();
        // The capture must end even if a launch failed.
        let graph = stream.end_capture(sys::CUgraphInstantiate_flags(0));
        launched?;
        graph.map_err(Error::wrap)?.map(Self).ok_or_else(|| Error::Msg("CUDA captured no graph".into()))
    }

    pub fn replay(&mut self) -> Result<()> {
        self.0.launch().map_err(Error::wrap)
    }
}
