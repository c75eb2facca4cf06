use std::ops::Range;

use lungaug_kernels::{Extent, Kernel};

/// The side of a deconvolution's filters.
pub const UP_SIDE: usize = 2;

/// Blocks in the order they run, then a 1x1 convolution of the last one into logits.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub kernel: Kernel,
    pub nodes: Vec<Node>,
    pub outputs: usize,
    /// The head's place among the parameters: its weights, then its biases. No parameter follows it.
    pub head: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    /// The earlier nodes that it reads.
    pub inputs: Vec<usize>,
    pub channels: usize,
    /// How many poolings lie between the image and this block.
    pub level: usize,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Convolution, batch norm and ReLU of the joined inputs, or of the image if there are none. An input from the
    /// level below is upsampled.
    Unit(Unit),
    /// 2x2 max pooling.
    Pool,
    /// The sum of two inputs.
    Sum,
    /// A 2x2 deconvolution.
    Up {
        name: String,
        /// The place among the parameters of its weights, then its biases.
        weights: Range<usize>,
    },
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub name: String,
    /// The places among the parameters of the filters, and of batch norm's factors and offsets.
    pub filters: Range<usize>,
    pub norm: Range<usize>,
    /// The place among batch norm's moments.
    pub moments: Range<usize>,
}

impl Node {
    /// Its size for images of `extent`. Pooling rounds up, so any size works.
    pub fn extent(&self, extent: Extent) -> Extent {
        let shrink = |size: usize| size.div_ceil(1 << self.level);
        Extent { height: shrink(extent.height), width: shrink(extent.width), channels: self.channels, ..extent }
    }
}

impl Graph {
    pub fn units(&self) -> impl DoubleEndedIterator<Item = (&Node, &Unit)> {
        self.nodes.iter().filter_map(|node| if let Op::Unit(unit) = &node.op { Some((node, unit)) } else { None })
    }

    /// The places of its groups of parameters.
    pub fn tensors(&self) -> impl Iterator<Item = Range<usize>> {
        let places = self.nodes.iter().flat_map(|node| match &node.op {
            Op::Unit(unit) => vec![unit.filters.clone(), unit.norm.clone()],
            Op::Up { weights, .. } => vec![weights.clone()],
            Op::Pool | Op::Sum => Vec::new(),
        });
        places.chain([self.head.clone()])
    }

    pub fn parameter_count(&self) -> usize {
        self.head.end
    }

    pub fn moment_count(&self) -> usize {
        self.units().next_back().map_or(0, |(_, unit)| unit.moments.end)
    }

    /// The channels that the head reads.
    pub fn features(&self) -> usize {
        self.nodes.last().map_or(0, |node| node.channels)
    }

    /// The nodes that read one, in order.
    pub fn readers(&self, index: usize) -> impl DoubleEndedIterator<Item = usize> {
        (index + 1..self.nodes.len()).filter(move |&reader| self.nodes[reader].inputs.contains(&index))
    }

    /// Makes room for parameters ahead of the head.
    fn reserve(&mut self, count: usize) -> Range<usize> {
        let place = self.head.end..self.head.end + count;
        self.head = place.end..place.end;
        place
    }

    fn push(&mut self, op: Op, inputs: &[usize], channels: usize, level: usize) -> usize {
        self.nodes.push(Node { op, inputs: inputs.to_vec(), channels, level });
        self.nodes.len() - 1
    }

    pub fn unit(&mut self, name: String, inputs: &[usize], channels: usize) -> usize {
        let joined: usize = inputs.iter().map(|&input| self.nodes[input].channels).sum();
        let (filters, norm) = (self.reserve(channels * joined.max(1) * self.kernel.taps()), self.reserve(2 * channels));
        let moments = self.moment_count()..self.moment_count() + channels;
        let level = inputs.iter().map(|&input| self.nodes[input].level).min().unwrap_or(0);
        self.push(Op::Unit(Unit { name, filters, norm, moments }), inputs, channels, level)
    }

    pub fn pool(&mut self, input: usize) -> usize {
        self.push(Op::Pool, &[input], self.nodes[input].channels, self.nodes[input].level + 1)
    }

    pub fn sum(&mut self, terms: [usize; 2]) -> usize {
        self.push(Op::Sum, &terms, self.nodes[terms[0]].channels, self.nodes[terms[0]].level)
    }

    pub fn up(&mut self, name: String, input: usize, channels: usize) -> usize {
        let weights = self.reserve((self.nodes[input].channels * UP_SIDE * UP_SIDE + 1) * channels);
        self.push(Op::Up { name, weights }, &[input], channels, self.nodes[input].level - 1)
    }

    pub fn with_head(mut self, outputs: usize) -> Self {
        Self { head: self.reserve(outputs * (self.features() + 1)), outputs, ..self }
    }
}
