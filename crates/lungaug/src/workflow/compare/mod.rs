//! A study: trains each arm many times, and compares the arms.

mod design;
mod folder;
mod one_run;

use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use design::Design;
use folder::StudyFolder;
use lungaug_core::Warning;
use lungaug_models::{Hardware, Settings};
use lungaug_study::slurm::{Jobs, Submission};
use lungaug_study::{Results, Shard, Study};
use serde::Serialize;

use super::Destination;
use crate::error::in_file;
use crate::{Error, Listener, Progress, Result};

/// What one command does towards a study. Whichever finds every run finished writes the results.
#[derive(Clone, Debug, Default)]
pub enum Part {
    /// Every run that is not finished.
    #[default]
    All,
    /// One share of those.
    Shard(Shard),
    /// It hands them to Slurm.
    Slurm(Submission),
    /// No run. One that is missing is an error.
    Merge,
    /// It estimates the time, and writes nothing.
    Estimate,
}

/// How far a study has come.
#[derive(Clone, Debug, Serialize)]
pub struct Compared {
    /// How many runs it has.
    pub runs: usize,
    /// How many of them this command trained.
    pub trained: usize,
    /// How many are not finished.
    pub pending: usize,
    /// The time that this command's runs were expected to take on this machine.
    pub estimated_seconds: Option<f64>,
    /// The jobs that were submitted.
    pub slurm: Option<Jobs>,
    /// The results, once every run is finished.
    pub results: Option<Results>,
    /// What a user should know about the data set.
    pub warnings: Vec<Warning>,
    /// Their files.
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub files: Vec<PathBuf>,
}

/// The settings that a study's arms share: its recipe's, with its own on top.
pub fn study_settings(study: &Study) -> Result<Settings> {
    let mut settings = Settings::load(&study.recipe)?;
    // Stopping early would give the arms different numbers of steps.
    settings.set("patience", 0)?;
    study.settings.clone().into_iter().try_for_each(|(key, value)| settings.set(&key, value))?;
    Ok(settings)
}

/// Works on a study in a folder, which keeps each finished run. Runs go side by side, one on each of `workers`.
///
/// A run is used again only if its settings and its data are the same. A changed design uses no run of another version.
pub fn compare(
    study: Study,
    settings: &Settings,
    part: &Part,
    workers: &[Hardware],
    destination: &Destination,
    listener: Listener,
) -> Result<Compared> {
    let design = Design::new(study, settings, StudyFolder::saved_design(destination).as_ref(), listener)?;
    let (folder, runs) = (StudyFolder::claim(destination, &design)?, design.grid.cells.len());
    let own: Vec<usize> = match part {
        Part::Shard(shard) => folder.pending().into_iter().filter(|&index| shard.holds(index)).collect(),
        Part::Merge => Vec::new(),
        _ => folder.pending(),
    };
    let estimated_seconds = (!own.is_empty()).then(|| design.estimate(&own, workers)).transpose()?;
    if let Some(seconds) = estimated_seconds {
        listener(Progress::Estimated { runs: own.len(), of: runs, time: Duration::from_secs_f64(seconds) });
    }
    let mut compared = Compared {
        runs,
        trained: 0,
        pending: own.len(),
        estimated_seconds,
        slurm: None,
        results: None,
        warnings: design.data.warnings.clone(),
        files: Vec::new(),
    };
    if matches!(part, Part::Estimate) {
        return Ok(compared);
    }

    folder.save_design()?;
    if let (Part::Slurm(submission), false) = (part, own.is_empty()) {
        let (file, logs) = folder.for_slurm()?;
        return Ok(Compared { slurm: Some(submission.submit(&file, &logs, &own, runs)?), ..compared });
    }
    listener(Progress::Stage("runs", own.len()));
    side_by_side(&own, workers, |index, hardware| {
        let scores = one_run::train_and_score(&design, index, &folder, hardware)?;
        listener(Progress::Scored(&design.describe(index), &scores));
        listener(Progress::Advanced);
        Ok(())
    })?;

    let pending = folder.pending();
    (compared.trained, compared.pending) = (own.len(), pending.len());
    match pending.first() {
        None => {
            (compared.results, compared.files) =
                folder.write_results().map(|(results, files)| (Some(results), files))?
        }
        Some(&first) if matches!(part, Part::Merge) => {
            let (count, first) = (pending.len(), design.describe(first));
            let cause = match count {
                1 => format!("1 of its {runs} runs is not finished: {first}"),
                _ => format!("{count} of its {runs} runs are not finished, such as {first}"),
            };
            return Err(in_file(&destination.path, format!("{cause}; give the command that began it again")).into());
        }
        Some(_) => {}
    }
    Ok(compared)
}

/// Runs `work` with its share of the threads. Threads change no result.
fn with_share_of_threads<R: Send>(
    threads: usize,
    workers: usize,
    work: impl FnOnce() -> Result<R> + Send,
) -> Result<R> {
    let pool = rayon::ThreadPoolBuilder::new().num_threads((threads / workers).max(1)).build();
    pool.map_err(|error| Error::usage(format!("{error}; use fewer --jobs")))?.install(work)
}

/// Each worker takes the next run. After a failure none is begun.
fn side_by_side(
    runs: &[usize],
    workers: &[Hardware],
    work: impl Fn(usize, &Hardware) -> Result<()> + Sync,
) -> Result<()> {
    let (queue, threads) = (Mutex::new(runs.iter()), rayon::current_num_threads());
    let (queue, workers) =
        (|| queue.lock().expect("no work is done under the lock"), &workers[..workers.len().min(runs.len())]);
    let drain = |hardware: &Hardware| {
        let mut next = std::iter::from_fn(|| queue().next());
        next.try_for_each(|&index| work(index, hardware)).inspect_err(|_| *queue() = [].iter())
    };
    std::thread::scope(|scope| {
        let start = |hardware| scope.spawn(move || with_share_of_threads(threads, workers.len(), || drain(hardware)));
        let started: Vec<_> = workers.iter().map(start).collect();
        started
            .into_iter()
            .try_for_each(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
