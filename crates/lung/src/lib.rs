//! Decides what is lung in a chest CT, and measures it.
//!
//! [`LungMask::of`] gives the mask that `lungaug lungs` writes, and [`quantify`] the figures of `lungaug quantify`. A
//! [`Labelling`] adds the classes of a label map or a model to both. [`find`] and [`measure`] are their plain steps.
//!
//! ```
//! use lungaug_core::Sample;
//! use lungaug_lung::{LungMask, Stack, quantify};
//! use lungaug_phantom::{Grid, patient};
//!
//! let scan = patient(0, 0, Grid::covering(12, 128));
//! let stack = Stack::new(scan.image.shape(), scan.geometry, &[]);
//! let sample = Sample::new(scan.image)?;
//! let lungs = LungMask::of(&sample, &scan.geometry, None)?;
//! let figures = quantify(&sample, &stack, lungs, None, None)?;
//! assert_eq!(figures.regions[1].region, "right");
//! assert!(figures.regions[0].ml > Some(1000.0));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod acquisition;
mod axial;
mod error;
mod fields;
mod findings;
mod labelling;
mod mask;
mod measure;
mod noise;
mod normalisation;
mod orientation;
mod outline;
mod plane;
mod quantification;

pub use acquisition::Acquisition;
pub use error::{Error, Result};
pub use fields::{Fields, LEFT, RIGHT, find, sides};
pub use findings::Finding;
pub use labelling::{Background, Labelling, ModelClasses};
pub use mask::{LungMask, LungSource, MaskQuality};
pub use measure::{
    ClassFigures, LOW_ATTENUATION_HU, Measures, NormalisedDensity, RIND_MM, Region, RegionKind, RegionMap, Stack,
    cell_votes, measure,
};
pub use normalisation::Normalisation;
pub use orientation::{OrientationConflict, check_orientation};
pub use outline::{covers_lungs, is_dark_against_surroundings};
pub use quantification::{Basis, LungSummary, Quantification, quantify, summarise};

/// Whether a sample's values are HU as they stand.
pub fn is_hu(sample: &lungaug_core::Sample) -> bool {
    sample.scale.calibration == Some([0.0, 1000.0])
}
