//! AdamW and Adagrad, as PyTorch defines them, on a network's flat parameters.

use candle_core::{Device, Tensor};
use lungaug_network::OptimiserStep;

use crate::executor::Executor;
use crate::{OptimiserKind, Result};

const ADAGRAD_EPSILON: f64 = 1e-7;
const ADAM_EPSILON: f64 = 1e-8;
const ADAM_BETA1: f64 = 0.9;
const ADAM_BETA2: f64 = 0.999;

/// Owns the parameters and the optimiser's moments. An executor does the arithmetic of each step.
pub struct Optimiser {
    kind: OptimiserKind,
    weight_decay: f64,
    /// Three rows: the parameters, the first moments, and the second moments (Adagrad's sums of squared gradients).
    state: Tensor,
}

impl Optimiser {
    /// `moments` come from [`moments`](Self::moments), or are empty to start from zeros.
    pub fn new(
        kind: OptimiserKind,
        weight_decay: f64,
        parameters: Vec<f32>,
        moments: &[f32],
        device: &Device,
    ) -> Result<Self> {
        let count = parameters.len();
        let mut state = parameters;
        state.extend(moments);
        state.resize(3 * count, 0.0);
        Ok(Self { kind, weight_decay, state: Tensor::from_vec(state, (3, count), device)? })
    }

    /// The first moments, then the second.
    pub fn moments(&self) -> Result<Vec<f32>> {
        Ok(self.state.narrow(0, 1, 2)?.flatten_all()?.to_vec1()?)
    }

    pub fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        let row = Tensor::from_slice(parameters, (1, parameters.len()), self.state.device())?;
        Ok(self.state.slice_set(&row, 0, 0)?)
    }

    pub fn parameters(&self) -> Result<Tensor> {
        Ok(self.state.get(0)?)
    }

    /// Takes step `number`, counted from 1.
    pub fn step(
        &mut self,
        executor: &dyn Executor,
        number: usize,
        gradient: &Tensor,
        learning_rate: f64,
    ) -> Result<()> {
        executor.optimiser_step(self.coefficients(number, learning_rate), &mut self.state, gradient)
    }

    fn coefficients(&self, number: usize, learning_rate: f64) -> OptimiserStep {
        let parameter_decay = (1.0 - learning_rate * self.weight_decay) as f32;
        match self.kind {
            OptimiserKind::Adagrad => OptimiserStep {
                first_moment_decay: 0.0,
                gradient_weight: 1.0,
                second_moment_decay: 1.0,
                squared_gradient_weight: 1.0,
                denominator_scale: (1.0 / learning_rate) as f32,
                denominator_offset: (ADAGRAD_EPSILON / learning_rate) as f32,
                parameter_decay,
            },
            OptimiserKind::AdamW => {
                let bias_correction1 = 1.0 - ADAM_BETA1.powf(number as f64);
                let bias_correction2 = 1.0 - ADAM_BETA2.powf(number as f64);
                OptimiserStep {
                    first_moment_decay: ADAM_BETA1 as f32,
                    gradient_weight: (1.0 - ADAM_BETA1) as f32,
                    second_moment_decay: ADAM_BETA2 as f32,
                    squared_gradient_weight: (1.0 - ADAM_BETA2) as f32,
                    denominator_scale: (1.0 / bias_correction2.sqrt() * bias_correction1 / learning_rate) as f32,
                    denominator_offset: (ADAM_EPSILON * bias_correction1 / learning_rate) as f32,
                    parameter_decay,
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Architecture, ExecutorKind, Hardware, NetworkKind};

    const GRADIENTS: [f64; 5] = [0.5, -2.0, 0.01, 0.0, 3.0];
    const LEARNING_RATE: f64 = 0.01;
    /// More than one SIMD vector, and not a multiple of one.
    const COUNT: usize = 19;

    /// Checks the parameter after each step, from a start at 1, against `next(step number, gradient, parameter)`.
    fn assert_follows(kind: OptimiserKind, weight_decay: f64, mut next: impl FnMut(i32, f64, f64) -> f64) {
        let mut parameter = 1.0;
        let mut expected = Vec::new();
        for (number, gradient) in (1..).zip(GRADIENTS) {
            parameter = next(number, gradient, parameter);
            expected.push(parameter);
        }
        let graph = Architecture::new(NetworkKind::Unet, 1, 0, 1).graph().unwrap();
        for executor_kind in [ExecutorKind::Tuned, ExecutorKind::Plain] {
            let executor = Hardware::cpu(executor_kind).executor(&graph).unwrap();
            let mut optimiser = Optimiser::new(kind, weight_decay, vec![1.0; COUNT], &[], &Device::Cpu).unwrap();
            for (index, gradient) in GRADIENTS.into_iter().enumerate() {
                let gradient = Tensor::new(&[gradient as f32; COUNT], &Device::Cpu).unwrap();
                optimiser.step(executor.as_ref(), index + 1, &gradient, LEARNING_RATE).unwrap();
                let found: Vec<f32> = optimiser.parameters().unwrap().to_vec1().unwrap();
                let is_close = |&value: &f32| (f64::from(value) - expected[index]).abs() < 1e-6;
                assert!(found.iter().all(is_close), "{executor_kind:?}, step {index}");
            }
        }
    }

    #[test]
    fn adagrad_follows_its_formula_with_both_executors() {
        let mut sum_of_squares = 0.0;
        assert_follows(OptimiserKind::Adagrad, 0.0, |_, gradient, parameter| {
            sum_of_squares += gradient * gradient;
            parameter - LEARNING_RATE * gradient / (f64::sqrt(sum_of_squares) + 1e-7)
        });
    }

    #[test]
    fn adamw_follows_its_formula_with_both_executors() {
        let weight_decay = 0.1;
        let mut first_moment = 0.0;
        let mut second_moment = 0.0;
        assert_follows(OptimiserKind::AdamW, weight_decay, |number, gradient, parameter| {
            first_moment = 0.9 * first_moment + 0.1 * gradient;
            second_moment = 0.999 * second_moment + 0.001 * gradient * gradient;
            let corrected_first = first_moment / (1.0 - 0.9f64.powi(number));
            let corrected_second = second_moment / (1.0 - 0.999f64.powi(number));
            parameter - LEARNING_RATE * (weight_decay * parameter + corrected_first / (corrected_second.sqrt() + 1e-8))
        });
    }
}
