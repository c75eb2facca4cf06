//! `lungaug train --folds`: trains a model for each fold, and scores every patient with the one that has not seen them.
//!
//! A [`Design`] follows from the data and the settings alone. Given it, each fold is a unit of work that reads nothing
//! of the others, and the results read only what the folds have left in the folder.

mod design;
mod folder;
mod one_fold;
mod results;

use std::path::{Path, PathBuf};
use std::time::Instant;

use design::Design;
use folder::EnsembleFolder;
pub(super) use folder::{earlier_files, remove_files};
use lungaug_core::Warning;
use lungaug_io::FolderLock;
use lungaug_models::{Checkpoint, Ensemble, Hardware, Settings, Summary};
pub use results::fold_table;
use serde::Serialize;

use super::part::unfinished;
use super::{Destination, Evaluation, Part, Remaining, Trained};
use crate::{Error, Listener, Progress, Result};

/// A finished cross-validation.
#[derive(Clone, Debug, Serialize)]
pub struct CrossValidation {
    /// The ensemble's folder.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub run: PathBuf,
    /// Each fold, in order.
    pub folds: Vec<Fold>,
    /// The number of folds that were not finished before this call.
    pub trained: usize,
    /// How long this call took.
    pub seconds: f64,
    /// The out-of-fold scores.
    #[serde(flatten)]
    pub evaluation: Evaluation,
}

/// One fold of a cross-validation.
#[derive(Clone, Debug, Serialize)]
pub struct Fold {
    /// Its number, from 0.
    pub fold: usize,
    /// Its patients.
    #[serde(flatten)]
    pub patients: FoldPatients,
    /// The outcome of its training.
    #[serde(flatten)]
    pub summary: Summary,
    /// The mean over its test patients of their mean Dice.
    pub mean_dice: Option<f64>,
}

/// The ids of the patients in each split of a fold.
#[derive(Clone, Debug, Serialize)]
pub struct FoldPatients {
    /// Those that it trains on.
    pub training_patients: Vec<String>,
    /// Those that it validates on.
    pub validation_patients: Vec<String>,
    /// Those that it is scored on.
    pub test_patients: Vec<String>,
}

