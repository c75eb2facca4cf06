//! Progress reports from the workflows.

use std::time::Duration;

use lungaug_models::{Event, Plan};
use lungaug_study::RunScores;

use crate::FoldPatients;

/// What a workflow reports while it runs.
#[derive(Clone, Copy, Debug)]
pub enum Progress<'a> {
    /// A stage with a known number of items has begun.
    Stage(&'static str, usize),
    /// One item of the stage is done.
    Advanced,
    /// Training is about to start, on this many training and validation slices.
    Planned(&'a Plan, [usize; 2]),
    /// A training has taken a step, or has validated.
    Training(Event),
    /// A fold of a cross-validation is about to start, or to resume.
    Fold {
        /// Its number, from 0.
        fold: usize,
        /// The number of folds.
        of: usize,
        /// Its patients.
        patients: &'a FoldPatients,
    },
    /// A study's runs are about to start.
    Estimated {
        /// The number of runs that this call will train.
        runs: usize,
        /// The number of runs in the study.
        of: usize,
        /// The expected time on this machine.
        time: Duration,
    },
    /// A run of a study has taken a step, or has read or scored a case. Several runs may be in progress at once.
    Working,
    /// A run of a study has finished. This holds its description and its scores.
    Scored(&'a str, &'a RunScores),
}

/// A callback for a workflow's progress, which any thread may call. Pass `&|_| ()` to ignore it.
pub type Listener<'a> = &'a (dyn Fn(Progress) + Sync);
