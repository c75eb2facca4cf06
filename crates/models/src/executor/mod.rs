//! Executors run a graph on a device. Each takes the network's parameters as one flat candle tensor.

mod cpu;
#[cfg(feature = "cuda")]
mod cuda;
mod in_place;
pub mod memory;
mod plain;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use candle_core::Tensor;
pub use cpu::CpuExecutor;
use lungaug_network::{Batch, ChannelMoments, Inference, Loss, OptimiserStep, StepOutput};
pub use plain::PlainExecutor;

use crate::Result;

pub trait Executor: Send {
    /// Names the batch that follows that of the next training step, so that a GPU can upload it during that step.
    fn prefetch(&mut self, _batch: Arc<Batch>) {}

    /// The forward and backward pass, with batch norm on the batch's own statistics.
    fn forward_backward(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<StepOutput<Tensor>>;

    /// The forward pass, with batch norm on the `running` statistics. It also gives the loss if one is named.
    fn infer(
        &mut self,
        parameters: &Tensor,
        running: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference>;

    /// Updates `state`, whose three rows are the parameters and the optimiser's first and second moments.
    fn optimiser_step(&self, step: OptimiserStep, state: &mut Tensor, gradient: &Tensor) -> Result<()>;
}
