//! Two ways to run one graph. To candle, both are a function of one flat tensor of parameters.

mod plain;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;
mod tuned;
mod walk;

use std::sync::Arc;

use candle_core::{Result, Tensor};
use lungaug_kernels::{ChannelMoments, Loss};

use crate::ExecutorKind;
use crate::batch::Batch;
use crate::network::Graph;

pub trait Executor: Send {
    /// The loss, ready for `backward`, with batch norm on the batch's own moments, which are given too.
    fn training_loss(
        &mut self,
        parameters: &Tensor,
        batch: Arc<Batch>,
        loss: Loss,
    ) -> Result<(Tensor, Vec<ChannelMoments>)>;

    /// For each output the logit of every pixel, with batch norm on `moments`. Also the loss, if it is asked for.
    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference>;
}

pub struct Inference {
    pub logits: Vec<f32>,
    pub loss: Option<f32>,
}

pub fn new(kind: ExecutorKind, graph: &Graph) -> Box<dyn Executor> {
    match kind {
        ExecutorKind::Tuned => Box::new(tuned::Tuned::new(graph.clone())),
        ExecutorKind::Plain => Box::new(plain::Plain(graph.clone())),
    }
}
