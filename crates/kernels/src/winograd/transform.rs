//! The one-dimensional transforms at the points 0, 1, -1, 2, -2 and infinity, and their use along both axes.

use lungaug_core::simd::{Simd, SimdFloat, Vector, splat};

pub const KERNEL: usize = 3;
pub const TAPS: usize = KERNEL * KERNEL;
/// The side of a tile of outputs.
pub const TILE: usize = 4;
/// The side of the inputs that a tile reads.
pub const SPAN: usize = TILE + KERNEL - 1;
pub const POINTS: usize = SPAN * SPAN;

/// Applies `transform` down the columns of what `read` gives, then along the rows into `write`.
#[inline(always)]
pub fn both_axes<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    transform: impl Fn([Vector<S>; FROM]) -> [Vector<S>; TO],
    read: impl Fn(usize, usize) -> Vector<S>,
    mut write: impl FnMut(usize, [Vector<S>; TO]),
) {
    let mut rows = [[splat(simd, 0.0); FROM]; TO];
    #[expect(clippy::needless_range_loop, reason = "it walks columns")]
    for x in 0..FROM {
        let mut column = [splat(simd, 0.0); FROM];
        for (y, value) in column.iter_mut().enumerate() {
            *value = read(y, x);
        }
        let column = transform(column);
        for y in 0..TO {
            rows[y][x] = column[y];
        }
    }
    for (y, row) in rows.iter().enumerate() {
        write(y, transform(*row));
    }
}

#[inline(always)]
pub fn input<S: Simd>([a, b, c, d, e, f]: [Vector<S>; SPAN]) -> [Vector<S>; SPAN] {
    let (even_near, odd_near, even_far, odd_far) = (c.mul_add(-4.0, e), b.mul_add(-4.0, d), e - c, d - b);
    [
        (a - c).mul_add(4.0, even_far),
        even_near + odd_near,
        even_near - odd_near,
        odd_far.mul_add(2.0, even_far),
        odd_far.mul_add(-2.0, even_far),
        odd_far.mul_add(-4.0, f - d),
    ]
}

#[inline(always)]
pub fn output<S: Simd>([a, b, c, d, e, f]: [Vector<S>; SPAN]) -> [Vector<S>; TILE] {
    let (even_near, odd_near, even_far, odd_far) = (b + c, b - c, d + e, d - e);
    [
        a + even_near + even_far,
        odd_far.mul_add(2.0, odd_near),
        even_far.mul_add(4.0, even_near),
        odd_far.mul_add(8.0, odd_near) + f,
    ]
}

/// The transpose of [`output`].
#[inline(always)]
pub fn output_gradient<S: Simd>([a, b, c, d]: [Vector<S>; TILE]) -> [Vector<S>; SPAN] {
    let (even_near, odd_near, even_far, odd_far) = (a + c, b + d, c.mul_add(4.0, a), d.mul_add(4.0, b));
    [a, even_near + odd_near, even_near - odd_near, odd_far.mul_add(2.0, even_far), odd_far.mul_add(-2.0, even_far), d]
}

#[inline(always)]
pub fn filter<S: Simd>([a, b, c]: [Vector<S>; KERNEL]) -> [Vector<S>; SPAN] {
    let (near, far) = ((a + c) * (-1.0 / 6.0), c.mul_add(4.0, a) * (1.0 / 24.0));
    [
        a * 0.25,
        b.mul_add(-1.0 / 6.0, near),
        b.mul_add(1.0 / 6.0, near),
        b.mul_add(1.0 / 12.0, far),
        b.mul_add(-1.0 / 12.0, far),
        c,
    ]
}

/// The transpose of [`filter`].
#[inline(always)]
pub fn filter_gradient<S: Simd>([a, b, c, d, e, f]: [Vector<S>; SPAN]) -> [Vector<S>; KERNEL] {
    let (near, far) = ((b + c) * (-1.0 / 6.0), (d + e) * (1.0 / 24.0));
    [a.mul_add(0.25, near + far), (b - c).mul_add(-1.0 / 6.0, (d - e) * (1.0 / 12.0)), far.mul_add(4.0, near + f)]
}
