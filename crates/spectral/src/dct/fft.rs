//! Sixteen complex FFTs of any one length at once, one in each lane, so that no shuffle is needed.
//! Mixed radix, by decimation in frequency, in place.

use std::f32::consts::FRAC_1_SQRT_2;

use lungaug_core::simd::{Simd, splat};

use super::complex::{Complex, Slot, polar};

/// The plan of one length. A slot holds one element of all sixteen transforms.
pub struct Fft {
    stages: Vec<Stage>,
    /// The slot in which each frequency ends up.
    pub slots: Vec<usize>,
}

/// Splits blocks of `radix * gap` slots into `radix` blocks of `gap`.
struct Stage {
    radix: usize,
    gap: usize,
    /// `radix` factors for each butterfly.
    twiddles: Vec<[f32; 2]>,
    /// The roots of unity of an odd radix.
    roots: Vec<[f32; 2]>,
}

/// The radices of a length: eights and fours where possible, then its primes in ascending order.
pub fn radices(mut len: usize) -> Vec<usize> {
    let mut found = Vec::new();
    for radix in [8, 4, 2].into_iter().chain((3..).step_by(2)) {
        // Two fours beat an eight and a two.
        while len.is_multiple_of(radix) && !(radix == 8 && len.trailing_zeros() == 4) {
            found.push(radix);
            len /= radix;
        }
        if radix > 2 && radix % 2 == 1 && radix * radix > len {
            break;
        }
    }
    found.extend(Some(len).filter(|&prime| prime > 1));
    found
}

impl Fft {
    pub fn new(len: usize) -> Self {
        let mut gap = len;
        let stage = |radix: usize| {
            let block = gap;
            gap /= radix;
            let twiddles = (0..block).map(|i| polar(1.0, -((i / radix * (i % radix)) as f64) / block as f64)).collect();
            Stage { radix, gap, twiddles, roots: (0..radix).map(|i| polar(1.0, i as f64 / radix as f64)).collect() }
        };
        let stages: Vec<Stage> = radices(len).into_iter().map(stage).collect();
        // Digit reversal, in mixed radix.
        let slot = |mut frequency: usize| {
            let mut slot = 0;
            for stage in &stages {
                slot += frequency % stage.radix * stage.gap;
                frequency /= stage.radix;
            }
            slot
        };
        Self { slots: (0..len).map(slot).collect(), stages }
    }

    pub fn scratch_len(&self) -> usize {
        self.stages.iter().map(|stage| stage.radix).max().unwrap_or(0)
    }

    #[inline(always)]
    pub fn run<S: Simd>(&self, simd: S, slots: &mut [Slot], scratch: &mut [Slot]) {
        // After the first stage each block is finished in turn, while it is in the first-level cache.
        let Some(first) = self.stages.first() else { return };
        for (stages, block_len) in [(&self.stages[..1], slots.len()), (&self.stages[1..], first.gap)] {
            for block in slots.chunks_exact_mut(block_len) {
                for stage in stages {
                    match stage.radix {
                        2 => stage.even(
                            simd,
                            block,
                            #[inline(always)]
                            |[a, b]| [a + b, a - b],
                        ),
                        4 => stage.even(
                            simd,
                            block,
                            #[inline(always)]
                            |inputs| butterfly4(inputs),
                        ),
                        8 => stage.even(
                            simd,
                            block,
                            #[inline(always)]
                            |inputs| butterfly8(inputs),
                        ),
                        3 => stage.odd::<S, 1>(simd, 3, block, scratch),
                        5 => stage.odd::<S, 2>(simd, 5, block, scratch),
                        radix => stage.odd::<S, 3>(simd, radix, block, scratch),
                    }
                }
            }
        }
    }
}

