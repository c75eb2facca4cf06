//! The learning curve, and what is decided from it.

use serde::{Deserialize, Serialize};

use crate::{CurvePoint, Keep, Recipe, Summary};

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
        self.losses = (self.losses.0 + f64::from(loss), self.losses.1 + 1);
    }

    pub fn take_mean_loss(&mut self) -> f32 {
        let (sum, count) = std::mem::take(&mut self.losses);
        (sum / count as f64) as f32
    }

    /// Adds a validation, and says whether its weights are the ones to keep.
    pub fn add(&mut self, point: CurvePoint, collapsed_to: Option<u8>, recipe: &Recipe) -> bool {
        let is_kept = self.curve.is_empty() || recipe.keep == Keep::Last || point.val_loss < self.summary.kept.val_loss;
        if is_kept {
            (self.summary.kept, self.summary.collapsed_to) = (point, collapsed_to);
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
        recipe.patience > 0 && self.best.is_some_and(|(_, stale)| stale >= recipe.patience)
    }
}
