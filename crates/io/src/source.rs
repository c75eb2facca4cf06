//! The DICOM series that a grid was read from, which structure sets and segmentations refer to.

use std::path::PathBuf;

/// The UIDs by which other DICOM objects refer to a series. One that is unknown is empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SeriesUids {
    pub(crate) series: String,
    pub(crate) frame_of_reference: String,
}

/// A series, with its slices in the order of the grid.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceSeries {
    pub uids: SeriesUids,
    pub shape: [usize; 3],
    pub slices: Vec<SourceSlice>,
    pub thickness_mm: Option<f64>,
    pub kernel: String,
}

/// The DICOM instance that holds one slice.
#[derive(Clone, Debug, PartialEq)]
pub struct SourceSlice {
    pub path: PathBuf,
    pub class_uid: String,
    pub instance_uid: String,
    /// Its frame's number, from 1, in a multi-frame instance.
    pub frame_number: Option<usize>,
}
