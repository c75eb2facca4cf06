//! Networks as graphs of blocks. Each is defined once, and both executors walk it.

mod unet;
mod weights;

use std::ops::Range;

use lungaug_kernels::Extent;
use serde::{Deserialize, Serialize};
pub use weights::Weights;

use crate::{Error, Result};

pub const KERNEL: usize = 3;
const MOST_CHANNELS: usize = 1024;

lungaug_core::choice! {
    /// A family of networks.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum NetworkKind {
        /// Two 3x3 convolutions a level with batch norm and ReLU, max pooling, nearest upsampling and joined skips.
        Unet = "unet",
    }
}

/// All that decides a network's graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// The family.
    pub kind: NetworkKind,
    /// The channels at full resolution. Each pooling doubles them.
    pub width: usize,
    /// The number of poolings.
    pub depth: usize,
    /// The logits of each pixel: one for each class, or one for the second of two.
    pub outputs: usize,
}

impl Architecture {
    pub(crate) fn graph(&self) -> Result<Graph> {
        let Self { width, depth, outputs, .. } = *self;
        if width == 0 || depth > 10 || width > MOST_CHANNELS >> depth || !(1..=255).contains(&outputs) {
            return Err(Error::Setting(format!(
                "a network of width {width} and depth {depth} with {outputs} outputs cannot be built; \
                 keep the width, doubled for each level of depth, from 1 to {MOST_CHANNELS}"
            )));
        }
        Ok(match self.kind {
            NetworkKind::Unet => unet::graph(width, depth, outputs),
        })
    }
}

/// Blocks in the order they run, then a 1x1 convolution of the last one into logits.
#[derive(Clone, Debug, Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub outputs: usize,
    /// The head's place among the parameters: its weights, then its biases.
    pub head: Range<usize>,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub op: Op,
    pub channels: usize,
    /// How many poolings lie between the image and this block.
    pub level: usize,
}

#[derive(Clone, Debug)]
pub enum Op {
    /// Convolution, batch norm and ReLU.
    Unit(Unit),
    /// 2x2 max pooling of an earlier node.
    Pool(usize),
}

#[derive(Clone, Debug)]
pub struct Unit {
    pub name: String,
    /// The earlier nodes whose channels are joined. One from the level below is upsampled. None means the image.
    pub inputs: Vec<usize>,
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

    fn unit(&mut self, name: String, inputs: &[usize], channels: usize) -> usize {
        let joined: usize = inputs.iter().map(|&input| self.nodes[input].channels).sum();
        let start = self.units().next_back().map_or(0, |(_, unit)| unit.norm.end);
        let filters = start..start + channels * joined.max(1) * KERNEL * KERNEL;
        let (norm, moments) =
            (filters.end..filters.end + 2 * channels, self.moment_count()..self.moment_count() + channels);
        let level = inputs.iter().map(|&input| self.nodes[input].level).min().unwrap_or(0);
        self.push(Node {
            op: Op::Unit(Unit { name, inputs: inputs.to_vec(), filters, norm, moments }),
            channels,
            level,
        })
    }

    fn pool(&mut self, input: usize) -> usize {
        self.push(Node {
            op: Op::Pool(input),
            channels: self.nodes[input].channels,
            level: self.nodes[input].level + 1,
        })
    }

    fn push(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    fn with_head(self, outputs: usize) -> Self {
        let start = self.units().next_back().map_or(0, |(_, unit)| unit.norm.end);
        Self { head: start..start + outputs * (self.features() + 1), outputs, ..self }
    }
}
