//! Two ways to run one graph. To candle, both are a function of one flat tensor of parameters.

#[cfg(feature = "cuda")]
pub mod gpu;
mod plain;
#[cfg(test)]
mod reference;
#[cfg(test)]
mod tests;
mod tuned;
mod walk;

use candle_core::{Result, Tensor};
use lungaug_kernels::{ChannelMoments, Loss, Update};

use crate::ExecutorKind;
use crate::batch::Batch;
use crate::network::Graph;

pub trait Executor: Send {
    /// Goes forward and back, with batch norm on the batch's own moments.
    fn learn(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<Lesson>;

    /// For each output the logit of every pixel, with batch norm on `moments`. Also the loss, if it is asked for.
    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference>;

    /// Takes an optimiser's step on three rows: the parameters, the means and the squares.
    fn update(&self, update: Update, state: &mut Tensor, gradient: &Tensor) -> Result<()>;
}

pub struct Lesson {
    pub loss: f32,
    /// The loss's gradient, which the next lesson may overwrite.
    pub gradient: Tensor,
    pub moments: Vec<ChannelMoments>,
}

pub struct Inference {
    pub logits: Vec<f32>,
    pub loss: Option<f32>,
}

/// The plain executor, or the CPU's tuned one.
pub fn new(kind: ExecutorKind, graph: &Graph) -> Box<dyn Executor> {
    match kind {
        ExecutorKind::Tuned => Box::new(tuned::Tuned::new(graph.clone())),
        ExecutorKind::Plain => Box::new(plain::Plain(graph.clone())),
    }
}
