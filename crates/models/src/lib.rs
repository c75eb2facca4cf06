//! Segmentation networks on candle: recipes, training, run folders and inference.
//!
//! [`TrainingData`] reads a data set and plans a training from [`Settings`]. Training it gives a [`Run`], which is all
//! that a [`Predictor`] needs.
//!
//! ```
//! use lungaug_models::{Device, Hardware, Predictor, Settings, TrainingData};
//! # use lungaug_phantom::{Grid, patient};
//! # let folder = tempfile::tempdir()?;
//! # for number in 0..2 {
//! #     let scan = patient(0, number, Grid::covering(2, 48));
//! #     let path = |kind: &str| folder.path().join(format!("{kind}{number}.nii"));
//! #     lungaug_io::write(&path("ct"), &lungaug_io::Values::F32(scan.image), &scan.geometry)?;
//! #     lungaug_io::write(&path("mask"), &lungaug_io::Values::U8(scan.labels), &scan.geometry)?;
//! # }
//! # let index_csv = folder.path().join("index.csv");
//! # std::fs::write(&index_csv, "image,label,split\nct0.nii,mask0.nii,train\nct1.nii,mask1.nii,val\n")?;
//! # let new_scan = patient(0, 2, Grid::covering(2, 48)).into_sample();
//!
//! let mut settings = Settings::load("auto")?;
//! settings.set("steps", 5)?;
//! settings.set("width", 4)?;
//! let data = TrainingData::open(&index_csv, &settings)?;
//!
//! let hardware = Hardware::open(Device::Cpu)?;
//! let run = data.train(&hardware)?;
//! let labels = Predictor::new(&run, &hardware)?.labels(&new_scan, || ())?;
//! assert_eq!(labels.shape(), new_scan.image().shape());
//!
//! // Or take the augmented batches as candle tensors, for a network of your own.
//! for batch in data.batches(&candle_core::Device::Cpu)?.take(2) {
//!     let batch = batch?;
//!     assert_eq!(batch.images.dim(1)?, 1);
//!     assert_eq!(batch.targets.dim(1)?, data.class_count());
//! }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! `examples/custom_network.rs` trains a candle-nn network of its own on such batches.
//!
//! The networks are also ordinary candle-nn modules. [`SegmentationNetwork`] shows how to load a run's weights into one.
//!
//! ```
//! use candle_core::{DType, Device, Tensor};
//! use candle_nn::{ModuleT, VarBuilder, VarMap};
//! use lungaug_models::{Architecture, NetworkKind, SegmentationNetwork};
//!
//! let architecture = Architecture::new(NetworkKind::Unet, 4, 2, 3);
//! let variables = VarMap::new();
//! let network = SegmentationNetwork::new(&architecture, VarBuilder::from_varmap(&variables, DType::F32, &Device::Cpu))?;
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
mod ensemble;
mod error;
mod executor;
mod fingerprint;
mod hardware;
mod network;
mod onnx;
mod optimiser;
mod postprocessing;
mod predict;
mod preprocessing;
mod recipe;
mod run;
mod train;

pub use bench::{BenchSettings, step_seconds};
pub use check::{CHECK_COMMAND, Check, answer_check_request, set_check_program};
pub use classes::Classes;
pub use device::{Device, ExecutorKind};
pub use ensemble::Ensemble;
pub use error::{Error, Result};
pub use fingerprint::*;
pub use hardware::{DeviceRequest, Hardware};
// Cargo.toml says why the empty crate is a dependency even so.
#[cfg(not(feature = "cuda"))]
use lungaug_cuda as _;
pub use lungaug_network::{Architecture, Loss, NetworkKind, Precision};
pub use network::{SegmentationNetwork, segmentation_loss};
pub use postprocessing::{ComponentFilter, Criterion, Postprocessing};
pub use predict::*;
pub use preprocessing::*;
pub use recipe::*;
pub use run::*;
pub use train::*;
