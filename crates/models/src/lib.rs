//! Segmentation networks on candle: recipes, training, run folders and inference.
//!
//! [`Survey`] each case, let [`Settings`] resolve into a [`Plan`], fill two [`SliceSet`]s and finish a [`Trainer`]. The [`Run`]
//! that results is all that a [`Predictor`] needs.

mod batch;
mod bench;
mod check;
mod classes;
mod device;
mod error;
mod executor;
mod hardware;
mod in_place;
mod network;
mod optimiser;
mod predict;
mod preprocessing;
mod recipe;
mod run;
mod survey;
mod train;

pub use bench::{BenchSettings, step_seconds};
pub use check::Check;
pub use classes::{Class, Classes, Role};
pub use device::{Device, ExecutorKind, Precision};
pub use error::{Error, Result};
pub use hardware::{Hardware, Wish};
pub use network::{Architecture, NetworkKind};
pub use predict::{PredictOptions, Predicted, Predictor};
pub use preprocessing::{Domain, Preprocessing};
pub use recipe::{Keep, LossKind, OptimiserKind, Plan, Recipe, Schedule, Settings, Task};
pub use run::{CurvePoint, Run, Summary};
pub use survey::{Survey, fingerprint};
pub use train::{Checkpoint, Event, SliceSet, Trainer};
