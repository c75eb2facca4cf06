use std::path::{Path, PathBuf};

use lungaug_core::{Extremes, Moments, Scale};
use lungaug_io::{DataType, ReadOptions, Segment, Warning};
use serde::Serialize;

use crate::Result;

/// With more distinct values than this, an image of whole numbers is not listed as a mask.
const MOST_LISTED_LABELS: usize = 32;

/// What an image file holds.
#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    /// The file.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub path: PathBuf,
    /// Slices, rows and columns.
    pub shape_zyx: [usize; 3],
    /// The distance between them, where the file states it.
    pub spacing_zyx_mm: Option<[Option<f64>; 3]>,
    /// The centre of the first voxel.
    pub origin_lps_mm: Option<[f64; 3]>,
    /// Where the array's axes point.
    pub direction_lps: Option<Axes>,
    /// The type that the values are stored in.
    pub dtype: DataType,
    /// `HU` or `stored`.
    pub units: &'static str,
    /// The least finite value.
    pub min: Option<f32>,
    /// The greatest.
    pub max: Option<f32>,
    /// Their mean, without padding.
    pub mean: Option<f32>,
    /// Each label with its voxels, if the file looks like a mask.
    pub labels: Option<Vec<(u8, usize)>>,
    /// The named parts of a segmentation.
    pub segments: Vec<Segment>,
    /// The first pixel of each slice, where the file gives each its own position.
    pub slice_positions_lps_mm: Vec<[f64; 3]>,
    /// What a user should know before trusting it.
    pub warnings: Vec<Warning>,
}

/// The unit vectors of an array's axes, in LPS.
#[derive(Clone, Copy, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Axes {
    pub x: [f64; 3],
    pub y: [f64; 3],
    pub z: [f64; 3],
}

/// Describes an image file or a DICOM series.
pub fn inspect(path: &Path, read_options: &ReadOptions) -> Result<Inspection> {
    let image = lungaug_io::read(path, read_options)?;
    let geometry = image.space.geometry;
    let has_gap = image.space.is_even() && image.space.slice_positions.len() != 1;
    let (mut warnings, mut values) = (image.warnings.clone(), image.voxels.values());
    let finite: Vec<f32>;
    if let Err(error) = image.voxels.extremes() {
        warnings.push(Warning::new("not_finite", error.to_string()));
        finite = values.iter().copied().filter(|value| value.is_finite()).collect();
        values = &finite;
    }
    let extremes = Extremes::of(values);
    let scale = extremes.map(|extremes| Scale::resolve(extremes, image.is_hu));
    let counts = image
        .labels(read_options)
        .ok()
        .map(|labels| (0..=u8::MAX).zip(labels.histogram()).filter(|(_, count)| *count > 0).collect::<Vec<_>>());
    Ok(Inspection {
        path: path.to_owned(),
        shape_zyx: image.voxels.shape(),
        spacing_zyx_mm: geometry.spacing.map(|[z, y, x]| [has_gap.then_some(z), Some(y), Some(x)]),
        origin_lps_mm: geometry.origin,
        direction_lps: geometry.direction.map(|[z, y, x]| Axes { x, y, z }),
        dtype: image.element,
        units: if scale.is_some_and(|scale| scale.calibration.is_some()) { "HU" } else { "stored" },
        min: extremes.map(|extremes| extremes.min),
        max: extremes.map(|extremes| extremes.max),
        mean: scale.map(|scale| Moments::of(values, scale.lowest_counted()).mean),
        labels: counts.filter(|counts| counts.len() <= MOST_LISTED_LABELS),
        segments: image.segments.clone(),
        slice_positions_lps_mm: image.space.slice_positions.clone(),
        warnings,
    })
}
