//! Complex arithmetic on SIMD vectors.

use std::ops::{Add, Sub};

use lungaug_core::simd::{Line, Simd, SimdFloat, Vector};

/// The real and the imaginary parts of 16 complex numbers, in memory.
pub type Slot = [Line; 2];

/// Sixteen complex numbers in registers.
#[derive(Clone, Copy)]
pub struct Complex<S: Simd> {
    pub re: Vector<S>,
    pub im: Vector<S>,
}

/// The cosine and sine of `cycles` times 2 pi, multiplied by `length`.
pub fn polar(length: f64, cycles: f64) -> [f32; 2] {
    let (sine, cosine) = (cycles * std::f64::consts::TAU).sin_cos();
    [(length * cosine) as f32, (length * sine) as f32]
}

impl<S: Simd> Complex<S> {
    #[inline(always)]
    pub fn load(simd: S, slot: &Slot) -> Self {
        Self { re: slot[0].get(simd), im: slot[1].get(simd) }
    }

    #[inline(always)]
    pub fn store(self, slot: &mut Slot) {
        slot[0].set(self.re);
        slot[1].set(self.im);
    }

    #[inline(always)]
    pub fn times(self, [re, im]: [f32; 2]) -> Self {
        Self { re: self.re.mul_sub(re, self.im * im), im: self.re.mul_add(im, self.im * re) }
    }

    /// `self + factor * other`.
    #[inline(always)]
    pub fn plus_scaled(self, factor: f32, other: Self) -> Self {
        Self { re: other.re.mul_add(factor, self.re), im: other.im.mul_add(factor, self.im) }
    }

    /// `self - i * other` and `self + i * other`.
    #[inline(always)]
    pub fn minus_and_plus_i(self, other: Self) -> (Self, Self) {
        (
            Self { re: self.re + other.im, im: self.im - other.re },
            Self { re: self.re - other.im, im: self.im + other.re },
        )
    }
}

impl<S: Simd> Add for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        Self { re: self.re + other.re, im: self.im + other.im }
    }
}

impl<S: Simd> Sub for Complex<S> {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        Self { re: self.re - other.re, im: self.im - other.im }
    }
}
