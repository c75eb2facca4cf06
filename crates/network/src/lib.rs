//! Segmentation networks as graphs of layers, independent of any tensor library or device.
//!
//! An [`Architecture`] builds a [`Graph`], whose layers keep their parameters in one flat vector ([`Weights`]). A
//! [`GraphRunner`] computes the forward and backward pass over a [`Backend`]: `lungaug-kernels` implements that trait
//! on the CPU, and `lungaug-cuda` on a GPU.
//!
//! ```
//! use lungaug_core::Seed;
//! use lungaug_network::{Architecture, NetworkKind, Weights};
//!
//! let graph = Architecture::new(NetworkKind::Unet, 8, 2, 3).graph()?;
//! let weights = Weights::initial(&graph, Seed::new(0));
//! assert_eq!(weights.parameters.len(), graph.parameter_count());
//!
//! // Tensors have PyTorch's names and shapes.
//! let first = &graph.parameter_tensors()[0];
//! assert_eq!(first.name, "down0.0.conv.weight");
//! assert_eq!(first.shape, [8, 1, 3, 3]);
//!
//! let file = weights.to_safetensors(&graph)?;
//! assert_eq!(Weights::from_safetensors(&graph, &file)?, weights);
//! # Ok::<(), lungaug_network::Error>(())
//! ```

mod architecture;
mod backend;
mod builder;
mod dry_run;
mod error;
mod fusionnet;
mod graph;
mod runner;
mod step;
mod unet;
mod weights;

pub use architecture::{Architecture, MAX_CHANNELS, MAX_DEPTH, NetworkKind};
pub use backend::{Backend, ConvInput, GradientAccumulator, LayerParameters, Precision, WriteMode};
pub use builder::GraphBuilder;
pub use dry_run::allocated_feature_maps;
pub use error::Error;
pub use graph::{
    ConvBlock, Extent, Factors, Graph, IN_PLANE, KernelSize, Layer, NORM_EPSILON, Node, SCALE_FACTOR, TransposedConv,
    UNSCALED,
};
pub use runner::GraphRunner;
pub use step::{Batch, Inference, Loss, OptimiserStep, Phase, StepOutput};
pub use weights::{ChannelMoments, NamedTensor, Weights};
