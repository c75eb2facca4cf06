//! The network families, and the sizes that select one network of a family.

use serde::{Deserialize, Serialize};

use crate::{Error, Graph, fusionnet, unet};

/// The most channels that a layer may have.
pub const MAX_CHANNELS: usize = 1024;
/// At this depth a width of 1 reaches [`MAX_CHANNELS`].
const MAX_DEPTH: usize = MAX_CHANNELS.ilog2() as usize;
/// Labels are bytes.
const MAX_OUTPUTS: usize = 255;

lungaug_core::choice! {
    /// A family of networks.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum NetworkKind {
        /// U-Net: two 3x3 convolutions per level, max pooling, nearest upsampling and concatenated skip connections.
        Unet = "unet",
        /// FusionNet: five 4x4 convolutions per level, of which three form a residual block, max pooling, transposed
        /// convolutions and additive skip connections.
        FusionNet = "fusionnet",
    }
}

/// The hyperparameters that define a network's [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// The family.
    pub kind: NetworkKind,
    /// The number of channels at full resolution. Each pooling doubles it.
    pub width: usize,
    /// The number of poolings.
    pub depth: usize,
    /// The number of logits per pixel: one per class, or a single one for the foreground of a binary task.
    pub outputs: usize,
}

impl Architecture {
    /// Builds the graph of layers. Fails if a size is out of range.
    pub fn graph(&self) -> Result<Graph, Error> {
        let Self { kind, width, depth, outputs } = *self;
        let channels_fit = depth <= MAX_DEPTH && (1..=MAX_CHANNELS >> depth).contains(&width);
        if !channels_fit || !(1..=MAX_OUTPUTS).contains(&outputs) {
            return Err(Error::InvalidArchitecture(*self));
        }
        Ok(match kind {
            NetworkKind::Unet => unet::graph(width, depth, outputs),
            NetworkKind::FusionNet => fusionnet::graph(width, depth, outputs),
        })
    }
}
