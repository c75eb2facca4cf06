use lungaug_kernels::{ChannelMoments, Loss};
use serde::{Deserialize, Serialize};

use crate::batch::Batch;
use crate::executor::{Executor, Inference};
use crate::network::{Graph, Weights};
use crate::optimiser::Optimiser;
use crate::{Hardware, Recipe, Result};

/// The weight of each batch in batch norm's running moments.
const MOMENTUM: f32 = 0.1;

/// All that a [`Learner`] carries from one step to the next.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct LearnerState {
    steps: usize,
    /// How many weights the average is of.
    averaged: usize,
    #[serde(skip)]
    pub weights: Weights,
    /// The optimiser's. Empty before the first step.
    #[serde(skip)]
    pub memory: Vec<f32>,
    #[serde(skip)]
    pub average: Option<Weights>,
}

impl From<Weights> for LearnerState {
    fn from(weights: Weights) -> Self {
        Self { weights, ..Self::default() }
    }
}

/// A network while it is being trained.
pub struct Learner {
    graph: Graph,
    executor: Box<dyn Executor>,
    optimiser: Optimiser,
    moments: Vec<ChannelMoments>,
    loss: Loss,
    steps: usize,
    averaged: usize,
    average: Option<Weights>,
}

impl Learner {
    pub fn new(graph: Graph, state: LearnerState, recipe: &Recipe, hardware: &Hardware) -> Result<Self> {
        let LearnerState { steps, averaged, weights: Weights { parameters, moments }, memory, average } = state;
        let optimiser = Optimiser::new(recipe.optimiser, recipe.weight_decay, parameters, &memory, &hardware.device)?;
        let executor = hardware.executor(&graph)?;
        Ok(Self { graph, executor, optimiser, moments, loss: recipe.loss.into(), steps, averaged, average })
    }

    /// One update. Gives the loss before it.
    pub fn step(&mut self, batch: &Batch, learning_rate: f64) -> Result<f32> {
        let lesson = self.executor.learn(&self.optimiser.parameters()?, batch, self.loss)?;
        self.steps += 1;
        self.optimiser.step(self.executor.as_ref(), self.steps, &lesson.gradient, learning_rate)?;

        // The first batches are averaged evenly, so that a short run is not judged on the moments it started with.
        let share = MOMENTUM.max((self.steps as f32).recip());
        for (node, unit) in self.graph.units() {
            let (count, place) = (node.extent(batch.extent).pixels() as f32, unit.moments.clone());
            for (running, batch) in self.moments[place.clone()].iter_mut().zip(&lesson.moments[place]) {
                running.mean += share * (batch.mean - running.mean);
                running.variance += share * (batch.variance * count / (count - 1.0).max(1.0) - running.variance);
            }
        }
        // A ReLU can turn NaN into 0 and so hide it from the loss.
        Ok(if lesson.moments.iter().all(|moments| moments.mean.is_finite()) { lesson.loss } else { f32::NAN })
    }

    pub fn infer(&mut self, batch: &Batch) -> Result<Inference> {
        Ok(self.executor.infer(&self.optimiser.parameters()?, &self.moments, batch, Some(self.loss))?)
    }

    pub fn weights(&self) -> Result<Weights> {
        Ok(Weights { parameters: self.optimiser.parameters()?.to_vec1()?, moments: self.moments.clone() })
    }

    pub fn state(&self) -> Result<LearnerState> {
        let (weights, memory, average) = (self.weights()?, self.optimiser.memory()?, self.average.clone());
        Ok(LearnerState { steps: self.steps, averaged: self.averaged, weights, memory, average })
    }

    pub fn add_to_average(&mut self) -> Result<()> {
        let weights = self.weights()?;
        self.averaged += 1;
        self.average.get_or_insert_with(|| weights.clone()).approach(&weights, (self.averaged as f32).recip());
        Ok(())
    }

    /// Replaces the weights by their average, if one has been taken.
    pub fn adopt_average(&mut self) -> Result<()> {
        if let Some(Weights { parameters, moments }) = self.average.take() {
            self.optimiser.set_parameters(&parameters)?;
            self.moments = moments;
        }
        Ok(())
    }
}
