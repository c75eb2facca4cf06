//! `inspect` on one image: its size, geometry, units and labels.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use lungaug_core::{Moments, UnitSource};
use lungaug_io::{DataType, Image, ReadOptions, Segment, Space, Warning, folder_if_dicomdir};
use serde::Serialize;

use super::inspect_structures::{StructureSetInspection, structure_sets_under};
use crate::Result;

/// With more distinct values than this, an image of whole numbers is not listed as a mask.
const MAX_LISTED_LABELS: usize = 32;

/// What an image file holds.
#[derive(Clone, Debug, Serialize)]
pub struct Inspection {
    /// The file.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub path: PathBuf,
    /// Slices, rows and columns.
    pub shape_zyx: [usize; 3],
    /// The voxel spacing along each axis where it is known.
    pub spacing_zyx_mm: Option<[Option<f64>; 3]>,
    /// The centre of the first voxel.
    pub origin_lps_mm: Option<[f64; 3]>,
    /// Where the array's axes point.
    pub direction_lps: Option<Axes>,
    /// The type that the values are stored in.
    pub dtype: DataType,
    /// `HU` or `stored`.
    pub units: &'static str,
    /// Who says so: the user, the file, or a guess from the values.
    pub units_source: UnitSource,
    /// The minimum of the finite values.
    pub min: Option<f32>,
    /// Their maximum.
    pub max: Option<f32>,
    /// Their mean, without padding.
    pub mean: Option<f32>,
    /// Each label with its number of voxels, if the file looks like a mask.
    pub labels: Option<Vec<(u8, usize)>>,
    /// The named parts of a segmentation.
    pub segments: Vec<Segment>,
    /// The RT structure sets in the folder of a DICOM series.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub structure_sets: Vec<StructureSetInspection>,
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
    let space = shown_space(&image);
    let geometry = space.geometry;
    let has_gap = space.is_even() && space.slice_positions.len() != 1;
    let mut warnings = image.warnings.clone();
    let mut values = Cow::Borrowed(image.voxels.values());
    if let Err(error) = image.voxels.extremes() {
        warnings.push(Warning::new("not_finite", error.to_string()));
        values.to_mut().retain(|value| value.is_finite());
    }
    let extremes = image.finite_extremes();
    let units = image.units();
    Ok(Inspection {
        path: path.to_owned(),
        shape_zyx: image.voxels.shape(),
        spacing_zyx_mm: geometry.spacing.map(|[z, y, x]| [has_gap.then_some(z), Some(y), Some(x)]),
        origin_lps_mm: geometry.origin,
        direction_lps: geometry.direction.map(|[z, y, x]| Axes { x, y, z }),
        dtype: image.element,
        units: if units.is_hu { "HU" } else { "stored" },
        units_source: units.source,
        min: extremes.map(|extremes| extremes.min),
        max: extremes.map(|extremes| extremes.max),
        mean: image.scale().map(|scale| Moments::of(&values, scale.lowest_counted()).mean),
        labels: label_counts(&image, read_options),
        segments: image.segments.clone(),
        structure_sets: structure_sets_under(folder_if_dicomdir(path)),
        slice_positions_lps_mm: space.slice_positions.clone(),
        warnings,
    })
}

/// A binary mask's header is shown even if it is a placeholder: nothing is measured by it, and its image may share it.
fn shown_space(image: &Image) -> &Space {
    let is_binary = || {
        let values = image.voxels.values();
        let foreground = values.iter().find(|&&value| value != 0.0);
        values.contains(&0.0) && foreground.is_some_and(|&one| values.iter().all(|&value| value == 0.0 || value == one))
    };
    if image.space == Space::default() && is_binary() { &image.header_space } else { &image.space }
}

fn label_counts(image: &Image, read_options: &ReadOptions) -> Option<Vec<(u8, usize)>> {
    let histogram = image.labels(read_options).ok()?.histogram();
    let counts: Vec<_> = (0..=u8::MAX).zip(histogram).filter(|(_, count)| *count > 0).collect();
    (counts.len() <= MAX_LISTED_LABELS).then_some(counts)
}
