//! The tuned executor on the CPU. It bypasses candle's autograd, which would allocate and keep every intermediate.

use candle_core::Tensor;
use lungaug_kernels::{CpuBackend, OptimiserState};
use lungaug_network::{Batch, ChannelMoments, Graph, GraphRunner, Inference, Loss, OptimiserStep, StepOutput};

use super::{Executor, in_place};
use crate::Result;

pub struct CpuExecutor {
    runner: GraphRunner<CpuBackend>,
    /// Allocated by the first training step, and reused by the others.
    gradient: Option<Tensor>,
}

impl CpuExecutor {
    pub fn new(graph: Graph) -> Self {
        Self { runner: GraphRunner::new(graph, CpuBackend::default()), gradient: None }
    }
}

impl Executor for CpuExecutor {
    fn forward_backward(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<StepOutput<Tensor>> {
        let gradient = match &self.gradient {
            Some(gradient) => gradient.clone(),
            None => self.gradient.insert(parameters.zeros_like()?).clone(),
        };
        let runner = &mut self.runner;
        let mut loss_value = 0.0;
        in_place::write(&gradient, parameters, |gradient, parameters| {
            let Ok(()) = runner.forward(parameters, None, &batch.images, batch.extent);
            loss_value = runner.backend.loss(loss, &batch.targets);
            let Ok(()) = runner.backward(parameters, &batch.images, batch.extent, gradient);
        })?;
        Ok(StepOutput { loss: loss_value, gradient, moments: runner.backend.take_moments() })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        running: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        Ok(in_place::read(parameters, |parameters| {
            let Ok(()) = self.runner.forward(parameters, Some(running), &batch.images, batch.extent);
            let backend = &mut self.runner.backend;
            // Copied first, since the loss replaces the logits by their gradient.
            let logits = backend.logits();
            Inference { logits, loss: loss.map(|loss| backend.loss(loss, &batch.targets)) }
        })?)
    }

    fn optimiser_step(&self, step: OptimiserStep, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        Ok(in_place::write(state, gradient, |state, gradient| {
            let (parameters, moments) = state.split_at_mut(gradient.len());
            let (first_moments, second_moments) = moments.split_at_mut(gradient.len());
            OptimiserState { parameters, first_moments, second_moments }.apply(step, gradient);
        })?)
    }
}
