//! The plain executor: the candle-nn network and candle's autograd, on any device.

use std::collections::HashMap;

use candle_core::{DType, Device, Tensor, Var};
use candle_nn::{ModuleT, VarBuilder};
use lungaug_network::{Batch, ChannelMoments, Extent, Graph, Inference, Loss, OptimiserStep, StepOutput};

use super::Executor;
use crate::{Result, SegmentationNetwork, segmentation_loss};

/// With this momentum, batch norm's running statistics become those of the last batch. The trainer averages them
/// itself, in the same way for every executor.
const LAST_BATCH_ONLY: f64 = 1.0;

pub struct PlainExecutor {
    graph: Graph,
}

impl PlainExecutor {
    pub fn new(graph: Graph) -> Self {
        Self { graph }
    }

    /// Views of the flat parameters, with their names and in their order.
    fn named_parameters(&self, parameters: &Tensor) -> Result<Vec<(String, Tensor)>> {
        let mut named = Vec::new();
        for tensor in self.graph.parameter_tensors() {
            let values = parameters.narrow(0, tensor.range.start, tensor.range.len())?;
            named.push((tensor.name, values.reshape(tensor.shape)?));
        }
        Ok(named)
    }

    fn network(
        &self,
        parameters: Vec<(String, Tensor)>,
        running: &[ChannelMoments],
        device: &Device,
    ) -> Result<SegmentationNetwork> {
        let mut tensors: HashMap<String, Tensor> = parameters.into_iter().collect();
        for (_, block) in self.graph.conv_blocks() {
            let moments = &running[block.moments.clone()];
            let means = Tensor::from_iter(moments.iter().map(|moments| moments.mean), device)?;
            let variances = Tensor::from_iter(moments.iter().map(|moments| moments.variance), device)?;
            tensors.insert(format!("{}.norm.running_mean", block.name), means);
            tensors.insert(format!("{}.norm.running_var", block.name), variances);
        }
        let vb = VarBuilder::from_tensors(tensors, DType::F32, device);
        Ok(SegmentationNetwork::from_graph(self.graph.clone(), LAST_BATCH_ONLY, vb)?)
    }

    /// A batch's images or targets as the network takes them: by volume and then by channel, with no z axis in 2D.
    fn tensor(&self, values: &[f32], channels: usize, extent: Extent, device: &Device) -> Result<Tensor> {
        let Extent { batch, depth, height, width, .. } = extent;
        let shape = match self.graph.dimensions {
            2 => vec![channels, extent.slices(), height, width],
            _ => vec![channels, batch, depth, height, width],
        };
        Ok(Tensor::from_slice(values, shape, device)?.transpose(0, 1)?.contiguous()?)
    }

    fn loss(&self, logits: &Tensor, batch: &Batch, loss: Loss) -> Result<Tensor> {
        let targets = self.tensor(&batch.targets, self.graph.classes(), batch.extent, logits.device())?;
        Ok(segmentation_loss(logits, &targets, loss)?)
    }
}

impl Executor for PlainExecutor {
    fn forward_backward(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<StepOutput<Tensor>> {
        let device = parameters.device();
        // Not a `VarMap`: it would list the running statistics among the trainable variables, in hash order.
        let mut variables = self.named_parameters(parameters)?;
        for (_, tensor) in &mut variables {
            *tensor = Var::from_tensor(tensor)?.into_inner();
        }
        let unused_running = vec![ChannelMoments::default(); self.graph.moment_count()];
        let network = self.network(variables.clone(), &unused_running, device)?;

        let logits = network.forward_t(&self.tensor(&batch.images, 1, batch.extent, device)?, true)?;
        let loss = self.loss(&logits, batch, loss)?;
        let gradients = loss.backward()?;

        let mut flat_gradients = Vec::new();
        for (_, variable) in &variables {
            let gradient = gradients.get(variable).expect("the loss depends on every parameter");
            // Otherwise the gradient keeps the whole computation graph alive.
            flat_gradients.push(gradient.detach().flatten_all()?);
        }
        Ok(StepOutput {
            loss: loss.to_scalar()?,
            gradient: Tensor::cat(&flat_gradients, 0)?,
            moments: batch_moments(&network, batch.extent)?,
        })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        running: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        let device = parameters.device();
        let network = self.network(self.named_parameters(parameters)?, running, device)?;
        let logits = network.forward_t(&self.tensor(&batch.images, 1, batch.extent, device)?, false)?;
        let loss = match loss {
            Some(loss) => Some(self.loss(&logits, batch, loss)?.to_scalar()?),
            None => None,
        };
        Ok(Inference { logits: logits.transpose(0, 1)?.flatten_all()?.to_vec1()?, loss })
    }

    // candle-nn has no Adagrad, and its AdamW hides the moments that a checkpoint must store.
    fn optimiser_step(&self, step: OptimiserStep, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        let scaled = |tensor: &Tensor, factor: f32| tensor * f64::from(factor);
        let first_moment =
            (scaled(&state.get(1)?, step.first_moment_decay)? + scaled(gradient, step.gradient_weight)?)?;
        let second_moment = (scaled(&state.get(2)?, step.second_moment_decay)?
            + scaled(&gradient.sqr()?, step.squared_gradient_weight)?)?;
        let denominator =
            second_moment.sqrt()?.affine(step.denominator_scale.into(), step.denominator_offset.into())?;
        let parameters = (scaled(&state.get(0)?, step.parameter_decay)? - (&first_moment / denominator)?)?;
        *state = Tensor::stack(&[parameters, first_moment, second_moment], 0)?;
        Ok(())
    }
}

/// The statistics of the batch that `network` was last trained on, with the biased variance.
fn batch_moments(network: &SegmentationNetwork, images: Extent) -> Result<Vec<ChannelMoments>> {
    let mut moments = Vec::new();
    for (node, norm) in network.batch_norms() {
        let count = node.extent(images).pixels() as f32;
        let means = norm.running_mean().to_vec1::<f32>()?;
        let unbiased_variances = norm.running_var().to_vec1::<f32>()?;
        for (mean, unbiased) in means.into_iter().zip(unbiased_variances) {
            // The unbiased variance of a single value is NaN.
            let variance = if count > 1.0 { unbiased * (count - 1.0) / count } else { 0.0 };
            moments.push(ChannelMoments { mean, variance });
        }
    }
    Ok(moments)
}