/// Cross-validates over `folds` folds by patient, and writes an ensemble with its out-of-fold masks and scores. The
/// data set's own split is not used. A limit in the settings applies to each fold.
///
/// Until it has finished, the folder holds what [`resume_cross_validation`] needs.
pub fn cross_validate(
    dataset: &Path,
    folds: usize,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<CrossValidation> {
    let began = Instant::now();
    let folder = EnsembleFolder::lock(destination)?;
    folder.check_is_free()?;
    let design = Design::new(dataset, folds, settings, listener)?;
    folder.begin(&design)?;
    finish(&design, &folder, hardware, began, listener).inspect_err(|_| folder.abandon_if_empty())
}

/// Resumes a cross-validation, and ends with the results of an uninterrupted one: finished folds are kept, and an
/// unfinished one goes on from its checkpoint. If the folder holds none, it starts one.
///
/// `folds` and `settings` must be those that it began with, or else `None` and the defaults.
pub fn resume_cross_validation(
    dataset: &Path,
    folds: Option<usize>,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<CrossValidation> {
    let began = Instant::now();
    if !holds_cross_validation(&destination.path) {
        let folds = folds.ok_or_else(|| Error::usage("there is no cross-validation to resume; give the folds"))?;
        return cross_validate(dataset, folds, settings, hardware, destination, listener);
    }
    let folder = EnsembleFolder::lock(destination)?;
    let saved = folder.saved_design()?;
    let changed_folds = folds.is_some_and(|folds| folds != saved.folds).then(|| "folds".to_owned());
    if let Some(key) = changed_folds.or_else(|| settings.first_change(&saved.settings)) {
        let run = destination.path.display();
        let text = format!("{run} began with another `{key}`; resume with the same settings or none, or start again");
        return Err(Error::usage(text));
    }
    // The given settings also know which recipe each value came from.
    let settings = if settings.chosen() == saved.settings.chosen() { settings } else { &saved.settings };
    let design = Design::new(dataset, saved.folds, settings, listener)?;
    design.check_same_data(&saved)?;
    finish(&design, &folder, hardware, began, listener)
}

/// Does one worker's part of a cross-validation. What the folder holds of this same one is kept, whatever
/// `destination` allows.
pub(super) fn cross_validate_part(
    dataset: &Path,
    folds: usize,
    part: &Part,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Trained> {
    let began = Instant::now();
    let design = Design::new(dataset, folds, settings, listener)?;
    if let Some(jobs) = part.already_queued(&destination.path)? {
        return Ok(Trained::Remaining(Remaining { total: folds, pending: jobs.tasks, slurm: Some(jobs) }));
    }
    let folder = EnsembleFolder::for_shard(destination, &design, part)?;
    let own: Vec<usize> = part.covered(folds).filter(|&fold| folder.masks(&design, fold).is_none()).collect();
    if let Part::Slurm(submission) = part
        && !own.is_empty()
    {
        let jobs = submission.submit(folder.path(), &own, folds)?;
        return Ok(Trained::Remaining(Remaining { total: folds, pending: own.len(), slurm: Some(jobs) }));
    }
    let warnings = train_folds(&design, &own, &folder, hardware, listener)?;

    let _lock = FolderLock::wait_for(folder.path())?;
    match folder.pending(&design)[..] {
        [] => Ok(Trained::Folds(write_results(&design, &folder, own.len(), warnings, began, listener)?.into())),
        ref pending @ [first, ..] if matches!(part, Part::Merge) => {
            Err(unfinished(folder.path(), pending.len(), folds, "folds", &format!("fold {first}")))
        }
        ref pending => Ok(Trained::Remaining(Remaining { total: folds, pending: pending.len(), slurm: None })),
    }
}

/// Whether a folder holds a cross-validation, finished or not, and no single training that is to replace it.
pub fn holds_cross_validation(folder: &Path) -> bool {
    folder.join(Ensemble::DESIGN).exists() && !folder.join(Checkpoint::FILE).exists()
}

/// Works through the unfinished folds, and writes the results.
fn finish(
    design: &Design,
    folder: &EnsembleFolder,
    hardware: &Hardware,
    began: Instant,
    listener: Listener,
) -> Result<CrossValidation> {
    let pending = folder.pending(design);
    let warnings = train_folds(design, &pending, folder, hardware, listener)?;
    write_results(design, folder, pending.len(), warnings, began, listener)
}

/// Returns the warnings of their trainings.
fn train_folds(
    design: &Design,
    folds: &[usize],
    folder: &EnsembleFolder,
    hardware: &Hardware,
    listener: Listener,
) -> Result<Vec<Warning>> {
    let mut training_warnings = Vec::new();
    for &fold in folds {
        folder.check_still_holds(design)?;
        listener(Progress::Fold { fold, of: design.fold_count(), patients: &design.patients(fold) });
        training_warnings.extend(one_fold::train_and_predict(design, fold, folder, hardware, listener)?);
    }
    Ok(training_warnings)
}

fn write_results(
    design: &Design,
    folder: &EnsembleFolder,
    trained: usize,
    mut training_warnings: Vec<Warning>,
    began: Instant,
    listener: Listener,
) -> Result<CrossValidation> {
    folder.check_still_holds(design)?;
    let (folds, mut evaluation) = results::write(design, folder, listener)?;

    // These are in each fold's report. The ensemble's leaves them out, since it must not depend on which call wrote it.
    training_warnings.retain(|warning| evaluation.warnings.iter().all(|known| known.code != warning.code));
    evaluation.warnings.extend(super::condense_warnings(training_warnings));
    let seconds = began.elapsed().as_secs_f64();
    Ok(CrossValidation { run: folder.path().to_owned(), folds, trained, seconds, evaluation })
}
