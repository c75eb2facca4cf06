//! Tracks a training against its limits in steps, epochs and seconds, and schedules its validations.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::Recipe;

/// The time reserved for writing the run and its page, and for the process to start and end.
const CLOSING_SECONDS: f64 = 0.3;
/// Choosing the post-processing predicts validation scans for about this fraction of the time limit. It also reads the
/// data again.
const POSTPROCESSING_FRACTION: f64 = 0.05;
/// The last step and validation may take this many times as long as expected.
const SLACK: f64 = 1.25;

/// What a training has used so far. Field names are keys of the checkpoint.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct BudgetUsed {
    pub steps: usize,
    pixels: usize,
    /// The validations that have been due.
    validations: usize,
    /// The time since the first step.
    seconds: f64,
    /// The time before the first step, for reading the data.
    preparing_seconds: f64,
    /// The fraction of the run that is over.
    pub done: f64,
}

/// How far a run is towards the first of its limits, and when to validate.
pub struct Budget {
    pub used: BudgetUsed,
    /// When the clock of `used` was last read.
    read_at: Instant,
    max_steps: Option<usize>,
    max_seconds: Option<f64>,
    chooses_postprocessing: bool,
    steps_per_epoch: f64,
    /// The number of validations over the run, or `None` for one per epoch.
    validations: Option<usize>,
    validation_pixels: usize,
    validation_seconds: Option<f64>,
}

impl Budget {
    pub fn new(
        recipe: &Recipe,
        epoch_len: usize,
        validation_pixels: usize,
        began: Instant,
        earlier: BudgetUsed,
    ) -> Self {
        let by_epochs = recipe.epochs.map(|epochs| epochs.saturating_mul(epoch_len).div_ceil(recipe.batch));
        Self {
            used: BudgetUsed {
                preparing_seconds: earlier.preparing_seconds + began.elapsed().as_secs_f64(),
                ..earlier
            },
            read_at: Instant::now(),
            max_steps: [recipe.steps, by_epochs].into_iter().flatten().min(),
            max_seconds: recipe.max_seconds,
            chooses_postprocessing: recipe.postprocess,
            steps_per_epoch: epoch_len as f64 / recipe.batch as f64,
            validations: recipe.validations,
            validation_pixels,
            validation_seconds: None,
        }
    }

    /// Counts and returns the seconds since the last reading.
    fn read_clock(&mut self) -> f64 {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        let elapsed = (self.read_at - before).as_secs_f64();
        self.used.seconds += elapsed;
        elapsed
    }

    pub fn count_step(&mut self, pixels: usize) {
        self.read_clock();
        self.used.steps += 1;
        self.used.pixels += pixels;
        let BudgetUsed { steps, seconds, preparing_seconds, done, .. } = self.used;
        let by_steps = self.max_steps.map_or(0.0, |limit| steps as f64 / limit as f64);
        let reserve = SLACK * (self.expected_validation() + seconds / steps as f64) + self.closing_seconds();
        let by_time = self.max_seconds.map_or(0.0, |limit| seconds / (limit - preparing_seconds - reserve).max(1e-9));
        self.used.done = done.max(by_steps).max(by_time).min(1.0);
    }

    /// The time that the work after the last validation needs.
    fn closing_seconds(&self) -> f64 {
        let limit = self.max_seconds.filter(|_| self.chooses_postprocessing);
        let reading = |limit: f64| self.used.preparing_seconds.min(POSTPROCESSING_FRACTION * limit);
        CLOSING_SECONDS + limit.map_or(0.0, |limit| POSTPROCESSING_FRACTION * limit + reading(limit))
    }

    /// The expected seconds of a validation. Until one is timed, a pixel is taken to cost half as much as in training.
    fn expected_validation(&self) -> f64 {
        let per_pixel = self.used.seconds / self.used.pixels as f64;
        self.validation_seconds.unwrap_or(0.5 * per_pixel * self.validation_pixels as f64)
    }

    /// The time since the start, including the time before any resume.
    pub fn seconds(&self) -> f64 {
        self.used.preparing_seconds + self.used.seconds
    }

    pub fn epochs(&self) -> f64 {
        self.used.steps as f64 / self.steps_per_epoch
    }

    pub fn time_left(&self) -> Duration {
        Duration::try_from_secs_f64(self.used.seconds * (1.0 - self.used.done) / self.used.done).unwrap_or_default()
    }

    /// The number of validations that have been due so far.
    fn due_count(&self) -> usize {
        let due = self.validations.map_or(self.epochs(), |count| self.used.done * count as f64);
        // Rounding must not put off a validation that is due exactly now.
        (due + 1e-9) as usize
    }

    /// A validation is skipped when there is no time for the last one after it.
    pub fn is_validation_due(&self) -> bool {
        let has_time = |limit: f64| self.seconds() + 3.0 * self.expected_validation() < limit;
        self.due_count() > self.used.validations && self.max_seconds.is_none_or(has_time)
    }

    /// Counts the validation that has followed the last step.
    pub fn count_validation(&mut self) {
        self.used.validations = self.due_count();
        self.validation_seconds = Some(self.read_clock());
    }
}
