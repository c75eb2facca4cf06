//! The geometry of a stack of slices, as volumes need it.

use lungaug_core::Geometry;

use crate::axial::{Direction, Towards, direction_of};

/// No usual slice is thicker, so slices that lie further apart have lung between them that was not scanned.
pub const MAX_THICKNESS_MM: f64 = 5.05;
/// Gaps that differ by less than this fraction count as even.
const GAP_TOLERANCE: f64 = 0.02;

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
        let mean_gap = gaps.iter().sum::<f64>() / gaps.len() as f64;
        if gaps.len() + 1 != shape[0] || !mean_gap.is_normal() {
            return Self { shape, geometry, weights: vec![1.0; shape[0]] };
        }
        // The first and the last slice use their one gap twice.
        let weight = |z: usize| {
            let gap_before = gaps[z.saturating_sub(1)];
            let gap_after = gaps[z.min(gaps.len() - 1)];
            (gap_before + gap_after) / (2.0 * mean_gap)
        };
        Self { shape, geometry, weights: (0..shape[0]).map(weight).collect() }
    }

    /// Where the stack lies in the patient.
    pub fn geometry(&self) -> &Geometry {
        &self.geometry
    }

    /// The millilitres of a voxel at the mean gap. One slice has no gap, and so no volume.
    pub fn voxel_ml(&self) -> Option<f64> {
        let spacing = self.geometry.spacing.filter(|_| !self.shape.contains(&1))?;
        // A gantry tilt shears the grid, whose steps are then longer than the slices are apart.
        let shear = self.geometry.direction.map_or(1.0, determinant).abs();
        Some(spacing.iter().product::<f64>() * shear / 1000.0)
    }

    /// The millilitres of a voxel in each slice.
    pub fn voxel_ml_by_slice(&self) -> Option<Vec<f64>> {
        let at_mean_gap = self.voxel_ml()?;
        Some(self.weights.iter().map(|weight| weight * at_mean_gap).collect())
    }

    /// Whether volumes are estimates, since the slices are far apart or unevenly so.
    pub fn has_gaps(&self) -> bool {
        let is_wide = self.geometry.spacing.is_some_and(|spacing| spacing.iter().any(|&mm| mm > MAX_THICKNESS_MM));
        let is_uneven = self.weights.iter().any(|weight| (weight - 1.0).abs() > GAP_TOLERANCE);
        self.voxel_ml().is_some() && (is_wide || is_uneven)
    }

    /// Whether the geometry tells the patient's left from the right.
    pub fn has_sides(&self) -> bool {
        direction_of(Towards::Left, &self.geometry, self.shape).is_some()
    }

    /// The direction from the feet to the head, if the geometry gives it.
    pub(super) fn towards_head(&self) -> Option<Direction> {
        direction_of(Towards::Head, &self.geometry, self.shape)
    }
}

fn determinant([a, b, c]: [[f64; 3]; 3]) -> f64 {
    (0..3).map(|i| a[i] * (b[(i + 1) % 3] * c[(i + 2) % 3] - b[(i + 2) % 3] * c[(i + 1) % 3])).sum()
}
