//! Maps that take voxel centres to voxel centres (flips, crops, padding, quarter turns) copy values exactly.

use std::array::from_fn;
use std::iter::repeat_n;

use super::Mapping;
use crate::{Voxels, vectorised};

pub(super) fn stays_inside(mapping: &Mapping, source: [usize; 3]) -> bool {
    (0..8).all(|corner: usize| {
        let point =
            mapping.affine.point(from_fn(|axis| ((corner >> axis & 1) * (mapping.frame.shape[axis] - 1)) as f64));
        (0..3).all(|axis| point[axis] > -0.5 && point[axis] < source[axis] as f64 - 0.5)
    })
}

pub(super) fn rearrange<T: Copy>(mapping: &Mapping, source: &Voxels<T>, fill: T) -> Voxels<'static, T> {
    let [depth, height, width] = mapping.frame.shape;
    let whole = |value: f64| value.round().clamp(-2e9, 2e9) as i64;
    let (linear, offset) = (mapping.affine.linear.map(|row| row.map(whole)), mapping.affine.offset.map(whole));
    let sizes = source.shape().map(|n| n as i64);
    let flatten =
        |[z, y, x]: [i64; 3]| (z.wrapping_mul(sizes[1]).wrapping_add(y)).wrapping_mul(sizes[2]).wrapping_add(x);
    let step = linear.map(|row| row[2]);
    let values = source.values();

    // The part of a row that lies inside the source, and the index of its first voxel there.
    let span = |row: usize| {
        let (z, y) = ((row / height) as i64, (row % height) as i64);
        let start: [i64; 3] = from_fn(|axis| linear[axis][0] * z + linear[axis][1] * y + offset[axis]);
        let ranges = (0..3).map(|axis| steps_inside(start[axis], step[axis], sizes[axis]));
        let (first, end) = ranges.fold((0, width as i64), |(first, end), (from, to)| (first.max(from), end.min(to)));
        if first < end {
            (first as usize..end as usize, flatten(from_fn(|axis| start[axis] + first * step[axis])) as usize)
        } else {
            (0..0, 0)
        }
    };

    let (mut out, stride) = (crate::memory::with_capacity(depth * height * width), flatten(step) as isize);
    if stride.abs() == 1 {
        vectorised!(_ => for row in 0..depth * height {
            let (inside, index) = span(row);
            out.extend(repeat_n(fill, inside.start));
            match stride {
                1 => out.extend_from_slice(&values[index..][..inside.len()]),
                _ => out.extend(values[index + 1 - inside.len()..][..inside.len()].iter().rev()),
            }
            out.extend(repeat_n(fill, width - inside.end));
        });
        return Voxels::new(mapping.frame.shape, out);
    }
    // A row of the result is a column of the source. Tiles use each cache line whole before it is evicted.
    const TILE: usize = 16;
    out.resize(depth * height * width, fill);
    for (band, rows) in out.chunks_mut(TILE * width).enumerate() {
        let spans: [_; TILE] = from_fn(|row| span(band * TILE + row));
        for left in (0..width).step_by(TILE) {
            for (row, (inside, index)) in rows.chunks_mut(width).zip(&spans) {
                for x in left.max(inside.start)..(left + TILE).min(inside.end) {
                    row[x] = values[index.wrapping_add_signed((x - inside.start) as isize * stride)];
                }
            }
        }
    }
    Voxels::new(mapping.frame.shape, out)
}

/// The range of `i` for which `start + i * step` lies in `0..size`.
#[inline(always)]
fn steps_inside(start: i64, step: i64, size: i64) -> (i64, i64) {
    let (start, step) = if step < 0 { (size - 1 - start, -step) } else { (start, step) };
    match step {
        0 if (0..size).contains(&start) => (0, i64::MAX),
        0 => (0, 0),
        1 => (-start, size - start),
        _ => (-start.div_euclid(step), (size - 1 - start).div_euclid(step) + 1),
    }
}