impl Stage {
    /// The stage for a radix `R` that is a power of two.
    #[inline(always)]
    fn even<S: Simd, const R: usize>(
        &self,
        simd: S,
        slots: &mut [Slot],
        butterfly: impl Fn([Complex<S>; R]) -> [Complex<S>; R],
    ) {
        let gap = self.gap;
        for block in slots.chunks_exact_mut(R * gap) {
            for (at, twiddles) in self.twiddles.as_chunks::<R>().0.iter().enumerate() {
                let mut inputs = [Complex::load(simd, &block[at]); R];
                for (i, input) in inputs.iter_mut().enumerate() {
                    *input = Complex::load(simd, &block[at + i * gap]);
                }
                let outputs = butterfly(inputs);
                for i in 0..R {
                    let output = if i == 0 || at == 0 { outputs[i] } else { outputs[i].times(twiddles[i]) };
                    output.store(&mut block[at + i * gap]);
                }
            }
        }
    }

    /// A direct DFT that pairs inputs and outputs by symmetry, and makes `N` pairs of outputs at a time.
    #[inline(always)]
    fn odd<S: Simd, const N: usize>(&self, simd: S, radix: usize, slots: &mut [Slot], scratch: &mut [Slot]) {
        let gap = self.gap;
        let half = radix / 2;
        let roots = &self.roots[..radix];
        let folded = &mut scratch.as_chunks_mut::<2>().0[..half];
        let zero = Complex { re: splat(simd, 0.0), im: splat(simd, 0.0) };
        for block in slots.chunks_exact_mut(radix * gap) {
            for (at, twiddles) in self.twiddles.chunks_exact(radix).enumerate() {
                let first = Complex::load(simd, &block[at]);
                let mut total = first;
                for (i, [sum, difference]) in folded.iter_mut().enumerate() {
                    let a = Complex::load(simd, &block[at + (i + 1) * gap]);
                    let b = Complex::load(simd, &block[at + (radix - 1 - i) * gap]);
                    total = total + (a + b);
                    (a + b).store(sum);
                    (a - b).store(difference);
                }
                total.store(&mut block[at]);
                for lowest in (0..half.div_ceil(N)).map(|group| group * N + 1) {
                    let mut cosines = [first; N];
                    let mut sines = [zero; N];
                    let mut angles = [0; N];
                    for [sum, difference] in folded.iter() {
                        let sum = Complex::load(simd, sum);
                        let difference = Complex::load(simd, difference);
                        for i in 0..N {
                            angles[i] += lowest + i;
                            angles[i] = angles[i].min(angles[i].wrapping_sub(radix));
                            let [cosine, sine] = roots[angles[i]];
                            cosines[i] = cosines[i].plus_scaled(cosine, sum);
                            sines[i] = sines[i].plus_scaled(sine, difference);
                        }
                    }
                    for i in 0..N {
                        let k = lowest + i;
                        if k <= half {
                            let (low, high) = cosines[i].minus_and_plus_i(sines[i]);
                            low.times(twiddles[k]).store(&mut block[at + k * gap]);
                            high.times(twiddles[radix - k]).store(&mut block[at + (radix - k) * gap]);
                        }
                    }
                }
            }
        }
    }
}

/// The radix-4 butterfly.
#[inline(always)]
fn butterfly4<S: Simd>([a, b, c, d]: [Complex<S>; 4]) -> [Complex<S>; 4] {
    let (first, third) = (a - c).minus_and_plus_i(b - d);
    [(a + c) + (b + d), first, (a + c) - (b + d), third]
}

/// The radix-8 butterfly.
#[inline(always)]
fn butterfly8<S: Simd>(x: [Complex<S>; 8]) -> [Complex<S>; 8] {
    let even = butterfly4([x[0], x[2], x[4], x[6]]);
    let odd = butterfly4([x[1], x[3], x[5], x[7]]);
    // The odd half is rotated by 0, 1, 2 and 3 eighths of a circle. The factor 1 / sqrt(2) goes into the sums.
    let (one, _) = odd[1].minus_and_plus_i(odd[1]);
    let (_, three) = odd[3].minus_and_plus_i(odd[3]);
    let (second, sixth) = even[2].minus_and_plus_i(odd[2]);
    [
        even[0] + odd[0],
        even[1].plus_scaled(FRAC_1_SQRT_2, one),
        second,
        even[3].plus_scaled(-FRAC_1_SQRT_2, three),
        even[0] - odd[0],
        even[1].plus_scaled(-FRAC_1_SQRT_2, one),
        sixth,
        even[3].plus_scaled(FRAC_1_SQRT_2, three),
    ]
}
