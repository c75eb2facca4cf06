use std::array::from_fn;

use crate::warp::{Affine, Mapping};
use crate::{Frame, Sample};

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
        const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
        let stored = Frame { shape, spacing: self.spacing };
        let direction = self.direction.unwrap_or([[0.0, 0.0, 1.0], [0.0, 1.0, 0.0], [1.0, 0.0, 0.0]]);
        let along = |order: &[usize; 3], axis: usize| direction[order[axis]][2 - axis];
        let misfit = |order: &[usize; 3]| -(0..3).map(|axis| along(order, axis).abs()).sum::<f64>();
        let allowed = ORDERS.into_iter().filter(|order| stored.is_3d() || order[0] == stored.slice_axis());
        let order = allowed.min_by(|a, b| misfit(a).total_cmp(&misfit(b))).unwrap_or(ORDERS[0]);

        let turned =
            Frame { shape: order.map(|axis| shape[axis]), spacing: self.spacing.map(|mm| order.map(|axis| mm[axis])) };
        let sign = |axis| if along(&order, axis) < -1e-6 { -1.0 } else { 1.0 };
        let linear: [[f64; 3]; 3] = from_fn(|from| from_fn(|to| if order[to] == from { sign(to) } else { 0.0 }));
        let map = |linear, to: Frame, from: Frame| {
            Mapping::new(to, Affine { linear, offset: [0.0; 3] }.pinned(to.centre(), from.centre()))
        };
        [map(linear, turned, stored), map(from_fn(|i| from_fn(|j| linear[j][i])), stored, turned)]
    }
}
