mod folder;
mod page;
mod prepare;

use std::path::{Path, PathBuf};
use std::time::Instant;

use folder::{PAGE, RunFolder};
use lungaug_core::{Class, Sample};
use lungaug_dataset::DataSet;
use lungaug_io::{Scan, Warning};
use lungaug_models::{Checkpoint, Hardware, Plan, Run, Settings, SliceSet, Summary, Trainer};
use prepare::{Prepared, prepare};
use serde::Serialize;

use super::{Destination, condensed};
use crate::{Error, Listener, Progress, Result};

/// A finished training.
#[derive(Clone, Debug, Serialize)]
pub struct Training {
    /// The run folder.
    #[serde(serialize_with = "crate::workflow::path_text::one")]
    pub run: PathBuf,
    /// How it went.
    #[serde(flatten)]
    pub summary: Summary,
    /// The steps that an earlier command had taken, if this one went on from its checkpoint.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resumed_from: Option<usize>,
    /// How long the whole workflow took.
    pub seconds: f64,
    /// What the model tells apart.
    pub classes: Vec<Class>,
    /// What a user should know before trusting it.
    pub warnings: Vec<Warning>,
}

/// Trains on a data set and writes a run folder. Every training and validation case is read and checked first.
///
/// Until it has finished, the folder holds a checkpoint that [`resume`] goes on from.
pub fn train(
    dataset: &Path,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Training> {
    let began = Instant::now();
    let data = DataSet::open(dataset, &settings.draft()?.full_read_options())?;
    Ok(train_on(&data, settings, None, hardware, destination, began, listener)?.0)
}

/// Goes on from a run folder's checkpoint, to the weights that an unbroken run would have had. Without one, it starts.
///
/// `settings` must be those that the run began with, or `auto` untouched.
pub fn resume(
    dataset: &Path,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Training> {
    let (began, path) = (Instant::now(), destination.path.join(Checkpoint::FILE));
    if !path.exists() {
        return train(dataset, settings, hardware, destination, listener);
    }
    let checkpoint = Checkpoint::open(&path)?;
    if let Some(key) = settings.first_change(&checkpoint.plan.asked) {
        let cause = format!("{} began with another `{key}`", destination.path.display());
        return Err(Error::usage(format!(
            "{cause}; give --resume the same settings or none, or fine-tune it with --init"
        )));
    }
    let data = DataSet::open(dataset, &checkpoint.plan.recipe.full_read_options())?;
    // The command that wrote the checkpoint had leave to write the rest.
    let destination = Destination { replace: true, ..destination.clone() };
    Ok(train_on(&data, settings, Some(checkpoint), hardware, &destination, began, listener)?.0)
}

pub(super) fn train_on(
    data: &DataSet,
    settings: &Settings,
    earlier: Option<Checkpoint>,
    hardware: &Hardware,
    destination: &Destination,
    began: Instant,
    listener: Listener,
) -> Result<(Training, Plan)> {
    let mut folder = RunFolder::claim(destination, data, settings)?;
    let earlier_plan = earlier.as_ref().map(|checkpoint| &checkpoint.plan);
    let mut prepared = prepare(data, settings, earlier_plan, folder.scratch(), listener)?;
    let Prepared { plan, sets, .. } = &prepared;
    listener(Progress::Planned(plan, sets.each_ref().map(SliceSet::len)));

    let resumed_from = earlier.as_ref().map(Checkpoint::steps);
    let trainer = Trainer::new(plan, sets.each_ref(), hardware, began, earlier)?;
    folder.open()?;
    let mut saved_at = None::<Instant>;
    let save_when_due = |trainer: &Trainer| -> Result<()> {
        if saved_at.is_none_or(|time| time.elapsed().as_secs_f64() >= plan.recipe.checkpoint_seconds) {
            folder.save(&trainer.checkpoint()?)?;
            saved_at = Some(Instant::now());
        }
        Ok(())
    };
    let (run, curve) = trainer.finish(|event| listener(Progress::Training(event)), save_when_due)?;

    let files = Run::FILES.into_iter().zip(run.files(&plan.recipe, &curve)?);
    prepared.warnings.extend(run.summary.collapsed_to.map(collapse_warning));
    prepared.warnings = condensed(prepared.warnings);
    let page = page::page(&destination.path, data, &prepared, (&run, &curve), hardware)?;
    folder.finish(files.chain([(PAGE, page.into_bytes())]))?;
    let Prepared { plan, warnings, .. } = prepared;
    let (seconds, classes) = (began.elapsed().as_secs_f64(), run.classes.classes);
    Ok((
        Training { run: destination.path.clone(), summary: run.summary, resumed_from, seconds, classes, warnings },
        plan,
    ))
}

pub(super) fn collapse_warning(label: u8) -> Warning {
    let remedy = "train for longer, lower `learning_rate`, or check the labels";
    Warning::new(
        "collapsed",
        format!("the model has collapsed to one class: it gives nearly every pixel label {label}; {remedy}"),
    )
}

/// Turns a scan so that its slices lie along z, as the networks expect.
pub(super) fn oriented(mut scan: Scan) -> (Sample<'static>, Vec<Warning>) {
    scan.space.geometry.reorient(&mut scan.sample);
    (scan.sample, scan.warnings)
}
