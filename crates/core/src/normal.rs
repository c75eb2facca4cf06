//! Fast Gaussian noise.

use fearless_simd::{f32x16, prelude::*, u32x16};

use crate::seed::mix;
use crate::simd::{LANES, Vector, load, load_partial, log2, store, store_partial};
use crate::vectorised;

/// Standard normal deviates in bulk: a hashed counter through the Box-Muller transform, 32 at a time.
///
/// The sequence depends on the key and on the lengths asked for, and on the instruction set only by rounding. The
/// largest deviate is 6.6.
#[derive(Clone, Debug)]
pub struct Normals {
    counter: u32,
    keys: [u32; 2],
}

impl Normals {
    /// The generator that `key` seeds.
    pub fn new(key: u64) -> Self {
        let first = mix(key);
        let second = mix(!key);
        Self { counter: second as u32, keys: [first as u32, (first >> 32) as u32] }
    }

    /// Adds `std` times a deviate to each value.
    pub fn add(&mut self, values: &mut [f32], std: f32) {
        vectorised!(simd => self.combine(simd, values, #[inline(always)] |value, noise| noise.mul_add(std, value)));
    }

    /// Replaces each value F by a draw from N(0, (`rho` |F|)²).
    pub fn multiply(&mut self, values: &mut [f32], rho: f32) {
        vectorised!(simd => {
            self.combine(simd, values, #[inline(always)] |value, noise| noise * rho * value);
        });
    }

    /// Replaces each vector of values by `combine(values, deviates)`.
    #[inline(always)]
    pub fn combine<S: Simd>(
        &mut self,
        simd: S,
        values: &mut [f32],
        combine: impl Fn(Vector<S>, Vector<S>) -> Vector<S>,
    ) {
        let (pairs, rest) = values.as_chunks_mut::<{ 2 * LANES }>();
        for pair in pairs {
            let [first, second] = self.next(simd);
            store(combine(load(simd, pair), first), pair);
            store(combine(load(simd, &pair[LANES..]), second), &mut pair[LANES..]);
        }
        if !rest.is_empty() {
            for (chunk, noise) in rest.chunks_mut(LANES).zip(self.next(simd)) {
                store_partial(combine(load_partial(simd, chunk, 0.0), noise), chunk);
            }
        }
    }

    /// The next 32 deviates.
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, simd: S) -> [Vector<S>; 2] {
        let counters = u32x16::from_fn(simd, |lane| lane as u32) + self.counter;
        self.counter = self.counter.wrapping_add(LANES as u32);
        let scrambled = scramble(counters);
        let radius_bits = scramble(scrambled ^ self.keys[0]);
        let angle_bits = scramble(scrambled + self.keys[1]);

        // The lowest bit is set so that the logarithm never meets 0.
        let uniform = ((radius_bits >> 1) | 1).cast_signed().to_float::<f32x16<S>>() * 2f32.powi(-31);
        let radius = (log2(uniform) * (-2.0 * std::f32::consts::LN_2)).abs().sqrt();

        // An angle in the right half-plane, and the lowest bit to mirror it.
        let angle = angle_bits.cast_signed().to_float::<f32x16<S>>() * (std::f32::consts::PI * 2f32.powi(-32));
        // Polynomial approximations, valid from -π/2 to π/2.
        let square = angle * angle;
        let sine_over_angle =
            square.mul_add(square.mul_add(square.mul_add(-1.836_365e-4, 8.306_325e-3), -0.166_648_3), 0.999_996_6);
        let cosine =
            square.mul_add(square.mul_add(square.mul_add(-1.271_214e-3, 4.148_777e-2), -0.499_912_5), 0.999_993_3);
        let mirrored = f32x16::from_bits(radius.to_bits() | (angle_bits << 31));
        [mirrored * cosine, radius * angle * sine_over_angle]
    }
}

/// Two rounds of multiply and shift with constants of known low bias (Wellons' lowbias32).
#[inline(always)]
fn scramble<S: Simd>(value: u32x16<S>) -> u32x16<S> {
    let value = (value ^ (value >> 16)) * 0x7feb_352d;
    let value = (value ^ (value >> 15)) * 0x846c_a68b;
    value ^ (value >> 16)
}
