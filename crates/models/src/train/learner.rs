use std::sync::Arc;

use candle_core::Var;
use lungaug_core::Seed;
use lungaug_kernels::{ChannelMoments, Loss};

use crate::batch::Batch;
use crate::executor::{self, Executor, Inference};
use crate::network::{Graph, Weights};
use crate::optimiser::Optimiser;
use crate::{Architecture, Hardware, Recipe, Result};

/// The weight of each batch in batch norm's running moments.
const MOMENTUM: f32 = 0.1;

/// A network while it is being trained.
pub struct Learner {
    graph: Graph,
    executor: Box<dyn Executor>,
    parameters: Var,
    moments: Vec<ChannelMoments>,
    optimiser: Optimiser,
    loss: Loss,
    steps: usize,
}

impl Learner {
    pub fn new(network: Architecture, recipe: &Recipe, seed: Seed, hardware: &Hardware) -> Result<Self> {
        let graph = network.graph()?;
        let Weights { parameters, moments } = Weights::initial(&graph, seed);
        let parameters = Var::new(parameters.as_slice(), &hardware.device)?;
        let optimiser = Optimiser::new(recipe.optimiser, recipe.weight_decay, &parameters)?;
        let executor = executor::new(hardware.executor, &graph);
        Ok(Self { graph, executor, parameters, moments, optimiser, loss: recipe.loss.into(), steps: 0 })
    }

    /// One update. Gives the loss before it.
    pub fn step(&mut self, batch: Arc<Batch>, learning_rate: f64) -> Result<f32> {
        let extent = batch.extent;
        let (loss, measured) = self.executor.training_loss(&self.parameters, batch, self.loss)?;
        let gradients = loss.backward()?;
        let gradient = gradients.get(&self.parameters).expect("the loss depends on the parameters");
        self.optimiser.step(&self.parameters, gradient, learning_rate)?;

        // The first batches are averaged evenly, so that a short run is not judged on the moments it started with.
        self.steps += 1;
        let share = MOMENTUM.max((self.steps as f32).recip());
        for (node, unit) in self.graph.units() {
            let count = node.extent(extent).pixels() as f32;
            for (running, batch) in self.moments[unit.moments.clone()].iter_mut().zip(&measured[unit.moments.clone()]) {
                running.mean += share * (batch.mean - running.mean);
                running.variance += share * (batch.variance * count / (count - 1.0).max(1.0) - running.variance);
            }
        }
        Ok(loss.to_scalar()?)
    }

    pub fn infer(&mut self, batch: &Batch) -> Result<Inference> {
        Ok(self.executor.infer(&self.parameters, &self.moments, batch, Some(self.loss))?)
    }

    pub fn weights(&self) -> Result<Weights> {
        Ok(Weights { parameters: self.parameters.to_vec1()?, moments: self.moments.clone() })
    }
}
