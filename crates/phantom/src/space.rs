use std::array::from_fn;

use lungaug_core::Geometry;

/// Millimetres from the middle of the chest: towards the head, the back and the patient's left.
pub type Point = [f64; 3];

const FIELD_OF_VIEW_MM: f64 = 360.0;
const LENGTH_MM: f64 = 240.0;

/// The voxels that a phantom is sampled on, centred on the chest.
#[derive(Clone, Copy, Debug)]
pub struct Grid {
    /// Voxels along z, y and x.
    pub shape: [usize; 3],
    /// Millimetres between them.
    pub spacing: [f64; 3],
}

impl Grid {
    /// `slices` slices of `size` by `size` pixels, spread over the lungs.
    pub fn covering(slices: usize, size: usize) -> Self {
        let pixel = FIELD_OF_VIEW_MM / size as f64;
        Self { shape: [slices, size, size], spacing: [LENGTH_MM / slices as f64, pixel, pixel] }
    }

    pub(crate) fn point(&self, voxel: [usize; 3]) -> Point {
        from_fn(|axis| (voxel[axis] as f64 - (self.shape[axis] as f64 - 1.0) / 2.0) * self.spacing[axis])
    }

    /// The voxels along `axis` that lie between two coordinates.
    pub(crate) fn between(&self, axis: usize, low: f64, high: f64) -> std::ops::Range<usize> {
        let voxel = |mm: f64| mm / self.spacing[axis] + (self.shape[axis] as f64 - 1.0) / 2.0;
        voxel(low).ceil() as usize..((voxel(high) + 1.0) as usize).min(self.shape[axis])
    }

    pub(crate) fn geometry(&self) -> Geometry {
        let [z, y, x] = self.point([0; 3]);
        let direction = [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]];
        Geometry { spacing: Some(self.spacing), origin: Some([x, y, z]), direction: Some(direction) }
    }
}

/// An infinite radius makes it a cylinder.
#[derive(Clone, Copy)]
pub struct Ellipsoid {
    pub centre: Point,
    pub radii: [f64; 3],
}

impl Ellipsoid {
    pub fn column([y, x]: [f64; 2], [depth, width]: [f64; 2]) -> Self {
        Self { centre: [0.0, y, x], radii: [f64::INFINITY, depth, width] }
    }

    /// 0 at the centre and 1 on the surface.
    pub fn reach(&self, point: Point) -> f64 {
        length(from_fn(|axis| (point[axis] - self.centre[axis]) / self.radii[axis]))
    }

    pub fn holds(&self, point: Point) -> bool {
        self.reach(point) < 1.0
    }
}

pub fn length(vector: Point) -> f64 {
    vector.iter().map(|part| part * part).sum::<f64>().sqrt()
}
