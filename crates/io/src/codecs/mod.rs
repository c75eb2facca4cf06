//! One reader and writer for each file format. A reader gives what the file states, and interprets nothing.

#[cfg(feature = "dicom")]
pub mod dicom;
#[cfg(any(feature = "metaimage", feature = "nrrd"))]
mod fields;
#[cfg(feature = "metaimage")]
pub mod metaimage;
#[cfg(feature = "nifti")]
pub mod nifti;
#[cfg(feature = "npy")]
pub mod npy;
#[cfg(feature = "nrrd")]
pub mod nrrd;
#[cfg(feature = "png")]
pub mod png;
#[cfg(feature = "tiff")]
pub mod tiff;
