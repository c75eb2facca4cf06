//! What changes between CT protocols: the reconstruction `kernel`, the `dose` and the `slice_thickness`.
//!
//! These are models in the image domain. They have not been compared with paired scans of one patient.
//!
//! ```
//! use lungaug_core::{Pipeline, Sample, Seed, Voxels};
//! use lungaug_protocol as _;
//!
//! let lung = Sample::new(Voxels::filled([1, 256, 256], -850.0))?;
//! let pipeline: Pipeline = "dose(share=0.5, noise=20)".parse()?;
//! let added = pipeline.apply(lung, None, Seed::new(7))?.sample.moments().std;
//! assert!((added - 20.0).abs() < 1.0);
//! # Ok::<(), lungaug_core::Error>(())
//! ```

mod dose;
mod field_of_view;
mod kernel;
mod slice_thickness;
