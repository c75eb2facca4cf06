//! The spectral augmentations of Kayal et al. (2020): noise on the coefficients of the [`Dct`] and of the [`Dwt`].
//!
//! ```
//! use lungaug_spectral::core::prelude::*;
//! use lungaug_spectral::{Dwt, Wavelet};
//!
//! let scan = Sample::new(Voxels::from_fn([1, 64, 64], |[_, y, x]| (y * x) as f32 / 4.0 - 1000.0))?;
//! let pipeline = Dwt::new().eta(0.005).wavelet(Wavelet::Db4).build()?;
//! for copy in pipeline.copies(&scan, None, 5, Seed::new(7)).iter() {
//!     assert_ne!(copy?.sample.image(), scan.image());
//! }
//! # Ok::<(), lungaug_spectral::core::Error>(())
//! ```

mod basis;
mod dct;
mod dwt;

pub use dct::Dct;
pub use dwt::{Bands, Dwt, Wavelet};
pub use lungaug_core as core;
