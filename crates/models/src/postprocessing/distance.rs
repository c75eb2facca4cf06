//! Distances to a set of voxels, on a coarse grid whose size does not depend on the scan's resolution.

use std::array::from_fn;
use std::ops::Range;

use lungaug_core::components::runs_of;
use lungaug_core::{Geometry, Sample, Voxels};
use lungaug_lung::{LEFT, RIGHT};
use lungaug_metrics::nearest_distances;

/// About the side of a cell of the grid, and so the precision of a distance.
const CELL_MM: f64 = 5.0;
/// Cells are larger where an axis would have more than this many.
const MAX_CELLS: usize = 160;
/// Where one side has less of the lung than this, a finding may have taken the place of the rest.
const MIN_SIDE_FRACTION: f64 = 0.1;
/// Less air than this is not a pair of lungs.
const MIN_LUNG_ML: f64 = 500.0;

/// Divides a volume into cells.
struct Grid {
    shape: [usize; 3],
    /// The voxels of a cell along z, y and x.
    cell: [usize; 3],
    /// The number of cells along z, y and x.
    cells: [usize; 3],
}

impl Grid {
    /// The indices of the cells that a stretch of one row passes through.
    fn cells_of(&self, run: &Range<usize>) -> Range<usize> {
        let [_, height, width] = self.shape;
        let [z, y, x] = [run.start / (height * width), run.start / width % height, run.start % width];
        let row_start = (z / self.cell[0] * self.cells[1] + y / self.cell[1]) * self.cells[2];
        row_start + x / self.cell[2]..row_start + (x + run.len()).div_ceil(self.cell[2])
    }
}

pub struct DistanceMap {
    grid: Grid,
    /// For each cell, in millimetres.
    distances: Vec<f64>,
}

impl DistanceMap {
    /// The distances to some stretches of rows, as indices into a volume of this shape. There must be at least one.
    pub fn new(shape: [usize; 3], spacing: [f64; 3], runs: impl Iterator<Item = Range<usize>>) -> Self {
        let side = |axis: usize| {
            ((CELL_MM / spacing[axis]).round() as usize).clamp(shape[axis].div_ceil(MAX_CELLS), shape[axis])
        };
        let cell: [usize; 3] = from_fn(side);
        let grid = Grid { shape, cell, cells: from_fn(|axis| shape[axis].div_ceil(cell[axis])) };
        let mut is_target = Voxels::filled(grid.cells, false);
        for run in runs {
            is_target.values_mut()[grid.cells_of(&run)].fill(true);
        }
        let point = |index: usize| is_target.position(index).map(|coordinate| coordinate as u32);
        let all = 0..is_target.values().len();
        let queries: Vec<_> = all.clone().map(point).collect();
        let targets: Vec<_> = all.filter(|&index| is_target.values()[index]).map(point).collect();
        let distances = nearest_distances(&queries, &targets, from_fn(|axis| spacing[axis] * cell[axis] as f64));
        Self { grid, distances }
    }

    /// The distances to the lungs, if the sample's HU show both. A supplied mask is not used, since the scans that a
    /// run is later given may have none.
    pub fn to_lungs(sample: &Sample, spacing: [f64; 3]) -> Option<Self> {
        let lungs = lungaug_lung::find(sample, &Geometry { spacing: Some(spacing), ..Geometry::default() }).ok()?.mask;
        let counts = lungs.histogram();
        let voxel_ml = spacing.iter().product::<f64>() / 1000.0;
        let [right, left] = [RIGHT, LEFT].map(|side| counts[usize::from(side)] as f64 * voxel_ml);
        if right + left < MIN_LUNG_ML || right.min(left) < MIN_SIDE_FRACTION * (right + left) {
            return None;
        }
        let width = lungs.shape()[2];
        let runs = [RIGHT, LEFT].into_iter().flat_map(|side| runs_of(lungs.values(), width, side));
        let indices = runs.map(|run| run.row() * width + run.columns().start..run.row() * width + run.columns().end);
        Some(Self::new(lungs.shape(), spacing, indices))
    }

    /// The least distance of any voxel of these stretches.
    pub fn nearest(&self, runs: &[Range<usize>]) -> f64 {
        runs.iter().flat_map(|run| &self.distances[self.grid.cells_of(run)]).copied().fold(f64::INFINITY, f64::min)
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::Seed;

    use super::*;

    #[test]
    fn a_distance_is_right_to_within_a_cell() {
        let mut draws = Seed::new(0).draws();
        let (shape, spacing) = ([21, 67, 50], [2.5, 0.7, 1.1]);
        for _ in 0..50 {
            let [from, to] = [(); 2].map(|()| shape.map(|len| draws.below(len)));
            let [from_run, to_run] = [from, to].map(|[z, y, x]| (z * 67 + y) * 50 + x).map(|index| index..index + 1);
            let found = DistanceMap::new(shape, spacing, [to_run].into_iter()).nearest(&[from_run]);
            let squared = (0..3).map(|axis| (from[axis].abs_diff(to[axis]) as f64 * spacing[axis]).powi(2));
            assert!((found - squared.sum::<f64>().sqrt()).abs() < 7.0);
        }
    }
}
