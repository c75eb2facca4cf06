//! Maps that take voxel centres to voxel centres (flips, crops, padding, 90-degree rotations) copy values exactly.

use std::array::from_fn;
use std::iter::repeat_n;
use std::ops::Range;

use super::Mapping;
use crate::{Voxels, vectorised};

/// Whether every voxel of the result comes from inside a source of this shape.
pub(super) fn stays_inside(mapping: &Mapping, source: [usize; 3]) -> bool {
    (0..8).all(|corner: usize| {
        let point =
            mapping.affine.point(from_fn(|axis| ((corner >> axis & 1) * (mapping.frame.shape[axis] - 1)) as f64));
        (0..3).all(|axis| point[axis] > -0.5 && point[axis] < source[axis] as f64 - 0.5)
    })
}

/// Copies each voxel from its source, and gives `fill` to those outside.
pub(super) fn rearrange<T: Copy>(mapping: &Mapping, source: &Voxels<T>, fill: T) -> Voxels<'static, T> {
    let map = IntegerMap::new(mapping, source.shape());
    let values = if map.stride().abs() == 1 {
        copy_rows(&map, source.values(), fill)
    } else {
        copy_tiles(&map, source.values(), fill)
    };
    Voxels::new(mapping.frame.shape, values)
}

/// An affine map with whole coefficients.
struct IntegerMap {
    linear: [[i64; 3]; 3],
    offset: [i64; 3],
    /// The shape of the result.
    shape: [usize; 3],
    source_shape: [i64; 3],
}

/// The part of a row of the result that lies inside the source.
struct Span {
    columns: Range<usize>,
    /// The index of its first voxel in the source.
    source_index: usize,
}

impl IntegerMap {
    fn new(mapping: &Mapping, source_shape: [usize; 3]) -> Self {
        let whole = |value: f64| value.round().clamp(-2e9, 2e9) as i64;
        Self {
            linear: mapping.affine.linear.map(|row| row.map(whole)),
            offset: mapping.affine.offset.map(whole),
            shape: mapping.frame.shape,
            source_shape: source_shape.map(|size| size as i64),
        }
    }

    #[inline(always)]
    fn flat_index(&self, [z, y, x]: [i64; 3]) -> i64 {
        let [_, height, width] = self.source_shape;
        z.wrapping_mul(height).wrapping_add(y).wrapping_mul(width).wrapping_add(x)
    }

    /// The distance in the source between two neighbours in a row of the result.
    fn stride(&self) -> isize {
        self.flat_index(self.linear.map(|row| row[2])) as isize
    }

    /// `row` counts the result's rows through all slices.
    #[inline(always)]
    fn span(&self, row: usize) -> Span {
        let [_, height, width] = self.shape;
        let z = (row / height) as i64;
        let y = (row % height) as i64;
        let start: [i64; 3] = from_fn(|axis| self.linear[axis][0] * z + self.linear[axis][1] * y + self.offset[axis]);
        let mut first = 0;
        let mut end = width as i64;
        for ((start, coefficients), size) in start.into_iter().zip(&self.linear).zip(self.source_shape) {
            let inside = steps_inside(start, coefficients[2], size);
            first = first.max(inside.start);
            end = end.min(inside.end);
        }
        if first >= end {
            return Span { columns: 0..0, source_index: 0 };
        }
        let first_voxel = from_fn(|axis| start[axis] + first * self.linear[axis][2]);
        Span { columns: first as usize..end as usize, source_index: self.flat_index(first_voxel) as usize }
    }
}

/// For a map under which each row of the result is part of a row of the source, forwards or backwards.
fn copy_rows<T: Copy>(map: &IntegerMap, source: &[T], fill: T) -> Vec<T> {
    let [depth, height, width] = map.shape;
    let is_reversed = map.stride() < 0;
    let mut out = crate::memory::with_capacity(depth * height * width);
    vectorised!(_ => for row in 0..depth * height {
        let Span { columns, source_index } = map.span(row);
        out.extend(repeat_n(fill, columns.start));
        if is_reversed {
            out.extend(source[source_index + 1 - columns.len()..][..columns.len()].iter().rev());
        } else {
            out.extend_from_slice(&source[source_index..][..columns.len()]);
        }
        out.extend(repeat_n(fill, width - columns.end));
    });
    out
}

/// For a map under which a row of the result is a column of the source. Tiles use each cache line whole before it is
/// evicted.
fn copy_tiles<T: Copy>(map: &IntegerMap, source: &[T], fill: T) -> Vec<T> {
    const TILE: usize = 16;
    let [depth, height, width] = map.shape;
    let stride = map.stride();
    let mut out = crate::memory::with_capacity(depth * height * width);
    out.resize(depth * height * width, fill);
    for (band, rows) in out.chunks_mut(TILE * width).enumerate() {
        let spans: [Span; TILE] = from_fn(|row| map.span(band * TILE + row));
        for left in (0..width).step_by(TILE) {
            for (row, Span { columns, source_index }) in rows.chunks_mut(width).zip(&spans) {
                for x in left.max(columns.start)..(left + TILE).min(columns.end) {
                    row[x] = source[source_index.wrapping_add_signed((x - columns.start) as isize * stride)];
                }
            }
        }
    }
    out
}

/// The range of `i` for which `start + i * step` lies in `0..size`.
#[inline(always)]
fn steps_inside(start: i64, step: i64, size: i64) -> Range<i64> {
    // A negative step is a positive one along the reversed axis.
    let start = if step < 0 { size - 1 - start } else { start };
    let step = step.abs();
    match step {
        0 if (0..size).contains(&start) => 0..i64::MAX,
        0 => 0..0,
        1 => -start..size - start,
        _ => -start.div_euclid(step)..(size - 1 - start).div_euclid(step) + 1,
    }
}
