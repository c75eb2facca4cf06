//! Forward and back through a graph, on any [`Backend`], in buffers that last from step to step.

use std::collections::HashMap;

use lungaug_kernels::{Backend, ChannelMoments, Extent, Input, Write};

use crate::batch::Batch;
use crate::network::{Graph, Node, Op, Unit};

pub struct Walk<B: Backend> {
    graph: Graph,
    pub backend: B,
    /// Each node's output.
    maps: Vec<B::Map>,
    gradients: Gradients<B>,
    /// The moments of the last training batch.
    pub moments: Vec<ChannelMoments>,
}

/// A node's gradient lives from its last reader's turn to its own. Then its memory serves another of the same size.
struct Gradients<B: Backend> {
    live: Vec<Option<B::Map>>,
    spare: HashMap<(usize, usize), Vec<B::Map>>,
}

impl<B: Backend> Gradients<B> {
    fn of(&mut self, backend: &B, graph: &Graph, index: usize, extent: Extent) -> (&mut B::Map, Write) {
        let (node, write) = (&graph.nodes[index], if self.live[index].is_some() { Write::Add } else { Write::Replace });
        let map = self.live[index].get_or_insert_with(|| {
            let mut map = self.spare.get_mut(&(node.level, node.channels)).and_then(Vec::pop).unwrap_or_default();
            backend.shape(&mut map, node.extent(extent));
            map
        });
        (map, write)
    }
}

fn inputs<'a, M>(graph: &Graph, maps: &'a [M], node: &Node, unit: &Unit) -> Vec<Input<'a, M>> {
    unit.inputs
        .iter()
        .map(|&input| Input { map: &maps[input], upsampled: graph.nodes[input].level > node.level })
        .collect()
}

impl<B: Backend> Walk<B> {
    pub fn new(graph: Graph, backend: B) -> Self {
        let maps = graph.nodes.iter().map(|_| B::Map::default()).collect();
        let gradients = Gradients { live: graph.nodes.iter().map(|_| None).collect(), spare: HashMap::new() };
        Self { moments: vec![ChannelMoments::default(); graph.moment_count()], graph, backend, maps, gradients }
    }

    /// Leaves the logits in the backend. Batch norm uses the `fixed` moments, or else measures the batch's.
    pub fn forward(&mut self, parameters: &[f32], fixed: Option<&[ChannelMoments]>, batch: &Batch) {
        let Self { graph, backend, maps, moments, .. } = self;
        for (index, node) in graph.nodes.iter().enumerate() {
            let (earlier, later) = maps.split_at_mut(index);
            let out = &mut later[0];
            backend.shape(out, node.extent(batch.extent));
            match &node.op {
                Op::Pool(input) => backend.pool(&earlier[*input], out),
                Op::Unit(unit) => {
                    let filters = &parameters[unit.filters.clone()];
                    if unit.inputs.is_empty() {
                        backend.stem(&batch.images, filters, out);
                    } else {
                        backend.convolve(&inputs(graph, earlier, node, unit), filters, out);
                    }
                    if fixed.is_none() {
                        backend.moments(out, &mut moments[unit.moments.clone()]);
                    }
                    backend.activate(
                        out,
                        &fixed.unwrap_or(moments)[unit.moments.clone()],
                        &parameters[unit.norm.clone()],
                    );
                }
            }
        }
        backend.head(&maps[maps.len() - 1], &parameters[graph.head.clone()]);
    }

    /// The parameters' gradient, once the backend has taken the loss of a forward pass on the batch's own moments.
    pub fn backward(&mut self, parameters: &[f32], batch: &Batch) -> Vec<f32> {
        let Self { graph, backend, maps, gradients, .. } = self;
        let (mut result, last, extent) = (vec![0.0; parameters.len()], maps.len() - 1, batch.extent);
        let (into, _) = gradients.of(backend, graph, last, extent);
        backend.head_gradient(&maps[last], &parameters[graph.head.clone()], into, &mut result[graph.head.clone()]);

        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let mut gradient = gradients.live[index].take().expect("a later node reads each node");
            match &node.op {
                Op::Pool(input) => {
                    let into = gradients.of(backend, graph, *input, extent);
                    backend.pool_gradient(&maps[*input], &gradient, into);
                }
                Op::Unit(unit) => {
                    backend.activation_gradient(&maps[index], &mut gradient, &mut result[unit.norm.clone()]);
                    let (inputs, mut first) = (inputs(graph, maps, node, unit), 0);
                    if inputs.is_empty() {
                        backend.stem_gradient(&batch.images, &gradient, &mut result[unit.filters.clone()]);
                    } else {
                        backend.weight_gradient(&inputs, &gradient, &mut result[unit.filters.clone()]);
                    }
                    for (input, &source) in inputs.iter().zip(&unit.inputs) {
                        let channels = first..first + graph.nodes[source].channels;
                        first = channels.end;
                        let into = gradients.of(backend, graph, source, extent);
                        backend.input_gradient(
                            &gradient,
                            &parameters[unit.filters.clone()],
                            channels,
                            input.upsampled,
                            into,
                        );
                    }
                }
            }
            gradients.spare.entry((node.level, node.channels)).or_default().push(gradient);
        }
        result
    }
}
