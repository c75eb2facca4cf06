use candle_core::{Result, Tensor, Var};

use crate::OptimiserKind;

const ADAGRAD_EPSILON: f64 = 1e-7;
const ADAM_EPSILON: f64 = 1e-8;
const ADAM_DECAYS: [f64; 2] = [0.9, 0.999];

/// Updates the flat parameters as PyTorch's optimisers of the same names do.
pub struct Optimiser {
    kind: OptimiserKind,
    weight_decay: f64,
    steps: i32,
    /// Adam's running mean of gradients.
    mean: Tensor,
    /// Adam's running mean of squared gradients, or Adagrad's sum of them.
    squares: Tensor,
}

impl Optimiser {
    pub fn new(kind: OptimiserKind, weight_decay: f64, parameters: &Tensor) -> Result<Self> {
        Ok(Self { kind, weight_decay, steps: 0, mean: parameters.zeros_like()?, squares: parameters.zeros_like()? })
    }

    pub fn step(&mut self, parameters: &Var, gradient: &Tensor, rate: f64) -> Result<()> {
        // A gradient holds on to its graph, and so would everything computed from it.
        let gradient = gradient.detach();
        self.steps = self.steps.saturating_add(1);
        let change = match self.kind {
            OptimiserKind::Adagrad => {
                self.squares = (&self.squares + gradient.sqr()?)?;
                (gradient / self.squares.sqrt()?.affine(1.0 / rate, ADAGRAD_EPSILON / rate)?)?
            }
            OptimiserKind::AdamW => {
                let [first, second] = ADAM_DECAYS;
                self.mean = ((&self.mean * first)? + (&gradient * (1.0 - first))?)?;
                self.squares = ((&self.squares * second)? + (gradient.sqr()? * (1.0 - second))?)?;
                let per_rate = (1.0 - first.powi(self.steps)) / rate;
                let scale = per_rate / (1.0 - second.powi(self.steps)).sqrt();
                (&self.mean / self.squares.sqrt()?.affine(scale, ADAM_EPSILON * per_rate)?)?
            }
        };
        parameters.set(&((parameters.as_detached_tensor() * (1.0 - rate * self.weight_decay))? - change)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_follow_their_formulas() {
        for (kind, decay) in [(OptimiserKind::Adagrad, 0.0), (OptimiserKind::AdamW, 0.1)] {
            let parameters = Var::new(&[1.0f32], &candle_core::Device::Cpu).unwrap();
            let mut optimiser = Optimiser::new(kind, decay, &parameters).unwrap();
            let (mut expected, mut mean, mut squares) = (1.0f64, 0.0, 0.0);
            for (step, gradient) in (1..).zip([0.5f64, -2.0, 0.01, 0.0, 3.0]) {
                optimiser
                    .step(&parameters, &Tensor::new(&[gradient as f32], parameters.device()).unwrap(), 0.01)
                    .unwrap();
                if kind == OptimiserKind::Adagrad {
                    squares += gradient * gradient;
                    expected -= 0.01 * gradient / (f64::sqrt(squares) + 1e-7);
                } else {
                    (mean, squares) = (0.9 * mean + 0.1 * gradient, 0.999 * squares + 0.001 * gradient * gradient);
                    let direction =
                        mean / (1.0 - 0.9f64.powi(step)) / ((squares / (1.0 - 0.999f64.powi(step))).sqrt() + 1e-8);
                    expected -= 0.01 * (decay * expected + direction);
                }
                assert!((f64::from(parameters.to_vec1::<f32>().unwrap()[0]) - expected).abs() < 1e-6, "{kind:?}");
            }
        }
    }
}
