//! Assigns contours in patient coordinates to the slices of an image.

use std::collections::BTreeMap;
use std::ops::Range;

use lungaug_core::Geometry;
use lungaug_core::warp::Affine;
use rayon::prelude::*;

use super::another_scan;
use super::fill::{Polygon, fill};
use crate::error::Fault;
use crate::placement::has_position;
use crate::space::{Space, voxel_map};
use crate::vector::{Vector, minus};

/// The vertices of a closed contour, in LPS millimetres. There is at least one.
pub type Contour = Vec<Vector>;

/// How far a contour may lie from a slice of the series that it was drawn on, in slice gaps.
const OWN_SERIES_TOLERANCE: f64 = 0.5;
/// The same for any other image, where position is the only evidence that the two belong together.
const OTHER_IMAGE_TOLERANCE: f64 = 0.35;
/// Contours this many slice gaps apart were drawn on different planes.
const DISTINCT_PLANES: f64 = 0.45;

/// The slices of an image.
pub struct Slices {
    shape: [usize; 3],
    /// From LPS millimetres to the z, y, x of the image's grid.
    to_voxels: Affine,
    /// Each slice's first pixel on that grid. A tilt or uneven gaps move it off the whole numbers.
    origins: Vec<Vector>,
    is_own_series: bool,
}

/// The voxels of one structure.
pub struct Filled {
    /// Ranges of indices into the volume.
    pub runs: Vec<Range<usize>>,
    /// The number of its contours that the image does not wholly hold.
    pub contours_outside: usize,
}

/// A contour on its nearest slice.
struct Placed {
    slice: usize,
    /// Its signed distance from that slice, in slice gaps.
    offset: f64,
    polygon: Polygon,
}

impl Slices {
    pub fn new(shape: [usize; 3], space: &Space, is_own_series: bool) -> Result<Self, Fault> {
        // Contours were drawn where the header puts the image, right or wrong.
        let space = space.in_header();
        let patient =
            Geometry { spacing: Some([1.0; 3]), origin: Some([0.0; 3]), direction: Some(Affine::IDENTITY.linear) };
        let is_placed = space.source.is_some() || has_position(&space.geometry);
        let to_voxels = voxel_map(&patient, &space.geometry).filter(|_| is_placed).ok_or_else(|| {
            Fault::content("its image has no position to place contours by; give the series that it was drawn on")
        })?;
        let origin = |z: usize| space.slice_positions.get(z).map_or([z as f64, 0.0, 0.0], |&mm| to_voxels.point(mm));
        Ok(Self { shape, to_voxels, origins: (0..shape[0]).map(origin).collect(), is_own_series })
    }

    /// The voxels inside the contours of the structure `name`.
    pub fn fill(&self, name: &str, contours: Vec<Contour>) -> Result<Filled, Fault> {
        let [depth, height, width] = self.shape;
        let tolerance = if self.is_own_series { OWN_SERIES_TOLERANCE } else { OTHER_IMAGE_TOLERANCE };
        let mut by_slice = BTreeMap::<usize, Vec<Placed>>::new();
        let mut contours_outside = 0;
        for contour in contours {
            let placed = self.place(contour).ok_or_else(|| other_slices(name, "are not parallel to"))?;
            let is_beyond_stack =
                placed.slice == 0 && placed.offset < -0.5 || placed.slice == depth - 1 && placed.offset > 0.5;
            if placed.offset.abs() <= tolerance {
                contours_outside += usize::from(!self.holds(&placed.polygon));
                by_slice.entry(placed.slice).or_default().push(placed);
            } else if is_beyond_stack || self.is_own_series {
                contours_outside += 1;
            } else {
                return Err(other_slices(name, "lie between"));
            }
        }
        if by_slice.values().any(|contours| lie_on_distinct_planes(contours)) {
            return Err(other_slices(name, "lie closer together than"));
        }
        let drawn: Vec<usize> = by_slice.keys().copied().collect();
        if !self.is_own_series && drawn.len() > 2 && drawn.array_windows().all(|[a, b]| b - a > 1) {
            return Err(other_slices(name, "lie further apart than"));
        }

        let runs = by_slice.into_par_iter().flat_map_iter(|(slice, contours)| {
            let first = slice * height * width;
            let polygons = contours.into_iter().map(|contour| contour.polygon).collect();
            fill(polygons, [height, width]).into_iter().map(move |run| first + run.start..first + run.end)
        });
        Ok(Filled { runs: runs.collect(), contours_outside })
    }

    /// `None` if the contour cuts through several slices.
    fn place(&self, contour: Contour) -> Option<Placed> {
        let points: Vec<Vector> = contour.into_iter().map(|point| self.to_voxels.point(point)).collect();
        let z = points.iter().map(|point| point[0]).sum::<f64>() / points.len() as f64;
        if points.iter().any(|point| (point[0] - z).abs() > OWN_SERIES_TOLERANCE) {
            return None;
        }
        let distance = |slice: &usize| (self.origins[*slice][0] - z).abs();
        let slice = (0..self.origins.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)))?;
        let origin = self.origins[slice];
        let polygon = points.into_iter().map(|point| minus(point, origin)).map(|[_, y, x]| [y, x]).collect();
        Some(Placed { slice, offset: z - origin[0], polygon })
    }

    /// Whether a polygon stays within one pixel of the slice's outermost pixels.
    fn holds(&self, polygon: &Polygon) -> bool {
        let [_, height, width] = self.shape.map(|size| -1.0..=size as f64);
        polygon.iter().all(|[y, x]| height.contains(y) && width.contains(x))
    }
}

fn lie_on_distinct_planes(contours: &[Placed]) -> bool {
    let offsets = || contours.iter().map(|contour| contour.offset);
    offsets().fold(f64::MIN, f64::max) - offsets().fold(f64::MAX, f64::min) > DISTINCT_PLANES
}

fn other_slices(name: &str, relation: &str) -> Fault {
    another_scan(&format!("the contours of `{name}` {relation} the image's slices"))
}
