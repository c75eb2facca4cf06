//! A study: trains each arm many times, and compares the arms.

mod design;
mod folder;
mod hardware;
mod one_run;
mod reconstructions;
mod run_names;
mod tables;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use design::Design;
use folder::StudyFolder;
pub(super) use hardware::distinct as distinct_hardware;
use lungaug_core::Warning;
use lungaug_models::{Hardware, Settings};
use lungaug_study::slurm::{Jobs, Submission};
use lungaug_study::{Power, Study, StudyResults};
use serde::Serialize;

use super::part::unfinished;
use super::{Destination, Part};
use crate::{Error, Listener, Progress, Result};

/// What trains the runs of a study on this machine.
#[derive(Clone, Debug)]
pub struct Workers {
    /// One run trains on each at a time.
    pub hardware: Vec<Hardware>,
    /// Whether they may differ in device, executor or precision, from each other and from the study's earlier runs.
    pub allow_mixed: bool,
}

/// The state of a study after a call of [`compare`].
#[derive(Clone, Debug, Serialize)]
pub struct Compared {
    /// The number of runs in the study.
    pub runs: usize,
    /// The number of runs that this call trained.
    pub trained: usize,
    /// The number of unfinished runs.
    pub pending: usize,
    /// The time that this call's runs were expected to take on this machine.
    pub estimated_seconds: Option<f64>,
    /// What the design can detect, where that was asked for and some seeds are finished.
    pub power: Option<Power>,
    /// The jobs that were submitted.
    pub slurm: Option<Jobs>,
    /// The results, once every run is finished.
    pub results: Option<StudyResults>,
    /// What a user should know about the data set.
    pub warnings: Vec<Warning>,
    /// The files that hold the results.
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub files: Vec<PathBuf>,
}

/// The settings that a study's arms share: its recipe's, with its own on top.
pub fn study_settings(study: &Study) -> Result<Settings> {
    let mut settings = Settings::load(&study.recipe)?;
    // Stopping early would give the arms different numbers of steps.
    settings.set("patience", 0)?;
    match &study.file {
        Some(file) => settings.set_from_file(study.settings.clone(), file)?,
        None => {
            for (key, value) in &study.settings {
                settings.set(key, value.clone())?;
            }
        }
    }
    Ok(settings)
}

/// Works on a study in a folder, which keeps each finished run. Runs train in parallel, one on each of `workers`.
///
/// A run is reused only if its settings and its data are the same. A changed design uses no run of another version.
pub fn compare(
    study: Study,
    settings: &Settings,
    part: &Part,
    workers: &Workers,
    destination: &Destination,
    listener: Listener,
) -> Result<Compared> {
    let design = Design::new(study, settings, StudyFolder::saved_design(destination).as_ref(), listener)?;
    let folder = StudyFolder::claim(destination, &design)?;
    let runs = design.grid.runs.len();
    let own: Vec<usize> = part.covered(runs).filter(|&index| !folder.is_finished(index)).collect();
    let untrained = folder.untrained(&own);
    // Slurm's jobs have other hardware than the host that submits them, and check it themselves.
    if !matches!(part, Part::Slurm(_)) {
        check_hardware(&folder, &untrained, workers, destination)?;
    }
    let mut compared = before_training(&design, own.len(), &untrained, workers, listener)?;

    if let Some(jobs) = part.already_queued(&destination.path)? {
        return Ok(Compared { slurm: Some(jobs), ..compared });
    }
    folder.save_design()?;
    if let Part::Slurm(submission) = part
        && !own.is_empty()
    {
        let worker_arguments = [folder.worker_command(), submission.worker_arguments.clone()].concat();
        let jobs = Submission { worker_arguments, ..submission.clone() }.submit(&destination.path, &own, runs)?;
        return Ok(Compared { slurm: Some(jobs), ..compared });
    }
    listener(Progress::Stage("runs", own.len()));
    in_parallel(&own, &workers.hardware, |index, hardware| {
        let scores = one_run::finish(&design, index, &folder, hardware, listener)?;
        listener(Progress::Scored(&design.describe(index), &scores));
        listener(Progress::Advanced);
        Ok(())
    })?;

    let pending = folder.pending();
    compared.trained = untrained.len();
    compared.pending = pending.len();
    if pending.is_empty() {
        let (results, files) = folder.write_results()?;
        compared.results = Some(results);
        compared.files = files;
    } else if matches!(part, Part::Merge) {
        return Err(unfinished(&destination.path, pending.len(), runs, "runs", &design.describe(pending[0])));
    }
    Ok(compared)
}

