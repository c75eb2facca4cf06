//! Builds a graph layer by layer, and gives each layer its range of the parameters.

use std::ops::Range;

use crate::{ConvBlock, Graph, KernelSize, Layer, Node, SCALE_FACTOR, TransposedConv};

/// A [`Graph`] under construction. Each method appends a layer and returns its index, for later layers to read.
///
/// Names must be unique, and every layer but the last must be read by a later one.
#[derive(Clone, Debug)]
pub struct GraphBuilder {
    kernel: KernelSize,
    nodes: Vec<Node>,
    parameter_count: usize,
    moment_count: usize,
}

impl GraphBuilder {
    /// An empty graph whose convolution blocks will have this kernel size.
    pub fn new(kernel: KernelSize) -> Self {
        Self { kernel, nodes: Vec::new(), parameter_count: 0, moment_count: 0 }
    }

    /// Appends a [`ConvBlock`] at the finest level among its inputs. With no inputs, it reads the image.
    pub fn conv_block(&mut self, name: impl Into<String>, inputs: &[usize], channels: usize) -> usize {
        let sources = || inputs.iter().map(|&input| &self.nodes[input]);
        let in_channels = if inputs.is_empty() { 1 } else { sources().map(|source| source.channels).sum() };
        let level = sources().map(|source| source.level).min().unwrap_or(0);
        let block = ConvBlock {
            name: name.into(),
            kernel: self.kernel,
            in_channels,
            filters: allocate(&mut self.parameter_count, channels * in_channels * self.kernel.taps()),
            norm: allocate(&mut self.parameter_count, 2 * channels),
            moments: allocate(&mut self.moment_count, channels),
        };
        self.push(Node { layer: Layer::ConvBlock(block), inputs: inputs.to_vec(), channels, level })
    }

    /// Appends 2x2 max pooling of a convolution block's output.
    pub fn max_pool(&mut self, input: usize) -> usize {
        let Node { channels, level, .. } = self.nodes[input];
        self.push(Node { layer: Layer::MaxPool, inputs: vec![input], channels, level: level + 1 })
    }

    /// Appends the sum of two outputs of the same shape.
    pub fn add(&mut self, first: usize, second: usize) -> usize {
        let Node { channels, level, .. } = self.nodes[first];
        self.push(Node { layer: Layer::Add, inputs: vec![first, second], channels, level })
    }

    /// Appends a [`TransposedConv`], which undoes the halving of one pooling.
    pub fn transposed_conv(&mut self, name: impl Into<String>, input: usize, channels: usize) -> usize {
        let Node { channels: in_channels, level, .. } = self.nodes[input];
        let weight_count = in_channels * channels * SCALE_FACTOR * SCALE_FACTOR;
        let parameters = allocate(&mut self.parameter_count, weight_count + channels);
        let layer = Layer::TransposedConv(TransposedConv { name: name.into(), in_channels, parameters });
        self.push(Node { layer, inputs: vec![input], channels, level: level - 1 })
    }

    /// Ends the graph with a head that gives `outputs` logits per pixel from the last layer.
    pub fn finish(mut self, outputs: usize) -> Graph {
        let in_channels = self.nodes.last().map_or(0, |node| node.channels);
        let head = allocate(&mut self.parameter_count, outputs * in_channels + outputs);
        Graph { nodes: self.nodes, outputs, head }
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }
}

/// The next `len` indices after the `used` ones.
fn allocate(used: &mut usize, len: usize) -> Range<usize> {
    let start = *used;
    *used += len;
    start..*used
}
