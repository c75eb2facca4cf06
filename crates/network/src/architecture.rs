//! The network families, and the sizes that select one network of a family.

use serde::{Deserialize, Serialize};

use crate::{Error, Factors, Graph, GraphBuilder, IN_PLANE, KernelSize, SCALE_FACTOR, UNSCALED, fusionnet, unet};

/// The most channels that a layer may have.
pub const MAX_CHANNELS: usize = 1024;
/// At this depth a width of 1 reaches [`MAX_CHANNELS`].
pub const MAX_DEPTH: usize = MAX_CHANNELS.ilog2() as usize;
/// Labels are bytes.
const MAX_OUTPUTS: usize = 255;

lungaug_core::choice! {
    /// A family of networks.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum NetworkKind {
        /// U-Net: two 3x3 convolutions per level, max pooling, nearest upsampling and concatenated skip connections.
        Unet = "unet",
        /// 3D U-Net: the same on volumes, with a kernel size for each level and a pooling factor for each axis.
        Unet3d = "unet3d",
        /// FusionNet: five 4x4 convolutions per level, of which three form a residual block, max pooling, transposed
        /// convolutions and additive skip connections.
        FusionNet = "fusionnet",
    }
}

impl NetworkKind {
    /// 2 for a network of slices, and 3 for one of volumes.
    pub fn dimensions(self) -> usize {
        if self == Self::Unet3d { 3 } else { 2 }
    }
}

/// The hyperparameters that define a network's [`Graph`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Architecture {
    /// The family.
    pub kind: NetworkKind,
    /// The number of channels at full resolution. Each pooling doubles it.
    pub width: usize,
    /// The number of poolings.
    pub depth: usize,
    /// The number of logits per pixel: one per class, or a single one for the foreground of a binary task.
    pub outputs: usize,
    /// For a 3D U-Net, each level's kernel size along z, y and x, from the finest level: `[1, 3, 3]` or `[3, 3, 3]`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_sizes: Vec<[usize; 3]>,
    /// For a 3D U-Net, the factors of each pooling along z, y and x. Each is 1 or 2.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pool_sizes: Vec<Factors>,
}

impl Architecture {
    /// A network of this family. A 3D U-Net gets 3x3x3 kernels and 2x2x2 pooling throughout.
    pub fn new(kind: NetworkKind, width: usize, depth: usize, outputs: usize) -> Self {
        let mut architecture = Self { kind, width, depth, outputs, kernel_sizes: Vec::new(), pool_sizes: Vec::new() };
        // `graph` refuses a greater depth.
        if kind == NetworkKind::Unet3d && depth <= MAX_DEPTH {
            architecture.kernel_sizes = vec![[3; 3]; depth + 1];
            architecture.pool_sizes = vec![[SCALE_FACTOR; 3]; depth];
        }
        architecture
    }

    /// Builds the graph of layers. Fails if a size is out of range.
    pub fn graph(&self) -> Result<Graph, Error> {
        let Self { kind, width, depth, outputs, .. } = *self;
        let channels_fit = depth <= MAX_DEPTH && (1..=MAX_CHANNELS >> depth).contains(&width);
        if !channels_fit || !(1..=MAX_OUTPUTS).contains(&outputs) {
            return Err(Error::InvalidArchitecture { width, depth, outputs });
        }
        Ok(match kind {
            NetworkKind::Unet => {
                let kernels = vec![KernelSize::Three; depth + 1];
                unet::graph(GraphBuilder::new(KernelSize::Three), width, &kernels, &vec![IN_PLANE; depth], outputs)
            }
            NetworkKind::Unet3d => {
                let kernels = self.volume_kernels().ok_or(Error::InvalidLevels { depth })?;
                unet::graph(GraphBuilder::new(KernelSize::ThreeCubed), width, &kernels, &self.pool_sizes, outputs)
            }
            NetworkKind::FusionNet => fusionnet::graph(width, depth, outputs),
        })
    }

    /// The kernels of a 3D U-Net's levels, unless a kernel size or a pooling is missing or unsupported.
    fn volume_kernels(&self) -> Option<Vec<KernelSize>> {
        let is_supported = |factors: &Factors| {
            *factors != UNSCALED && factors.iter().all(|factor| (1..=SCALE_FACTOR).contains(factor))
        };
        let is_complete = self.kernel_sizes.len() == self.depth + 1 && self.pool_sizes.len() == self.depth;
        if !is_complete || !self.pool_sizes.iter().all(is_supported) {
            return None;
        }
        let kernel = |size: &[usize; 3]| match size {
            [1, 3, 3] => Some(KernelSize::Three),
            [3, 3, 3] => Some(KernelSize::ThreeCubed),
            _ => None,
        };
        self.kernel_sizes.iter().map(kernel).collect()
    }
}
