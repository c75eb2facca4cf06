//! The displacement field of an elastic deformation, and the check that it does not fold the image.

use std::array::from_fn;

use super::Affine;
use crate::{Error, Result};

/// A smooth displacement: a cubic (Catmull-Rom) spline through a regular grid of control vectors.
#[derive(Clone, Debug)]
pub struct Field {
    /// The number of control points along z, y and x.
    pub(super) grid: [usize; 3],
    /// The displacement of each control point in voxels, x fastest.
    pub(super) controls: Vec<[f32; 3]>,
    /// Along each axis, a voxel's place on the grid is `first + rate * voxel`.
    pub(super) first: [f64; 3],
    pub(super) rate: [f64; 3],
}

/// The four neighbours' Catmull-Rom weights at `fraction` of the way from the second to the third.
#[inline(always)]
pub(super) fn cubic_weights<T>(fraction: T) -> [T; 4]
where
    T: Copy + std::ops::Mul<Output = T> + std::ops::Mul<f32, Output = T> + std::ops::Add<f32, Output = T>,
{
    [
        ((fraction * -0.5 + 1.0) * fraction + -0.5) * fraction,
        (fraction * 1.5 + -2.5) * fraction * fraction + 1.0,
        ((fraction * -1.5 + 2.0) * fraction + 0.5) * fraction,
        (fraction * 0.5 + -0.5) * fraction * fraction,
    ]
}

/// The derivatives of [`cubic_weights`].
fn cubic_slopes(fraction: f32) -> [f32; 4] {
    [
        (fraction * -1.5 + 2.0) * fraction - 0.5,
        (fraction * 4.5 - 5.0) * fraction,
        (fraction * -4.5 + 4.0) * fraction + 0.5,
        (fraction * 1.5 - 1.0) * fraction,
    ]
}

impl Field {
    /// A field whose grid spans an image of `shape` from edge to edge. `controls` are in voxels, x fastest.
    pub fn spanning(shape: [usize; 3], grid: [usize; 3], controls: Vec<[f32; 3]>) -> Result<Self> {
        if crate::Shape(grid).checked_len()? != controls.len() {
            return Err(Error::invalid(format!("{} displacements do not fill a grid of {grid:?}", controls.len())));
        }
        let rate = from_fn(|axis| (grid[axis] - 1) as f64 / (shape[axis].max(2) - 1) as f64);
        Ok(Self { grid, controls, first: [0.0; 3], rate })
    }

    /// Samples `displacement` at `rate` nodes a voxel, with a spare node at each end to carry the slope.
    pub(super) fn fit(shape: [usize; 3], rate: [f64; 3], displacement: impl Fn([f64; 3]) -> [f64; 3]) -> Self {
        let varies = |axis: usize| rate[axis] > 0.0 && shape[axis] > 1;
        let grid =
            from_fn(|axis| if varies(axis) { ((shape[axis] - 1) as f64 * rate[axis]).ceil() as usize + 3 } else { 1 });
        let place =
            |node: [usize; 3]| from_fn(|axis| if varies(axis) { (node[axis] as f64 - 1.0) / rate[axis] } else { 0.0 });
        let controls = crate::Voxels::from_fn(grid, |node| displacement(place(node)).map(|value| value as f32));
        Self { grid, controls: controls.into_vec(), first: [1.0; 3], rate }
    }

    /// The displacement at a point.
    pub fn at(&self, point: [f64; 3]) -> [f64; 3] {
        let [along_z, along_y, along_x] = from_fn(|axis| self.taps(axis, point[axis]));
        let mut sum = [0.0f32; 3];
        for (z, weight_z) in along_z.into_iter().filter(|tap| tap.1 != 0.0) {
            for (y, weight_y) in along_y {
                let row = &self.controls[(z * self.grid[1] + y) * self.grid[2]..];
                for (x, weight_x) in along_x {
                    sum = from_fn(|i| sum[i] + weight_z * weight_y * weight_x * row[x][i]);
                }
            }
        }
        sum.map(f64::from)
    }

