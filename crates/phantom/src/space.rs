//! Physical space: points, the voxel grid and ellipsoids.

use std::array::from_fn;
use std::ops::Range;

use lungaug_core::Geometry;

/// z, y and x in millimetres from the middle of the chest: towards the head, the back and the patient's left.
pub type Point = [f64; 3];

const FIELD_OF_VIEW_MM: f64 = 360.0;
const LENGTH_MM: f64 = 240.0;

/// The voxel grid that a phantom is sampled on, centred on the chest.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// The number of voxels along z, y and x.
    pub shape: [usize; 3],
    /// The voxel spacing along z, y and x, in millimetres.
    pub spacing: [f64; 3],
}

impl Grid {
    /// `slices` slices of `size` by `size` pixels, spread over the lungs.
    pub fn covering(slices: usize, size: usize) -> Self {
        let pixel = FIELD_OF_VIEW_MM / size as f64;
        Self { shape: [slices, size, size], spacing: [LENGTH_MM / slices as f64, pixel, pixel] }
    }

    /// The position of a voxel's centre.
    pub(crate) fn point(&self, voxel: [usize; 3]) -> Point {
        from_fn(|axis| (voxel[axis] as f64 - (self.shape[axis] as f64 - 1.0) / 2.0) * self.spacing[axis])
    }

    /// The indices along `axis` of the voxels that lie between two coordinates.
    pub(crate) fn indices_between(&self, axis: usize, low_mm: f64, high_mm: f64) -> Range<usize> {
        let index = |mm: f64| mm / self.spacing[axis] + (self.shape[axis] as f64 - 1.0) / 2.0;
        let start = index(low_mm).ceil() as usize;
        let end = (index(high_mm) + 1.0) as usize;
        start..end.min(self.shape[axis])
    }

    pub(crate) fn geometry(&self) -> Geometry {
        let [z, y, x] = self.point([0; 3]);
        let direction = [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]];
        Geometry { spacing: Some(self.spacing), origin: Some([x, y, z]), direction: Some(direction) }
    }
}

/// An ellipsoid whose axes are z, y and x.
#[derive(Clone, Copy)]
pub struct Ellipsoid {
    pub centre: Point,
    pub radii: [f64; 3],
}

impl Ellipsoid {
    /// An elliptic cylinder along z, as an ellipsoid of infinite length.
    pub fn cylinder([centre_y, centre_x]: [f64; 2], [radius_y, radius_x]: [f64; 2]) -> Self {
        Self { centre: [0.0, centre_y, centre_x], radii: [f64::INFINITY, radius_y, radius_x] }
    }

    /// A point's distance from the centre in units of the radii: 0 at the centre and 1 on the surface.
    pub fn relative_radius(&self, point: Point) -> f64 {
        norm(from_fn(|axis| (point[axis] - self.centre[axis]) / self.radii[axis]))
    }

    pub fn contains(&self, point: Point) -> bool {
        self.relative_radius(point) < 1.0
    }
}

/// The Euclidean norm.
pub fn norm(vector: Point) -> f64 {
    vector.iter().map(|component| component * component).sum::<f64>().sqrt()
}
