//! Samples, the augmentation traits, the registry and pipelines: what every lungaug crate builds on.
//!
//! This crate holds no augmentation. Take them from a crate such as `lungaug-transforms`, or declare your own with
//! [`augmentation!`]. A [`Pipeline`] of them is built from typed steps or parsed from text, and transforms a
//! [`Sample`].
//!
//! ```
//! use lungaug_core::ndarray::array;
//! use lungaug_core::params::Range;
//! use lungaug_core::prelude::*;
//! use lungaug_core::{Draws, Intensity, Result, augmentation};
//!
//! augmentation! {
//!     /// A random shift of the intensities.
//!     #[augmentation(name = "shift", kind = Intensity)]
//!     pub struct Shift {
//!         /// The number that is added to every voxel, drawn uniformly.
//!         #[param(default = "-10..10", min = -1000.0, max = 1000.0, unit = "HU")]
//!         by: Range,
//!     }
//! }
//!
//! impl Intensity for Shift {
//!     type Draw = f32;
//!
//!     fn draw(&self, _: &Sample, draws: &mut Draws) -> Result<f32> {
//!         Ok(draws.within(self.by) as f32)
//!     }
//!
//!     fn apply(&self, by: &f32, sample: &mut Sample) -> Result<()> {
//!         for value in sample.image_mut() {
//!             *value += by;
//!         }
//!         Ok(())
//!     }
//! }
//!
//! let pipeline = (Shift::new().by(5.0) + Shift::new().by(20.0)).build()?;
//! assert_eq!(pipeline.to_string(), "shift(by=5) + shift(by=20)");
//!
//! let image = array![[-1000.0, 0.0], [40.0, -850.0]];
//! let augmented = pipeline.apply(Sample::new(&image)?, None, Seed::new(7))?;
//! assert_eq!(augmented.sample.into_arrays2()?.image, &image + 25.0);
//! # Ok::<(), lungaug_core::Error>(())
//! ```

mod arrays;
mod augmentation;
mod builder;
pub mod components;
mod counted;
mod declare;
mod erased;
mod error;
pub mod filter;
mod frame;
mod geometry;
mod label_scheme;
mod labels;
mod laterality;
pub mod memory;
pub mod morphology;
mod named_mask;
mod normal;
pub mod params;
mod pipeline;
pub mod registry;
mod remedy;
mod sample;
mod scale;
mod seed;
pub mod simd;
mod statistics;
mod usual_names;
mod voxels;
pub mod warp;

pub use arrays::Arrays;
pub use augmentation::{Group, Intensity, Mix, Partners, Prepared, Warp};
pub use builder::{PipelineBuilder, StepBuilder, TypedStep};
pub use counted::counted;
pub use error::{Error, Result, is_typo, nearest_match};
pub use frame::Frame;
pub use geometry::Geometry;
pub use label_scheme::{Class, LabelScheme, Role, same_name};
pub use labels::{Labels, SoftLabels};
pub use laterality::{Laterality, SidedLabels};
pub use named_mask::NamedMask;
pub use normal::Normals;
pub use pipeline::{Augmented, Copies, Inverse, PartnerRecord, Pipeline, Record, StepRecord};
pub use remedy::{HasRemedy, Message, Remedy, Warning};
pub use sample::Sample;
pub use scale::*;
pub use seed::{Draws, Seed};
pub use statistics::{Extremes, Moments};
pub use voxels::{MAX_VOXELS, Shape, Voxels};
pub use {fearless_simd, ndarray};

/// What a program needs to build a pipeline from typed steps and to apply it.
pub mod prelude {
    pub use crate::params::Mm;
    pub use crate::warp::{Border, Interpolation, LabelInterpolation};
    pub use crate::{Pipeline, PipelineBuilder, Sample, Seed, StepBuilder, TypedStep, Voxels};
}

#[doc(hidden)]
pub mod __private {
    pub use crate::builder::StepText;
    pub use crate::erased::Action;
    pub use inventory;
}
