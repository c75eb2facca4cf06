//! Where the voxels of an image lie, slice by slice, and the warnings about that.

use std::array::from_fn;
use std::sync::Arc;

use lungaug_core::warp::Affine;
use lungaug_core::{Geometry, Remedy, Warning};

use crate::error::Fault;
use crate::source::SourceSeries;
use crate::vector::{Vector, cross, dot, length, minus, normal, scaled};

/// Gaps that differ by less than this fraction, or this many millimetres, are rounding in the headers.
pub const GAP_TOLERANCE: f64 = 0.02;
const TILT_TOLERANCE_DEGREES: f64 = 0.1;

/// The codes of the warnings about an image's space.
pub mod code {
    pub const GANTRY_TILT: &str = "gantry_tilt";
    pub const IMPLAUSIBLE_SPACING: &str = "implausible_spacing";
    pub const NON_ORTHOGONAL: &str = "non_orthogonal";
    pub const NO_ORIENTATION: &str = "no_orientation";
    pub const PLACEHOLDER: &str = "placeholder_geometry";
    pub const UNEVEN_SPACING: &str = "uneven_spacing";
    pub const UNKNOWN_SPACING: &str = "unknown_spacing";
    pub const ALL: [&str; 7] = [
        GANTRY_TILT,
        IMPLAUSIBLE_SPACING,
        NON_ORTHOGONAL,
        NO_ORIENTATION,
        PLACEHOLDER,
        UNEVEN_SPACING,
        UNKNOWN_SPACING,
    ];
}

/// A grid, with each slice's own position where the file gives one.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Space {
    /// For a stack of positioned slices, z is their normal and its spacing is the mean gap along it.
    pub geometry: Geometry,
    /// The LPS position of the first pixel of each slice. It is empty where the file has one affine for all slices.
    pub slice_positions: Vec<[f64; 3]>,
    /// What the file's header says instead, where that was withheld or overridden.
    pub(crate) header: Option<Box<Self>>,
    /// The DICOM series whose slices these are.
    pub(crate) source: Option<Arc<SourceSeries>>,
}

impl From<Geometry> for Space {
    fn from(geometry: Geometry) -> Self {
        Self { geometry, ..Self::default() }
    }
}

impl Space {
    /// The name of the reconstruction kernel, if the grid is that of a DICOM series that states it.
    pub fn kernel(&self) -> Option<&str> {
        Some(self.source.as_ref()?.kernel.as_str()).filter(|name| !name.is_empty())
    }

    /// The slice thickness, likewise.
    pub fn slice_thickness_mm(&self) -> Option<f64> {
        self.source.as_ref()?.thickness_mm
    }

    /// A grid from the LPS steps of its z, y and x axes.
    pub(crate) fn from_steps(steps: [Vector; 3], origin: Option<Vector>) -> Result<Self, Fault> {
        let spacing = steps.map(length);
        // Adding zero turns -0 into 0.
        let direction: [Vector; 3] = from_fn(|axis| steps[axis].map(|part| part / spacing[axis] + 0.0));
        let origin = origin.map(|origin| origin.map(|mm| mm + 0.0));
        let spans_volume = dot(direction[0], cross(direction[1], direction[2])).abs() > 1e-3;
        let is_finite =
            spacing.iter().all(|mm| (1e-12..=1e12).contains(mm)) && origin.iter().flatten().all(|mm| mm.is_finite());
        if !spans_volume || !is_finite {
            return Err(Fault::damaged("its axes do not span a volume"));
        }
        Ok(Geometry { spacing: Some(spacing), origin, direction: Some(direction) }.into())
    }

    /// A grid of which only the spacing may be known.
    pub(crate) fn from_spacing(spacing: Option<[f64; 3]>) -> Self {
        Geometry { spacing, ..Geometry::default() }.into()
    }

