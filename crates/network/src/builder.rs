//! Builds a graph layer by layer, and gives each layer its range of the parameters.

use std::ops::Range;

use crate::{ConvBlock, Factors, Graph, IN_PLANE, KernelSize, Layer, Node, SCALE_FACTOR, TransposedConv, UNSCALED};

/// A [`Graph`] under construction. Each method appends a layer and returns its index, for later layers to read.
///
/// Names must be unique, and every layer but the last must be read by a later one.
#[derive(Clone, Debug)]
pub struct GraphBuilder {
    kernel: KernelSize,
    dimensions: usize,
    nodes: Vec<Node>,
    parameter_count: usize,
    moment_count: usize,
}

impl GraphBuilder {
    /// An empty graph whose convolution blocks will have this kernel size. It is 3D if the kernel is.
    pub fn new(kernel: KernelSize) -> Self {
        let dimensions = if kernel.depth() > 1 { 3 } else { 2 };
        Self { kernel, dimensions, nodes: Vec::new(), parameter_count: 0, moment_count: 0 }
    }

    /// Sets the kernel size of the convolution blocks that follow.
    pub fn set_kernel(&mut self, kernel: KernelSize) {
        self.kernel = kernel;
    }

    /// Appends a [`ConvBlock`] at the finest resolution among its inputs. With no inputs, it reads the image.
    pub fn conv_block(&mut self, name: impl Into<String>, inputs: &[usize], channels: usize) -> usize {
        let sources = || inputs.iter().map(|&input| &self.nodes[input]);
        let in_channels = if inputs.is_empty() { 1 } else { sources().map(|source| source.channels).sum() };
        let stride = sources().map(|source| source.stride).min().unwrap_or(UNSCALED);
        let block = ConvBlock {
            name: name.into(),
            kernel: self.kernel,
            in_channels,
            filters: allocate(&mut self.parameter_count, channels * in_channels * self.kernel.taps()),
            norm: allocate(&mut self.parameter_count, 2 * channels),
            moments: allocate(&mut self.moment_count, channels),
        };
        self.push(Node { layer: Layer::ConvBlock(block), inputs: inputs.to_vec(), channels, stride })
    }

    /// Appends max pooling of a convolution block's output, by 1 or 2 along each axis.
    pub fn max_pool(&mut self, input: usize, factors: Factors) -> usize {
        let Node { channels, stride, .. } = self.nodes[input];
        let stride = std::array::from_fn(|axis| stride[axis] * factors[axis]);
        self.push(Node { layer: Layer::MaxPool(factors), inputs: vec![input], channels, stride })
    }

    /// Appends the sum of two outputs of the same shape.
    pub fn add(&mut self, first: usize, second: usize) -> usize {
        let Node { channels, stride, .. } = self.nodes[first];
        self.push(Node { layer: Layer::Add, inputs: vec![first, second], channels, stride })
    }

    /// Appends a [`TransposedConv`], which undoes the halving of one pooling within the slices.
    pub fn transposed_conv(&mut self, name: impl Into<String>, input: usize, channels: usize) -> usize {
        let Node { channels: in_channels, stride, .. } = self.nodes[input];
        let weight_count = in_channels * channels * SCALE_FACTOR * SCALE_FACTOR;
        let parameters = allocate(&mut self.parameter_count, weight_count + channels);
        let layer = Layer::TransposedConv(TransposedConv { name: name.into(), in_channels, parameters });
        let stride = std::array::from_fn(|axis| stride[axis] / IN_PLANE[axis]);
        self.push(Node { layer, inputs: vec![input], channels, stride })
    }

    /// Ends the graph with a head that gives `outputs` logits per pixel from the last layer.
    pub fn finish(mut self, outputs: usize) -> Graph {
        let in_channels = self.nodes.last().map_or(0, |node| node.channels);
        let head = allocate(&mut self.parameter_count, outputs * in_channels + outputs);
        Graph { nodes: self.nodes, outputs, dimensions: self.dimensions, head }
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
