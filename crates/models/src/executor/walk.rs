//! Forward and back through a graph, on any [`Backend`], in buffers that last from step to step.

use std::collections::HashMap;
use std::ops::Range;

use lungaug_kernels::{Backend, ChannelMoments, Done, Extent, Input, Sink, Weights, Write};

use crate::network::{Graph, Node, Op};

pub struct Walk<B: Backend> {
    graph: Graph,
    pub backend: B,
    /// Each node's output and its gradient, for as long as they are needed.
    maps: Vec<Option<B::Map>>,
    gradients: Vec<Option<B::Map>>,
    spare: Spare<B::Map>,
}

/// Maps that are done with, by level and channels. The last one in is the first out, since the cache still holds it.
struct Spare<M>(HashMap<(usize, usize), Vec<M>>);

impl<M: Default> Spare<M> {
    fn take(&mut self, backend: &impl Backend<Map = M>, node: &Node, extent: Extent) -> M {
        let mut map = self.0.get_mut(&(node.level, node.channels)).and_then(Vec::pop).unwrap_or_default();
        backend.shape(&mut map, node.extent(extent));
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

fn at<'a, F: ?Sized>(flat: &'a F, place: &Range<usize>) -> Weights<'a, F> {
    Weights { flat, place: place.clone() }
}

impl<B: Backend> Walk<B> {
    pub fn new(graph: Graph, backend: B) -> Self {
        let [maps, gradients] = [(); 2].map(|()| graph.nodes.iter().map(|_| None).collect());
        Self { graph, backend, maps, gradients, spare: Spare(HashMap::new()) }
    }

    /// Leaves the logits in the backend. Without `fixed` moments, the maps are kept for the way back.
    pub fn forward(
        &mut self,
        parameters: &B::Flat,
        fixed: Option<&[ChannelMoments]>,
        images: &B::Flat,
        extent: Extent,
    ) -> Done<B> {
        let Self { graph, backend, maps, spare, .. } = self;
        graph.nodes.iter().zip(&mut *maps).for_each(|(node, map)| spare.give(node, map.take()));
        for (index, node) in graph.nodes.iter().enumerate() {
            let (mut out, inputs) = (spare.take(backend, node, extent), inputs(graph, maps, node));
            match &node.op {
                Op::Pool => backend.pool(inputs[0].map, &mut out)?,
                Op::Sum => backend.sum([inputs[0].map, inputs[1].map], &mut out)?,
                Op::Up { weights, .. } => backend.deconvolve(inputs[0].map, at(parameters, weights), &mut out)?,
                Op::Unit(unit) => {
                    if inputs.is_empty() {
                        backend.stem(images, graph.kernel, at(parameters, &unit.filters), &mut out)?;
                    } else {
                        backend.convolve(&inputs, graph.kernel, at(parameters, &unit.filters), &mut out)?;
                    }
                    let moments = fixed.map(|moments| &moments[unit.moments.clone()]);
                    backend.activate(&mut out, moments, at(parameters, &unit.norm))?;
                }
            }
            maps[index] = Some(out);
            for &input in &node.inputs {
                if fixed.is_some() && graph.readers(input).next_back() == Some(index) {
                    spare.give(&graph.nodes[input], maps[input].take());
                }
            }
        }
        backend.head(live(&maps[maps.len() - 1]), at(parameters, &graph.head))
    }

    /// Writes the parameters' gradient, once the backend has replaced the logits by theirs.
    pub fn backward(
        &mut self,
        parameters: &B::Flat,
        images: &B::Flat,
        extent: Extent,
        result: &mut B::Flat,
    ) -> Done<B> {
        let Self { graph, backend, maps, gradients, spare } = self;
        let last = maps.len() - 1;
        let gradient = gradients[last].insert(spare.take(backend, &graph.nodes[last], extent));
        let completes_activation = matches!(graph.nodes[last].op, Op::Unit(_));
        let sink = Sink { map: live(&maps[last]), gradient, write: Write::Replace, completes_activation };
        backend.head_gradient(at(parameters, &graph.head), sink, result)?;

        for (index, node) in graph.nodes.iter().enumerate().rev() {
            let mut gradient = gradients[index].take().expect("a later node reads each node");
            if let Op::Unit(unit) = &node.op {
                backend.activation_gradient(live(&maps[index]), &mut gradient, at(parameters, &unit.norm), result)?;
                let (inputs, result) = (inputs(graph, maps, node), (&mut *result, unit.filters.clone()));
                if inputs.is_empty() {
                    backend.stem_gradient(images, &gradient, graph.kernel, result)?;
                } else {
                    backend.weight_gradient(&inputs, &gradient, graph.kernel, result)?;
                }
            }
            spare.give(node, maps[index].take());

            let mut first = 0;
            for &input in &node.inputs {
                let source = &graph.nodes[input];
                let sink = Sink {
                    map: live(&maps[input]),
                    write: if gradients[input].is_some() { Write::Add } else { Write::Replace },
                    gradient: gradients[input].get_or_insert_with(|| spare.take(backend, source, extent)),
                    completes_activation: matches!(source.op, Op::Unit(_))
                        && graph.readers(input).next() == Some(index),
                };
                match &node.op {
                    Op::Pool => backend.pool_gradient(&gradient, sink)?,
                    Op::Sum => backend.sum_gradient(&gradient, sink)?,
                    Op::Up { weights, .. } => {
                        backend.deconvolution_gradient(&gradient, at(parameters, weights), sink, result)?
                    }
                    Op::Unit(unit) => {
                        let (filters, upsampled) = (at(parameters, &unit.filters), source.level > node.level);
                        backend.input_gradient(&gradient, graph.kernel, filters, first, upsampled, sink)?;
                    }
                }
                first += source.channels;
            }
            spare.give(node, Some(gradient));
        }
        Ok(())
    }
}
