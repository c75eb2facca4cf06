//! Segmentation networks on candle: recipes, training, run folders and inference.
//!
//! To train, take the [`CaseFingerprint`] of each case, resolve [`Settings`] into a [`Plan`], fill a [`SliceSet`] each
//! for training and validation, and finish a [`Trainer`]. The resulting [`Run`] is all that a [`Predictor`] needs.
//!
//! The networks are also ordinary candle-nn modules. [`SegmentationNetwork`] shows how to load a run's weights into one.
//!
//! ```
//! use candle_core::{DType, Device, Tensor};
//! use candle_nn::{ModuleT, VarBuilder, VarMap};
//! use lungaug_models::{Architecture, NetworkKind, SegmentationNetwork};
//!
//! let architecture = Architecture { kind: NetworkKind::Unet, width: 4, depth: 2, outputs: 3 };
//! let variables = VarMap::new();
//! let network = SegmentationNetwork::new(architecture, VarBuilder::from_varmap(&variables, DType::F32, &Device::Cpu))?;
//!
//! let images = Tensor::zeros((2, 1, 30, 45), DType::F32, &Device::Cpu)?;
//! let logits = network.forward_t(&images, false)?;
//! assert_eq!(logits.dims(), [2, 3, 30, 45]);
//! # Ok::<(), candle_core::Error>(())
//! ```

mod batch;
mod bench;
mod check;
mod classes;
mod device;
mod error;
mod executor;
mod fingerprint;
mod hardware;
mod network;
mod optimiser;
mod predict;
mod preprocessing;
mod recipe;
mod run;
mod train;

pub use bench::{BenchSettings, step_seconds};
pub use check::Check;
pub use classes::Classes;
pub use device::{Device, ExecutorKind};
pub use error::{Error, Result};
pub use fingerprint::*;
pub use hardware::{DeviceRequest, Hardware};
pub use lungaug_network::{Architecture, Loss, NetworkKind, Precision};
pub use network::{SegmentationNetwork, segmentation_loss};
pub use predict::*;
pub use preprocessing::*;
pub use recipe::*;
pub use run::*;
pub use train::*;
