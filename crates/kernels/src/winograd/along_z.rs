//! Winograd's F(2, 3) along z, at the points 0, 1, -1 and infinity. It is applied to slices that have already been
//! transformed within their plane, so the tiles that overlap in a slice share that work.

use lungaug_core::simd::{Simd, SimdFloat, Vector};
use lungaug_network::KernelSize;

/// The slices in a tile of outputs.
pub const DEPTH: usize = 2;
/// The number of points, and of the slices that a tile reads: its own, and one on either side.
pub const POINTS: usize = 4;

/// The points that a kernel needs along z. One that stays within a slice is not transformed.
#[inline(always)]
pub fn points(kernel: KernelSize) -> usize {
    if kernel.depth() > 1 { POINTS } else { 1 }
}

/// The value at one point, from two of the four slices around a tile: `first + sign * second`.
#[derive(Clone, Copy)]
pub struct Combination {
    pub first: usize,
    pub sign: f32,
    pub second: usize,
}

const fn sum(first: usize, second: usize) -> Combination {
    Combination { first, sign: 1.0, second }
}

const fn difference(first: usize, second: usize) -> Combination {
    Combination { first, sign: -1.0, second }
}

/// The input transform B^T.
pub const INPUT: [Combination; POINTS] = [difference(0, 2), sum(2, 1), difference(2, 1), difference(3, 1)];
/// The transform of the outputs' gradient, A. It has no halo, so slices 0 and 3 are zero.
pub const OUTPUT_GRADIENT: [Combination; POINTS] = [sum(1, 0), sum(1, 2), difference(1, 2), sum(2, 3)];

/// The output transform A^T.
#[inline(always)]
pub fn output<S: Simd>([a, b, c, d]: [Vector<S>; POINTS]) -> [Vector<S>; DEPTH] {
    [a + b + c, b - c + d]
}

/// One point of the filter transform G.
#[inline(always)]
pub fn filter<S: Simd>(point: usize, [a, b, c]: [Vector<S>; 3]) -> Vector<S> {
    const G: [[f32; 3]; POINTS] = [[1.0, 0.0, 0.0], [0.5, 0.5, 0.5], [0.5, -0.5, 0.5], [0.0, 0.0, 1.0]];
    a.mul_add(G[point][0], b.mul_add(G[point][1], c * G[point][2]))
}

/// The transpose of [`filter`].
#[inline(always)]
pub fn filter_gradient<S: Simd>([a, b, c, d]: [Vector<S>; POINTS]) -> [Vector<S>; 3] {
    [(b + c).mul_add(0.5, a), (b - c) * 0.5, (b + c).mul_add(0.5, d)]
}
