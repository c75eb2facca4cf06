use std::time::{Duration, Instant};

use crate::Recipe;

/// Kept back for writing the run, and for the process to start and end.
const CLOSING_SECONDS: f64 = 0.3;

/// How far a run is towards the first of its limits, and when to validate.
pub struct Budget {
    pub steps: usize,
    most_steps: Option<usize>,
    steps_an_epoch: f64,
    validations: usize,
    /// The validations that have been due so far.
    passed: usize,
    start: Instant,
    /// From the start to when the command must have ended.
    seconds: Option<f64>,
    validation_pixels: usize,
    trained_pixels: usize,
    validation_seconds: Option<f64>,
    done: f64,
}

impl Budget {
    pub fn new(recipe: &Recipe, epoch_len: usize, validation_pixels: usize, began: Instant) -> Self {
        let by_epochs = recipe.epochs.saturating_mul(epoch_len).div_ceil(recipe.batch);
        Self {
            steps: 0,
            most_steps: [recipe.steps, by_epochs].into_iter().filter(|&steps| steps > 0).min(),
            steps_an_epoch: epoch_len as f64 / recipe.batch as f64,
            validations: recipe.validations,
            passed: 0,
            start: Instant::now(),
            seconds: (recipe.max_seconds > 0.0).then(|| recipe.max_seconds - began.elapsed().as_secs_f64()),
            validation_pixels,
            trained_pixels: 0,
            validation_seconds: None,
            done: 0.0,
        }
    }

    pub fn count_step(&mut self, pixels: usize) {
        self.steps += 1;
        self.trained_pixels += pixels;
        let elapsed = self.start.elapsed().as_secs_f64();
        let by_steps = self.most_steps.map_or(0.0, |most| self.steps as f64 / most as f64);
        let reserve = 1.25 * (self.expected_validation() + elapsed / self.steps as f64) + CLOSING_SECONDS;
        let by_time = self.seconds.map_or(0.0, |seconds| elapsed / (seconds - reserve).max(1e-9));
        self.done = self.done.max(by_steps).max(by_time).min(1.0);
    }

    /// Until one has been timed: a forward pass costs under half of a step.
    fn expected_validation(&self) -> f64 {
        let per_pixel = self.start.elapsed().as_secs_f64() / self.trained_pixels as f64;
        self.validation_seconds.unwrap_or(0.5 * per_pixel * self.validation_pixels as f64)
    }

    pub fn done(&self) -> f64 {
        self.done
    }

    pub fn epochs(&self) -> f64 {
        self.steps as f64 / self.steps_an_epoch
    }

    pub fn left(&self) -> Duration {
        Duration::try_from_secs_f64(self.start.elapsed().as_secs_f64() * (1.0 - self.done) / self.done)
            .unwrap_or_default()
    }

    fn due_count(&self) -> usize {
        (if self.validations == 0 { self.epochs() } else { self.done * self.validations as f64 } + 1e-9) as usize
    }

    /// A validation is skipped when there is no time for the last one after it.
    pub fn is_validation_due(&self) -> bool {
        let has_time = |seconds: f64| self.start.elapsed().as_secs_f64() + 3.0 * self.expected_validation() < seconds;
        self.due_count() > self.passed && self.seconds.is_none_or(has_time)
    }

    /// Runs and times a validation.
    pub fn validation<R>(&mut self, validate: impl FnOnce() -> R) -> R {
        let start = Instant::now();
        let result = validate();
        (self.passed, self.validation_seconds) = (self.due_count(), Some(start.elapsed().as_secs_f64()));
        result
    }
}
