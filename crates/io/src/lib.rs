//! CT images, masks and data sets on disk.
//!
//! Arrays are z, y, x as the file stores them, and positions are LPS millimetres. What a file cannot say for certain
//! is an error or a [`Warning`], never a guess. Each format is a cargo feature.

// Each format uses its own part of the shared helpers.
#![cfg_attr(
    not(all(
        feature = "dicom",
        feature = "metaimage",
        feature = "nifti",
        feature = "npy",
        feature = "nrrd",
        feature = "png",
        feature = "tiff"
    )),
    allow(unused)
)]

mod cohort;
mod dataset;
mod element;
mod error;
mod format;
mod gzip;
mod image;
mod labels;
mod lock;
mod new_folders;
mod outputs;
mod placement;
mod raw;
mod reading;
mod scan;
mod space;
mod staging;
mod text;

pub use cohort::{Cohort, Member};
pub use dataset::{Case, DataSet, Layout, Roi, Split, Target, draft};
pub use element::{Element, Values};
pub use error::{Error, Fault, Result};
pub use format::{Format, read, write};
pub use image::{Image, Warning};
pub use labels::{Segment, UNLABELLED};
pub use lock::FolderLock;
pub use outputs::Outputs;
pub use reading::{Reading, ToHu, Unlabelled};
pub use scan::{Scan, read_resolved};
pub use space::Space;
pub use text::{csv_text, read_text};
