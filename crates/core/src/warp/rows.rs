//! Finds where each voxel of a row of the result lies in the source.

use std::array::from_fn;

use fearless_simd::{i32x16, prelude::*};

use super::{Border, Field, Mapping};
use crate::simd::{LANES, Line, Vector, ramp, splat};

/// The sources of one row. Indices are flat, and negative where the border's fill is to be read.
pub(super) struct Row {
    /// The voxel at or before the source along each axis.
    pub corner: Vec<[i32; LANES]>,
    pub nearest: Vec<[i32; LANES]>,
    /// How far past the corner the source lies along z, y and x.
    pub shares: Vec<[Line; 3]>,
    /// The corner's coordinates.
    pub cells: Vec<[Line; 3]>,
}

pub(super) struct Rows<'m> {
    mapping: &'m Mapping,
    source: [usize; 3],
    border: Border,
    spline: Option<Spline<'m>>,
    row: Row,
}

/// A field, reduced one axis at a time: to a slice, to a row, and by a table of weights to each voxel.
struct Spline<'m> {
    field: &'m Field,
    slice: Vec<[f32; 3]>,
    row: Vec<[f32; 3]>,
    /// For each vector of a row, the first node that reaches it, and the weights of that node and the next.
    reach: Vec<(usize, Vec<Line>)>,
}

impl<'m> Spline<'m> {
    fn new(field: &'m Field, vectors: usize) -> Self {
        let reach = |vector: usize| {
            let taps: [_; LANES] = from_fn(|lane| field.taps(2, (vector * LANES + lane) as f64));
            let (first, last) = (taps[0][0].0.min(taps[LANES - 1][0].0), taps[0][3].0.max(taps[LANES - 1][3].0));
            let mut weights = vec![Line::default(); last + 1 - first];
            for (lane, taps) in taps.into_iter().enumerate() {
                taps.into_iter().for_each(|(node, weight)| weights[node - first].0[lane] += weight);
            }
            (first, weights)
        };
        let (slice, row) = (vec![[0.0; 3]; field.grid[1] * field.grid[2]], vec![[0.0; 3]; field.grid[2]]);
        Self { field, slice, row, reach: (0..vectors).map(reach).collect() }
    }
}

impl<'m> Rows<'m> {
    pub fn new(mapping: &'m Mapping, source: [usize; 3], border: Border) -> Self {
        let vectors = mapping.frame.shape[2].div_ceil(LANES);
        let (indices, lines) = (vec![[0; LANES]; vectors], vec![[Line::default(); 3]; vectors]);
        let row = Row { corner: indices.clone(), nearest: indices, shares: lines.clone(), cells: lines };
        Self { mapping, source, border, spline: mapping.field.as_ref().map(|field| Spline::new(field, vectors)), row }
    }

    #[inline(always)]
    pub fn enter_slice(&mut self, z: usize) {
        if let Some(Spline { field, slice, .. }) = &mut self.spline {
            field.reduce(0, z as f64, &field.controls, slice);
        }
    }

    #[inline(always)]
    pub fn locate<S: Simd, const RUNS: usize>(&mut self, simd: S, z: usize, y: usize) -> &Row {
        let start = self.mapping.affine.point([z as f64, y as f64, 0.0]).map(|value| value as f32);
        let step = self.mapping.affine.linear.map(|row| row[2] as f32);
        if let Some(Spline { field, slice, row, .. }) = &mut self.spline {
            field.reduce(1, y as f64, slice, row);
        }
        let sizes = self.source.map(|n| n as f32);
        let strides = [self.source[1] * self.source[2], self.source[2], 1].map(|n| n as i32);
        let Row { corner, nearest, shares, cells } = &mut self.row;

        let mut columns = ramp(simd);
        for (vector, (((corner, nearest), shares), cells)) in
            corner.iter_mut().zip(nearest).zip(shares).zip(cells).enumerate()
        {
            let mut places = [splat(simd, 0.0); 3];
            for axis in 0..3 {
                places[axis] = columns.mul_add(step[axis], start[axis]);
            }
            columns += LANES as f32;
            if let Some(Spline { row, reach, .. }) = &self.spline {
                let (first, weights) = &reach[vector];
                for (weight, control) in weights.iter().zip(&row[*first..]) {
                    for axis in usize::from(RUNS == 2)..3 {
                        places[axis] = weight.get(simd).mul_add(control[axis], places[axis]);
                    }
                }
            }

            let (mut index, mut to_nearest) = (i32x16::splat(simd, 0), i32x16::splat(simd, 0));
            let mut overshoot = splat(simd, 0.0);
            for axis in 0..3 {
                let place =
                    if self.border == Border::Reflect { mirror(places[axis], sizes[axis]) } else { places[axis] };
                let inside = place.max(0.0).min(sizes[axis] - 1.0);
                overshoot = overshoot.max((place - inside).abs());
                if axis == 0 && RUNS == 2 {
                    index = (inside + 0.5).to_int::<i32x16<S>>() * strides[0];
                    continue;
                }
                // The last voxel is the far end of the cell before it, so that a corner always has a neighbour.
                let cell = inside.min((sizes[axis] - 2.0).max(0.0)).to_int::<i32x16<S>>();
                let share = inside - cell.to_float::<Vector<S>>();
                shares[axis].set(share);
                cells[axis].set(cell.to_float::<Vector<S>>());
                index += if axis == 2 { cell } else { cell * strides[axis] };
                to_nearest = share.simd_ge(0.5).select(to_nearest + strides[axis], to_nearest);
            }
            let outside = overshoot.simd_gt(if self.border == Border::Air { 0.5001 } else { f32::INFINITY });
            let none = i32x16::splat(simd, -1);
            outside.select(none, index).store_array(corner);
            outside.select(none, index + to_nearest).store_array(nearest);
        }
        &self.row
    }
}

/// Folds coordinates into -0.5..size - 0.5.
#[inline(always)]
fn mirror<S: Simd>(place: Vector<S>, size: f32) -> Vector<S> {
    let from_edge = place + 0.5;
    let periods = (from_edge * (0.5 / size)).round_ties_even();
    periods.mul_add(-2.0 * size, from_edge).abs() - 0.5
}
