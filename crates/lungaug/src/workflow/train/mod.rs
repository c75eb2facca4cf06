//! Trains on a data set and writes a run folder, with checkpoints on the way.

mod folder;
mod page;

use std::path::{Path, PathBuf};
use std::time::Instant;

pub(super) use folder::PAGE;
use folder::RunFolder;
use lungaug_core::{Class, Message, Remedy, Sample};
use lungaug_dataset::DataSet;
use lungaug_io::{Scan, Warning};
use lungaug_models::{Checkpoint, DataProgress, Hardware, Plan, Run, Settings, Summary, Trainer, TrainingData};
use serde::Serialize;

use super::{Destination, condense_warnings};
use crate::{Error, Listener, Progress, Result};

/// A finished training.
#[derive(Clone, Debug, Serialize)]
pub struct Training {
    /// The run folder.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub run: PathBuf,
    /// The outcome of the training.
    #[serde(flatten)]
    pub summary: Summary,
    /// The step of the checkpoint that the training resumed from, if it did.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_from: Option<usize>,
    /// How long the whole workflow took.
    pub seconds: f64,
    /// The model's classes.
    pub classes: Vec<Class>,
    /// What a user should know before trusting it.
    pub warnings: Vec<Warning>,
}

/// Trains on a data set and writes a run folder. Every training and validation case is read and checked first.
///
/// Until it has finished, the folder holds a checkpoint for [`resume`].
pub fn train(
    dataset: &Path,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Training> {
    let began = Instant::now();
    let data = DataSet::open(dataset, &settings.draft()?.full_read_options())?;
    Ok(train_on(&data, &settings.for_device(hardware.device()), None, hardware, destination, began, listener)?.0)
}

/// Resumes from a run folder's checkpoint, and ends with the weights of an uninterrupted run. With no checkpoint, it
/// starts a new training.
///
/// `settings` must be those that the run began with, or the defaults.
pub fn resume(
    dataset: &Path,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Training> {
    let began = Instant::now();
    let path = destination.path.join(Checkpoint::FILE);
    if !path.exists() {
        return train(dataset, settings, hardware, destination, listener);
    }
    let checkpoint = Checkpoint::open(&path)?;
    if let Some(key) = settings.first_change(&checkpoint.plan.asked) {
        let run = destination.path.display();
        let text = format!("{run} began with another `{key}`; resume with the same settings or none, or fine-tune it");
        return Err(Error::usage(Message::with_remedy(text, Remedy::FineTune)));
    }
    let data = DataSet::open(dataset, &checkpoint.plan.recipe.full_read_options())?;
    // The training that wrote the checkpoint was allowed to write the other files too.
    let destination = Destination { replace: true, ..destination.clone() };
    Ok(train_on(&data, settings, Some(checkpoint), hardware, &destination, began, listener)?.0)
}

/// Trains on an open data set, from the start or from the `resumed` checkpoint.
pub(super) fn train_on(
    data: &DataSet,
    settings: &Settings,
    resumed: Option<Checkpoint>,
    hardware: &Hardware,
    destination: &Destination,
    began: Instant,
    listener: Listener,
) -> Result<(Training, Plan)> {
    let mut folder = RunFolder::claim(destination, data, settings)?;
    let resumed_plan = resumed.as_ref().map(|checkpoint| &checkpoint.plan);
    let prepared = prepare(data, settings, resumed_plan, folder.scratch(), listener)?;
    let recipe = &prepared.plan.recipe;
    listener(Progress::Planned(&prepared.plan, [prepared.training.len(), prepared.validation.len()]));

    let resumed_from = resumed.as_ref().map(Checkpoint::steps);
    let trainer = Trainer::new(&prepared, hardware, began, resumed)?;
    // The caller has the notice of the hardware that it gave.
    let fallback = trainer.hardware().notice.clone().filter(|notice| Some(notice) != hardware.notice.as_ref());
    let hardware = &trainer.hardware().clone();
    folder.open()?;
    let mut saved_at = None::<Instant>;
    let save_when_due = |trainer: &Trainer| -> Result<()> {
        if saved_at.is_none_or(|time| time.elapsed().as_secs_f64() >= recipe.checkpoint_seconds) {
            folder.save(&trainer.checkpoint()?)?;
            saved_at = Some(Instant::now());
        }
        Ok(())
    };
    let (mut run, curve) = trainer.finish(|event| listener(Progress::Training(event)), save_when_due)?;
    // The weights are worth more than the rules.
    let no_postprocessing = run.choose_postprocessing(data, &prepared.plan, hardware).err().map(|error| {
        Warning::new("no_postprocessing", format!("the run has no post-processing, since choosing it failed: {error}"))
    });
    let of_training = [run.collapse_warning(), fallback, no_postprocessing].into_iter().flatten();

    let warnings = condense_warnings(prepared.warnings.iter().cloned().chain(of_training).collect::<Vec<_>>());
    let page = page::page(&destination.path, data, &prepared, &run, &curve, &warnings, hardware)?;
    let files = Run::FILES.into_iter().zip(run.files(recipe, &curve)?);
    folder.finish(files.chain([(PAGE, page.into_bytes())]))?;
    let training = Training {
        run: destination.path.clone(),
        summary: run.summary,
        resumed_from,
        seconds: began.elapsed().as_secs_f64(),
        classes: run.classes.classes,
        warnings,
    };
    Ok((training, prepared.plan))
}

fn prepare(
    data: &DataSet,
    settings: &Settings,
    resumed: Option<&Plan>,
    scratch: &Path,
    listener: Listener,
) -> Result<TrainingData> {
    let report = |progress| {
        listener(match progress {
            DataProgress::Reading(cases) => Progress::Stage("reading", cases),
            DataProgress::Preprocessing(cases) => Progress::Stage("preprocessing", cases),
            DataProgress::CaseDone => Progress::Advanced,
        })
    };
    TrainingData::prepare(data, settings, resumed, scratch, &report).map_err(|error| match error {
        lungaug_models::Error::DataSet(error) => Error::File(error),
        other => Error::Model(other),
    })
}

/// Reorients a scan so that its slices lie along z, as the networks expect.
pub(super) fn oriented(mut scan: Scan) -> (Sample<'static>, Vec<Warning>) {
    scan.space.geometry.reorient(&mut scan.sample);
    (scan.sample, scan.warnings)
}
