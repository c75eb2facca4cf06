//! The inverse of a coordinate map. That of its affine part is exact, and that of a displacement field is a spline
//! through points that Newton's method finds.

use std::array::from_fn;

use super::{Affine, Border, Field, Mapping};
use crate::Frame;

/// The error, in voxels of the source, that the inverse of a field may leave.
const TOLERANCE: f64 = 0.1;
/// A spline is not refined once it has this many nodes, which bounds the time and the memory.
const ENOUGH_NODES: usize = 1 << 19;

impl Mapping {
    /// The map that takes this one's result back onto `source`, or `None` if its matrix is singular.
    pub(crate) fn inverse(&self, source: Frame) -> Option<Self> {
        let affine = self.affine.inverse()?;
        let field = self.field.clone().map(|field| {
            let displacement = field.transformed(&affine);
            FieldInverse { forward: self, to_result: affine, displacement }.spline(source.shape)
        });
        // A resampling rounds its size, and so may cut up to a quarter of a voxel from each end.
        let is_covered = |point: [f64; 3]| self.lies_within(affine.point(point), 0.75);
        let shows_all = field.is_none() && corners(source.shape).into_iter().all(is_covered);
        Some(Self {
            field,
            label_interpolation: self.label_interpolation,
            border: Some(if shows_all { Border::Edge } else { Border::Air }),
            swaps: self.swaps.reversed(),
            lung_swaps: self.lung_swaps.reversed(),
            ..Self::new(source, affine)
        })
    }

    /// Whether a point of the result lies at most `margin` past the centres of its outer voxels.
    fn lies_within(&self, point: [f64; 3], margin: f64) -> bool {
        (0..3).all(|axis| point[axis] >= -margin && point[axis] <= self.frame.shape[axis] as f64 - 1.0 + margin)
    }
}

/// The centres of a grid's corner voxels.
fn corners(shape: [usize; 3]) -> [[f64; 3]; 8] {
    from_fn(|corner| from_fn(|axis| ((corner >> axis & 1) * (shape[axis] - 1)) as f64))
}

fn longest_component(vector: [f64; 3]) -> f64 {
    vector.into_iter().fold(0.0, |longest, component| component.abs().max(longest))
}

/// Finds the `shift` with which a point `q` of the source lands at `to_result(q) + shift` in the result.
struct FieldInverse<'m> {
    forward: &'m Mapping,
    /// The inverse of the affine part.
    to_result: Affine,
    /// The forward field in voxels of the result, so that `shift + displacement(to_result(q) + shift) = 0`.
    displacement: Field,
}

impl FieldInverse<'_> {
    /// The shifts as a spline, whose nodes are doubled until it is within the tolerance.
    fn spline(&self, source: [usize; 3]) -> Field {
        let (start, shape) = self.footprint(source);
        let from_footprint = Affine::translation(start);
        let to_footprint = Affine::translation(start.map(|first| -first));
        let mut rate = self.displacement.rate_through(&self.to_result).map(|rate| rate.min(1.0));
        loop {
            let spline = Field::fit(shape, rate, |point| self.shift(from_footprint.point(point)));
            let spline = spline.seen_through(&to_footprint);
            let finer = rate.map(|rate| (2.0 * rate).min(1.0));
            if finer == rate || spline.controls.len() >= ENOUGH_NODES || self.is_accurate(&spline) {
                return spline;
            }
            rate = finer;
        }
    }

    /// The first voxel and the shape of a block of the source that holds all that the result shows.
    fn footprint(&self, source: [usize; 3]) -> ([f64; 3], [usize; 3]) {
        let corners = corners(self.forward.frame.shape).map(|corner| self.forward.affine.point(corner));
        let controls = self.forward.field.iter().flat_map(|field| &field.controls);
        let mut start = [0.0; 3];
        let mut shape = source;
        for axis in 0..3 {
            let longest = controls.clone().fold(0.0f32, |longest, control| control[axis].abs().max(longest));
            let voxel_extent: f64 = self.forward.affine.linear[axis].iter().map(|step| step.abs()).sum();
            // A tricubic spline stays within twice its longest control vector.
            let margin = 2.0 * f64::from(longest) + voxel_extent;
            let places = corners.map(|corner| corner[axis]);
            let low = places.into_iter().fold(f64::INFINITY, f64::min) - margin;
            let high = places.into_iter().fold(f64::NEG_INFINITY, f64::max) + margin;
            let [first, last] = [low.floor(), high.ceil()].map(|place| (place as usize).min(source[axis] - 1));
            start[axis] = first as f64;
            shape[axis] = last.saturating_sub(first) + 1;
        }
        (start, shape)
    }

    /// The shift of one point, by Newton's method with step halving.
    fn shift(&self, point: [f64; 3]) -> [f64; 3] {
        const MAX_ITERATIONS: usize = 40;
        let unshifted = self.to_result.point(point);
        let mut shift = [0.0; 3];
        let mut step = [0.0; 3];
        let mut smallest_error = f64::INFINITY;
        for _ in 0..MAX_ITERATIONS {
            let trial: [f64; 3] = from_fn(|axis| shift[axis] - step[axis]);
            let (moved, slopes) = self.displacement.with_jacobian(from_fn(|axis| unshifted[axis] + trial[axis]));
            let residual = from_fn(|axis| trial[axis] + moved[axis]);
            let error = longest_component(self.forward.affine.vector(residual));
            if error >= smallest_error {
                step = step.map(|length| length / 2.0);
                continue;
            }
            shift = trial;
            smallest_error = error;
            let linear = from_fn(|i| from_fn(|j| Affine::IDENTITY.linear[i][j] + slopes[i][j]));
            let jacobian = Affine { linear, ..Affine::IDENTITY };
            step = jacobian.inverse().map_or(residual, |inverse| inverse.vector(residual));
            if error < TOLERANCE {
                // Convergence is quadratic, so this last step leaves far less.
                return from_fn(|axis| shift[axis] - step[axis]);
            }
        }
        shift
    }

    /// Whether points between the nodes come back to where they started, wherever the result shows them.
    fn is_accurate(&self, spline: &Field) -> bool {
        // The error of a Catmull-Rom spline peaks near these fractions of a cell, and not in its middle.
        [0.25, 0.75].into_iter().flat_map(|fraction| spline.points_in_cells(fraction)).all(|point| {
            let unshifted = self.to_result.point(point);
            let shift = spline.at(point);
            let landed = from_fn(|axis| unshifted[axis] + shift[axis]);
            if !self.forward.lies_within(landed, 0.5) {
                return true;
            }
            let returned = self.forward.source(landed);
            longest_component(from_fn(|axis| returned[axis] - point[axis])) <= TOLERANCE
        })
    }
}
