//! The Perlin-noise mixing of Bae et al. (2018): `perlin_mix`.
//!
//! ```
//! use lungaug_core::{Pipeline, Sample, Seed, Voxels};
//! use lungaug_perlin as _;
//!
//! let roi = |hu: f32, class: u8| Sample::new(Voxels::filled([1, 64, 64], hu))?.with_labels(Voxels::filled([1, 64, 64], class));
//! let pipeline: Pipeline = "perlin_mix(size=20)".parse()?;
//! let mixed = pipeline.apply(roi(-850.0, 1)?, Some(&roi(-600.0, 2)?), Seed::new(7))?.sample;
//! assert_eq!(mixed.labels().unwrap().hard().distinct(), [1, 2]);
//! # Ok::<(), lungaug_core::Error>(())
//! ```

mod mix;
mod simplex;

pub use simplex::{Octaves, simplex_noise};
