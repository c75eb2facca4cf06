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

    let mut out = Vec::with_capacity(depth * height * width);
    vectorised!(_ => for (z, y) in (0..depth as i64).flat_map(|z| (0..height as i64).map(move |y| (z, y))) {
        let start: [i64; 3] = from_fn(|axis| linear[axis][0] * z + linear[axis][1] * y + offset[axis]);
        let (mut first, mut end) = (0, width as i64);
        for axis in 0..3 {
            let (from, to) = steps_inside(start[axis], step[axis], sizes[axis]);
            (first, end) = (first.max(from), end.min(to));
        }
        let (first, count) = (first.min(width as i64), (end - first).max(0) as usize);
        out.extend(repeat_n(fill, first as usize));
        if count > 0 {
            let index = flatten(from_fn(|axis| start[axis] + first * step[axis])) as usize;
            match flatten(step) {
                1 => out.extend_from_slice(&values[index..][..count]),
                -1 => out.extend(values[index + 1 - count..][..count].iter().rev()),
                stride => out.extend((0..count as i64).map(|i| values[(index as i64 + i * stride) as usize])),
            }
        }
        out.extend(repeat_n(fill, width - first as usize - count));
    });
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
