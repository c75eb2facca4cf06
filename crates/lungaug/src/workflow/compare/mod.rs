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
use lungaug_study::{Power, Shard, Study, StudyResults};
use serde::Serialize;

use super::Destination;
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

/// Which part of a study to work on. Whichever call finds every run finished writes the results.
#[derive(Clone, Debug, Default)]
pub enum Part {
    /// Every run that is not finished.
    #[default]
    All,
    /// One shard of those runs.
    Shard(Shard),
    /// Submit those runs to Slurm.
    Slurm(Submission),
    /// Only write the results. An unfinished run is an error.
    Merge,
    /// Only estimate the time and, from the seeds that are finished, the statistical power. Write nothing.
    Estimate {
        /// A difference in the primary metric, for which to find the number of seeds.
        wanted_difference: Option<f64>,
    },
}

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
    // An estimate writes nothing, and the folder may hold a pilot with fewer seeds.
    let replace = destination.replace || matches!(part, Part::Estimate { .. });
    let folder = StudyFolder::claim(&Destination { replace, ..destination.clone() }, &design)?;
    let runs = design.grid.runs.len();
    let own: Vec<usize> = match part {
        Part::Shard(shard) => folder.pending().into_iter().filter(|&index| shard.contains(index)).collect(),
        Part::Merge => Vec::new(),
        _ => folder.pending(),
    };
    let untrained: Vec<usize> = own.iter().copied().filter(|&index| folder.scores(index).is_none()).collect();
    // Slurm's jobs have other hardware than the host that submits them, and check it themselves.
    if !(untrained.is_empty() || workers.allow_mixed || matches!(part, Part::Slurm(_))) {
        hardware::check_is_uniform(&destination.path, &folder.trained_with(), &workers.hardware)?;
    }
    let estimated_seconds =
        (!untrained.is_empty()).then(|| design.estimate(&untrained, &workers.hardware)).transpose()?;
    if let Some(seconds) = estimated_seconds {
        listener(Progress::Estimated { runs: untrained.len(), of: runs, time: Duration::from_secs_f64(seconds) });
    }
    let mut compared = Compared {
        runs,
        trained: 0,
        pending: own.len(),
        estimated_seconds,
        power: None,
        slurm: None,
        results: None,
        warnings: design.data.warnings.clone(),
        files: Vec::new(),
    };
    if let Part::Estimate { wanted_difference } = *part {
        let power = Power::new(&design.study, &design.grid, &folder.leading_scores(), wanted_difference);
        return Ok(Compared { power, ..compared });
    }

    folder.save_design()?;
    if let Part::Slurm(submission) = part
        && !own.is_empty()
    {
        let (file, logs) = folder.for_slurm()?;
        return Ok(Compared { slurm: Some(submission.submit(&file, &logs, &own, runs)?), ..compared });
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
        let first = design.describe(pending[0]);
        let cause = match pending.len() {
            1 => format!("1 of its {runs} runs is not finished: {first}"),
            count => format!("{count} of its {runs} runs are not finished, such as {first}"),
        };
        return Err(in_file(&destination.path, format!("{cause}; run the study again to finish it")).into());
    }
    Ok(compared)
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
