//! The CPU backend of `lungaug-network`: every layer's forward and backward pass, the loss and the optimiser's step,
//! with SIMD and threads. It does not use candle.
//!
//! The order of every sum depends on shapes alone, so results are identical to the bit for any number of threads.
//!
//! ```
//! use lungaug_core::Seed;
//! use lungaug_kernels::CpuBackend;
//! use lungaug_network::{Architecture, Extent, GraphRunner, Loss, NetworkKind, Weights};
//!
//! let graph = Architecture::new(NetworkKind::Unet, 4, 1, 1).graph()?;
//! let mut parameters = Weights::initial(&graph, Seed::new(0)).parameters;
//! let mut gradient = vec![0.0; parameters.len()];
//! let mut runner = GraphRunner::new(graph, CpuBackend::default());
//!
//! // One image whose lower half is bright, and is the foreground. Targets have a plane for each class.
//! let extent = Extent::images(1, 8, 8);
//! let image = [[0.0; 32], [1.0; 32]].concat();
//! let targets = [[1.0; 32], [0.0; 32], [0.0; 32], [1.0; 32]].concat();
//!
//! let mut losses = Vec::new();
//! for _ in 0..20 {
//!     runner.forward(&parameters, None, &image, extent)?;
//!     losses.push(runner.backend.loss(Loss { cross_entropy: 1.0, dice: 1.0 }, &targets));
//!     runner.backward(&parameters, &image, extent, &mut gradient)?;
//!     for (parameter, gradient) in parameters.iter_mut().zip(&gradient) {
//!         *parameter -= 0.1 * gradient;
//!     }
//! }
//! assert!(losses[19] < losses[0] / 2.0);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Terms used in the source
//!
//! A *line* is one SIMD vector of 16 floats, which is also one cache line. A *block* is 16 consecutive channels, so a
//! pixel of a feature map is one line per block. A *job* is the part of a pass that one thread takes at a time.

mod add;
mod backend;
mod batch_norm;
mod features;
mod head;
mod jobs;
mod loss;
mod optimiser;
mod pool;
mod prefetch;
mod product;
mod stem;
mod transposed_conv;
mod winograd;

pub use backend::CpuBackend;
pub use optimiser::OptimiserState;
