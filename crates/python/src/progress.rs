//! Carries a workflow's progress from the threads that do the work to a Python function on the calling thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use lungaug::models::Event;
use lungaug::{Listener, Progress};
use pyo3::prelude::*;

use crate::interrupt::Pool;

struct Update {
    stage: &'static str,
    fraction: f64,
    message: Option<String>,
}

#[derive(Default)]
struct Tracker {
    stage: &'static str,
    fraction: f64,
    items_done: usize,
    items: usize,
    /// What Python has not seen yet.
    pending: Vec<Update>,
}

impl Tracker {
    fn follow(&mut self, progress: Progress) {
        match progress {
            Progress::Working => return,
            Progress::Stage(stage, items) => self.begin(stage, items),
            Progress::Planned(..) => self.begin("training", 0),
            Progress::Advanced => {
                self.items_done += 1;
                self.fraction = self.items_done as f64 / self.items.max(self.items_done) as f64;
            }
            Progress::Training(Event::Step { done, .. }) => self.fraction = done.min(1.0),
            _ => {}
        }
        // Steps may come faster than Python takes them.
        self.pending.pop_if(|last| last.message.is_none() && last.stage == self.stage);
        let message = lungaug_cli::progress_message(progress);
        self.pending.push(Update { stage: self.stage, fraction: self.fraction, message });
    }

    fn begin(&mut self, stage: &'static str, items: usize) {
        *self = Self { stage, items, pending: std::mem::take(&mut self.pending), ..Self::default() };
    }
}

fn lock(tracker: &Mutex<Tracker>) -> MutexGuard<'_, Tracker> {
    tracker.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs a workflow on the pool, and calls `on_progress` with the stage, the fraction that is done, and any message.
///
/// After Ctrl-C, or an exception of `on_progress`, the workflow ends at its next report.
pub fn run_with_progress<R: Send + 'static>(
    pool: &Pool,
    on_progress: &Bound<PyAny>,
    workflow: impl FnOnce(Listener) -> PyResult<R> + Send + 'static,
) -> PyResult<R> {
    let tracker = Arc::new(Mutex::new(Tracker { stage: "starting", ..Tracker::default() }));
    let deliver = || {
        let updates = std::mem::take(&mut lock(&tracker).pending);
        for Update { stage, fraction, message } in updates {
            on_progress.call1((stage, fraction, message))?;
        }
        Ok(())
    };
    let shared = tracker.clone();
    let result = pool.run_polling(
        move |cancellation| {
            Ok(workflow(&|progress| {
                cancellation.checkpoint();
                lock(&shared).follow(progress);
            }))
        },
        deliver,
    )?;
    // Also what led up to an error.
    deliver()?;
    result
}
