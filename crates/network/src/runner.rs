//! The forward and backward pass through a graph, on any backend, in buffers that are reused from step to step.

use std::collections::HashMap;
use std::ops::Range;

use crate::{
    Backend, ChannelMoments, ConvInput, Extent, Factors, GradientAccumulator, Graph, Layer, LayerParameters, Node,
    WriteMode,
};

/// Runs a [`Graph`] on a [`Backend`], and owns the activations and their gradients.
///
/// A training step is [`forward`](Self::forward), then the backend's own loss, then [`backward`](Self::backward).
pub struct GraphRunner<B: Backend> {
    graph: Graph,
    /// The backend, which holds the logits and computes the loss.
    pub backend: B,
    /// Each node's output, for as long as it is needed.
    outputs: Vec<Option<B::FeatureMap>>,
    /// The gradient of each node's output, likewise.
    output_gradients: Vec<Option<B::FeatureMap>>,
    pool: BufferPool<B::FeatureMap>,
}

impl<B: Backend> GraphRunner<B> {
    /// Allocates nothing until the first pass.
    pub fn new(graph: Graph, backend: B) -> Self {
        let outputs = graph.nodes.iter().map(|_| None).collect();
        let output_gradients = graph.nodes.iter().map(|_| None).collect();
        Self { graph, backend, outputs, output_gradients, pool: BufferPool(HashMap::new()) }
    }

    /// Computes the logits of `images`, and leaves them in the backend.
    ///
    /// With batch norm's `running` moments this is inference. Without, batch norm uses the batch's own, and the
    /// activations are kept for [`backward`](Self::backward).
    pub fn forward(
        &mut self,
        parameters: &B::Buffer,
        running: Option<&[ChannelMoments]>,
        images: &B::Buffer,
        extent: Extent,
    ) -> Result<(), B::Error> {
        let Self { graph, backend, outputs, output_gradients, pool } = self;
        for (index, node) in graph.nodes.iter().enumerate() {
            pool.release(node, outputs[index].take());
            // A backward pass that failed may have left one.
            pool.release(node, output_gradients[index].take());
        }
        for (index, node) in graph.nodes.iter().enumerate() {
            let mut out = pool.acquire(backend, node, extent);
            let inputs = inputs_of(node, graph, outputs);
            match &node.layer {
                Layer::MaxPool(factors) => backend.max_pool(inputs[0].map, *factors, &mut out)?,
                Layer::Add => backend.add([inputs[0].map, inputs[1].map], &mut out)?,
                Layer::TransposedConv(conv) => {
                    backend.transposed_conv(inputs[0].map, select(parameters, &conv.parameters), &mut out)?;
                }
                Layer::ConvBlock(block) => {
                    let filters = select(parameters, &block.filters);
                    if inputs.is_empty() {
                        backend.stem(images, block.kernel, filters, &mut out)?;
                    } else {
                        backend.conv(&inputs, block.kernel, filters, &mut out)?;
                    }
                    let running = running.map(|moments| &moments[block.moments.clone()]);
                    backend.batch_norm_relu(&mut out, running, select(parameters, &block.norm))?;
                }
            }
            outputs[index] = Some(out);
            for &input in &node.inputs {
                // Inference is done with an output once its last consumer has run.
                if running.is_some() && graph.consumers(input).next_back() == Some(index) {
                    pool.release(&graph.nodes[input], outputs[input].take());
                }
            }
        }
        backend.head(live(&outputs[outputs.len() - 1]), select(parameters, &graph.head))
    }

    /// Writes the parameters' gradient to `gradients`. The backend's loss must have replaced the logits of a training
    /// pass by their gradient.
    pub fn backward(
        &mut self,
        parameters: &B::Buffer,
        images: &B::Buffer,
        extent: Extent,
        gradients: &mut B::Buffer,
    ) -> Result<(), B::Error> {
        self.backward_through_head(parameters, extent, gradients)?;
        for index in (0..self.graph.nodes.len()).rev() {
            let mut out_gradient = self.output_gradients[index].take().expect("every node has a consumer");
            self.backward_to_block_parameters(index, parameters, images, &mut out_gradient, gradients)?;
            // Released first, so that an input's gradient can take its buffer.
            self.pool.release(&self.graph.nodes[index], self.outputs[index].take());
            self.backward_to_inputs(index, parameters, extent, &out_gradient, gradients)?;
            self.pool.release(&self.graph.nodes[index], Some(out_gradient));
        }
        Ok(())
    }

