use lungaug_core::{Geometry, Voxels};
use serde::Serialize;

use crate::{Element, Fault};

/// Labels that were saved as scaled floats come back this far from a whole number at most.
const LABEL_TOLERANCE: f32 = 0.05;

/// What one file holds.
#[derive(Clone, Debug)]
pub struct Image {
    /// The values, after any slope and intercept that the file states.
    pub voxels: Voxels<'static, f32>,
    /// Where the grid lies.
    pub geometry: Geometry,
    /// The type that the values were stored in.
    pub element: Element,
    /// What a user should know before trusting the image.
    pub warnings: Vec<Warning>,
}

/// Something doubtful about a file or a result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Warning {
    /// A stable name for programs to match.
    pub code: &'static str,
    /// The same for people.
    pub message: String,
}

impl Warning {
    /// A warning with this code.
    pub fn new(code: &'static str, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }
}

impl Image {
    pub(crate) fn new(voxels: Voxels<'static, f32>, element: Element) -> Self {
        Self { voxels, geometry: Geometry::default(), element, warnings: Vec::new() }
    }

    /// The values as labels. They are rounded, and must lie near whole numbers from 0 to 255.
    pub fn labels(&self) -> Result<Voxels<'static, u8>, Fault> {
        let nearest = |value: f32| (value + 0.5) as u8;
        let is_label = |value: f32| (value - f32::from(nearest(value))).abs() <= LABEL_TOLERANCE;
        let mut labels = Vec::with_capacity(self.voxels.values().len());
        for block in self.voxels.values().chunks(4096) {
            if !block.iter().fold(true, |all, &value| all & is_label(value)) {
                let value = block.iter().copied().find(|&value| !is_label(value)).unwrap_or(f32::NAN);
                return Err(Fault::content(format!(
                    "it holds the value {value}, and labels are whole numbers from 0 to 255; check that it is the mask and \
                     not the image, and that it was resampled by nearest neighbour"
                )));
            }
            labels.extend(block.iter().map(|&value| nearest(value)));
        }
        Ok(Voxels::new(self.voxels.shape(), labels))
    }
}

/// The geometry of a grid from the LPS steps of its z, y and x axes, with a warning if they are not at right angles.
pub(crate) fn geometry_from_steps(
    steps: [[f64; 3]; 3],
    origin: Option<[f64; 3]>,
) -> Result<(Geometry, Option<Warning>), Fault> {
    let spacing = steps.map(|step| dot(step, step).sqrt());
    let direction: [[f64; 3]; 3] = std::array::from_fn(|axis| steps[axis].map(|part| part / spacing[axis] + 0.0));
    let volume = dot(direction[0], cross(direction[1], direction[2])).abs();
    if !(volume > 1e-3
        && spacing.iter().all(|mm| (1e-6..=1e6).contains(mm))
        && origin.iter().flatten().all(|mm| mm.is_finite()))
    {
        return Err(Fault::damaged("its axes do not span a volume"));
    }
    let is_sheared = [[0, 1], [0, 2], [1, 2]].into_iter().any(|[a, b]| dot(direction[a], direction[b]).abs() > 1e-3);
    let warning =
        Warning::new("non_orthogonal", "the axes are not at right angles, as after a gantry tilt; the shear is kept");
    let geometry = Geometry {
        spacing: Some(spacing),
        origin: origin.map(|origin| origin.map(|mm| mm + 0.0)),
        direction: Some(direction),
    };
    Ok((geometry, is_sheared.then_some(warning)))
}

pub(crate) fn dot(a: [f64; 3], b: [f64; 3]) -> f64 {
    a[0] * b[0] + a[1] * b[1] + a[2] * b[2]
}

pub(crate) fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]]
}
