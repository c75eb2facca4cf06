//! The learning curve, and the early stopping and choice of weights that follow from it.

use serde::{Deserialize, Serialize};

use crate::{CurvePoint, Keep, Recipe, Summary};

/// The fields, tuples included, are stored in checkpoints as they are.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct History {
    pub curve: Vec<CurvePoint>,
    /// The sum and the number of the training losses since the last validation.
    losses: (f64, usize),
    /// The last validation loss that counted as an improvement, and how many validations have followed it.
    best: Option<(f32, usize)>,
    /// How the run would end if it ended now.
    pub summary: Summary,
}

impl History {
    pub fn count_loss(&mut self, loss: f32) {
        let (sum, count) = &mut self.losses;
        *sum += f64::from(loss);
        *count += 1;
    }

    pub fn take_mean_loss(&mut self) -> f32 {
        let (sum, count) = std::mem::take(&mut self.losses);
        (sum / count as f64) as f32
    }

    /// Adds a validation, and says whether its weights are the ones to keep.
    pub fn add(&mut self, point: CurvePoint, collapsed_to: Option<u8>, recipe: &Recipe) -> bool {
        let is_kept = self.curve.is_empty() || recipe.keep == Keep::Last || point.val_loss < self.summary.kept.val_loss;
        if is_kept {
            self.summary.kept = point;
            self.summary.collapsed_to = collapsed_to;
        }
        self.best = match self.best {
            Some((best, stale)) if point.val_loss >= best - recipe.min_improvement as f32 => Some((best, stale + 1)),
            _ => Some((point.val_loss, 0)),
        };
        self.summary.steps = point.step;
        self.curve.push(point);
        is_kept
    }

    pub fn is_out_of_patience(&self, recipe: &Recipe) -> bool {
        let Some((_, stale)) = self.best else { return false };
        recipe.patience.is_some_and(|patience| stale >= patience)
    }
}
