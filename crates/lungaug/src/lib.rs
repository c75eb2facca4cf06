//! Augment lung CT, train on it and score the result.
//!
//! This crate is the only dependency that a program needs. It re-exports the other lungaug crates, with each
//! augmentation crate behind a feature of its name, and has each command as one function that reads, computes and
//! writes, such as [`augment`], [`train`], [`evaluate`] and [`quantify`].
//!
//! A pipeline is built from typed steps, like MONAI's `Compose`, or parsed from the text that the command line takes:
//!
//! ```
//! # #[cfg(all(feature = "spectral", feature = "transforms"))] {
//! use lungaug::phantom::{Grid, patient};
//! use lungaug::prelude::*;
//! use lungaug::spectral::Dwt;
//! use lungaug::transforms::{Affine, Elastic, Flip};
//!
//! let pipeline = (Dwt::new() + Flip::new() + Affine::new().degrees(-20.0..20.0) + Elastic::new().p(0.5)).build()?;
//! let parsed: Pipeline = "dwt + flip + affine(degrees=-20..20) + elastic(p=0.5)".parse()?;
//! assert_eq!(pipeline.to_string(), parsed.to_string());
//!
//! // One synthetic slice of 128 x 128 pixels, with its label map.
//! let scan = patient(0, 0, Grid::covering(1, 128)).into_sample();
//! let augmented = pipeline.apply(scan, None, Seed::new(7))?;
//! assert_eq!(augmented.sample.into_arrays2()?.image.dim(), (128, 128));
//! # }
//! # Ok::<(), lungaug::Error>(())
//! ```

mod augmentations;
mod error;
mod progress;
mod workflow;

#[allow(unused_imports, reason = "it is empty when no augmentation crate is enabled")]
pub use augmentations::*;
pub use error::{Error, Result};
pub use lungaug_core::prelude;
pub use progress::{Listener, Progress};
pub use workflow::*;
pub use {
    lungaug_core as core, lungaug_dataset as dataset, lungaug_io as io, lungaug_lung as lung,
    lungaug_metrics as metrics, lungaug_models as models, lungaug_phantom as phantom, lungaug_report as report,
    lungaug_study as study,
};
