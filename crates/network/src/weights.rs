//! A network's parameters and batch norm statistics: initialisation, averaging, and the safetensors file.

use std::ops::Range;

use lungaug_core::Seed;
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::{Error, Graph, Layer, SCALE_FACTOR};

/// Batch norm's statistics of one channel.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ChannelMoments {
    /// The mean.
    pub mean: f32,
    /// The variance. As in PyTorch, that of a batch is biased, and the running one is unbiased.
    pub variance: f32,
}

/// The state of a network, like PyTorch's `state_dict`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    /// The trainable parameters, in the order of [`Graph::parameter_tensors`].
    pub parameters: Vec<f32>,
    /// Batch norm's running statistics, which are not trained.
    pub moments: Vec<ChannelMoments>,
}

/// One tensor of a weights file, with the name and shape that it has in PyTorch.
#[derive(Clone, Debug)]
pub struct NamedTensor {
    /// Its name, such as `down0.0.conv.weight`.
    pub name: String,
    /// Its shape.
    pub shape: Vec<usize>,
    /// Its range of [`Weights::to_flat`], which starts with the parameters.
    pub range: Range<usize>,
}

impl NamedTensor {
    fn new(name: String, shape: &[usize], start: usize) -> Self {
        Self { name, shape: shape.to_vec(), range: start..start + shape.iter().product::<usize>() }
    }

    fn read(&self, file: &SafeTensors) -> Option<Vec<f32>> {
        let tensor = file.tensor(&self.name).ok()?;
        if tensor.dtype() != Dtype::F32 || tensor.shape() != self.shape {
            return None;
        }
        let values: Vec<f32> = bytemuck::pod_collect_to_vec(tensor.data());
        values.iter().all(|value| value.is_finite()).then_some(values)
    }
}

impl Graph {
    /// The trainable tensors, in the order in which they fill the flat parameters.
    pub fn parameter_tensors(&self) -> Vec<NamedTensor> {
        let mut tensors = Vec::new();
        let mut push = |name: String, shape: &[usize], start: usize| tensors.push(NamedTensor::new(name, shape, start));
        for node in &self.nodes {
            let channels = node.channels;
            match &node.layer {
                Layer::ConvBlock(block) => {
                    let name = &block.name;
                    let side = block.kernel.side();
                    let shape = self.filter_shape([channels, block.in_channels], block.kernel.depth(), side);
                    push(format!("{name}.conv.weight"), &shape, block.filters.start);
                    push(format!("{name}.norm.weight"), &[channels], block.norm.start);
                    push(format!("{name}.norm.bias"), &[channels], block.norm.start + channels);
                }
                Layer::TransposedConv(conv) => {
                    let name = &conv.name;
                    let shape = self.filter_shape([conv.in_channels, channels], 1, SCALE_FACTOR);
                    push(format!("{name}.weight"), &shape, conv.parameters.start);
                    push(format!("{name}.bias"), &[channels], conv.parameters.end - channels);
                }
                Layer::MaxPool(_) | Layer::Add => {}
            }
        }
        push("head.weight".into(), &self.filter_shape([self.outputs, self.head_in_channels()], 1, 1), self.head.start);
        push("head.bias".into(), &[self.outputs], self.head.end - self.outputs);
        tensors
    }

    /// The shape of the weights of a convolution with these two numbers of `channels`. Only a 3D network's have a z axis.
    pub fn filter_shape(&self, channels: [usize; 2], depth: usize, side: usize) -> Vec<usize> {
        let kernel = [depth, side, side];
        [&channels, &kernel[3 - self.dimensions..]].concat()
    }

    /// All the tensors of a weights file.
    fn stored_tensors(&self) -> Vec<NamedTensor> {
        let means = self.parameter_count();
        let variances = means + self.moment_count();
        let mut tensors = self.parameter_tensors();
        for (node, block) in self.conv_blocks() {
            for (statistic, start) in [("running_mean", means), ("running_var", variances)] {
                let name = format!("{}.norm.{statistic}", block.name);
                tensors.push(NamedTensor::new(name, &[node.channels], start + block.moments.start));
            }
        }
        tensors
    }

    /// The length of [`Weights::to_flat`].
    fn flat_len(&self) -> usize {
        self.parameter_count() + 2 * self.moment_count()
    }
}

