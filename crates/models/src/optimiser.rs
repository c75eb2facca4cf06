use candle_core::{Device, Result, Tensor};
use lungaug_kernels::Update;

use crate::OptimiserKind;
use crate::executor::Executor;

const ADAGRAD_EPSILON: f64 = 1e-7;
const ADAM_EPSILON: f64 = 1e-8;
const ADAM_DECAYS: [f64; 2] = [0.9, 0.999];

/// Holds the flat parameters, and updates them as PyTorch's optimisers of the same names do.
pub struct Optimiser {
    kind: OptimiserKind,
    weight_decay: f64,
    /// Three rows: the parameters, the running mean of gradients, and the running mean or the sum of their squares.
    state: Tensor,
}

impl Optimiser {
    /// `memory` is what [`memory`](Self::memory) gave, or nothing.
    pub fn new(
        kind: OptimiserKind,
        weight_decay: f64,
        parameters: Vec<f32>,
        memory: &[f32],
        device: &Device,
    ) -> Result<Self> {
        let (len, mut state) = (parameters.len(), parameters);
        state.extend(memory);
        state.resize(3 * len, 0.0);
        Ok(Self { kind, weight_decay, state: Tensor::from_vec(state, (3, len), device)? })
    }

    pub fn memory(&self) -> Result<Vec<f32>> {
        self.state.narrow(0, 1, 2)?.flatten_all()?.to_vec1()
    }

    pub fn set_parameters(&mut self, parameters: &[f32]) -> Result<()> {
        self.state.slice_set(&Tensor::from_slice(parameters, (1, parameters.len()), self.state.device())?, 0, 0)
    }

    pub fn parameters(&self) -> Result<Tensor> {
        self.state.get(0)
    }

    /// Takes the step with this `number`, from 1.
    pub fn step(&mut self, executor: &dyn Executor, number: usize, gradient: &Tensor, rate: f64) -> Result<()> {
        executor.update(self.update(number, rate), &mut self.state, gradient)
    }

    fn update(&self, number: usize, rate: f64) -> Update {
        let [mean, squares, divisor] = match self.kind {
            OptimiserKind::Adagrad => [[0.0, 1.0], [1.0, 1.0], [1.0 / rate, ADAGRAD_EPSILON / rate]],
            OptimiserKind::AdamW => {
                let [mean, squares] = ADAM_DECAYS.map(|decay| [decay, 1.0 - decay]);
                let [mean_bias, squares_bias] = ADAM_DECAYS.map(|decay| 1.0 - decay.powf(number as f64));
                [mean, squares, [1.0 / squares_bias.sqrt(), ADAM_EPSILON].map(|term| term * mean_bias / rate)]
            }
        }
        .map(|pair| pair.map(|value| value as f32));
        Update { mean, squares, divisor, kept: (1.0 - rate * self.weight_decay) as f32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::network::Graph;
    use crate::{ExecutorKind, executor};

    #[test]
    fn both_follow_their_formulas_with_both_executors() {
        for (kind, decay) in [(OptimiserKind::Adagrad, 0.0), (OptimiserKind::AdamW, 0.1)] {
            for executor in
                [ExecutorKind::Tuned, ExecutorKind::Plain].map(|kind| executor::new(kind, &Graph::default()))
            {
                let mut optimiser = Optimiser::new(kind, decay, vec![1.0; 19], &[], &Device::Cpu).unwrap();
                let (mut expected, mut mean, mut squares) = (1.0f64, 0.0, 0.0);
                for (step, gradient) in (1..).zip([0.5f64, -2.0, 0.01, 0.0, 3.0]) {
                    let slopes = Tensor::new(&[gradient as f32; 19], &Device::Cpu).unwrap();
                    optimiser.step(executor.as_ref(), step as usize, &slopes, 0.01).unwrap();
                    if kind == OptimiserKind::Adagrad {
                        squares += gradient * gradient;
                        expected -= 0.01 * gradient / (f64::sqrt(squares) + 1e-7);
                    } else {
                        (mean, squares) = (0.9 * mean + 0.1 * gradient, 0.999 * squares + 0.001 * gradient * gradient);
                        let direction =
                            mean / (1.0 - 0.9f64.powi(step)) / ((squares / (1.0 - 0.999f64.powi(step))).sqrt() + 1e-8);
                        expected -= 0.01 * (decay * expected + direction);
                    }
                    let found: Vec<f32> = optimiser.parameters().unwrap().to_vec1().unwrap();
                    assert!(found.iter().all(|&value| (f64::from(value) - expected).abs() < 1e-6), "{kind:?}");
                }
            }
        }
    }
}
