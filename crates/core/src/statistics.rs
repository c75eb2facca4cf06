//! The minimum, maximum, mean and standard deviation of an image, with SIMD.

use fearless_simd::prelude::*;

use crate::simd::{LANES, Vector, load, load_partial, splat};
use crate::vectorised;

/// The minimum and the maximum of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Extremes {
    /// The minimum.
    pub min: f32,
    /// The maximum.
    pub max: f32,
}

impl Extremes {
    /// The extremes of `values`, or `None` if there are none or one is NaN or infinite.
    pub fn of(values: &[f32]) -> Option<Self> {
        let first = *values.first()?;
        vectorised!(simd => {
            // Several accumulators hide the latency of each instruction.
            let start = RunningExtremes { min: splat(simd, first), max: splat(simd, first), nan_flag: splat(simd, 0.0) };
            let mut lanes = [start; 4];
            let (blocks, rest) = values.as_chunks::<{ 4 * LANES }>();
            for block in blocks {
                for (i, lane) in lanes.iter_mut().enumerate() {
                    lane.add(load(simd, &block[i * LANES..]));
                }
            }
            for chunk in rest.chunks(LANES) {
                lanes[0].add(load_partial(simd, chunk, first));
            }
            let [a, b, c, d] = lanes;
            let all_finite = (a.nan_flag + b.nan_flag + c.nan_flag + d.nan_flag).reduce_sum() == 0.0;
            let min = a.min.min(b.min).min(c.min.min(d.min)).reduce_min();
            let max = a.max.max(b.max).max(c.max.max(d.max)).reduce_max();
            all_finite.then_some(Self { min, max })
        })
    }

    /// The extremes of both.
    pub fn union(self, other: Self) -> Self {
        Self { min: self.min.min(other.min), max: self.max.max(other.max) }
    }
}

/// The extremes so far, in each lane.
#[derive(Clone, Copy)]
struct RunningExtremes<S: Simd> {
    min: Vector<S>,
    max: Vector<S>,
    /// Zero, until a value is NaN or infinite.
    nan_flag: Vector<S>,
}

impl<S: Simd> RunningExtremes<S> {
    #[inline(always)]
    fn add(&mut self, values: Vector<S>) {
        self.min = self.min.min(values);
        self.max = self.max.max(values);
        // Zero times NaN or infinity is NaN, and stays NaN.
        self.nan_flag = values.mul_add(0.0, self.nan_flag);
    }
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
        let mut count = 0.0f64;
        let mut sum = 0.0f64;
        let mut squares = 0.0f64;
        vectorised!(simd => {
            for block in values.chunks(64 * LANES) {
                let zero = splat(simd, 0.0);
                let mut first = RunningSums { count: zero, sum: zero, squares: zero };
                let mut second = first;
                let (pairs, rest) = block.as_chunks::<{ 2 * LANES }>();
                for pair in pairs {
                    first.add(load(simd, pair), pivot, lowest);
                    second.add(load(simd, &pair[LANES..]), pivot, lowest);
                }
                for chunk in rest.chunks(LANES) {
                    first.add(load_partial(simd, chunk, f32::NAN), pivot, lowest);
                }
                count += f64::from((first.count + second.count).reduce_sum());
                sum += f64::from((first.sum + second.sum).reduce_sum());
                squares += f64::from((first.squares + second.squares).reduce_sum());
            }
        });
        let mean = sum / count;
        Self { mean: (mean + f64::from(pivot)) as f32, std: (squares / count - mean * mean).max(0.0).sqrt() as f32 }
    }
}

/// In each lane, the number of values so far, and the sums of their deviations from a pivot and of the squares of
/// those.
#[derive(Clone, Copy)]
struct RunningSums<S: Simd> {
    count: Vector<S>,
    sum: Vector<S>,
    squares: Vector<S>,
}

impl<S: Simd> RunningSums<S> {
    /// Adds the values that are at least `lowest`.
    #[inline(always)]
    fn add(&mut self, values: Vector<S>, pivot: f32, lowest: f32) {
        let counted = values.simd_ge(lowest);
        let deviation = counted.select(values - pivot, splat(values.simd, 0.0));
        self.count = counted.select(self.count + 1.0, self.count);
        self.sum += deviation;
        self.squares = deviation.mul_add(deviation, self.squares);
    }
}
