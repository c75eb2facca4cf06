//! Networks as graphs of blocks. Each is defined once, and both executors walk it.

mod fusionnet;
mod graph;
mod unet;
mod weights;

pub use graph::{Graph, Node, Op, UP_SIDE};
use serde::{Deserialize, Serialize};
pub use weights::Weights;

use crate::{Error, Result};

pub const MOST_CHANNELS: usize = 1024;

lungaug_core::choice! {
    /// A family of networks.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum NetworkKind {
        /// Two 3x3 convolutions a level with batch norm and ReLU, max pooling, nearest upsampling and joined skips.
        Unet = "unet",
        /// Five 4x4 convolutions a level, of which three are residual, max pooling, deconvolution and summed skips.
        FusionNet = "fusionnet",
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
            return Err(Error::setting(format!(
                "a network of width {width} and depth {depth} with {outputs} outputs cannot be built; \
                 keep the width, doubled for each level of depth, from 1 to {MOST_CHANNELS}"
            )));
        }
        Ok(match self.kind {
            NetworkKind::Unet => unet::graph(width, depth, outputs),
            NetworkKind::FusionNet => fusionnet::graph(width, depth, outputs),
        })
    }
}
