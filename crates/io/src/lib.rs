//! CT images and masks on disk.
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

mod data_type;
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
mod read_options;
mod scan;
mod space;
mod staging;
mod text;

pub use data_type::{DataType, Values};
pub use error::{At, Error, Fault, Result};
pub use format::{Format, ListedSeries, is_hidden, list_series, read, read_segments, write};
pub use image::Image;
pub use labels::{Segment, merge_segments};
pub use lock::FolderLock;
pub use lungaug_core::Warning;
pub use outputs::Outputs;
pub use read_options::{ReadOptions, ToHu, Unlabelled};
pub use scan::{Scan, read_resolved};
pub use space::Space;
pub use text::{csv_text, read_text, unquoted};
