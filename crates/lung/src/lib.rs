//! Lung fields and quantification, from images and label maps.
//!
//! ```
//! use lungaug_lung::{Stack, find, measure};
//! use lungaug_phantom::{Grid, patient};
//!
//! let scan = patient(0, 0, Grid::covering(12, 128));
//! let (geometry, sample) = (scan.geometry, scan.into_sample());
//! let lungs = find(&sample, &geometry)?.mask;
//! let measures = measure(&sample, &lungs, &lungs, &[], &Stack::new(lungs.shape(), geometry, &[]))?;
//! assert!(measures.regions[0].ml > Some(1000.0));
//! # Ok::<(), lungaug_lung::Error>(())
//! ```

mod axial;
mod error;
mod fields;
mod measure;
mod outline;
mod plane;

pub use error::{Error, Result};
pub use fields::{Fields, LEFT, RIGHT, find, sides};
pub use measure::{ClassShare, Measures, Region, Stack, cell_votes, measure};
pub use outline::{covers_lungs, is_dark_against_surroundings};

/// Whether a sample's values are HU as they stand.
pub fn is_hu(sample: &lungaug_core::Sample) -> bool {
    sample.scale.calibration == Some([0.0, 1000.0])
}
