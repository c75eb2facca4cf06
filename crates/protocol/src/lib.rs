//! Augmentations that simulate differences between CT protocols: the reconstruction [`Kernel`], the [`Dose`] and the
//! [`SliceThickness`].
//!
//! These are models in the image domain. The defaults of `kernel` and `dose` are fitted to the noise spectra of two
//! patients, each reconstructed with a soft and a sharp kernel. Nothing has been compared with scans at two doses or two
//! thicknesses.
//!
//! ```
//! use lungaug_protocol::core::prelude::*;
//! use lungaug_protocol::{Dose, SliceThickness};
//!
//! let lung = Sample::new(Voxels::filled([4, 128, 128], -850.0))?.with_spacing([1.0, 0.7, 0.7])?;
//! // Half the dose doubles the variance of the noise, so it adds as much as the scan had.
//! let pipeline = (SliceThickness::new().thickness(Mm(2.0..3.0)) + Dose::new().share(0.5).noise(20.0)).build()?;
//! let added_noise = pipeline.apply(lung, None, Seed::new(7))?.sample.moments().std;
//! assert!((added_noise - 20.0).abs() < 1.0);
//! # Ok::<(), lungaug_protocol::core::Error>(())
//! ```

mod dose;
mod field_of_view;
mod kernel;
mod slice_thickness;

pub use dose::Dose;
pub use kernel::Kernel;
pub use lungaug_core as core;
pub use slice_thickness::SliceThickness;
