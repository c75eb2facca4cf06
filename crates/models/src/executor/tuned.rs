//! The walk on our CPU kernels, as one custom op from the parameters to their gradient. candle's autograd would
//! allocate and keep every intermediate.

use candle_core::{Result, Tensor};
use lungaug_kernels::{ChannelMoments, Cpu, Loss};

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
        let (walk, mut learnt) = (&mut self.walk, Ok(Default::default()));
        in_place::change(&gradient, parameters, |gradient, parameters| {
            learnt = walk.learn(parameters, batch, loss, gradient)
        })?;
        let Ok((loss, moments)) = learnt;
        Ok(Lesson { loss, gradient: self.gradient.insert(gradient).clone(), moments })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        let Ok(inference) = in_place::read(parameters, |parameters| self.walk.infer(parameters, moments, batch, loss))?;
        Ok(inference)
    }
}
