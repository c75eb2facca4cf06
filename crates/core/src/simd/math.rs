//! The C library's `ln` and `powf` do not vectorise. These are polynomial fits, good to a few units of rounding.

use fearless_simd::{i32x16, prelude::*};

use super::{Vector, splat};

/// The base-2 logarithm of positive, normal numbers. It is exactly 0 at 1.
#[inline(always)]
pub fn log2<S: Simd>(value: Vector<S>) -> Vector<S> {
    // Splitting at the square root of one half leaves a mantissa on both sides of 1.
    let bits: i32x16<S> = value.bitcast();
    let exponent = (bits - std::f32::consts::FRAC_1_SQRT_2.to_bits().cast_signed()) >> 23;
    let excess = (bits - (exponent << 23)).bitcast::<Vector<S>>() - 1.0;
    let terms = [
        -0.145_744_37,
        0.236_890_33,
        -0.250_069_05,
        0.286_707_46,
        -0.360_087_22,
        0.480_939_45,
        -0.721_357_17,
        1.442_694_8,
    ];
    polynomial(excess, terms).mul_add(excess, exponent.to_float::<Vector<S>>())
}

/// Two to the power of `value`, which is clamped to -126..127. It is exactly 1 at 0.
#[inline(always)]
pub fn exp2<S: Simd>(value: Vector<S>) -> Vector<S> {
    // Adding this leaves the nearest integer in the mantissa's lowest bits.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let value = value.max(-126.0).min(127.0);
    let rounded = value + ROUNDER;
    let fraction = value - (rounded - ROUNDER);
    let terms = [0.001_340_725_9, 0.009_671_875, 0.055_503_085, 0.240_222_35, 0.693_147_24, 1.0];
    (polynomial(fraction, terms).bitcast::<i32x16<S>>() + (rounded.bitcast::<i32x16<S>>() << 23)).bitcast()
}

/// Horner's rule, from the highest power down.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: Vector<S>, terms: [f32; N]) -> Vector<S> {
    let mut sum = splat(x.simd, terms[0]);
    for &term in &terms[1..] {
        sum = sum.mul_add(x, term);
    }
    sum
}
