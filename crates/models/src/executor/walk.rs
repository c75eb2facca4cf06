//! Forward and back through a graph, on any [`Backend`], in buffers that last from step to step.

use std::collections::HashMap;

use lungaug_kernels::{Backend, ChannelMoments, Filters, Input, Sink, Write};

use crate::batch::Batch;
use crate::network::{Graph, Node, Op};

pub struct Walk<B: Backend> {
    graph: Graph,
    pub backend: B,
    /// Each node's output and its gradient, for as long as they are needed.
    maps: Vec<Option<B::Map>>,
    gradients: Vec<Option<B::Map>>,
    spare: Spare<B::Map>,
    /// The moments of the last training batch.
    pub moments: Vec<ChannelMoments>,
}

/// Maps that are done with, by level and channels. The last one in is the first out, since the cache still holds it.
struct Spare<M>(HashMap<(usize, usize), Vec<M>>);

impl<M: Default> Spare<M> {
    fn take(&mut self, backend: &impl Backend<Map = M>, node: &Node, batch: &Batch) -> M {
        let mut map = self.0.get_mut(&(node.level, node.channels)).and_then(Vec::pop).unwrap_or_default();
        backend.shape(&mut map, node.extent(batch.extent));
        map
    }

    fn give(&mut self, node: &Node, map: Option<M>) {
        self.0.entry((node.level, node.channels)).or_default().extend(map);
    }
}

fn live<M>(map: &Option<M>) -> &M {
    map.as_ref().expect("a map lives until its last use")
}

fn inputs<'a, M>(graph: &Graph, maps: &'a [Option<M>], node: &Node) -> Vec<Input<'a, M>> {
    let input = |&index: &usize| Input { map: live(&maps[index]), upsampled: graph.nodes[index].level > node.level };
    node.inputs.iter().map(input).collect()
}

impl<B: Backend> Walk<B> {
    pub fn new(graph: Graph, backend: B) -> Self {
        let [maps, gradients] = [(); 2].map(|()| graph.nodes.iter().map(|_| None).collect());
        let moments = vec![ChannelMoments::default(); graph.moment_count()];
        Self { graph, backend, maps, gradients, spare: Spare(HashMap::new()), moments }
    }

    /// Leaves the logits in the backend. Batch norm uses the `fixed` moments. Without them it measures the batch's, and
    /// the maps are kept for [`backward`](Self::backward).
    pub fn forward(&mut self, parameters: &[f32], fixed: Option<&[ChannelMoments]>, batch: &Batch) {
        let Self { graph, backend, maps, spare, moments, .. } = self;
        graph.nodes.iter().zip(&mut *maps).for_each(|(node, map)| spare.give(node, map.take()));
        for (index, node) in graph.nodes.iter().enumerate() {
            let (mut out, inputs) = (spare.take(backend, node, batch), inputs(graph, maps, node));
            match &node.op {
                Op::Pool => backend.pool(inputs[0].map, &mut out),
                Op::Sum => backend.sum([inputs[0].map, inputs[1].map], &mut out),
                Op::Up { weights, .. } => backend.deconvolve(inputs[0].map, &parameters[weights.clone()], &mut out),
                Op::Unit(unit) => {
                    let filters = Filters { kernel: graph.kernel, weights: &parameters[unit.filters.clone()] };
                    if inputs.is_empty() {
                        backend.stem(&batch.images, filters, &mut out);
                    } else {
                        backend.convolve(&inputs, filters, &mut out);
                    }
                    if fixed.is_none() {
                        backend.moments(&out, &mut moments[unit.moments.clone()]);
                    }
                    let moments = &fixed.unwrap_or(moments)[unit.moments.clone()];
                    backend.activate(&mut out, moments, &parameters[unit.norm.clone()]);
                }
            }
            maps[index] = Some(out);
            for &input in &node.inputs {
                if fixed.is_some() && graph.readers(input).next_back() == Some(index) {
                    spare.give(&graph.nodes[input], maps[input].take());
                }
            }
        }
        backend.head(live(&maps[maps.len() - 1]), &parameters[graph.head.clone()]);
    }

    /// The parameters' gradient, once the backend has taken the loss of a forward pass on the batch's own moments.
    pub fn backward(&mut self, parameters: &[f32], batch: &Batch, result: &mut [f32]) {
        let Self { graph, backend, maps, gradients, spare, .. } = self;
        let last = maps.len() - 1;
        let gradient = gradients[last].insert(spare.take(backend, &graph.nodes[last], batch));
        let sink = Sink { map: live(&maps[last]), gradient, write: Write::Replace, completes_activation: true };
        backend.head_gradient(&parameters[graph.head.clone()], sink, &mut result[graph.head.clone()]);

        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let mut gradient = gradients[index].take().expect("a later node reads each node");
            if let Op::Unit(unit) = &node.op {
                backend.activation_gradient(live(&maps[index]), &mut gradient, &mut result[unit.norm.clone()]);
                let (inputs, result) = (inputs(graph, maps, node), &mut result[unit.filters.clone()]);
                if inputs.is_empty() {
                    backend.stem_gradient(&batch.images, &gradient, graph.kernel, result);
                } else {
                    backend.weight_gradient(&inputs, &gradient, graph.kernel, result);
                }
            }
            spare.give(node, maps[index].take());

            let mut first = 0;
            for &input in &node.inputs {
                let source = &graph.nodes[input];
                let sink = Sink {
                    map: live(&maps[input]),
                    write: if gradients[input].is_some() { Write::Add } else { Write::Replace },
                    gradient: gradients[input].get_or_insert_with(|| spare.take(backend, source, batch)),
                    completes_activation: matches!(source.op, Op::Unit(_))
                        && graph.readers(input).next() == Some(index),
                };
                match &node.op {
                    Op::Pool => backend.pool_gradient(&gradient, sink),
                    Op::Sum => backend.sum_gradient(&gradient, sink),
                    Op::Up { weights, .. } => {
                        let result = &mut result[weights.clone()];
                        backend.deconvolution_gradient(&gradient, &parameters[weights.clone()], sink, result);
                    }
                    Op::Unit(unit) => {
                        let filters = Filters { kernel: graph.kernel, weights: &parameters[unit.filters.clone()] };
                        let channels = first..first + source.channels;
                        backend.input_gradient(&gradient, filters, channels, source.level > node.level, sink);
                    }
                }
                first += source.channels;
            }
            spare.give(node, Some(gradient));
        }
    }
}
