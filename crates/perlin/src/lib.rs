//! The Perlin-noise mixing of Bae et al. (2018): [`PerlinMix`].
//!
//! ```
//! use lungaug_perlin::PerlinMix;
//! use lungaug_perlin::core::prelude::*;
//!
//! let roi = |hu: f32, class: u8| {
//!     Sample::new(Voxels::filled([1, 64, 64], hu))?.with_labels(Voxels::filled([1, 64, 64], class))
//! };
//! let normal = roi(-850.0, 1)?;
//! let ground_glass = roi(-600.0, 2)?;
//!
//! let pipeline = PerlinMix::new().size(20.0).build()?;
//! let mixed = pipeline.apply(normal, Some(&ground_glass), Seed::new(7))?.sample;
//! assert_eq!(mixed.labels().unwrap().hard().distinct(), [1, 2]);
//! # Ok::<(), lungaug_perlin::core::Error>(())
//! ```

mod mix;
mod simplex;

pub use lungaug_core as core;
pub use mix::PerlinMix;
pub use simplex::{Octaves, simplex_noise};