impl Weights {
    /// PyTorch's default initialisation: uniform within ±1 / sqrt(fan-in), and batch norm as the identity.
    pub fn initial(graph: &Graph, seed: Seed) -> Self {
        let mut parameters = vec![0.0; graph.parameter_count()];
        let mut draws = seed.draws();
        let mut fill_uniform = |values: &mut [f32], fan_in: usize| {
            let bound = (fan_in as f64).sqrt().recip();
            values.fill_with(|| draws.within(-bound..bound) as f32);
        };
        // The order of these draws is part of what a seed means.
        for (node, block) in graph.conv_blocks() {
            fill_uniform(&mut parameters[block.filters.clone()], block.in_channels * block.kernel.taps());
            parameters[block.norm.start..][..node.channels].fill(1.0);
        }
        for node in &graph.nodes {
            if let Layer::TransposedConv(conv) = &node.layer {
                // PyTorch takes a transposed convolution's fan-in from its output channels.
                fill_uniform(&mut parameters[conv.parameters.clone()], node.channels * SCALE_FACTOR * SCALE_FACTOR);
            }
        }
        fill_uniform(&mut parameters[graph.head.clone()], graph.head_in_channels());
        Self { parameters, moments: vec![ChannelMoments { mean: 0.0, variance: 1.0 }; graph.moment_count()] }
    }

    /// Copies pretrained weights for fine-tuning. If they lack the head's parameters, the head stays as it is.
    pub fn inherit(&mut self, pretrained: &Self) {
        self.parameters[..pretrained.parameters.len()].copy_from_slice(&pretrained.parameters);
        self.moments.clone_from(&pretrained.moments);
    }

    /// Interpolates linearly towards `other`, which a `fraction` of 1 reaches.
    pub fn lerp(&mut self, other: &Self, fraction: f32) {
        let lerp = |own: &mut f32, other: f32| *own += fraction * (other - *own);
        for (own, &other) in self.parameters.iter_mut().zip(&other.parameters) {
            lerp(own, other);
        }
        for (own, other) in self.moments.iter_mut().zip(&other.moments) {
            lerp(&mut own.mean, other.mean);
            lerp(&mut own.variance, other.variance);
        }
    }

    /// Whether no value is NaN or infinite.
    pub fn is_finite(&self) -> bool {
        self.to_flat().iter().all(|value| value.is_finite())
    }

    /// The parameters, the running means and the running variances, concatenated.
    pub fn to_flat(&self) -> Vec<f32> {
        let means = self.moments.iter().map(|moments| moments.mean);
        let variances = self.moments.iter().map(|moments| moments.variance);
        self.parameters.iter().copied().chain(means).chain(variances).collect()
    }

    /// The inverse of [`to_flat`](Self::to_flat). `None` if the length does not match the graph.
    pub fn from_flat(graph: &Graph, mut values: Vec<f32>) -> Option<Self> {
        if values.len() != graph.flat_len() {
            return None;
        }
        let running = values.split_off(graph.parameter_count());
        let (means, variances) = running.split_at(graph.moment_count());
        let moments = means.iter().zip(variances).map(|(&mean, &variance)| ChannelMoments { mean, variance });
        Some(Self { parameters: values, moments: moments.collect() })
    }

    /// The contents of a safetensors file that PyTorch and candle can load by name.
    pub fn to_safetensors(&self, graph: &Graph) -> Result<Vec<u8>, Error> {
        let values = self.to_flat();
        let mut views = Vec::new();
        for NamedTensor { name, shape, range } in graph.stored_tensors() {
            views.push((name, TensorView::new(Dtype::F32, shape, bytemuck::cast_slice(&values[range]))?));
        }
        Ok(safetensors::serialize(views, None)?)
    }

    /// Reads the contents of a safetensors file. Every tensor of the graph must be there, as finite float32.
    pub fn from_safetensors(graph: &Graph, bytes: &[u8]) -> Result<Self, Error> {
        let file = SafeTensors::deserialize(bytes)?;
        let mut values = vec![0.0; graph.flat_len()];
        for tensor in graph.stored_tensors() {
            let Some(stored) = tensor.read(&file) else {
                return Err(Error::InvalidTensor { name: tensor.name, shape: tensor.shape });
            };
            values[tensor.range].copy_from_slice(&stored);
        }
        Ok(Self::from_flat(graph, values).expect("the length was taken from the graph"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Architecture, NetworkKind};

    fn fusionnet(outputs: usize) -> Graph {
        Architecture::new(NetworkKind::FusionNet, 2, 2, outputs).graph().unwrap()
    }

    #[test]
    fn the_named_tensors_cover_the_parameters_in_order() {
        let graph = fusionnet(3);
        let covered = graph.parameter_tensors().into_iter().flat_map(|tensor| tensor.range);
        assert!(covered.eq(0..graph.parameter_count()));
    }

    #[test]
    fn a_tensor_of_another_shape_or_with_nan_is_named() {
        let graph = fusionnet(3);
        let invalid_tensor = |graph: &Graph, file: &[u8]| match Weights::from_safetensors(graph, file) {
            Err(Error::InvalidTensor { name, .. }) => name,
            other => panic!("{other:?}"),
        };
        let mut weights = Weights::initial(&graph, Seed::new(0));
        assert_eq!(invalid_tensor(&fusionnet(4), &weights.to_safetensors(&graph).unwrap()), "head.weight");
        weights.moments[0].variance = f32::NAN;
        assert_eq!(invalid_tensor(&graph, &weights.to_safetensors(&graph).unwrap()), "down0.enter.norm.running_var");
    }
}
