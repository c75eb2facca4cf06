//! Reads the source at the places of a [`Row`]. A negative index fails the bounds check, which gives the fill.

use std::array::from_fn;

use fearless_simd::{i32x16, prelude::*};

use super::field::cubic_weights;
use super::rows::Row;
use crate::simd::{LANES, Line, Vector, load, splat};

#[inline(always)]
pub(super) fn nearest<T: Copy>(row: &Row, width: usize, source: &[T], fill: T, out: &mut Vec<T>) {
    let indices = &row.nearest.as_flattened()[..width];
    out.extend(indices.iter().map(|&index| source.get(index as u32 as usize).copied().unwrap_or(fill)));
}

pub(super) struct LinearRow<const RUNS: usize> {
    /// From a corner to each of the source rows around it.
    offsets: [usize; RUNS],
    is_column: bool,
    /// For each vector and source row, each voxel's two neighbours along x.
    pairs: Vec<[[Line; 2]; RUNS]>,
    out: Vec<Line>,
    width: usize,
}

impl<const RUNS: usize> LinearRow<RUNS> {
    pub fn new([_, rows, columns]: [usize; 3], width: usize) -> Self {
        let offsets = from_fn(|run| (run & 1) * columns * usize::from(rows > 1) + (run >> 1) * rows * columns);
        let vectors = width.div_ceil(LANES);
        let (pairs, out) = (vec![[[Line::default(); 2]; RUNS]; vectors], vec![Line::default(); vectors]);
        Self { offsets, is_column: columns == 1, pairs, out, width }
    }

    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, row: &Row, source: &[f32], fill: f32) -> &[f32] {
        if self.is_column {
            self.gather::<0>(row, source, fill);
        } else {
            self.gather::<1>(row, source, fill);
        }
        for ((out, pairs), shares) in self.out.iter_mut().zip(&self.pairs).zip(&row.shares) {
            let mut values = [splat(simd, 0.0); RUNS];
            for (value, [low, high]) in values.iter_mut().zip(pairs) {
                let (left, right) = low.get(simd).deinterleave(high.get(simd));
                *value = between(left, right, shares[2].get(simd));
            }
            let mut value = between(values[0], values[1], shares[1].get(simd));
            if RUNS == 4 {
                value = between(
                    value,
                    between(values[RUNS - 2], values[RUNS - 1], shares[1].get(simd)),
                    shares[0].get(simd),
                );
            }
            out.set(value);
        }
        &bytemuck::cast_slice(&self.out)[..self.width]
    }

    /// A whole row is gathered before any of it is loaded as vectors, which would stall on the fresh small stores.
    #[inline(always)]
    fn gather<const NEXT: usize>(&mut self, row: &Row, source: &[f32], fill: f32) {
        let corners = source.len() - self.offsets[RUNS - 1] - NEXT;
        let runs = self.offsets.map(|offset| &source[offset..][..corners + NEXT]);
        for (pairs, indices) in self.pairs.iter_mut().zip(&row.corner) {
            for (lane, &index) in indices.iter().enumerate() {
                let index = index as u32 as usize;
                for (pair, run) in pairs.iter_mut().zip(runs) {
                    let pair = &mut bytemuck::cast_mut::<_, [[f32; 2]; LANES]>(pair)[lane];
                    *pair = match run.get(index..index + NEXT + 1) {
                        Some(values) if NEXT == 1 => *values.first_chunk().unwrap_or(&[fill; 2]),
                        Some(values) => [values[0]; 2],
                        None => [fill; 2],
                    };
                }
            }
        }
    }
}

/// This form keeps a constant exactly.
#[inline(always)]
fn between<S: Simd>(from: Vector<S>, to: Vector<S>, share: Vector<S>) -> Vector<S> {
    (to - from).mul_add(share, from)
}

pub(super) struct CubicRow {
    source: [usize; 3],
    across_slices: bool,
    out: Vec<Line>,
    width: usize,
}

impl CubicRow {
    pub fn new(source: [usize; 3], width: usize, across_slices: bool) -> Self {
        Self { source, across_slices, out: vec![Line::default(); width.div_ceil(LANES)], width }
    }

    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, row: &Row, source: &[f32], fill: f32) -> &[f32] {
        let strides = [self.source[1] * self.source[2], self.source[2], 1];
        for (vector, out) in self.out.iter_mut().enumerate() {
            let corner = i32x16::load_array(simd, row.corner[vector]);
            let mut weights = [[splat(simd, 1.0); 4]; 3];
            let mut steps = [[i32x16::splat(simd, 0); 4]; 3];
            for axis in usize::from(!self.across_slices)..3 {
                weights[axis] = cubic_weights(row.shares[vector][axis].get(simd));
                let cell = row.cells[vector][axis].get(simd).to_int::<i32x16<S>>();
                for (tap, step) in steps[axis].iter_mut().enumerate() {
                    *step = ((cell + (tap as i32 - 1)).max(0).min(self.source[axis] as i32 - 1) - cell)
                        * strides[axis] as i32;
                }
            }
            // Summing differences from one tap keeps a constant exactly.
            let (mut sum, base) = (splat(simd, 0.0), gather(simd, source, corner));
            for z in 0..if self.across_slices { 4 } else { 1 } {
                for y in 0..4 {
                    let start = corner + steps[0][z] + steps[1][y];
                    let mut along_x = splat(simd, 0.0);
                    for x in 0..4 {
                        along_x = (gather(simd, source, start + steps[2][x]) - base).mul_add(weights[2][x], along_x);
                    }
                    sum = along_x.mul_add(weights[0][z] * weights[1][y], sum);
                }
            }
            out.set(corner.simd_lt(0).select(splat(simd, fill), base + sum));
        }
        &bytemuck::cast_slice(&self.out)[..self.width]
    }
}

#[inline(always)]
fn gather<S: Simd>(simd: S, source: &[f32], indices: i32x16<S>) -> Vector<S> {
    let mut values = [0.0; LANES];
    for (value, index) in values.iter_mut().zip(indices.to_array()) {
        *value = source[(index as u32 as usize).min(source.len() - 1)];
    }
    load(simd, &values)
}
