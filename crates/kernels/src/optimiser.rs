//! An optimiser's step, in one pass over memory.

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{self, LANES, Select, SimdBase, SimdFloat, load_partial, splat, store_partial};
use lungaug_network::OptimiserStep;
use rayon::prelude::*;

use crate::jobs::JOB_LINES;

/// A moment that decays below this is flushed to 0, since subnormal numbers are slow on many processors.
const NEGLIGIBLE: f32 = 1e-30;
/// A job touches four arrays.
const JOB_LEN: usize = JOB_LINES / 4 * LANES;

/// The values that an optimiser updates. All have the same length.
pub struct OptimiserState<'a> {
    /// The network's parameters.
    pub parameters: &'a mut [f32],
    /// The moving averages of the gradient.
    pub first_moments: &'a mut [f32],
    /// The moving averages of the squared gradient, or for Adagrad its sums.
    pub second_moments: &'a mut [f32],
}

impl OptimiserState<'_> {
    /// Takes one step, on rayon's current thread pool.
    pub fn apply(self, step: OptimiserStep, gradients: &[f32]) {
        let level = simd::level();
        let jobs = (
            self.parameters.par_chunks_mut(JOB_LEN),
            self.first_moments.par_chunks_mut(JOB_LEN),
            self.second_moments.par_chunks_mut(JOB_LEN),
            gradients.par_chunks(JOB_LEN),
        );
        jobs.into_par_iter().for_each(|(parameters, first_moments, second_moments, gradients)| {
            dispatch!(level, simd => for start in (0..gradients.len()).step_by(LANES) {
                let gradient = load_partial(simd, &gradients[start..], 0.0);
                let first = load_partial(simd, &first_moments[start..], 0.0)
                    .mul_add(step.first_moment_decay, gradient * step.gradient_weight);
                let second = load_partial(simd, &second_moments[start..], 0.0)
                    .mul_add(step.second_moment_decay, gradient * gradient * step.squared_gradient_weight);
                let update = first / second.sqrt().mul_add(step.denominator_scale, step.denominator_offset);
                let parameter = load_partial(simd, &parameters[start..], 0.0).mul_sub(step.parameter_decay, update);

                let zero = splat(simd, 0.0);
                store_partial(parameter, &mut parameters[start..]);
                store_partial(first.abs().simd_lt(NEGLIGIBLE).select(zero, first), &mut first_moments[start..]);
                store_partial(second.simd_lt(NEGLIGIBLE).select(zero, second), &mut second_moments[start..]);
            });
        });
    }
}
