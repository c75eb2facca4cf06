//! Interpolates the source at the coordinates of a row by loading one voxel at a time, which suits any map.

use std::array::from_fn;

use fearless_simd::{i32x16, mask32x16, prelude::*};

use super::field::cubic_weights;
use super::plane::{ImagePlane, MaskPlane, Plane, lerp};
use super::rows::{Places, Row};
use crate::simd::{LANES, Line, Vector, load, splat};

/// `RUNS` is how many rows of the source a linear read touches: 2 within a slice, 4 across slices.
pub(super) struct Gather<const RUNS: usize> {
    /// Flat indices. Outside the source they are negative and fail the bounds check, which gives the fill.
    corners: Vec<[i32; LANES]>,
    nearest: Vec<[i32; LANES]>,
    /// For each vector and source row, each voxel's two neighbours along x.
    pairs: Vec<[[Line; 2]; RUNS]>,
}

fn strides(row: &Row) -> [usize; 3] {
    [row.source[1] * row.source[2], row.source[2], 1]
}

impl<const RUNS: usize> Gather<RUNS> {
    const FIRST_AXIS: usize = if RUNS == 4 { 0 } else { 1 };

    pub fn new(width: usize) -> Self {
        let vectors = width.div_ceil(LANES);
        Self {
            corners: vec![[0; LANES]; vectors],
            nearest: vec![[0; LANES]; vectors],
            pairs: vec![[[Line::default(); 2]; RUNS]; vectors],
        }
    }

    /// Computes the row's source indices. It comes before any read of the row.
    #[inline(always)]
    pub fn locate<S: Simd>(&mut self, simd: S, row: &Row) {
        let strides = strides(row).map(|stride| stride as i32);
        for ((corners, nearest), places) in self.corners.iter_mut().zip(&mut self.nearest).zip(&row.places) {
            let mut corner = i32x16::splat(simd, if RUNS == 4 { 0 } else { row.slice as i32 * strides[0] });
            let mut to_nearest = i32x16::splat(simd, 0);
            for (axis, &stride) in strides.iter().enumerate().skip(Self::FIRST_AXIS) {
                let (cell, fraction) = row.cells(simd, places, axis);
                corner += if axis == 2 { cell } else { cell * stride };
                to_nearest = fraction.simd_ge(0.5).select(to_nearest + stride, to_nearest);
            }
            let outside = mask32x16::from_bitmask(simd, places.outside.into());
            let none = i32x16::splat(simd, -1);
            outside.select(none, corner).store_array(corners);
            outside.select(none, corner + to_nearest).store_array(nearest);
        }
    }

    #[inline(always)]
    pub fn nearest<T: bytemuck::Pod, Lanes: bytemuck::Pod>(&self, plane: &mut Plane<T, Lanes>) {
        let source = plane.source;
        let fill = plane.fill;
        for (values, indices) in
            bytemuck::cast_slice_mut::<_, T>(&mut plane.row).as_chunks_mut::<LANES>().0.iter_mut().zip(&self.nearest)
        {
            for lane in 0..LANES {
                values[lane] = source.get(indices[lane] as u32 as usize).copied().unwrap_or(fill);
            }
        }
    }

    /// Gives each voxel the label with the largest linear weight.
    #[inline(always)]
    pub fn partial_volume<S: Simd>(&self, simd: S, row: &Row, plane: &mut MaskPlane) {
        let steps: [usize; 3] = from_fn(|axis| if row.source[axis] > 1 { strides(row)[axis] } else { 0 });
        let source = plane.source;
        for ((out, places), corners) in plane.row.iter_mut().zip(&row.places).zip(&self.corners) {
            let mut fractions = [[0.0; LANES]; 3];
            for (axis, fractions) in fractions.iter_mut().enumerate().skip(Self::FIRST_AXIS) {
                *fractions = row.cells(simd, places, axis).1.to_array();
            }
            for (lane, (label, &corner)) in out.iter_mut().zip(corners).enumerate() {
                let Ok(corner) = usize::try_from(corner) else {
                    *label = plane.fill;
                    continue;
                };
                let neighbours: [[u8; 2]; RUNS] = from_fn(|run| {
                    let start = corner + (run >> 1) * steps[0] + (run & 1) * steps[1];
                    [source[start], source[start + steps[2]]]
                });
                let first = neighbours[0][0];
                *label = if neighbours == [[first; 2]; RUNS] {
                    first
                } else {
                    heaviest_label(neighbours.as_flattened(), from_fn(|axis| fractions[axis][lane]))
                };
            }
        }
    }

