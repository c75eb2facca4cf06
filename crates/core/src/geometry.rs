//! Where an image lies in the patient, and how to bring it into the usual axis order.

use std::array::from_fn;

use crate::warp::{Affine, Mapping};
use crate::{Frame, Sample};

/// The direction of z, y and x in an axial DICOM series: to the head, to the back and to the left.
const AXIAL: [[f64; 3]; 3] = [[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]];
const AXIS_ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];

/// Where a grid lies in the patient. Each part is `None` where the file does not define it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Geometry {
    /// Millimetres between voxels along z, y and x.
    pub spacing: Option<[f64; 3]>,
    /// The centre of the first voxel, in LPS millimetres.
    pub origin: Option<[f64; 3]>,
    /// The unit vectors of the z, y and x axes, in LPS.
    pub direction: Option<[[f64; 3]; 3]>,
}

impl Geometry {
    /// The LPS position of the point at z, y, x voxels, if the geometry is complete.
    pub fn point(&self, voxel: [f64; 3]) -> Option<[f64; 3]> {
        let spacing = self.spacing?;
        self.shifted(from_fn(|axis| voxel[axis] * spacing[axis])).origin
    }

    /// The geometry with its origin moved by millimetres along its own z, y and x axes.
    pub fn shifted(self, millimetres: [f64; 3]) -> Self {
        let origin = self.origin.zip(self.direction).map(|(origin, direction)| {
            from_fn(|i| origin[i] + (0..3).map(|axis| direction[axis][i] * millimetres[axis]).sum::<f64>())
        });
        Self { origin, ..self }
    }

    /// The array axis that runs most nearly between the patient's left and right, if the direction is known.
    pub fn left_right_axis(&self) -> Option<usize> {
        let direction = self.direction?;
        (0..3).max_by(|&a, &b| direction[a][0].abs().total_cmp(&direction[b][0].abs()))
    }

    /// Brings a sample on this grid into the order of [`reorientation`](Self::reorientation).
    pub fn reorient(&self, sample: &mut Sample) {
        let [to_usual_order, _] = self.reorientation(sample.frame().shape);
        let stored_axis = to_usual_order.affine.linear[sample.laterality.axis];
        sample.laterality.axis = stored_axis.iter().position(|&step| step != 0.0).unwrap_or(2);
        to_usual_order.resample(sample);
    }

    /// The exact maps to and from the usual order of a DICOM series: slices along z, y to the back, x to the left.
    ///
    /// A thick stack keeps its own slices, whichever way they were cut. Without a direction, only its axes move.
    pub fn reorientation(&self, shape: [usize; 3]) -> [Mapping; 2] {
        let stored = Frame { shape, spacing: self.spacing };
        let direction = self.direction.unwrap_or(AXIAL);
        // The cosine between a stored axis and the axis of the usual order that it would become.
        let cosine = |order: &[usize; 3], axis: usize| direction[order[axis]][2 - axis];
        let misfit = |order: &[usize; 3]| -(0..3).map(|axis| cosine(order, axis).abs()).sum::<f64>();
        let allowed = AXIS_ORDERS.into_iter().filter(|order| stored.is_3d() || order[0] == stored.slice_axis());
        let order = allowed.min_by(|a, b| misfit(a).total_cmp(&misfit(b))).unwrap_or(AXIS_ORDERS[0]);

        let reoriented =
            Frame { shape: order.map(|axis| shape[axis]), spacing: self.spacing.map(|mm| order.map(|axis| mm[axis])) };
        let sign = |axis| if cosine(&order, axis) < -1e-6 { -1.0 } else { 1.0 };
        let permutation: [[f64; 3]; 3] = from_fn(|from| from_fn(|to| if order[to] == from { sign(to) } else { 0.0 }));
        let inverse = from_fn(|i| from_fn(|j| permutation[j][i]));
        let mapping = |linear, to: Frame, from: Frame| {
            Mapping::new(to, Affine { linear, offset: [0.0; 3] }.pinned(to.centre(), from.centre()))
        };
        [mapping(permutation, reoriented, stored), mapping(inverse, stored, reoriented)]
    }

    /// The nearest direction whose axes are those of LPS, in some order and with some signs.
    pub fn nearest_aligned_direction(&self) -> Option<[[f64; 3]; 3]> {
        let direction = self.direction?;
        let fit = |order: &[usize; 3]| (0..3).map(|axis| direction[axis][order[axis]].abs()).sum::<f64>();
        let order = AXIS_ORDERS.into_iter().max_by(|a, b| fit(a).total_cmp(&fit(b)))?;
        Some(from_fn(|axis| from_fn(|i| if i == order[axis] { direction[axis][i].signum() } else { 0.0 })))
    }

    /// Whether it is the identity affine, in LPS as ITK writes it or in RAS as nibabel does when they are given none.
    pub fn is_identity(&self) -> bool {
        const RAS: [[f64; 3]; 3] = [[0.0, 0.0, 1.0], [0.0, -1.0, 0.0], [-1.0, 0.0, 0.0]];
        let (Some(spacing), Some(origin), Some(direction)) = (self.spacing, self.origin, self.direction) else {
            return false;
        };
        let is_close = |a: &[f64], b: &[f64]| a.iter().zip(b).all(|(a, b)| (a - b).abs() < 1e-6);
        is_close(&spacing, &[1.0; 3])
            && is_close(&origin, &[0.0; 3])
            && [AXIAL, RAS].iter().any(|axes| is_close(direction.as_flattened(), axes.as_flattened()))
    }
}
