use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::Recipe;

/// Kept back for writing the run and its page, and for the process to start and end.
const CLOSING_SECONDS: f64 = 0.3;
/// The last step and validation may take this many times as long as expected.
const SLACK: f64 = 1.25;

/// What a training has used so far.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Spent {
    pub steps: usize,
    pixels: usize,
    /// The validations that have been due.
    validations: usize,
    /// The time since the first step, and the time that went before it.
    seconds: f64,
    preparing_seconds: f64,
    /// The share of the run.
    pub done: f64,
}

/// How far a run is towards the first of its limits, and when to validate.
pub struct Budget {
    pub spent: Spent,
    /// When the clock of `spent` was last read.
    read_at: Instant,
    most_steps: Option<usize>,
    most_seconds: Option<f64>,
    steps_an_epoch: f64,
    validations: usize,
    validation_pixels: usize,
    validation_seconds: Option<f64>,
}

impl Budget {
    pub fn new(recipe: &Recipe, epoch_len: usize, validation_pixels: usize, began: Instant, earlier: Spent) -> Self {
        let by_epochs = recipe.epochs.saturating_mul(epoch_len).div_ceil(recipe.batch);
        Self {
            spent: Spent { preparing_seconds: earlier.preparing_seconds + began.elapsed().as_secs_f64(), ..earlier },
            read_at: Instant::now(),
            most_steps: [recipe.steps, by_epochs].into_iter().filter(|&steps| steps > 0).min(),
            most_seconds: Some(recipe.max_seconds).filter(|&seconds| seconds > 0.0),
            steps_an_epoch: epoch_len as f64 / recipe.batch as f64,
            validations: recipe.validations,
            validation_pixels,
            validation_seconds: None,
        }
    }

    /// Gives the seconds since the last reading.
    fn read_clock(&mut self) -> f64 {
        let before = std::mem::replace(&mut self.read_at, Instant::now());
        self.spent.seconds += (self.read_at - before).as_secs_f64();
        (self.read_at - before).as_secs_f64()
    }

    pub fn count_step(&mut self, pixels: usize) {
        self.read_clock();
        self.spent.steps += 1;
        self.spent.pixels += pixels;
        let Spent { steps, seconds, preparing_seconds, done, .. } = self.spent;
        let by_steps = self.most_steps.map_or(0.0, |most| steps as f64 / most as f64);
        let reserve = SLACK * (self.expected_validation() + seconds / steps as f64) + CLOSING_SECONDS;
        let by_time = self.most_seconds.map_or(0.0, |most| seconds / (most - preparing_seconds - reserve).max(1e-9));
        self.spent.done = done.max(by_steps).max(by_time).min(1.0);
    }

    /// Until one has been timed: a forward pass costs under half of a step.
    fn expected_validation(&self) -> f64 {
        let per_pixel = self.spent.seconds / self.spent.pixels as f64;
        self.validation_seconds.unwrap_or(0.5 * per_pixel * self.validation_pixels as f64)
    }

    /// The time since the command began, with that of the commands that it resumes.
    pub fn seconds(&self) -> f64 {
        self.spent.preparing_seconds + self.spent.seconds
    }

    pub fn epochs(&self) -> f64 {
        self.spent.steps as f64 / self.steps_an_epoch
    }

    pub fn left(&self) -> Duration {
        Duration::try_from_secs_f64(self.spent.seconds * (1.0 - self.spent.done) / self.spent.done).unwrap_or_default()
    }

    fn due_count(&self) -> usize {
        (if self.validations == 0 { self.epochs() } else { self.spent.done * self.validations as f64 } + 1e-9) as usize
    }

    /// A validation is skipped when there is no time for the last one after it.
    pub fn is_validation_due(&self) -> bool {
        let has_time = |most: f64| self.seconds() + 3.0 * self.expected_validation() < most;
        self.due_count() > self.spent.validations && self.most_seconds.is_none_or(has_time)
    }

    /// Counts the validation that has followed the last step.
    pub fn count_validation(&mut self) {
        (self.spent.validations, self.validation_seconds) = (self.due_count(), Some(self.read_clock()));
    }
}