    /// The displacement at a point, and its Jacobian matrix by rows.
    pub(super) fn with_jacobian(&self, point: [f64; 3]) -> ([f64; 3], [[f64; 3]; 3]) {
        let cells: [_; 3] = from_fn(|axis| self.cell(axis, point[axis]));
        let [along_z, along_y, along_x] = cells.map(|(nodes, _)| nodes);
        let weights = cells.map(|(_, fraction)| cubic_weights(fraction));
        let slopes = cells.map(|(_, fraction)| cubic_slopes(fraction));
        let add = |sum: &mut [f32; 3], vector: [f32; 3], weight: f32| *sum = from_fn(|i| sum[i] + weight * vector[i]);
        let mut value = [0.0; 3];
        let mut derivatives = [[0.0; 3]; 3];
        for (k, z) in along_z.into_iter().enumerate() {
            for (j, y) in along_y.into_iter().enumerate() {
                let row = &self.controls[(z * self.grid[1] + y) * self.grid[2]..];
                let mut row_value = [0.0; 3];
                let mut row_slope = [0.0; 3];
                for (i, x) in along_x.into_iter().enumerate() {
                    add(&mut row_value, row[x], weights[2][i]);
                    add(&mut row_slope, row[x], slopes[2][i]);
                }
                add(&mut value, row_value, weights[0][k] * weights[1][j]);
                add(&mut derivatives[0], row_value, slopes[0][k] * weights[1][j]);
                add(&mut derivatives[1], row_value, weights[0][k] * slopes[1][j]);
                add(&mut derivatives[2], row_slope, weights[0][k] * weights[1][j]);
            }
        }
        (value.map(f64::from), from_fn(|i| from_fn(|axis| f64::from(derivatives[axis][i]) * self.rate[axis])))
    }

    /// The nodes along `axis` that reach this coordinate, with their weights.
    #[inline(always)]
    pub(super) fn taps(&self, axis: usize, coordinate: f64) -> [(usize, f32); 4] {
        if self.grid[axis] == 1 {
            return [(0, 1.0), (0, 0.0), (0, 0.0), (0, 0.0)];
        }
        let (nodes, fraction) = self.cell(axis, coordinate);
        let weights = cubic_weights(fraction);
        from_fn(|i| (nodes[i], weights[i]))
    }

    /// The four nodes along `axis` around this coordinate, and how far it lies from the second to the third.
    #[inline(always)]
    fn cell(&self, axis: usize, coordinate: f64) -> ([usize; 4], f32) {
        let last = self.grid[axis] - 1;
        // Two nodes past either end the spline is constant. The shift makes truncation a floor.
        let place = (self.first[axis] + self.rate[axis] * coordinate + 2.0).clamp(0.0, last as f64 + 4.0);
        let node = place as usize;
        (from_fn(|i| (node + i).saturating_sub(3).min(last)), (place - node as f64) as f32)
    }

    /// A point at `fraction` of each cell of a [fitted](Self::fit) field, without those of its spare nodes.
    pub(super) fn points_in_cells(&self, fraction: f64) -> impl Iterator<Item = [f64; 3]> {
        let cells = self.grid.map(|nodes| nodes.saturating_sub(3).max(1));
        ndarray::indices(cells).into_iter().map(move |cell| {
            let cell = <[usize; 3]>::from(cell);
            from_fn(|axis| {
                let place = (cell[axis] + 1) as f64 + fraction;
                if self.grid[axis] > 1 { (place - self.first[axis]) / self.rate[axis] } else { 0.0 }
            })
        })
    }

    /// The most cells that one voxel spans along each axis of a grid that `map` leads from.
    pub(super) fn rate_through(&self, map: &Affine) -> [f64; 3] {
        from_fn(|axis| (0..3).map(|own| (self.rate[own] * map.linear[own][axis]).abs()).fold(0.0, f64::max))
    }

    /// Blends `controls`, taken as slabs along `axis`, into the slab at this coordinate.
    #[inline(always)]
    pub(super) fn reduce(&self, axis: usize, coordinate: f64, controls: &[[f32; 3]], slab: &mut [[f32; 3]]) {
        let controls = controls.as_flattened();
        let slab = slab.as_flattened_mut();
        let [a, b, c, d] =
            self.taps(axis, coordinate).map(|(node, weight)| (&controls[node * slab.len()..][..slab.len()], weight));
        for (i, value) in slab.iter_mut().enumerate() {
            *value = a.0[i] * a.1 + b.0[i] * b.1 + c.0[i] * c.1 + d.0[i] * d.1;
        }
    }

