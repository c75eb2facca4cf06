//! Where the voxels of an image lie.

use std::array::from_fn;

use lungaug_core::Geometry;

use crate::{Fault, Warning};

/// Gaps that differ by less than this share, or this many millimetres, are rounding in the headers.
const GAP_TOLERANCE: f64 = 0.02;
const TILT_TOLERANCE_DEGREES: f64 = 0.1;

/// A grid, with each slice's own position where the file gives one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Space {
    /// For a stack of positioned slices, z is their normal and its spacing is the mean gap along it.
    pub geometry: Geometry,
    /// The first pixel of each slice, or nothing.
    pub slice_positions: Vec<[f64; 3]>,
}

impl From<Geometry> for Space {
    fn from(geometry: Geometry) -> Self {
        Self { geometry, slice_positions: Vec::new() }
    }
}

impl Space {
    /// A grid from the LPS steps of its z, y and x axes.
    pub(crate) fn from_steps(steps: [[f64; 3]; 3], origin: Option<[f64; 3]>) -> Result<Self, Fault> {
        let spacing = steps.map(length);
        let direction: [[f64; 3]; 3] = from_fn(|axis| steps[axis].map(|part| part / spacing[axis] + 0.0));
        let volume = dot(direction[0], cross(direction[1], direction[2])).abs();
        if !(volume > 1e-3
            && spacing.iter().all(|mm| (1e-6..=1e6).contains(mm))
            && origin.iter().flatten().all(|mm| mm.is_finite()))
        {
            return Err(Fault::damaged("its axes do not span a volume"));
        }
        Ok(Geometry {
            spacing: Some(spacing),
            origin: origin.map(|origin| origin.map(|mm| mm + 0.0)),
            direction: Some(direction),
        }
        .into())
    }

    /// The distances between neighbouring slices along their normal, where each has a position.
    pub fn gaps(&self) -> Vec<f64> {
        let normal = self.geometry.direction.unwrap_or_default()[0];
        self.slice_positions.windows(2).map(|pair| dot(minus(pair[1], pair[0]), normal)).collect()
    }

    /// Whether one step leads from each slice to the next.
    pub fn is_even(&self) -> bool {
        let Some(mean) = self.mean_step() else { return true };
        let tolerance = GAP_TOLERANCE * length(mean).max(1.0);
        self.slice_positions.windows(2).all(|pair| length(minus(minus(pair[1], pair[0]), mean)) <= tolerance)
    }

    fn mean_step(&self) -> Option<[f64; 3]> {
        let [first, .., last] = self.slice_positions[..] else { return None };
        Some(minus(last, first).map(|part| part / (self.slice_positions.len() - 1) as f64))
    }

    fn tilt_degrees(&self) -> Option<f64> {
        let (step, normal) = (self.mean_step()?, self.geometry.direction?[0]);
        Some(length(cross(step, normal)).atan2(dot(step, normal)).to_degrees())
            .filter(|&degrees| degrees > TILT_TOLERANCE_DEGREES)
    }

    /// The one grid through the first and the last slice. A gantry tilt shears it.
    pub fn fitted(&self) -> Geometry {
        let mut geometry = self.geometry;
        if let (Some(step), Some(spacing), Some(direction)) =
            (self.tilt_degrees().and(self.mean_step()), &mut geometry.spacing, &mut geometry.direction)
        {
            (spacing[0], direction[0]) = (length(step), step.map(|part| part / length(step)));
        }
        geometry
    }

    /// The inverse of [`fitted`](Self::fitted).
    pub fn from_fitted(mut geometry: Geometry, slice_positions: Vec<[f64; 3]>) -> Self {
        if let (Some(spacing), Some([z, y, x]), [_, _, ..]) =
            (&mut geometry.spacing, &mut geometry.direction, &slice_positions[..])
        {
            let along = dot(*z, normal(*x, *y));
            (spacing[0], *z) = (spacing[0] * along.abs(), normal(*x, *y).map(|part| part * along.signum()));
        }
        Self { geometry, slice_positions }
    }

    /// The grid to write into a file, which holds one gap for all slices.
    pub fn to_write(&self, assume_even: bool) -> Result<Geometry, Fault> {
        if assume_even || self.is_even() {
            return Ok(self.fitted());
        }
        let remedy = "pass --assume-even to give every slice the mean gap, or write .npy";
        Err(Fault::content(format!(
            "its slices are {}, and the output can hold only one gap; {remedy}",
            self.describe_gaps()
        )))
    }

    /// The z, y, x of a point in LPS millimetres, in voxels, if the geometry is complete.
    pub fn voxel_at(&self, point: [f64; 3]) -> Option<[f64; 3]> {
        let at_point = Geometry { origin: Some(point), ..self.geometry };
        crate::placement::voxel_map(&at_point, &self.geometry).map(|map| map.offset)
    }

    /// One slice of it.
    pub fn slice(&self, z: usize) -> Self {
        let origin = self.slice_positions.get(z).copied().or_else(|| self.geometry.point([z as f64, 0.0, 0.0]));
        Geometry { origin, ..self.geometry }.into()
    }

    fn describe_gaps(&self) -> String {
        let gaps = self.gaps();
        let (least, most) =
            (gaps.iter().copied().fold(f64::INFINITY, f64::min), gaps.iter().copied().fold(0.0, f64::max));
        format!("from {least:.2} to {most:.2} mm apart")
    }

    /// What is unusual about it.
    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let uneven = format!("the slices are {}; one may be missing", self.describe_gaps());
        let tilt = |degrees| {
            Warning::new(
                "gantry_tilt",
                format!("the gantry was tilted by {degrees:.1} degrees; the slices are kept as scanned"),
            )
        };
        let shear = Warning::new(
            "non_orthogonal",
            "the axes are not at right angles, as after a gantry tilt; the shear is kept",
        );
        let found = [
            (!self.is_even()).then(|| Warning::new("uneven_spacing", uneven)),
            self.tilt_degrees().map(tilt),
            is_sheared(&self.geometry).then_some(shear),
        ];
        found.into_iter().flatten().collect()
    }
}

pub fn is_sheared(geometry: &Geometry) -> bool {
    geometry
        .direction
        .is_some_and(|axes| [[0, 1], [0, 2], [1, 2]].into_iter().any(|[a, b]| dot(axes[a], axes[b]).abs() > 1e-3))
}

/// The LPS steps of z, y and x, where the spacing and the direction are known.
pub fn steps(geometry: &Geometry) -> Option<[[f64; 3]; 3]> {
    let (spacing, direction) = geometry.spacing.zip(geometry.direction)?;
    Some(from_fn(|axis| direction[axis].map(|part| part * spacing[axis])))
}

pub fn no_orientation() -> Warning {
    Warning::new("no_orientation", "the file does not say how it lies in the patient, so left and right are unknown")
}

pub fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}

pub fn minus(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    from_fn(|i| a[i] - b[i])
}

pub fn length(vector: [f64; 3]) -> f64 {
    dot(vector, vector).sqrt()
}

/// The unit vector at right angles to a slice with these steps along x and y.
pub fn normal(x: [f64; 3], y: [f64; 3]) -> [f64; 3] {
    cross(x, y).map(|part| part / length(cross(x, y)))
}
