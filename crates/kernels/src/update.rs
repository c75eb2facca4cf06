//! An optimiser's step in one pass over memory.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{self, LANES, Select, SimdBase, SimdFloat, load_partial, splat, store_partial};
use rayon::prelude::*;

use crate::jobs::JOB_LINES;

/// A running mean that decays below this becomes 0, since subnormal numbers are slow on many processors.
const NEGLIGIBLE: f32 = 1e-30;

/// The coefficients of one step, which cover Adagrad and AdamW:
///
/// ```text
/// mean      = mean[0] * mean + mean[1] * gradient
/// squares   = squares[0] * squares + squares[1] * gradient^2
/// parameter = kept * parameter - mean / (divisor[0] * sqrt(squares) + divisor[1])
/// ```
#[repr(C)]
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Update {
    pub mean: [f32; 2],
    pub squares: [f32; 2],
    pub divisor: [f32; 2],
    pub kept: f32,
}

impl Update {
    /// Takes the step on the parameters, the means and the squares, on rayon's current thread pool.
    pub fn apply(self, [parameters, means, squares]: [&mut [f32]; 3], gradient: &[f32]) {
        const JOB: usize = JOB_LINES / 4 * LANES;
        let level = simd::level();
        let jobs = (
            parameters.par_chunks_mut(JOB),
            means.par_chunks_mut(JOB),
            squares.par_chunks_mut(JOB),
            gradient.par_chunks(JOB),
        );
        jobs.into_par_iter().for_each(|(parameters, means, squares, gradient)| {
            dispatch!(level, simd => for at in (0..gradient.len()).step_by(LANES) {
                let slope = load_partial(simd, &gradient[at..], 0.0);
                let mean = load_partial(simd, &means[at..], 0.0).mul_add(self.mean[0], slope * self.mean[1]);
                let square = load_partial(simd, &squares[at..], 0.0).mul_add(self.squares[0], slope * slope * self.squares[1]);
                let change = mean / square.sqrt().mul_add(self.divisor[0], self.divisor[1]);
                store_partial(load_partial(simd, &parameters[at..], 0.0).mul_sub(self.kept, change), &mut parameters[at..]);
                store_partial(mean.abs().simd_lt(NEGLIGIBLE).select(splat(simd, 0.0), mean), &mut means[at..]);
                store_partial(square.simd_lt(NEGLIGIBLE).select(splat(simd, 0.0), square), &mut squares[at..]);
            });
        });
    }
}
