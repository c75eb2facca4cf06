mod assemble;
mod budget;
mod learner;
mod sampler;
mod slices;
mod spill;
mod validate;

use std::sync::Arc;
use std::time::{Duration, Instant};

use budget::Budget;
pub(crate) use learner::Learner;
use lungaug_core::Seed;
use sampler::Sampler;
pub use slices::SliceSet;

use crate::{CurvePoint, Error, Hardware, Keep, Plan, Result, Run, Summary};

/// What training reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A step was taken.
    Step {
        /// How many so far.
        steps: usize,
        /// Its loss.
        loss: f32,
        /// The share of the run that is done, unless it stops early.
        done: f64,
        /// An estimate of the time that is left.
        left: Duration,
    },
    /// The validation slices were scored.
    Validated(CurvePoint),
}

/// Trains a network, and gives it with its learning curve. `began` is when the recipe's `max_seconds` started to run.
///
/// With a limit in steps or epochs, the weights depend only on the plan, the slices, the build and the SIMD level.
pub fn train(
    plan: &Plan,
    [training, validation]: [&SliceSet; 2],
    hardware: &Hardware,
    began: Instant,
    mut report: impl FnMut(Event),
) -> Result<(Run, Vec<CurvePoint>)> {
    for (slices, split) in [(training, "training"), (validation, "validation")] {
        if slices.is_empty() {
            return Err(Error::Data(format!(
                "every pixel of the {split} masks is ignored; check the masks and `ignore`"
            )));
        }
    }
    let (recipe, seed) = (&plan.recipe, Seed::new(plan.recipe.seed.into()));
    let mut sampler = Sampler::new(plan, training, seed.child(0))?;
    let mut learner = Learner::new(plan.network, recipe, seed.child(1), hardware)?;
    let mut budget = Budget::new(recipe, sampler.epoch_len(), validate::pixels(plan, validation), began);
    let (mut curve, mut losses, mut kept) = (Vec::new(), Vec::new(), None::<(Summary, _)>);
    let (mut best_loss, mut stale) = (f32::INFINITY, 0);

    loop {
        let batch = Arc::new(sampler.batch(budget.steps)?);
        let loss = learner.step(batch.clone(), recipe.learning_rate * recipe.schedule.at(budget.done()))?;
        budget.count_step(batch.extent.pixels());
        if !loss.is_finite() {
            return Err(Error::Diverged(budget.steps));
        }
        losses.push(loss);
        report(Event::Step { steps: budget.steps, loss, done: budget.done(), left: budget.left() });
        let is_last = budget.done() >= 1.0;
        if !is_last && !budget.is_validation_due() {
            continue;
        }

        let scores = budget.validation(|| validate::scores(plan, validation, &mut learner))?;
        if !scores.loss.is_finite() {
            return Err(Error::Diverged(budget.steps));
        }
        let point = CurvePoint {
            step: budget.steps,
            epoch: budget.epochs() as f32,
            seconds: began.elapsed().as_secs_f32(),
            train_loss: losses.iter().sum::<f32>() / losses.len() as f32,
            val_loss: scores.loss,
            val_f1: scores.f1,
        };
        losses.clear();
        curve.push(point);
        report(Event::Validated(point));

        let (summary, weights) = match kept.take() {
            Some(kept) if recipe.keep == Keep::Best && kept.0.kept.val_loss <= scores.loss => kept,
            _ => (
                Summary { steps: 0, stopped_early: false, kept: point, collapsed_to: scores.collapsed_to },
                learner.weights()?,
            ),
        };
        (best_loss, stale) = if scores.loss < best_loss - recipe.min_improvement as f32 {
            (scores.loss, 0)
        } else {
            (best_loss, stale + 1)
        };
        if is_last || recipe.patience > 0 && stale >= recipe.patience {
            return Ok((
                Run::new(plan, Summary { steps: budget.steps, stopped_early: !is_last, ..summary }, weights),
                curve,
            ));
        }
        kept = Some((summary, weights));
    }
}
