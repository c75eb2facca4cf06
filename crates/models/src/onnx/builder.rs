//! Builds an ONNX graph over tensors of shape (batch, channels, y, x), with z before y in 3D.
//! A value is known by its name.

use super::proto::{self, Attribute, FLOAT, INT64, Tensor, ValueInfo, signed};

pub const INPUT: &str = "image";
const OUTPUT: &str = "logits";
/// The axes before the spatial ones: batch and channels.
const LEADING_AXES: i32 = 2;

pub struct Builder {
    graph: proto::Graph,
    dimensions: usize,
}

impl Builder {
    /// A graph with 2 or 3 spatial `dimensions`.
    pub fn new(dimensions: usize) -> Self {
        Self { graph: proto::Graph { name: "lungaug".into(), ..proto::Graph::default() }, dimensions }
    }

    /// The graph from [`INPUT`] to `logits`, which has a channel for each of the `classes`.
    pub fn finish(mut self, logits: String, classes: usize) -> proto::Graph {
        let axes = self.spatial(["z", "y", "x"]);
        self.graph.input.push(ValueInfo::images(INPUT, 1, &axes));
        self.graph.output.push(ValueInfo::images(OUTPUT, classes, &axes));
        let rename =
            proto::Node { input: vec![logits], output: OUTPUT.into(), op_type: "Identity".into(), attribute: vec![] };
        self.graph.node.push(rename);
        self.graph
    }

    /// Of values for z, y and x, those of the graph's axes.
    pub fn spatial<T: Copy>(&self, values: [T; 3]) -> Vec<T> {
        values[3 - self.dimensions..].to_vec()
    }

    /// Applies an operator.
    pub fn op(&mut self, op_type: &str, inputs: &[&str]) -> String {
        self.op_with(op_type, inputs, [])
    }

    /// Applies an operator that has attributes.
    pub fn op_with<const N: usize>(&mut self, op_type: &str, inputs: &[&str], attributes: [Attribute; N]) -> String {
        let output = format!("{op_type}_{}", self.graph.node.len());
        self.graph.node.push(proto::Node {
            input: inputs.iter().map(|&name| name.into()).collect(),
            output: output.clone(),
            op_type: op_type.into(),
            attribute: attributes.into(),
        });
        output
    }

    fn constant(&mut self, tensor: Tensor) -> String {
        let name = format!("constant_{}", self.graph.initializer.len());
        self.graph.initializer.push(Tensor { name: name.clone(), ..tensor });
        name
    }

    fn tensor(&mut self, shape: &[usize], values: Vec<f32>) -> String {
        self.constant(Tensor { dims: signed(shape), data_type: FLOAT, float_data: values, ..Tensor::default() })
    }

    pub fn scalar(&mut self, value: f32) -> String {
        self.tensor(&[], vec![value])
    }

    pub fn floats(&mut self, values: Vec<f32>) -> String {
        self.tensor(&[values.len()], values)
    }

    pub fn ints(&mut self, values: &[usize]) -> String {
        let dims = signed(&[values.len()]);
        self.constant(Tensor { dims, data_type: INT64, int64_data: signed(values), ..Tensor::default() })
    }

    /// The weights of a convolution with these two numbers of `channels`, and this `kernel` size along z, y and x.
    pub fn filters(&mut self, channels: [usize; 2], kernel: [usize; 3], values: Vec<f32>) -> String {
        self.tensor(&[&channels[..], &self.spatial(kernel)].concat(), values)
    }

    pub fn concat(&mut self, inputs: &[&str], axis: i32) -> String {
        match inputs {
            [only] => (*only).into(),
            _ => self.op_with("Concat", inputs, [Attribute::of_int("axis", axis)]),
        }
    }

    /// The size of `images` along the spatial axes.
    pub fn size_of(&mut self, images: &str) -> String {
        self.op_with("Shape", &[images], [Attribute::of_int("start", LEADING_AXES)])
    }

    /// `size` times `factors`, rounded, and at least 1.
    pub fn scaled_size(&mut self, size: &str, factors: [f64; 3]) -> String {
        let factors = self.floats(self.spatial(factors.map(|factor| factor as f32)));
        let [half, one] = [0.5, 1.0].map(|value| self.scalar(value));
        let mut size = self.op_with("Cast", &[size], [Attribute::of_int("to", FLOAT)]);
        // `Round` would round halves to even.
        for (op_type, operand) in [("Mul", factors), ("Add", half), ("Max", one)] {
            size = self.op(op_type, &[&size, &operand]);
        }
        let size = self.op("Floor", &[&size]);
        self.op_with("Cast", &[&size], [Attribute::of_int("to", INT64)])
    }

    /// Linear resampling to a spatial `size`, from edge to edge.
    pub fn resize(&mut self, images: &str, size: &str) -> String {
        let leading = self.op_with("Shape", &[images], [Attribute::of_int("end", LEADING_AXES)]);
        let shape = self.concat(&[&leading, size], 0);
        self.op_with("Resize", &[images, "", "", &shape], [Attribute::of_string("mode", "linear")])
    }

    /// Nearest-neighbour upsampling by whole factors.
    pub fn upsample(&mut self, images: &str, factors: [usize; 3]) -> String {
        let scales = self.floats([vec![1.0; 2], self.spatial(factors.map(|factor| factor as f32))].concat());
        let attributes = [
            Attribute::of_string("coordinate_transformation_mode", "asymmetric"),
            Attribute::of_string("nearest_mode", "floor"),
        ];
        self.op_with("Resize", &[images, "", &scales], attributes)
    }

    /// The box from `start`, or from the first voxel, to `end` along the spatial axes.
    pub fn crop(&mut self, images: &str, start: Option<&str>, end: &str) -> String {
        let start = start.map_or_else(|| self.ints(&vec![0; self.dimensions]), String::from);
        let axes = self.ints(&[2, 3, 4][..self.dimensions]);
        self.op("Slice", &[images, &start, end, &axes])
    }
}
