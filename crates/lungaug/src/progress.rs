use std::time::Duration;

use lungaug_models::{Event, Plan};
use lungaug_study::RunScores;

/// What a workflow reports while it runs.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A stage with a known number of items has begun.
    Stage(&'static str, usize),
    /// One item of the stage is done.
    Advanced,
    /// Training is about to start, on this many training and validation slices.
    Planned(&'a Plan, [usize; 2]),
    /// Training has moved on.
    Training(Event),
    /// A study's runs are about to start.
    Estimated {
        /// How many this command has to do.
        runs: usize,
        /// How many the study has.
        of: usize,
        /// How long they should take on this machine.
        time: Duration,
    },
    /// The run of a study that is described has finished.
    Scored(&'a str, &'a RunScores),
}

/// Hears a workflow's progress, from any thread. Pass `&|_| ()` to ignore it.
pub type Listener<'a> = &'a (dyn Fn(Progress) + Sync);
