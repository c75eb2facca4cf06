//! The three passes of a convolution, on cuDNN's graph API, which cudarc's safe layer does not cover.

mod descriptor;
mod operation;
mod plan;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use candle_core::cuda_backend::cudarc::cudnn::{result, sys};
use candle_core::cuda_backend::cudarc::driver::CudaStream;
use candle_core::{Error, Result};
use lungaug_network::Precision;
pub use operation::{Convolution, Pass};
use plan::Plan;

use crate::capture::{self, CapturedGraph};
use crate::kernels::Address;
use crate::memory::{BufferId, DeviceMemory};

/// How many of the plans that cuDNN ranks first are timed.
const TIMED_PLANS: usize = 12;
/// How often a plan is launched for one timing.
const TIMED_LAUNCHES: u32 = 3;

/// The plan in use for a pass, and how long it takes if it was chosen by timing.
struct Choice {
    plan: Plan,
    time: Option<Duration>,
}

/// A handle that works on one stream.
pub struct Cudnn {
    handle: sys::cudnnHandle_t,
    stream: Arc<CudaStream>,
    precision: Precision,
    choices: HashMap<(Convolution, Pass), Choice>,
}

// SAFETY: a handle and its plans may pass from thread to thread as long as one uses them at a time, which `&mut self`
// ensures.
unsafe impl Send for Cudnn {}

impl Cudnn {
    pub fn new(stream: Arc<CudaStream>, precision: Precision) -> Result<Self> {
        let _exclusive = capture::exclude();
        stream.context().bind_to_thread().map_err(Error::wrap)?;
        let handle = result::create_handle().map_err(Error::wrap)?;
        // SAFETY: the handle is live, and the stream is kept for as long.
        unsafe { result::set_stream(handle, stream.cu_stream().cast()) }.map_err(Error::wrap)?;
        Ok(Self { handle, stream, precision, choices: HashMap::new() })
    }

    /// Launches a pass, with the plan that [`tune`](Self::tune) chose or else the one that cuDNN ranks first.
    /// `operands` are the two that the pass takes, and then the destination of its result.
    pub fn run(
        &mut self,
        memory: &mut DeviceMemory,
        shapes: Convolution,
        pass: Pass,
        operands: [Address; 3],
    ) -> Result<()> {
        self.stream.context().bind_to_thread().map_err(Error::wrap)?;
        if !self.choices.contains_key(&(shapes, pass)) {
            let plan = self.ranked_plans(shapes, pass, 1)?.swap_remove(0);
            self.choices.insert((shapes, pass), Choice { plan, time: None });
        }
        let plan = &self.choices[&(shapes, pass)].plan;
        plan.launch(self.handle, operands, self.workspace(memory, plan)?)
    }

    /// Times cuDNN's best-ranked plans on the real operands, keeps the fastest, and returns its time.
    pub fn tune(
        &mut self,
        memory: &mut DeviceMemory,
        shapes: Convolution,
        pass: Pass,
        operands: [Address; 3],
    ) -> Result<Duration> {
        if let Some(time) = self.choices.get(&(shapes, pass)).and_then(|choice| choice.time) {
            return Ok(time);
        }
        // Work on the other streams would be timed too.
        memory.synchronise()?;
        let plans = self.ranked_plans(shapes, pass, TIMED_PLANS)?;
        // A plan that cannot be timed, perhaps for want of memory, comes last.
        let timed = plans.into_iter().map(|plan| (self.time(memory, &plan, operands).unwrap_or(Duration::MAX), plan));
        let (time, plan) = timed.min_by_key(|(time, _)| *time).expect("there is at least one plan");
        self.choices.insert((shapes, pass), Choice { plan, time: Some(time) });
        Ok(time)
    }

    fn ranked_plans(&self, shapes: Convolution, pass: Pass, count: usize) -> Result<Vec<Plan>> {
        // Making a plan may load a module.
        let _exclusive = capture::exclude();
        plan::ranked(self.handle, operation::describe(shapes, pass, self.precision)?, self.precision, count)
    }

    fn workspace(&self, memory: &mut DeviceMemory, plan: &Plan) -> Result<Address> {
        memory.reserve(BufferId::Workspace(self.handle.addr()), plan.workspace_bytes)
    }

    /// It is timed within a CUDA graph, as it will run. A small kernel takes less time than its launch.
    fn time(&self, memory: &mut DeviceMemory, plan: &Plan, operands: [Address; 3]) -> Result<Duration> {
        let workspace = self.workspace(memory, plan)?;
        // An engine may set itself up at its first launch, which a capture would not allow.
        plan.launch(self.handle, operands, workspace)?;
        let launches = || (0..TIMED_LAUNCHES).try_for_each(|_| plan.launch(self.handle, operands, workspace));
        let mut graph = CapturedGraph::capture(&self.stream, launches)?;
        let mut replay = || -> Result<Duration> {
            let start = Instant::now();
            graph.replay()?;
            self.stream.synchronize().map_err(Error::wrap)?;
            Ok(start.elapsed() / TIMED_LAUNCHES)
        };
        // The first replay also uploads the graph.
        Ok(replay()?.min(replay()?))
    }
}

impl Drop for Cudnn {
    fn drop(&mut self) {
        let _exclusive = capture::exclude();
        self.stream.context().record_err(self.stream.context().bind_to_thread());
        self.choices.clear();
        // SAFETY: it is not used again. If the context is lost, there is nothing left to free.
        let _ = unsafe { result::destroy_handle(self.handle) };
    }
}