    fn backward_through_head(
        &mut self,
        parameters: &B::Buffer,
        extent: Extent,
        gradients: &mut B::Buffer,
    ) -> Result<(), B::Error> {
        let Self { graph, backend, outputs, output_gradients, pool } = self;
        let last = graph.nodes.len() - 1;
        let accumulator = GradientAccumulator {
            input: live(&outputs[last]),
            gradient: output_gradients[last].insert(pool.acquire(backend, &graph.nodes[last], extent)),
            mode: WriteMode::Overwrite,
            feeds_batch_norm: graph.nodes[last].conv_block().is_some(),
        };
        backend.head_backward(select(parameters, &graph.head), accumulator, gradients)
    }

    /// For a convolution block, takes `out_gradient` back through ReLU and batch norm, and on to the filters.
    fn backward_to_block_parameters(
        &mut self,
        index: usize,
        parameters: &B::Buffer,
        images: &B::Buffer,
        out_gradient: &mut B::FeatureMap,
        gradients: &mut B::Buffer,
    ) -> Result<(), B::Error> {
        let Self { graph, backend, outputs, .. } = self;
        let node = &graph.nodes[index];
        let Some(block) = node.conv_block() else { return Ok(()) };
        let norm = select(parameters, &block.norm);
        backend.batch_norm_relu_backward(live(&outputs[index]), out_gradient, norm, gradients)?;

        let inputs = inputs_of(node, graph, outputs);
        let filters = select(parameters, &block.filters);
        if inputs.is_empty() {
            backend.stem_weight_gradient(images, out_gradient, block.kernel, filters, gradients)
        } else {
            backend.conv_weight_gradient(&inputs, out_gradient, block.kernel, filters, gradients)
        }
    }

    /// Adds a node's contribution to the gradient of each of its inputs.
    fn backward_to_inputs(
        &mut self,
        index: usize,
        parameters: &B::Buffer,
        extent: Extent,
        out_gradient: &B::FeatureMap,
        gradients: &mut B::Buffer,
    ) -> Result<(), B::Error> {
        let Self { graph, backend, outputs, output_gradients, pool } = self;
        let node = &graph.nodes[index];
        let mut first_channel = 0;
        for &input in &node.inputs {
            let source = &graph.nodes[input];
            // The first consumer of the forward pass is the last of the backward pass.
            let is_last_contribution = graph.consumers(input).next() == Some(index);
            let accumulator = GradientAccumulator {
                input: live(&outputs[input]),
                mode: if output_gradients[input].is_some() { WriteMode::Accumulate } else { WriteMode::Overwrite },
                gradient: output_gradients[input].get_or_insert_with(|| pool.acquire(backend, source, extent)),
                feeds_batch_norm: source.conv_block().is_some() && is_last_contribution,
            };
            match &node.layer {
                Layer::MaxPool(factors) => backend.max_pool_backward(out_gradient, *factors, accumulator)?,
                Layer::Add => backend.add_backward(out_gradient, accumulator)?,
                Layer::TransposedConv(conv) => {
                    let weights = select(parameters, &conv.parameters);
                    backend.transposed_conv_backward(out_gradient, weights, accumulator, gradients)?;
                }
                Layer::ConvBlock(block) => {
                    let filters = select(parameters, &block.filters);
                    let upsampling = node.upsampling_from(source);
                    let kernel = block.kernel;
                    backend.conv_input_gradient(
                        out_gradient,
                        kernel,
                        filters,
                        first_channel,
                        upsampling,
                        accumulator,
                    )?;
                }
            }
            first_channel += source.channels;
        }
        Ok(())
    }
}

/// Unused feature maps, by resolution and number of channels. The one released last is reused first, since the processor's
/// cache still holds it.
struct BufferPool<FeatureMap>(HashMap<(Factors, usize), Vec<FeatureMap>>);

impl<FeatureMap: Default> BufferPool<FeatureMap> {
    /// A feature map with the shape of `node`'s output.
    fn acquire(&mut self, backend: &impl Backend<FeatureMap = FeatureMap>, node: &Node, images: Extent) -> FeatureMap {
        let mut map = self.0.get_mut(&(node.stride, node.channels)).and_then(Vec::pop).unwrap_or_default();
        backend.resize(&mut map, node.extent(images));
        map
    }

    fn release(&mut self, node: &Node, map: Option<FeatureMap>) {
        self.0.entry((node.stride, node.channels)).or_default().extend(map);
    }
}

fn live<FeatureMap>(output: &Option<FeatureMap>) -> &FeatureMap {
    output.as_ref().expect("an output is kept until its last use")
}

fn inputs_of<'a, M>(node: &Node, graph: &Graph, outputs: &'a [Option<M>]) -> Vec<ConvInput<'a, M>> {
    let input = |&index: &usize| ConvInput {
        map: live(&outputs[index]),
        upsampling: node.upsampling_from(&graph.nodes[index]),
    };
    node.inputs.iter().map(input).collect()
}

fn select<'a, Buffer: ?Sized>(all: &'a Buffer, range: &Range<usize>) -> LayerParameters<'a, Buffer> {
    LayerParameters { all, range: range.clone() }
}
