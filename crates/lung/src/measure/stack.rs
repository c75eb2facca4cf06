use lungaug_core::Geometry;

use crate::axial::{Towards, axis_of};

/// No usual slice is thicker, so slices that lie further apart have lung between them that was not scanned.
const THICKEST_MM: f64 = 5.05;
/// Gaps that differ by less than this share are rounding.
const EVEN: f64 = 0.02;

/// How much of the patient each voxel stands for.
#[derive(Clone, Debug)]
pub struct Stack {
    shape: [usize; 3],
    geometry: Geometry,
    /// For each slice, half the way to each of its neighbours, in units of the mean gap.
    pub(super) weights: Vec<f64>,
}

impl Stack {
    /// `gaps` are the distances between neighbouring slices along z. With none, the slices are evenly spaced.
    pub fn new(shape: [usize; 3], geometry: Geometry, gaps: &[f64]) -> Self {
        let mean = gaps.iter().sum::<f64>() / gaps.len() as f64;
        let weight = |z: usize| (gaps[z.max(1) - 1] + gaps[z.min(gaps.len() - 1)]) / (2.0 * mean);
        let has_gaps = gaps.len() + 1 == shape[0] && mean.is_normal();
        Self { shape, geometry, weights: (0..shape[0]).map(|z| if has_gaps { weight(z) } else { 1.0 }).collect() }
    }

    /// The millilitres of a voxel at the mean gap. One slice has no gap, and so no volume.
    pub fn voxel_ml(&self) -> Option<f64> {
        let spacing = self.geometry.spacing.filter(|_| !self.shape.contains(&1))?;
        // A gantry tilt shears the grid, whose steps are then longer than the slices are apart.
        let shear = self.geometry.direction.map_or(1.0, |[z, y, x]| {
            (0..3).map(|i| z[i] * (y[(i + 1) % 3] * x[(i + 2) % 3] - y[(i + 2) % 3] * x[(i + 1) % 3])).sum()
        });
        Some(spacing.iter().product::<f64>() * f64::abs(shear) / 1000.0)
    }

    /// Whether volumes are estimates, since the slices are far apart or unevenly so.
    pub fn has_gaps(&self) -> bool {
        let is_wide = self.geometry.spacing.is_some_and(|spacing| spacing.iter().any(|&mm| mm > THICKEST_MM));
        self.voxel_ml().is_some() && (is_wide || self.weights.iter().any(|weight| (weight - 1.0).abs() > EVEN))
    }

    /// Whether the geometry tells the patient's left from the right.
    pub fn has_sides(&self) -> bool {
        axis_of(Towards::Left, &self.geometry, self.shape).is_some()
    }

    /// The axis from the feet to the head, and whether it counts that way.
    pub(super) fn upward(&self) -> Option<(usize, bool)> {
        axis_of(Towards::Head, &self.geometry, self.shape)
    }
}
