mod assemble;
mod budget;
mod checkpoint;
mod history;
mod learner;
mod rois;
mod sampler;
mod slices;
mod spill;
mod validate;

use std::time::{Duration, Instant};

use budget::Budget;
pub use checkpoint::Checkpoint;
use history::History;
pub(crate) use learner::Learner;
use lungaug_core::Seed;
use sampler::Sampler;
pub use slices::SliceSet;
pub(crate) use validate::MOST_VALIDATED;

use crate::batch::Batch;
use crate::network::Weights;
use crate::{CurvePoint, Error, Hardware, Plan, Result, Run};

/// Weights are averaged over every so many steps. Those in between would add little.
const AVERAGING_STRIDE: usize = 8;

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

/// A training in progress.
///
/// With a limit in steps or epochs, the weights depend only on the plan, the slices, the build and the SIMD level.
pub struct Trainer<'a> {
    plan: &'a Plan,
    validation: &'a SliceSet,
    sampler: Sampler<'a>,
    /// The next step's batch, and the memory of the one after it.
    batches: [Batch; 2],
    learner: Learner,
    budget: Budget,
    history: History,
    kept: Option<Weights>,
}

impl<'a> Trainer<'a> {
    /// Starts, or goes on from a checkpoint of the same plan. `began` is when `max_seconds` started to run.
    pub fn new(
        plan: &'a Plan,
        [training, validation]: [&'a SliceSet; 2],
        hardware: &Hardware,
        began: Instant,
        earlier: Option<Checkpoint>,
    ) -> Result<Self> {
        for (slices, split) in [(training, "training"), (validation, "validation")] {
            if slices.is_empty() {
                let cause = if plan.draws_rois { "hold no pure ROI" } else { "hold nothing but ignored pixels" };
                return Err(Error::data(format!("the {split} masks {cause}; check them, `classes` and `ignore`")));
            }
        }
        let (recipe, graph, seed) = (&plan.recipe, plan.network.graph()?, Seed::new(plan.recipe.seed.into()));
        let (state, spent, history, kept) = match earlier {
            Some(Checkpoint { learner, spent, history, kept, .. }) => (learner, spent, history, kept),
            None => {
                let mut weights = Weights::initial(&graph, seed.child(1));
                plan.inherited.iter().for_each(|inherited| weights.inherit(inherited));
                (weights.into(), Default::default(), History::default(), None)
            }
        };
        let (mut sampler, mut batches) = (Sampler::new(plan, training, seed.child(0))?, <[Batch; 2]>::default());
        sampler.fill(spent.steps, &mut batches[0])?;
        let learner = Learner::new(graph, state, recipe, hardware)?;
        let budget = Budget::new(recipe, sampler.epoch_len(), validate::pixels(plan, validation), began, spent);
        Ok(Self { plan, validation, sampler, batches, learner, budget, history, kept })
    }

    /// Takes a step, and validates if that is due. Says whether there are more to take.
    fn advance(&mut self, mut report: impl FnMut(Event)) -> Result<bool> {
        let Self { plan, sampler, batches: [batch, next], learner, budget, .. } = self;
        let (recipe, number) = (&plan.recipe, budget.spent.steps + 1);
        let rate = recipe.learning_rate * recipe.schedule.at(budget.spent.done);
        // The next batch is made in the gaps that the step leaves on the threads.
        let (loss, filled) = rayon::join(|| learner.step(batch, rate), || sampler.fill(number, next));
        let loss = filled.and(loss)?;
        budget.count_step(batch.extent.pixels());
        std::mem::swap(batch, next);
        if !loss.is_finite() {
            return Err(Error::Diverged(number));
        }
        self.history.count_loss(loss);
        report(Event::Step { steps: number, loss, done: budget.spent.done, left: budget.left() });

        let is_last = budget.spent.done >= 1.0;
        if budget.spent.done > 1.0 - recipe.average && (is_last || number.is_multiple_of(AVERAGING_STRIDE)) {
            learner.add_to_average()?;
        }
        if is_last {
            learner.adopt_average()?;
        }
        if is_last || budget.is_validation_due() {
            report(Event::Validated(self.validate()?));
        }
        self.history.summary.stopped_early = !is_last && self.history.is_out_of_patience(&self.plan.recipe);
        Ok(!is_last && !self.history.summary.stopped_early)
    }

    fn validate(&mut self) -> Result<CurvePoint> {
        let (scores, weights) =
            (validate::scores(self.plan, self.validation, &mut self.learner)?, self.learner.weights()?);
        self.budget.count_validation();
        if !(scores.loss.is_finite() && weights.is_finite()) {
            return Err(Error::Diverged(self.budget.spent.steps));
        }
        let point = CurvePoint {
            step: self.budget.spent.steps,
            epoch: self.budget.epochs() as f32,
            seconds: self.budget.seconds() as f32,
            train_loss: self.history.take_mean_loss(),
            val_loss: scores.loss,
            val_f1: scores.f1,
        };
        if self.history.add(point, scores.collapsed_to, &self.plan.recipe) {
            self.kept = Some(weights);
        }
        Ok(point)
    }

    /// The present state. It fails if a weight is no longer a number, so that it never replaces a good one.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let state = self.learner.state()?;
        if !(state.weights.is_finite() && state.memory.iter().all(|value| value.is_finite())) {
            return Err(Error::Diverged(self.budget.spent.steps));
        }
        Ok(Checkpoint::new(self.plan, self.budget.spent, self.history.clone(), state, self.kept.clone()))
    }

    /// Takes the steps that are left, and gives the run with its learning curve. `between` is called after each step
    /// but the last.
    pub fn finish<E: From<Error>>(
        mut self,
        mut report: impl FnMut(Event),
        mut between: impl FnMut(&Self) -> Result<(), E>,
    ) -> Result<(Run, Vec<CurvePoint>), E> {
        while self.advance(&mut report)? {
            between(&self)?;
        }
        let weights = self.kept.expect("a training ends with a validation");
        Ok((Run::new(self.plan, self.history.summary, weights), self.history.curve))
    }
}
