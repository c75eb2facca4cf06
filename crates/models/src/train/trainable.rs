//! A network in training: its executor, its optimiser, batch norm's running statistics and the weight average.

use std::sync::Arc;

use lungaug_network::{Batch, ChannelMoments, Extent, Graph, Inference, Loss, Weights};
use serde::{Deserialize, Serialize};

use crate::executor::Executor;
use crate::optimiser::Optimiser;
use crate::{Hardware, Recipe, Result};

/// Batch norm's momentum: the weight of each batch in the running statistics.
const MOMENTUM: f32 = 0.1;

/// What a checkpoint stores of a [`TrainableNetwork`]. The skipped fields are stored as tensors.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct NetworkState {
    /// The number of optimiser steps taken.
    steps: usize,
    /// The number of snapshots in `average`.
    averaged: usize,
    #[serde(skip)]
    pub weights: Weights,
    /// The optimiser's first moments, then its second. Empty before the first step.
    #[serde(skip)]
    pub optimiser_moments: Vec<f32>,
    /// The mean of snapshots of the weights (stochastic weight averaging), once one has been taken.
    #[serde(skip)]
    pub average: Option<Weights>,
}

impl From<Weights> for NetworkState {
    fn from(weights: Weights) -> Self {
        Self { weights, ..Self::default() }
    }
}

/// Takes training steps on the batches that it is given.
pub struct TrainableNetwork {
    graph: Graph,
    executor: Box<dyn Executor>,
    optimiser: Optimiser,
    running_moments: Vec<ChannelMoments>,
    loss: Loss,
    steps: usize,
    averaged: usize,
    average: Option<Weights>,
}

impl TrainableNetwork {
    pub fn new(graph: Graph, state: NetworkState, recipe: &Recipe, hardware: &Hardware) -> Result<Self> {
        let Weights { parameters, moments } = state.weights;
        Ok(Self {
            executor: hardware.executor(&graph)?,
            graph,
            optimiser: Optimiser::new(
                recipe.optimiser,
                recipe.weight_decay,
                parameters,
                &state.optimiser_moments,
                &hardware.device,
            )?,
            running_moments: moments,
            loss: recipe.loss.into(),
            steps: state.steps,
            averaged: state.averaged,
            average: state.average,
        })
    }

    /// Names the batch that follows that of the next step.
    pub fn prefetch(&mut self, batch: Arc<Batch>) {
        self.executor.prefetch(batch);
    }

    /// Takes one optimiser step, and returns the loss before it. NaN means that training has diverged.
    pub fn step(&mut self, batch: &Batch, learning_rate: f64) -> Result<f32> {
        let output = self.executor.forward_backward(&self.optimiser.parameters()?, batch, self.loss)?;
        self.steps += 1;
        self.optimiser.step(self.executor.as_ref(), self.steps, &output.gradient, learning_rate)?;
        self.update_running_moments(&output.moments, batch.extent);
        // A ReLU can turn NaN into 0, and so hide it from the loss.
        let is_finite = output.moments.iter().all(|moments| moments.mean.is_finite());
        Ok(if is_finite { output.loss } else { f32::NAN })
    }

    fn update_running_moments(&mut self, batch_moments: &[ChannelMoments], images: Extent) {
        // The first batches are averaged evenly, so that the initial statistics do not linger in a short run.
        let momentum = MOMENTUM.max((self.steps as f32).recip());
        for (node, block) in self.graph.conv_blocks() {
            let count = node.extent(images).pixels() as f32;
            for channel in block.moments.clone() {
                let batch = batch_moments[channel];
                let unbiased_variance = batch.variance * count / (count - 1.0).max(1.0);
                let running = &mut self.running_moments[channel];
                running.mean += momentum * (batch.mean - running.mean);
                running.variance += momentum * (unbiased_variance - running.variance);
            }
        }
    }

    /// The logits and the loss of a batch, with batch norm on its running statistics.
    pub fn infer(&mut self, batch: &Batch) -> Result<Inference> {
        self.executor.infer(&self.optimiser.parameters()?, &self.running_moments, batch, Some(self.loss))
    }

    pub fn weights(&self) -> Result<Weights> {
        Ok(Weights { parameters: self.optimiser.parameters()?.to_vec1()?, moments: self.running_moments.clone() })
    }

    pub fn state(&self) -> Result<NetworkState> {
        Ok(NetworkState {
            steps: self.steps,
            averaged: self.averaged,
            weights: self.weights()?,
            optimiser_moments: self.optimiser.moments()?,
            average: self.average.clone(),
        })
    }

    /// Adds the current weights to their running average.
    pub fn add_to_average(&mut self) -> Result<()> {
        let weights = self.weights()?;
        self.averaged += 1;
        let average = self.average.get_or_insert_with(|| weights.clone());
        average.lerp(&weights, (self.averaged as f32).recip());
        Ok(())
    }

    /// Replaces the weights by their average, if one has been taken.
    pub fn adopt_average(&mut self) -> Result<()> {
        if let Some(Weights { parameters, moments }) = self.average.take() {
            self.optimiser.set_parameters(&parameters)?;
            self.running_moments = moments;
        }
        Ok(())
    }
}
