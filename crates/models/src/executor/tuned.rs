//! The walk on our CPU kernels, as one custom op from the parameters to their gradient. candle's autograd would
//! allocate and keep every intermediate.

use candle_core::{Result, Tensor};
use lungaug_kernels::{ChannelMoments, Cpu, Loss, Update};

use super::walk::Walk;
use super::{Executor, Inference, Lesson};
use crate::batch::Batch;
use crate::in_place;
use crate::network::Graph;

pub struct Tuned {
    walk: Walk<Cpu>,
    gradient: Option<Tensor>,
}

impl Tuned {
    pub fn new(graph: Graph) -> Self {
        Self { walk: Walk::new(graph, Cpu::default()), gradient: None }
    }
}

impl Executor for Tuned {
    fn learn(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<Lesson> {
        let gradient = self.gradient.take().map_or_else(|| parameters.zeros_like(), Ok)?;
        let (walk, mut value) = (&mut self.walk, 0.0);
        in_place::change(&gradient, parameters, |gradient, parameters| {
            let Ok(()) = walk.forward(parameters, None, &batch.images, batch.extent);
            value = walk.backend.loss(loss, &batch.targets);
            let Ok(()) = walk.backward(parameters, &batch.images, batch.extent, gradient);
        })?;
        Ok(Lesson {
            loss: value,
            gradient: self.gradient.insert(gradient).clone(),
            moments: walk.backend.take_moments(),
        })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        in_place::read(parameters, |parameters| {
            let Ok(()) = self.walk.forward(parameters, Some(moments), &batch.images, batch.extent);
            let cpu = &mut self.walk.backend;
            Inference { logits: cpu.logits(), loss: loss.map(|loss| cpu.loss(loss, &batch.targets)) }
        })
    }

    fn update(&self, update: Update, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        in_place::change(state, gradient, |state, gradient| {
            let (parameters, rest) = state.split_at_mut(gradient.len());
            let (means, squares) = rest.split_at_mut(gradient.len());
            update.apply([parameters, means, squares], gradient);
        })
    }
}
