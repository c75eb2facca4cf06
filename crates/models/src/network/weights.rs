use std::collections::HashMap;
use std::ops::Range;

use candle_core::{Device, Tensor};
use lungaug_core::Seed;
use lungaug_kernels::ChannelMoments;

use super::{Graph, Op, UP_SIDE};

/// All that a network has learnt.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Weights {
    pub parameters: Vec<f32>,
    /// Batch norm's running moments, which are not trained.
    pub moments: Vec<ChannelMoments>,
}

/// One named tensor of a weights file, as PyTorch would name and shape it.
struct Entry {
    name: String,
    shape: Vec<usize>,
    /// Its place in [`Weights::to_flat`].
    place: Range<usize>,
}

fn entries(graph: &Graph) -> Vec<Entry> {
    let (means, variances) = (graph.parameter_count(), graph.parameter_count() + graph.moment_count());
    let entry = |name: String, shape: &[usize], start: usize| Entry {
        name,
        shape: shape.to_vec(),
        place: start..start + shape.iter().product::<usize>(),
    };
    let mut entries = Vec::new();
    for (node, unit) in graph.units() {
        let (name, channels) = (&unit.name, node.channels);
        let (inputs, side) = (unit.filters.len() / (channels * graph.kernel.taps()), graph.kernel.side());
        entries.extend([
            entry(format!("{name}.conv.weight"), &[channels, inputs, side, side], unit.filters.start),
            entry(format!("{name}.norm.weight"), &[channels], unit.norm.start),
            entry(format!("{name}.norm.bias"), &[channels], unit.norm.start + channels),
            entry(format!("{name}.norm.running_mean"), &[channels], means + unit.moments.start),
            entry(format!("{name}.norm.running_var"), &[channels], variances + unit.moments.start),
        ]);
    }
    for node in &graph.nodes {
        if let Op::Up { name, weights } = &node.op {
            let shape = [graph.nodes[node.inputs[0]].channels, node.channels, UP_SIDE, UP_SIDE];
            entries.push(entry(format!("{name}.weight"), &shape, weights.start));
            entries.push(entry(format!("{name}.bias"), &[node.channels], weights.end - node.channels));
        }
    }
    entries.push(entry("head.weight".into(), &[graph.outputs, graph.features(), 1, 1], graph.head.start));
    entries.push(entry("head.bias".into(), &[graph.outputs], graph.head.end - graph.outputs));
    entries
}

impl Weights {
    /// PyTorch's default: uniform within one over the root of the fan-in. candle's own generator cannot be seeded.
    pub fn initial(graph: &Graph, seed: Seed) -> Self {
        let (mut parameters, mut draws) = (vec![0.0; graph.parameter_count()], seed.draws());
        let mut fill = |values: &mut [f32], fan_in: usize| {
            let bound = (fan_in as f64).sqrt().recip();
            values.fill_with(|| draws.within(-bound..bound) as f32);
        };
        for (node, unit) in graph.units() {
            fill(&mut parameters[unit.filters.clone()], unit.filters.len() / node.channels);
            parameters[unit.norm.start..][..node.channels].fill(1.0);
        }
        for node in &graph.nodes {
            if let Op::Up { weights, .. } = &node.op {
                // PyTorch counts a deconvolution's outputs as its fan-in.
                fill(&mut parameters[weights.clone()], node.channels * UP_SIDE * UP_SIDE);
            }
        }
        fill(&mut parameters[graph.head.clone()], graph.features());
        Self { parameters, moments: vec![ChannelMoments { mean: 0.0, variance: 1.0 }; graph.moment_count()] }
    }

    /// Takes over another network's moments, and its parameters as far as they go.
    pub fn inherit(&mut self, other: &Self) {
        self.parameters[..other.parameters.len()].copy_from_slice(&other.parameters);
        self.moments.clone_from(&other.moments);
    }

    /// Moves this share of the way to `other`.
    pub fn approach(&mut self, other: &Self, share: f32) {
        let approach = |own: &mut f32, other: f32| *own += share * (other - *own);
        self.parameters.iter_mut().zip(&other.parameters).for_each(|(own, &other)| approach(own, other));
        for (own, other) in self.moments.iter_mut().zip(&other.moments) {
            approach(&mut own.mean, other.mean);
            approach(&mut own.variance, other.variance);
        }
    }

    pub fn is_finite(&self) -> bool {
        self.to_flat().iter().all(|value| value.is_finite())
    }

    /// The parameters, the running means and the running variances, end to end.
    pub fn to_flat(&self) -> Vec<f32> {
        let (means, variances) = (self.moments.iter().map(|m| m.mean), self.moments.iter().map(|m| m.variance));
        self.parameters.iter().copied().chain(means).chain(variances).collect()
    }

    pub fn from_flat(graph: &Graph, mut values: Vec<f32>) -> Option<Self> {
        (values.len() == graph.parameter_count() + 2 * graph.moment_count()).then(|| {
            let running = values.split_off(graph.parameter_count());
            let (means, variances) = running.split_at(graph.moment_count());
            let moments = means.iter().zip(variances).map(|(&mean, &variance)| ChannelMoments { mean, variance });
            Self { parameters: values, moments: moments.collect() }
        })
    }

    pub fn to_safetensors(&self, graph: &Graph) -> candle_core::Result<Vec<u8>> {
        let values = self.to_flat();
        let tensor =
            |entry: Entry| Ok((entry.name, Tensor::from_slice(&values[entry.place], entry.shape, &Device::Cpu)?));
        let tensors = entries(graph).into_iter().map(tensor).collect::<candle_core::Result<Vec<_>>>()?;
        Ok(safetensors::serialize(tensors, None)?)
    }

    pub fn from_safetensors(graph: &Graph, bytes: &[u8]) -> Result<Self, String> {
        let tensors: HashMap<_, _> =
            candle_core::safetensors::load_buffer(bytes, &Device::Cpu).map_err(|error| error.to_string())?;
        let mut values = vec![0.0; graph.parameter_count() + 2 * graph.moment_count()];
        for Entry { name, shape, place } in entries(graph) {
            let tensor = tensors.get(&name).filter(|tensor| tensor.dims() == shape);
            let found = tensor.and_then(|tensor| tensor.flatten_all().ok()?.to_vec1::<f32>().ok());
            let found = found.filter(|found| found.iter().all(|value| value.is_finite()));
            values[place]
                .copy_from_slice(&found.ok_or_else(|| format!("it has no finite float32 tensor {name} of {shape:?}"))?);
        }
        Ok(Self::from_flat(graph, values).expect("the length was taken from the graph"))
    }
}
