//! CT images and masks on disk: DICOM, NIfTI, NRRD, MetaImage, PNG, TIFF and .npy, each behind a cargo feature.
//!
//! Arrays are z, y, x as the file stores them, and positions are LPS millimetres. [`read()`] gives what one file holds.
//! [`Scan::read`] gives an image with its masks on one grid, ready for a pipeline. [`ReadOptions`] state what a file
//! does not, and [`Outputs`] writes files that appear together or not at all.
//!
//! ```
//! # #[cfg(feature = "nifti")] {
//! use lungaug_core::{Geometry, Voxels};
//! use lungaug_io::{DataType, Outputs, ReadOptions, Scan, Values};
//!
//! let folder = tempfile::tempdir()?;
//! let image = Voxels::filled([4, 32, 32], -1000.0);
//! let mask = Voxels::from_fn([4, 32, 32], |[_, _, x]| u8::from(x < 16));
//! let geometry = Geometry { spacing: Some([2.5, 0.7, 0.7]), ..Geometry::default() };
//!
//! let outputs = Outputs::new(folder.path(), false, [])?;
//! let image_path = outputs.image("ct.nii.gz", &Values::lossless(&image, DataType::I16), &geometry)?;
//! let mask_path = outputs.image("mask.nii.gz", &Values::U8(mask), &geometry)?;
//! outputs.commit()?;
//!
//! let scan = Scan::read(&image_path, Some(&mask_path), None, &ReadOptions::default())?;
//! assert_eq!(scan.sample.frame().spacing, Some([2.5, 0.7, 0.7]));
//! assert_eq!(scan.sample.scale.units_per_hu(), Some(1.0));
//! assert!(scan.sample.labels().is_some());
//! # }
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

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

mod codecs;
mod data_type;
mod error;
mod format;
mod gzip;
mod image;
mod labels;
mod lock;
mod mask;
mod new_folders;
mod orientation;
mod outputs;
mod placement;
mod points;
mod raw;
mod read;
mod read_options;
mod resolve_space;
mod scan;
mod segmentation;
mod segments;
mod source;
mod space;
mod staging;
mod structure_set;
mod text;
mod units;
mod values;
mod vector;
mod write;

pub use data_type::DataType;
pub use error::{At, Error, Fault, Result};
pub use format::{Format, folder_if_dicomdir, is_hidden};
pub use image::Image;
pub use lock::FolderLock;
pub use lungaug_core::Warning;
pub use mask::{Mask, PlacedMask};
pub use orientation::Orientation;
pub use outputs::Outputs;
pub use points::{Point, is_point_list, read_points};
pub use read::{ListedSeries, VALUES_ROUNDED, data_file, list_series, read, read_exact, read_grid, read_segments};
pub use read_options::{MaskOrder, ReadOptions, Spacing, ToHu, Unlabelled};
pub use scan::{Scan, read_resolved};
pub use segmentation::{Segmentation, SegmentationFormat};
pub use segments::{Segment, merge_segments};
pub use source::SeriesUids;
pub use space::Space;
pub use structure_set::{ListedStructure, StructureSet};
pub use text::{csv_text, read_text, unquoted};
pub use values::Values;
pub use write::write;
