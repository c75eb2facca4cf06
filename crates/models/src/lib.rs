//! Segmentation networks on candle: recipes, training, run folders and inference.
//!
//! [`CaseFingerprint`] each case, let [`Settings`] resolve into a [`Plan`], fill two [`SliceSet`]s and finish a [`Trainer`]. The [`Run`]
//! that results is all that a [`Predictor`] needs.

mod batch;
mod bench;
mod check;
mod classes;
mod device;
mod error;
mod executor;
mod fingerprint;
mod hardware;
mod in_place;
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
pub use device::{Device, ExecutorKind, Precision};
pub use error::{Error, Result};
pub use fingerprint::*;
pub use hardware::{DeviceRequest, Hardware};
pub use network::{Architecture, NetworkKind};
pub use predict::*;
pub use preprocessing::*;
pub use recipe::*;
pub use run::*;
pub use train::*;
