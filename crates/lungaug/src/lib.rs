//! Augment lung CT, train on it and score the result.
//!
//! This crate links the augmentation crates, each behind a feature, and holds every workflow of the command line as one
//! function that reads, computes and writes.
//!
//! ```
//! use lungaug::core::{Pipeline, Seed};
//! use lungaug::phantom::{Grid, patient};
//!
//! let scan = patient(0, 0, Grid::covering(1, 128)).into_sample();
//! let pipeline: Pipeline = "dwt + flip + affine + elastic".parse()?;
//! let augmented = pipeline.apply(scan, None, Seed::new(7))?;
//! assert_eq!(augmented.record.steps.len(), 4);
//! # Ok::<(), lungaug::Error>(())
//! ```

mod augmentations;
mod error;
mod progress;
mod workflow;

pub use error::{Error, Result};
pub use progress::{Listener, Progress};
pub use workflow::*;
pub use {
    lungaug_core as core, lungaug_dataset as dataset, lungaug_io as io, lungaug_lung as lung,
    lungaug_metrics as metrics, lungaug_models as models, lungaug_phantom as phantom, lungaug_report as report,
    lungaug_study as study,
};
