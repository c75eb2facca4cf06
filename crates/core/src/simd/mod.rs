//! Portable SIMD chosen at run time.
//!
//! Code is written once, on vectors of 16 lanes, which `fearless_simd` splits to suit the processor. The fixed width
//! keeps the order of every sum, so instruction sets change only rounding. Enter vector code with
//! [`vectorised!`](crate::vectorised), and mark what it calls `#[inline(always)]`, closures included: anything else is
//! compiled for the baseline instruction set.

mod level;
mod math;

use bytemuck::{Pod, Zeroable};
pub use fearless_simd::Level;
pub use fearless_simd::prelude::*;
pub use level::{level, level_name, levels, with_level};
pub use math::{exp2, log2};

/// The lanes of a [`Vector`].
pub const LANES: usize = 16;

/// Sixteen `f32` in registers.
pub type Vector<S> = fearless_simd::f32x16<S>;

/// Sixteen `f32` in memory, on a cache line of their own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
pub struct Line(pub [f32; LANES]);

impl Line {
    /// The line as a vector.
    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S) -> Vector<S> {
        Vector::load_array_ref(simd, &self.0)
    }

    /// Stores a vector.
    #[inline(always)]
    pub fn set<S: Simd>(&mut self, vector: Vector<S>) {
        vector.store_array(&mut self.0);
    }
}

/// Runs an expression with `simd` bound to the token of the current [`level`].
#[macro_export]
macro_rules! vectorised {
    ($simd:pat => $body:expr) => {
        $crate::fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}

/// One value in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Vector<S> {
    Vector::splat(simd, value)
}

/// The numbers 0 to 15.
#[inline(always)]
pub fn ramp<S: Simd>(simd: S) -> Vector<S> {
    Vector::from_fn(simd, |lane| lane as f32)
}

/// The first 16 values.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> Vector<S> {
    Vector::from_slice(simd, &values[..LANES])
}

/// Overwrites the first 16 values.
#[inline(always)]
pub fn store<S: Simd>(vector: Vector<S>, values: &mut [f32]) {
    vector.store_slice(&mut values[..LANES]);
}

/// Up to 16 values, with `padding` in the lanes that are left.
#[inline(always)]
pub fn load_partial<S: Simd>(simd: S, values: &[f32], padding: f32) -> Vector<S> {
    if values.len() >= LANES {
        return load(simd, values);
    }
    let mut lanes = [padding; LANES];
    lanes[..values.len()].copy_from_slice(values);
    load(simd, &lanes)
}

/// Overwrites up to 16 values.
#[inline(always)]
pub fn store_partial<S: Simd>(vector: Vector<S>, values: &mut [f32]) {
    if values.len() >= LANES {
        return store(vector, values);
    }
    let lanes = vector.to_array();
    values.copy_from_slice(&lanes[..values.len()]);
}

/// Overwrites the first `count` values, or 16 if that is fewer. Faster than [`store_partial`] where more values follow.
#[inline(always)]
pub fn store_first<S: Simd>(vector: Vector<S>, values: &mut [f32], count: usize) {
    if count >= LANES {
        store(vector, values);
    } else if values.len() >= LANES {
        store(ramp(vector.simd).simd_lt(count as f32).select(vector, load(vector.simd, values)), values);
    } else {
        store_partial(vector, &mut values[..count]);
    }
}

/// Replaces the values, 16 at a time, by `change` of them.
#[inline(always)]
pub fn map_in_place<S: Simd>(simd: S, values: &mut [f32], change: impl Fn(Vector<S>) -> Vector<S>) {
    let (vectors, rest) = values.as_chunks_mut::<LANES>();
    for vector in vectors {
        store(change(load(simd, vector)), vector);
    }
    if !rest.is_empty() {
        store_partial(change(load_partial(simd, rest, 0.0)), rest);
    }
}

/// Transposes a 16x16 matrix.
#[inline(always)]
pub fn transpose<S: Simd>(mut rows: [Vector<S>; LANES]) -> [Vector<S>; LANES] {
    for _ in 0..LANES.ilog2() {
        let before = rows;
        for i in 0..LANES / 2 {
            (rows[2 * i], rows[2 * i + 1]) = before[i].interleave(before[i + LANES / 2]);
        }
    }
    rows
}