/// Estimates the time that [`compare`] would take and, from the seeds that are finished in the folder, the study's
/// statistical power. It writes nothing. `wanted_difference` is one for which to find the number of seeds.
pub fn estimate_study(
    study: Study,
    settings: &Settings,
    wanted_difference: Option<f64>,
    workers: &Workers,
    destination: &Destination,
    listener: Listener,
) -> Result<Compared> {
    let design = Design::new(study, settings, StudyFolder::saved_design(destination).as_ref(), listener)?;
    // The folder may hold a pilot, which is another design.
    let folder = StudyFolder::claim(&Destination { replace: true, ..destination.clone() }, &design)?;
    let pending = folder.pending();
    let untrained = folder.untrained(&pending);
    check_hardware(&folder, &untrained, workers, destination)?;
    let power = Power::new(&design.study, &design.grid, &folder.leading_scores(), wanted_difference);
    Ok(Compared { power, ..before_training(&design, pending.len(), &untrained, workers, listener)? })
}

fn check_hardware(
    folder: &StudyFolder,
    untrained: &[usize],
    workers: &Workers,
    destination: &Destination,
) -> Result<()> {
    if untrained.is_empty() || workers.allow_mixed {
        return Ok(());
    }
    hardware::check_is_uniform(&destination.path, &folder.trained_with(), &workers.hardware)
}

/// The state of a study before any of the `untrained` runs has begun, with the time that they will take.
fn before_training(
    design: &Design,
    pending: usize,
    untrained: &[usize],
    workers: &Workers,
    listener: Listener,
) -> Result<Compared> {
    let runs = design.grid.runs.len();
    let estimated_seconds =
        (!untrained.is_empty()).then(|| design.estimate(untrained, &workers.hardware)).transpose()?;
    if let Some(seconds) = estimated_seconds {
        listener(Progress::Estimated { runs: untrained.len(), of: runs, time: Duration::from_secs_f64(seconds) });
    }
    let warnings = design.data.warnings.clone();
    let files = Vec::new();
    Ok(Compared {
        runs,
        trained: 0,
        pending,
        estimated_seconds,
        power: None,
        slurm: None,
        results: None,
        warnings,
        files,
    })
}

/// Runs `work` on a pool of this many threads, and at least one. The number of threads changes no result.
fn with_thread_pool<R: Send>(threads: usize, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads.max(1));
    // A scoped pool joins its threads, so that none outlives a Python call.
    let result = builder.build_scoped(rayon::ThreadBuilder::run, |pool| pool.install(work));
    result.map_err(|error| Error::usage(format!("{error}; train fewer runs in parallel")))?
}

/// Each worker takes the next run from a queue, with an equal part of the threads. After a failure, no run is begun.
fn in_parallel(
    runs: &[usize],
    workers: &[Hardware],
    work: impl Fn(usize, &Hardware) -> Result<()> + Sync,
) -> Result<()> {
    let workers = &workers[..workers.len().min(runs.len())];
    let threads_each = rayon::current_num_threads() / workers.len().max(1);
    let queue = Mutex::new(runs.iter());
    let lock_queue = || queue.lock().expect("no work is done under the lock");
    let next_run = || lock_queue().next();
    let work_through_queue = |hardware: &Hardware| {
        while let Some(&index) = next_run() {
            if let Err(error) = work(index, hardware) {
                *lock_queue() = [].iter();
                return Err(error);
            }
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let start = |hardware| scope.spawn(move || with_thread_pool(threads_each, || work_through_queue(hardware)));
        let started: Vec<_> = workers.iter().map(start).collect();
        for worker in started {
            worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        }
        Ok(())
    })
}
