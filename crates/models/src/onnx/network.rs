//! One network's layers as ONNX operators. In a 3D graph, a 2D network gets kernels that are one slice deep.

use std::collections::HashMap;

use lungaug_network::{
    ConvBlock, Factors, Graph, IN_PLANE, Layer, NORM_EPSILON, Node, TransposedConv, UNSCALED, Weights,
};

use super::builder::Builder;
use super::proto::Attribute;

/// The logits of normalised `images`, with one channel for each class.
pub fn logits(onnx: &mut Builder, graph: &Graph, weights: &Weights, images: &str) -> String {
    let sizes = HashMap::from([(UNSCALED, onnx.size_of(images))]);
    let mut network = Network { onnx, graph, weights, outputs: Vec::new(), sizes };
    for node in &graph.nodes {
        let output = match &node.layer {
            Layer::ConvBlock(block) if node.inputs.is_empty() => network.conv_block(node, block, images),
            Layer::ConvBlock(block) => {
                let inputs = network.concatenated_inputs(node);
                network.conv_block(node, block, &inputs)
            }
            Layer::MaxPool(factors) => network.max_pool(node, *factors),
            Layer::Add => network.onnx.op("Add", &[&network.outputs[node.inputs[0]], &network.outputs[node.inputs[1]]]),
            Layer::TransposedConv(conv) => network.transposed_conv(node, conv),
        };
        network.outputs.push(output);
    }
    network.head()
}

struct Network<'a> {
    onnx: &'a mut Builder,
    graph: &'a Graph,
    weights: &'a Weights,
    /// The output of each node so far.
    outputs: Vec<String>,
    /// The spatial size at each stride. Upsampling is cropped to it, since pooling rounds odd sizes up.
    sizes: HashMap<Factors, String>,
}

impl Network<'_> {
    fn concatenated_inputs(&mut self, node: &Node) -> String {
        let at_own_size = |&input: &usize| match node.upsampling_from(&self.graph.nodes[input]) {
            UNSCALED => self.outputs[input].clone(),
            factors => {
                let upsampled = self.onnx.upsample(&self.outputs[input], factors);
                self.onnx.crop(&upsampled, None, &self.sizes[&node.stride])
            }
        };
        let inputs: Vec<String> = node.inputs.iter().map(at_own_size).collect();
        self.onnx.concat(&inputs.iter().map(String::as_str).collect::<Vec<_>>(), 1)
    }

    /// Batch norm is folded into the convolution.
    fn conv_block(&mut self, node: &Node, block: &ConvBlock, input: &str) -> String {
        let Weights { parameters, moments } = self.weights;
        let (norm_weights, norm_biases) = parameters[block.norm.clone()].split_at(node.channels);
        let mut filters = parameters[block.filters.clone()].to_vec();
        let mut biases = Vec::new();
        for (channel, filter) in filters.chunks_mut(block.in_channels * block.kernel.taps()).enumerate() {
            let moments = moments[block.moments.start + channel];
            let scale = norm_weights[channel] / (moments.variance + NORM_EPSILON).sqrt();
            for weight in filter {
                *weight *= scale;
            }
            biases.push(norm_biases[channel] - moments.mean * scale);
        }

        let kernel = [block.kernel.depth(), block.kernel.side(), block.kernel.side()];
        let before = self.onnx.spatial(kernel.map(|size| (size - 1) / 2));
        let after = self.onnx.spatial(kernel.map(|size| size / 2));
        let filters = self.onnx.filters([node.channels, block.in_channels], kernel, filters);
        let biases = self.onnx.floats(biases);
        let pads = Attribute::of_ints("pads", &[before, after].concat());
        let convolved = self.onnx.op_with("Conv", &[input, &filters, &biases], [pads]);
        self.onnx.op("Relu", &[&convolved])
    }

    fn max_pool(&mut self, node: &Node, factors: Factors) -> String {
        let factors = self.onnx.spatial(factors);
        // Padding the far side rounds odd sizes up.
        let pads: Vec<usize> = factors.iter().map(|_| 0).chain(factors.iter().map(|factor| factor - 1)).collect();
        let attributes = [
            Attribute::of_ints("kernel_shape", &factors),
            Attribute::of_ints("strides", &factors),
            Attribute::of_ints("pads", &pads),
        ];
        let pooled = self.onnx.op_with("MaxPool", &[&self.outputs[node.inputs[0]]], attributes);
        self.sizes.insert(node.stride, self.onnx.size_of(&pooled));
        pooled
    }

    fn transposed_conv(&mut self, node: &Node, conv: &TransposedConv) -> String {
        let parameters = &self.weights.parameters[conv.parameters.clone()];
        let (filters, biases) = parameters.split_at(parameters.len() - node.channels);
        let filters = self.onnx.filters([conv.in_channels, node.channels], IN_PLANE, filters.to_vec());
        let biases = self.onnx.floats(biases.to_vec());
        let strides = Attribute::of_ints("strides", &self.onnx.spatial(IN_PLANE));
        let input = &self.outputs[node.inputs[0]];
        let upsampled = self.onnx.op_with("ConvTranspose", &[input, &filters, &biases], [strides]);
        self.onnx.crop(&upsampled, None, &self.sizes[&node.stride])
    }

    /// A single logit is the foreground's, and the background gets a logit of 0 before it.
    fn head(self) -> String {
        let Self { onnx, graph, weights, outputs, .. } = self;
        let in_channels = graph.head_in_channels();
        let (filters, biases) = weights.parameters[graph.head.clone()].split_at(graph.outputs * in_channels);
        let added = graph.classes() - graph.outputs;
        let filters = [&vec![0.0; added * in_channels], filters].concat();
        let filters = onnx.filters([graph.classes(), in_channels], [1; 3], filters);
        let biases = onnx.floats([&vec![0.0; added], biases].concat());
        onnx.op("Conv", &[&outputs[outputs.len() - 1], &filters, &biases])
    }
}
