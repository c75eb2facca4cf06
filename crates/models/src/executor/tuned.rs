//! The walk on our CPU kernels, as one custom op from the parameters to their gradient. candle's autograd would
//! allocate and keep every intermediate.

use candle_core::{Result, Tensor};
use lungaug_kernels::{Backend, ChannelMoments, Cpu, Loss};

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
            walk.forward(parameters, None, batch);
            value = walk.backend.loss(loss, &batch.targets);
            walk.backward(parameters, batch, gradient);
        })?;
        Ok(Lesson { loss: value, gradient: self.gradient.insert(gradient).clone(), moments: walk.moments.clone() })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        let walk = &mut self.walk;
        in_place::read(parameters, |parameters| {
            walk.forward(parameters, Some(moments), batch);
            Inference { logits: walk.backend.logits(), loss: loss.map(|loss| walk.backend.loss(loss, &batch.targets)) }
        })
    }
}
