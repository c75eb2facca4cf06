//! The training loop. [`TrainingData`] reads and preprocesses a data set, and a [`Trainer`] optimises a network on it.

mod batches;
mod block;
mod budget;
mod checkpoint;
mod collate;
mod data;
mod epochs;
mod history;
mod majority;
mod patches;
mod prefetch;
mod preprocess;
mod rois;
mod sampler;
mod scanner;
mod spill;
mod store;
mod trainable;
mod validate;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use batches::{TensorBatch, TrainingBatches};
use budget::{Budget, BudgetUsed};
pub use checkpoint::Checkpoint;
pub use data::{DataProgress, TrainingData};
use history::History;
use lungaug_core::Seed;
use prefetch::Prefetcher;
use sampler::Sampler;
pub use store::SampleStore;
pub(crate) use trainable::TrainableNetwork;
pub(crate) use validate::{MAX_VALIDATION_PATCHES, MAX_VALIDATION_SLICES};

use crate::batch::{Batch, checked_extent};
use crate::executor::memory::Workload;
use crate::network::Weights;
use crate::{CurvePoint, Error, Hardware, Plan, Result, Run};

/// Weight averaging takes a snapshot every so many steps. More would add little.
const AVERAGING_STRIDE: usize = 8;
/// The most batches that are prepared at once for a GPU. The samples of each are prepared in parallel too.
const MAX_BATCHES_AHEAD: usize = 16;

/// What training reports as it goes.
#[derive(Clone, Copy, Debug)]
pub enum Event {
    /// A step was taken.
    Step {
        /// The number of steps so far.
        steps: usize,
        /// Its loss.
        loss: f32,
        /// The fraction of the run that is done, unless it stops early.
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
    validation: &'a SampleStore,
    sampler: Arc<Sampler<'a>>,
    /// The batch for the next step.
    batch: Arc<Batch>,
    hardware: Hardware,
    network: TrainableNetwork,
    budget: Budget,
    history: History,
    /// The weights that the run would keep if it ended now.
    kept: Option<Weights>,
}

impl<'a> Trainer<'a> {
    /// Starts a training, or resumes from a checkpoint of the same plan. The time limit counts from `began`.
    pub fn new(
        data: &'a TrainingData,
        hardware: &Hardware,
        began: Instant,
        resumed: Option<Checkpoint>,
    ) -> Result<Self> {
        let TrainingData { plan, training, validation, .. } = data;
        let graph = plan.network.graph()?;
        let Checkpoint { state, used, mut history, kept, .. } = resumed.unwrap_or_else(|| {
            let mut weights = Weights::initial(&graph, Seed::new(plan.recipe.seed.into()).child(1));
            if let Some(pretrained) = &plan.pretrained {
                weights.inherit(pretrained);
            }
            Checkpoint::new(plan, BudgetUsed::default(), History::default(), weights.into(), None)
        });
        if let Some(patch) = plan.patch_size() {
            // The first batch alone may be too large to make.
            hardware.check_memory(&graph, checked_extent(plan.recipe.batch, patch)?, Workload::Training)?;
        }
        let sampler = Arc::new(Sampler::new(plan, training)?);
        let mut batch = Batch::default();
        sampler.fill(used.steps, &mut batch)?;
        let hardware = hardware.checked_for_training(&plan.network, batch.extent)?;
        history.summary.record_hardware(hardware.description(), used.steps > 0);
        let network = TrainableNetwork::new(graph, state, &plan.recipe, &hardware)?;
        let budget = Budget::new(&plan.recipe, sampler.epoch_len(), validate::pixels(plan, validation), began, used);
        Ok(Self { plan, validation, sampler, batch: Arc::new(batch), hardware, network, budget, history, kept })
    }

    /// The hardware that it trains on. If the executor that it was given failed its check at the run's own shapes, this
    /// has a slower one, and a notice that says so.
    pub fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    /// Takes a step, and validates if that is due. Returns whether there are more steps to take.
    fn advance(&mut self, batches: &mut Prefetcher, mut report: impl FnMut(Event)) -> Result<bool> {
        let loss = self.step(batches)?;
        let BudgetUsed { steps, done, .. } = self.budget.used;
        report(Event::Step { steps, loss, done, left: self.budget.time_left() });

        let is_last = done >= 1.0;
        let is_averaging = self.plan.recipe.average.is_some_and(|fraction| done > 1.0 - fraction);
        if is_averaging && (is_last || steps.is_multiple_of(AVERAGING_STRIDE)) {
            self.network.add_to_average()?;
        }
        if is_last {
            self.network.adopt_average()?;
        }
        if is_last || self.budget.is_validation_due() {
            report(Event::Validated(self.validate()?));
        }
        self.history.summary.stopped_early = !is_last && self.history.is_out_of_patience(&self.plan.recipe);
        Ok(!is_last && !self.history.summary.stopped_early)
    }

    /// Takes one optimiser step, and returns its loss.
    fn step(&mut self, batches: &mut Prefetcher) -> Result<f32> {
        let Self { plan, batch, hardware, network, budget, history, .. } = self;
        let number = budget.used.steps + 1;
        let learning_rate = plan.recipe.learning_rate * plan.recipe.schedule.factor(budget.used.done);
        let following = batches.next()?;
        network.prefetch(following.clone());
        let mut step = || network.step(batch, learning_rate);
        // The CPU's kernels start their many small jobs faster from within the thread pool.
        let loss = if hardware.device.is_cpu() { rayon::scope(|_| step()) } else { step() }?;
        budget.count_step(batch.extent.pixels());
        batches.recycle(std::mem::replace(batch, following));
        if !loss.is_finite() {
            return Err(Error::Diverged(number));
        }
        history.count_loss(loss);
        Ok(loss)
    }

    fn validate(&mut self) -> Result<CurvePoint> {
        let scores = validate::scores(self.plan, self.validation, &mut self.network)?;
        let weights = self.network.weights()?;
        self.budget.count_validation();
        if !(scores.loss.is_finite() && weights.is_finite()) {
            return Err(Error::Diverged(self.budget.used.steps));
        }
        let point = CurvePoint {
            step: self.budget.used.steps,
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

    /// The present state. It fails if a weight is NaN, so that a good checkpoint is never replaced by a bad one.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let state = self.network.state()?;
        if !(state.weights.is_finite() && state.optimiser_moments.iter().all(|value| value.is_finite())) {
            return Err(Error::Diverged(self.budget.used.steps));
        }
        Ok(Checkpoint::new(self.plan, self.budget.used, self.history.clone(), state, self.kept.clone()))
    }

    /// Trains to the end, and returns the run with its learning curve. `between` is called after each step
    /// but the last.
    pub fn finish<E: From<Error>>(
        mut self,
        mut report: impl FnMut(Event),
        mut between: impl FnMut(&Self) -> Result<(), E>,
    ) -> Result<(Run, Vec<CurvePoint>), E> {
        let sampler = self.sampler.clone();
        // On the CPU, one batch is prepared on whichever threads the step leaves idle.
        let ahead = if self.hardware.device.is_cpu() { 1 } else { rayon::current_num_threads().min(MAX_BATCHES_AHEAD) };
        rayon::in_place_scope_fifo(|scope| -> Result<(), E> {
            let mut batches = Prefetcher::new(scope, &sampler, self.budget.used.steps + 1, ahead);
            while self.advance(&mut batches, &mut report)? {
                between(&self)?;
            }
            Ok(())
        })?;
        let weights = self.kept.expect("a training ends with a validation");
        Ok((Run::new(self.plan, self.history.summary, weights), self.history.curve))
    }
}
