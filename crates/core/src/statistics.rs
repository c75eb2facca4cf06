use fearless_simd::prelude::*;

use crate::simd::{LANES, Vector, load, load_partial, splat};
use crate::vectorised;

/// The least and the greatest of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    /// The least value.
    pub min: f32,
    /// The greatest value.
    pub max: f32,
}

impl Extremes {
    /// The extremes of `values`, or `None` if there are none or one is NaN or infinite.
    pub fn of(values: &[f32]) -> Option<Self> {
        let first = *values.first()?;
        vectorised!(simd => {
            // Several accumulators hide the latency of each instruction.
            let mut lanes = [(splat(simd, first), splat(simd, first), splat(simd, 0.0)); 4];
            let (blocks, rest) = values.as_chunks::<{ 4 * LANES }>();
            for block in blocks {
                for (i, lane) in lanes.iter_mut().enumerate() {
                    widen(lane, load(simd, &block[i * LANES..]));
                }
            }
            for chunk in rest.chunks(LANES) {
                widen(&mut lanes[0], load_partial(simd, chunk, first));
            }
            let [a, b, c, d] = lanes;
            let all_finite = (a.2 + b.2 + c.2 + d.2).reduce_sum() == 0.0;
            let min = a.0.min(b.0).min(c.0.min(d.0)).reduce_min();
            all_finite.then_some(Self { min, max: a.1.max(b.1).max(c.1.max(d.1)).reduce_max() })
        })
    }

    /// The extremes of both.
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

#[inline(always)]
fn widen<S: Simd>((min, max, poison): &mut (Vector<S>, Vector<S>, Vector<S>), values: Vector<S>) {
    *min = min.min(values);
    *max = max.max(values);
    // Zero times NaN or infinity is NaN, and stays NaN.
    *poison = values.mul_add(0.0, *poison);
}

/// The mean and the population standard deviation of some values.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Moments {
    /// The mean.
    pub mean: f32,
    /// The standard deviation.
    pub std: f32,
}

impl Moments {
    /// The moments of the values that are at least `lowest`. Both are zero if there is none.
    pub fn of(values: &[f32], lowest: f32) -> Self {
        // Sums are taken about one of the values, so that a large mean costs no precision.
        let Some(&pivot) = values.iter().find(|&&value| value >= lowest) else { return Self::default() };
        let [mut count, mut sum, mut squares] = [0.0f64; 3];
        vectorised!(simd => {
            for block in values.chunks(64 * LANES) {
                let mut sums = [[splat(simd, 0.0); 3]; 2];
                let (pairs, rest) = block.as_chunks::<{ 2 * LANES }>();
                for pair in pairs {
                    accumulate(&mut sums[0], load(simd, pair), pivot, lowest);
                    accumulate(&mut sums[1], load(simd, &pair[LANES..]), pivot, lowest);
                }
                for chunk in rest.chunks(LANES) {
                    accumulate(&mut sums[0], load_partial(simd, chunk, f32::NAN), pivot, lowest);
                }
                count += f64::from((sums[0][0] + sums[1][0]).reduce_sum());
                sum += f64::from((sums[0][1] + sums[1][1]).reduce_sum());
                squares += f64::from((sums[0][2] + sums[1][2]).reduce_sum());
            }
        });
        let mean = sum / count;
        Self { mean: (mean + f64::from(pivot)) as f32, std: (squares / count - mean * mean).max(0.0).sqrt() as f32 }
    }
}

#[inline(always)]
fn accumulate<S: Simd>([count, sum, squares]: &mut [Vector<S>; 3], values: Vector<S>, pivot: f32, lowest: f32) {
    let counted = values.simd_ge(lowest);
    let deviation = counted.select(values - pivot, splat(values.simd, 0.0));
    *count = counted.select(*count + 1.0, *count);
    *sum += deviation;
    *squares = deviation.mul_add(deviation, *squares);
}