    #[inline(always)]
    pub fn linear<S: Simd>(&mut self, simd: S, row: &Row, plane: &mut ImagePlane) {
        if row.source[2] == 1 {
            self.fetch_pairs::<0>(row, plane.source, plane.fill);
        } else {
            self.fetch_pairs::<1>(row, plane.source, plane.fill);
        }
        for ((out, pairs), places) in plane.row.iter_mut().zip(&self.pairs).zip(&row.places) {
            let mut values = [splat(simd, 0.0); RUNS];
            let (_, along_y) = row.cells(simd, places, 1);
            let (_, along_x) = row.cells(simd, places, 2);
            for (value, [low, high]) in values.iter_mut().zip(pairs) {
                let (left, right) = low.get(simd).deinterleave(high.get(simd));
                *value = lerp(left, right, along_x);
            }
            let mut value = lerp(values[0], values[1], along_y);
            if RUNS == 4 {
                let (_, along_z) = row.cells(simd, places, 0);
                let next_slice = lerp(values[RUNS - 2], values[RUNS - 1], along_y);
                value = lerp(value, next_slice, along_z);
            }
            out.set(value);
        }
    }

    /// A whole row is fetched before any of it is loaded as vectors, which would stall on the fresh small stores.
    #[inline(always)]
    fn fetch_pairs<const NEXT: usize>(&mut self, row: &Row, source: &[f32], fill: f32) {
        let steps = [0, 1].map(|axis| if row.source[axis] > 1 { strides(row)[axis] } else { 0 });
        let offsets: [usize; RUNS] = from_fn(|run| (run >> 1) * steps[0] + (run & 1) * steps[1]);
        let len = source.len() - offsets[RUNS - 1];
        let runs = offsets.map(|offset| &source[offset..][..len]);
        for (pairs, indices) in self.pairs.iter_mut().zip(&self.corners) {
            for (lane, &index) in indices.iter().enumerate() {
                let index = index as u32 as usize;
                let is_inside = index + NEXT < len;
                for (pair, run) in pairs.iter_mut().zip(runs) {
                    bytemuck::cast_mut::<_, [[f32; 2]; LANES]>(pair)[lane] = if !is_inside {
                        [fill; 2]
                    } else if NEXT == 1 {
                        *run[index..=index + NEXT].first_chunk().unwrap_or(&[fill; 2])
                    } else {
                        [run[index]; 2]
                    };
                }
            }
        }
    }

    #[inline(always)]
    pub fn cubic<S: Simd>(&self, simd: S, row: &Row, plane: &mut ImagePlane) {
        for ((out, places), corners) in plane.row.iter_mut().zip(&row.places).zip(&self.corners) {
            let corner = i32x16::load_array_ref(simd, corners);
            let value = Self::cubic_at(simd, row, places, corner, plane.source);
            out.set(corner.simd_lt(0).select(splat(simd, plane.fill), value));
        }
    }

    #[inline(always)]
    fn cubic_at<S: Simd>(simd: S, row: &Row, places: &Places, corner: i32x16<S>, source: &[f32]) -> Vector<S> {
        let mut weights = [[splat(simd, 1.0); 4]; 3];
        let mut steps = [[i32x16::splat(simd, 0); 4]; 3];
        for axis in Self::FIRST_AXIS..3 {
            let (cell, fraction) = row.cells(simd, places, axis);
            weights[axis] = cubic_weights(fraction);
            for (tap, step) in steps[axis].iter_mut().enumerate() {
                *step = ((cell + (tap as i32 - 1)).max(0).min(row.source[axis] as i32 - 1) - cell)
                    * strides(row)[axis] as i32;
            }
        }
        // Summing differences from one tap keeps a constant exactly.
        let base = fetch(simd, source, corner);
        let mut sum = splat(simd, 0.0);
        for z in 0..if RUNS == 4 { 4 } else { 1 } {
            for y in 0..4 {
                let start = corner + steps[0][z] + steps[1][y];
                let mut along_x = splat(simd, 0.0);
                for x in 0..4 {
                    along_x = (fetch(simd, source, start + steps[2][x]) - base).mul_add(weights[2][x], along_x);
                }
                sum = along_x.mul_add(weights[0][z] * weights[1][y], sum);
            }
        }
        base + sum
    }
}

/// The label with the largest sum of linear weights among a cell's corners, x fastest. The lowest wins a tie.
fn heaviest_label(labels: &[u8], fractions: [f32; 3]) -> u8 {
    let weights: [f32; 8] = from_fn(|corner| {
        let along = |axis: usize| if corner >> (2 - axis) & 1 == 1 { fractions[axis] } else { 1.0 - fractions[axis] };
        along(0) * along(1) * along(2)
    });
    let mut heaviest = 0;
    let mut largest = 0.0;
    for &label in labels {
        let own = labels.iter().zip(weights).map(|(&other, weight)| if other == label { weight } else { 0.0 });
        let total: f32 = own.sum();
        if total > largest || (total == largest && label < heaviest) {
            heaviest = label;
            largest = total;
        }
    }
    heaviest
}

#[inline(always)]
fn fetch<S: Simd>(simd: S, source: &[f32], indices: i32x16<S>) -> Vector<S> {
    let mut values = [0.0; LANES];
    for (value, index) in values.iter_mut().zip(indices.to_array()) {
        *value = source[(index as u32 as usize).min(source.len() - 1)];
    }
    load(simd, &values)
}
