//! Finds where each voxel of a row of the result lies in the source.

use std::array::from_fn;

use fearless_simd::{i32x16, prelude::*};

use super::{Border, Field, Mapping};
use crate::simd::{LANES, Line, Vector, ramp, splat};

/// The source coordinates of 16 voxels.
#[derive(Clone, Copy, Default)]
pub(super) struct Places {
    /// Their z, y and x, moved inside the source. Within a slice, z is not set.
    pub along: [Line; 3],
    /// A bit for each voxel that takes the border's fill.
    pub outside: u16,
}

/// The source coordinates of one row.
pub(super) struct Row {
    /// The shape of the source.
    pub source: [usize; 3],
    /// The slice that the row lies in, where the map stays within slices.
    pub slice: usize,
    pub places: Vec<Places>,
}

impl Row {
    /// The voxel at or before each place along `axis`, and how far past it the place lies. The last voxel is the far
    /// end of the cell before it, so that a corner always has a neighbour.
    #[inline(always)]
    pub fn cells<S: Simd>(&self, simd: S, places: &Places, axis: usize) -> (i32x16<S>, Vector<S>) {
        let place = places.along[axis].get(simd);
        let cell: i32x16<S> = place.min(self.source[axis].saturating_sub(2) as f32).to_int();
        (cell, place - cell.to_float::<Vector<S>>())
    }
}

/// Computes the source coordinates of one output row after another.
pub(super) struct Rows<'m> {
    mapping: &'m Mapping,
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
            // The field may run in either direction along the row.
            let first = taps[0][0].0.min(taps[LANES - 1][0].0);
            let last = taps[0][3].0.max(taps[LANES - 1][3].0);
            let mut weights = vec![Line::default(); last + 1 - first];
            for (lane, taps) in taps.into_iter().enumerate() {
                for (node, weight) in taps {
                    weights[node - first].0[lane] += weight;
                }
            }
            (first, weights)
        };
        let slice = vec![[0.0; 3]; field.grid[1] * field.grid[2]];
        let row = vec![[0.0; 3]; field.grid[2]];
        Self { field, slice, row, reach: (0..vectors).map(reach).collect() }
    }
}

impl<'m> Rows<'m> {
    pub fn new(mapping: &'m Mapping, source: [usize; 3], border: Border) -> Self {
        let vectors = mapping.frame.shape[2].div_ceil(LANES);
        let row = Row { source, slice: 0, places: vec![Places::default(); vectors] };
        Self { mapping, border, spline: mapping.field.as_ref().map(|field| Spline::new(field, vectors)), row }
    }

    pub fn source(&self) -> [usize; 3] {
        self.row.source
    }

    #[inline(always)]
    pub fn enter_slice(&mut self, z: usize) {
        if let Some(Spline { field, slice, .. }) = &mut self.spline {
            field.reduce(0, z as f64, &field.controls, slice);
        }
    }

    /// `ACROSS` is whether the row may leave its slice.
    #[inline(always)]
    pub fn locate<S: Simd, const ACROSS: bool>(&mut self, simd: S, z: usize, y: usize) -> &Row {
        let start = self.mapping.affine.point([z as f64, y as f64, 0.0]).map(|value| value as f32);
        let step = self.mapping.affine.linear.map(|row| row[2] as f32);
        if let Some(Spline { field, slice, row, .. }) = &mut self.spline {
            field.reduce(1, y as f64, slice, row);
        }
        let sizes = self.row.source.map(|n| n as f32);
        let border = self.border;
        let (slice, slice_overshoot) = confine(splat(simd, start[0]), sizes[0], border);
        self.row.slice = (slice[0] + 0.5) as usize;
        let margin = if border == Border::Air { 0.5001 } else { f32::INFINITY };

        let mut columns = ramp(simd);
        for (vector, places) in self.row.places.iter_mut().enumerate() {
            let mut along = [splat(simd, 0.0); 3];
            for axis in usize::from(!ACROSS)..3 {
                along[axis] = columns.mul_add(step[axis], start[axis]);
            }
            columns += LANES as f32;
            if let Some(Spline { row, reach, .. }) = &self.spline {
                let (first, weights) = &reach[vector];
                for (weight, control) in weights.iter().zip(&row[*first..]) {
                    for axis in usize::from(!ACROSS)..3 {
                        along[axis] = weight.get(simd).mul_add(control[axis], along[axis]);
                    }
                }
            }
            let mut furthest = if ACROSS { splat(simd, 0.0) } else { slice_overshoot };
            for axis in usize::from(!ACROSS)..3 {
                let (inside, overshoot) = confine(along[axis], sizes[axis], border);
                places.along[axis].set(inside);
                furthest = furthest.max(overshoot);
            }
            places.outside = furthest.simd_gt(margin).to_bitmask() as u16;
        }
        &self.row
    }
}

/// Clamps or reflects coordinates onto an axis of `size` voxels, and gives how far each lay past its last voxel's
/// centre.
#[inline(always)]
fn confine<S: Simd>(mut place: Vector<S>, size: f32, border: Border) -> (Vector<S>, Vector<S>) {
    if border == Border::Reflect {
        let from_edge = place + 0.5;
        place = (from_edge * (0.5 / size)).round_ties_even().mul_add(-2.0 * size, from_edge).abs() - 0.5;
    }
    let inside = place.max(0.0).min(size - 1.0);
    (inside, (place - inside).abs())
}
