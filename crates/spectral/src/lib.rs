//! The spectral augmentations of Kayal et al. (2020): `dct` and `dwt`.
//!
//! ```
//! use lungaug_core::{Pipeline, Sample, Seed, Voxels};
//! use lungaug_spectral as _;
//!
//! let scan = Sample::new(Voxels::from_fn([1, 64, 64], |[_, y, x]| (y * x) as f32 / 4.0 - 1000.0))?;
//! let pipeline: Pipeline = "dwt(eta=0.005, wavelet=db4)".parse()?;
//! for copy in pipeline.copies(&scan, None, 5, Seed::new(7)).iter() {
//!     assert_ne!(copy?.sample.image(), scan.image());
//! }
//! # Ok::<(), lungaug_core::Error>(())
//! ```

pub use lungaug_core as core;

mod basis;
mod dct;
mod dwt;

const CITATION: &str = "Kayal, Dubost, Tiddens and de Bruijne (2020), Spectral data augmentation techniques to quantify \
                        lung pathology from CT-images";
