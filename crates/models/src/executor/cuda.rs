//! The tuned executor on a GPU, which `lungaug-cuda` implements.

use std::sync::Arc;

use candle_core::Tensor;
use lungaug_cuda::CudaExecutor;
use lungaug_network::{Batch, ChannelMoments, Inference, Loss, OptimiserStep, StepOutput};

use super::Executor;
use crate::Result;

impl Executor for CudaExecutor {
    fn prefetch(&mut self, batch: Arc<Batch>) {
        CudaExecutor::prefetch(self, batch);
    }

    fn forward_backward(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<StepOutput<Tensor>> {
        Ok(CudaExecutor::forward_backward(self, parameters, batch, loss)?)
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        running: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        Ok(CudaExecutor::infer(self, parameters, running, batch, loss)?)
    }

    fn optimiser_step(&self, step: OptimiserStep, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        Ok(CudaExecutor::optimiser_step(self, step, state, gradient)?)
    }
}