    /// The largest factor, at most 1, by which the field can be scaled without folding the image over itself.
    pub fn largest_scale_without_folding(&self) -> f64 {
        // The Jacobian determinant stays above this at the points tested, which leaves a margin between them.
        const MIN_DETERMINANT: f32 = 0.25;
        let jacobians = self.jacobians();
        let polynomials: Vec<_> = jacobians.iter().map(determinant_terms).collect();
        let determinant =
            |[linear, square, cube]: [f32; 3], scale: f32| 1.0 + scale * (linear + scale * (square + scale * cube));
        // Without an early exit, so that it vectorises.
        let folds_at = |scale: f32| {
            polynomials.iter().fold(false, |folds, &terms| folds | (determinant(terms, scale) < MIN_DETERMINANT))
        };
        // Rising from a safe scale, since the determinant becomes positive again when two axes both fold.
        let steepest = jacobians.iter().flatten().flatten().fold(0.0f32, |max, slope| max.max(slope.abs()));
        let mut scale = (0.1 / steepest).min(1.0);
        while scale < 1.0 {
            let larger = (scale * 1.1).min(1.0);
            if larger <= scale || folds_at(larger) {
                break;
            }
            scale = larger;
        }
        scale.into()
    }

    /// The Jacobian matrices of the displacement, by columns, at four points a cell along each axis.
    fn jacobians(&self) -> Vec<[[f32; 3]; 3]> {
        const PER_CELL: usize = 4;
        let lattice = self.grid.map(|nodes| (nodes - 1) * PER_CELL + 1);
        let step: [f64; 3] =
            from_fn(|axis| if lattice[axis] > 1 { 1.0 / (PER_CELL as f64 * self.rate[axis]) } else { 1.0 });
        let values = self.on_lattice(lattice, step);
        let strides = [lattice[1] * lattice[2], lattice[2], 1];
        let jacobian_at = |node: [usize; 3]| {
            let index = node[0] * strides[0] + node[1] * strides[1] + node[2];
            from_fn(|axis| {
                // A central difference, or a one-sided one at the lattice's edge.
                let back = usize::from(node[axis] > 0);
                let forward = usize::from(node[axis] + 1 < lattice[axis]);
                let before = values[index - back * strides[axis]];
                let after = values[index + forward * strides[axis]];
                let per_voxel = 1.0 / ((back + forward).max(1) as f32 * step[axis] as f32);
                from_fn(|i| (after[i] - before[i]) * per_voxel)
            })
        };
        crate::Voxels::from_fn(lattice, jacobian_at).into_vec()
    }

    /// The displacements on a lattice of points that lie `step` voxels apart, interpolated one axis at a time.
    fn on_lattice(&self, lattice: [usize; 3], step: [f64; 3]) -> Vec<[f32; 3]> {
        let mut values = self.controls.clone();
        // The number of values in a slab across the current axis.
        let mut slab_len = self.controls.len();
        for axis in 0..3 {
            let block_len = slab_len;
            slab_len /= self.grid[axis];
            let mut finer = vec![[0.0; 3]; values.len() / self.grid[axis] * lattice[axis]];
            for (controls, finer) in values.chunks(block_len).zip(finer.chunks_mut(slab_len * lattice[axis])) {
                for (i, slab) in finer.chunks_mut(slab_len).enumerate() {
                    self.reduce(axis, i as f64 * step[axis], controls, slab);
                }
            }
            values = finer;
        }
        values
    }

    /// The field with each vector put through the linear part of `map`.
    pub(super) fn transformed(mut self, map: &Affine) -> Self {
        for control in &mut self.controls {
            *control = map.vector(control.map(f64::from)).map(|value| value as f32);
        }
        self
    }

    /// The field as seen from a grid that the diagonal `map` leads from.
    pub(super) fn seen_through(mut self, map: &Affine) -> Self {
        self.first = from_fn(|axis| self.first[axis] + self.rate[axis] * map.offset[axis]);
        self.rate = from_fn(|axis| self.rate[axis] * map.linear[axis][axis]);
        self
    }

    /// Whether any displacement has a component along `axis`.
    pub(super) fn moves_along(&self, axis: usize) -> bool {
        self.controls.iter().any(|control| control[axis] != 0.0)
    }
}

/// The coefficients of s, s² and s³ in det(I + sM).
fn determinant_terms(m: &[[f32; 3]; 3]) -> [f32; 3] {
    let minor = |[a, b]: [usize; 2], [c, d]: [usize; 2]| m[a][c] * m[b][d] - m[a][d] * m[b][c];
    [
        m[0][0] + m[1][1] + m[2][2],
        minor([0, 1], [0, 1]) + minor([0, 2], [0, 2]) + minor([1, 2], [1, 2]),
        m[0][0] * minor([1, 2], [1, 2]) - m[0][1] * minor([1, 2], [0, 2]) + m[0][2] * minor([1, 2], [0, 1]),
    ]
}