    /// Where the file's header puts the voxels, which is where a viewer shows them.
    pub fn in_header(&self) -> &Self {
        self.header.as_deref().unwrap_or(self)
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

    pub(crate) fn mean_step(&self) -> Option<Vector> {
        let [first, .., last] = self.slice_positions[..] else { return None };
        Some(minus(last, first).map(|part| part / (self.slice_positions.len() - 1) as f64))
    }

    fn tilt_degrees(&self) -> Option<f64> {
        let step = self.mean_step()?;
        let normal = self.geometry.direction?[0];
        let degrees = length(cross(step, normal)).atan2(dot(step, normal)).to_degrees();
        (degrees > TILT_TOLERANCE_DEGREES).then_some(degrees)
    }

    /// The one grid through the first and the last slice. A gantry tilt shears it.
    pub fn fitted(&self) -> Geometry {
        let mut geometry = self.geometry;
        if self.tilt_degrees().is_some()
            && let Some(step) = self.mean_step()
            && let Some(spacing) = &mut geometry.spacing
            && let Some(direction) = &mut geometry.direction
        {
            spacing[0] = length(step);
            direction[0] = step.map(|part| part / length(step));
        }
        geometry
    }

    /// The inverse of [`fitted`](Self::fitted).
    pub fn from_fitted(mut geometry: Geometry, slice_positions: Vec<[f64; 3]>) -> Self {
        if slice_positions.len() > 1
            && let Some(spacing) = &mut geometry.spacing
            && let Some([z, y, x]) = &mut geometry.direction
        {
            let cosine = dot(*z, normal(*x, *y));
            spacing[0] *= cosine.abs();
            *z = scaled(normal(*x, *y), cosine.signum());
        }
        Self { slice_positions, ..geometry.into() }
    }

    /// The grid to write into a file, which holds one gap for all slices.
    pub fn to_write(&self, assume_even: bool) -> Result<Geometry, Fault> {
        if assume_even || self.is_even() {
            return Ok(self.fitted());
        }
        let cause = format!("its slices are {}, and the output can hold only one gap", self.describe_gaps());
        Err(Fault::with_remedy(
            format!("{cause}; give every slice the mean gap, or write .npy"),
            Remedy::AssumeEvenSpacing,
        ))
    }

    /// The z, y, x of a point in LPS millimetres, in voxels, if the geometry is complete.
    pub fn voxel_at(&self, point: [f64; 3]) -> Option<[f64; 3]> {
        let at_point = Geometry { origin: Some(point), ..self.geometry };
        voxel_map(&at_point, &self.geometry).map(|map| map.offset)
    }

    /// The space of one slice.
    pub fn slice(&self, z: usize) -> Self {
        let origin = self.slice_positions.get(z).copied().or_else(|| self.geometry.point([z as f64, 0.0, 0.0]));
        Geometry { origin, ..self.geometry }.into()
    }

    fn describe_gaps(&self) -> String {
        let gaps = self.gaps();
        let min = gaps.iter().copied().fold(f64::INFINITY, f64::min);
        let max = gaps.iter().copied().fold(0.0, f64::max);
        format!("from {min:.2} to {max:.2} mm apart")
    }

    /// Warnings about uneven gaps, a tilt or a shear.
    pub(crate) fn warnings(&self) -> Vec<Warning> {
        let mut warnings = Vec::new();
        if !self.is_even() {
            let message = format!("the slices are {}; one may be missing", self.describe_gaps());
            warnings.push(Warning::new(code::UNEVEN_SPACING, message));
        }
        if let Some(degrees) = self.tilt_degrees() {
            let message = format!("the gantry was tilted by {degrees:.1} degrees; the slices are kept as scanned");
            warnings.push(Warning::new(code::GANTRY_TILT, message));
        }
        if is_sheared(&self.geometry) {
            let message = "the axes are not at right angles, as after a gantry tilt; the shear is kept";
            warnings.push(Warning::new(code::NON_ORTHOGONAL, message));
        }
        warnings
    }
}

pub fn is_sheared(geometry: &Geometry) -> bool {
    geometry
        .direction
        .is_some_and(|axes| [[0, 1], [0, 2], [1, 2]].into_iter().any(|[a, b]| dot(axes[a], axes[b]).abs() > 1e-3))
}

/// The LPS steps of z, y and x, where the spacing and the direction are known.
pub fn steps(geometry: &Geometry) -> Option<[Vector; 3]> {
    let spacing = geometry.spacing?;
    let direction = geometry.direction?;
    Some(from_fn(|axis| scaled(direction[axis], spacing[axis])))
}

/// The map from the voxels of one grid to those of another, where both are fully known.
pub fn voxel_map(from: &Geometry, to: &Geometry) -> Option<Affine> {
    let from_steps = steps(from)?;
    let to_steps = steps(to)?;
    let shift = minus(from.origin?, to.origin?);
    // The rows of the inverse of the target's matrix of steps.
    let inverse: [Vector; 3] = from_fn(|axis| {
        let normal = cross(to_steps[(axis + 1) % 3], to_steps[(axis + 2) % 3]);
        normal.map(|part| part / dot(normal, to_steps[axis]))
    });
    Some(Affine {
        linear: inverse.map(|row| from_steps.map(|step| dot(row, step))),
        offset: inverse.map(|row| dot(row, shift)),
    })
}

pub fn no_orientation() -> Warning {
    let message = "the file does not say how it lies in the patient, so left and right are unknown";
    Warning::new(code::NO_ORIENTATION, message).with_remedy(Remedy::StateOrientation)
}

/// The warning for a header that gives the spacing along some axes only. `cause` says what it lacks.
pub fn unknown_spacing(cause: &str) -> Warning {
    let message = format!("{cause}, so its spacing is unknown; state the spacing");
    Warning::new(code::UNKNOWN_SPACING, message).with_remedy(Remedy::StateSpacing)
}

/// A header's spacing along z, y and x, in which zero and NaN mean unknown. One slice needs none along z.
pub fn complete_spacing(spacing: [f64; 3], shape: [usize; 3]) -> Result<[f64; 3], Warning> {
    let mut spacing = spacing.map(f64::abs);
    if shape[0] == 1 && !spacing[0].is_normal() {
        spacing[0] = 1.0;
    }
    match (0..3).find(|&axis| !spacing[axis].is_normal()) {
        Some(axis) => Err(unknown_spacing(&format!("its header gives no distance along {}", ["z", "y", "x"][axis]))),
        None => Ok(spacing),
    }
}
