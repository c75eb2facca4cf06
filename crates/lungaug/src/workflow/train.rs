use std::path::{Path, PathBuf};
use std::time::Instant;

use lungaug_core::Sample;
use lungaug_io::{Case, DataSet, Outputs, Scan, Split, Warning};
use lungaug_models::{Class, Hardware, Plan, Run, Settings, SliceSet, Summary, Survey};
use rayon::prelude::*;
use serde::Serialize;

use super::inspect_dataset::Twins;
use super::{Destination, condensed};
use crate::error::in_file;
use crate::{Listener, Progress, Result};

/// A finished training.
#[derive(Clone, Debug, Serialize)]
pub struct Training {
    /// The run folder.
    pub run: PathBuf,
    /// How it went.
    #[serde(flatten)]
    pub summary: Summary,
    /// How long the whole workflow took.
    pub seconds: f64,
    /// What the model tells apart.
    pub classes: Vec<Class>,
    /// What a user should know before trusting it.
    pub warnings: Vec<Warning>,
}

/// Trains on a data set and writes a run folder. Every training and validation case is read and checked first.
pub fn train(
    dataset: &Path,
    settings: &Settings,
    hardware: &Hardware,
    destination: &Destination,
    listener: Listener,
) -> Result<Training> {
    let began = Instant::now();
    let (mut settings, draft) = (settings.clone(), settings.draft()?);
    let mut data = DataSet::open(dataset, &draft.full_reading())?;
    let training_count = data.split(Split::Train)?.len();
    data.split(Split::Val)?;
    let outputs = Outputs::new(&destination.path, destination.replace, data.files())?;
    Run::FILES.into_iter().try_for_each(|name| outputs.claim(name).map(drop))?;
    let mut ignored = [draft.ignore, data.never_counted()].concat();
    ignored.sort();
    ignored.dedup();

    // A quarter of the memory is for scans being read, a quarter for those kept until they are sliced, and half for slices.
    let quarter = (draft.memory_gb * 1e9 / 4.0) as usize;
    let mut surveyed = survey(&data, quarter, listener)?;
    let is_spoken_for =
        ignored.contains(&WHITE) || draft.disease.contains(&WHITE) || data.reading.names.contains_key(&WHITE);
    if !is_spoken_for && is_black_and_white(&surveyed.surveys) {
        data.reading.map.push((WHITE.into(), 1));
        drop(surveyed);
        surveyed = survey(&data, quarter, listener)?;
    }
    let Surveyed { surveys, kept, mut warnings } = surveyed;
    settings.edit_reading(|reading| *reading = data.reading.clone())?;
    settings.set("ignore", ignored)?;
    let plan = settings.plan(&surveys[..training_count], &surveys[training_count..])?;
    check_cases(&data, &surveys, &plan)?;
    let sets = [SliceSet::new(quarter / 2 * 3, outputs.scratch())?, SliceSet::new(quarter / 2, outputs.scratch())?];
    let sets = slice(&data, kept, &plan, sets, quarter, listener)?;

    listener(Progress::Planned(&plan, sets.each_ref().map(SliceSet::len)));
    let (run, curve) =
        lungaug_models::train(&plan, sets.each_ref(), hardware, began, |event| listener(Progress::Training(event)))?;
    for (name, contents) in Run::FILES.into_iter().zip(run.files(&plan.recipe, &curve)?) {
        outputs.bytes(name, contents)?;
    }
    outputs.commit()?;

    warnings.extend(run.summary.collapsed_to.map(collapse_warning));
    let (seconds, classes) = (began.elapsed().as_secs_f64(), run.classes.classes);
    Ok(Training {
        run: destination.path.clone(),
        summary: run.summary,
        seconds,
        classes,
        warnings: condensed(warnings),
    })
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
    scan.space.geometry.reorientation(scan.sample.frame().shape)[0].resample(&mut scan.sample);
    (scan.sample, scan.warnings)
}

/// The training cases, then the validation cases.
fn used_cases(data: &DataSet) -> Vec<&Case> {
    [Split::Train, Split::Val]
        .into_iter()
        .flat_map(|split| data.cases.iter().filter(move |case| case.split == split))
        .collect()
}

const WHITE: u8 = 255;

/// Whether 255 is how some masks spell 1: it occurs, and never beside another label.
fn is_black_and_white(surveys: &[Survey]) -> bool {
    surveys.iter().any(|case| case.labels.contains(&WHITE))
        && surveys.iter().all(|case| matches!(case.labels[..], [0] | [1 | WHITE] | [0, 1 | WHITE]))
}

struct Surveyed {
    surveys: Vec<Survey>,
    kept: Vec<Option<Sample<'static>>>,
    warnings: Vec<Warning>,
}

fn survey(data: &DataSet, memory: usize, listener: Listener) -> Result<Surveyed> {
    let cases = used_cases(data);
    listener(Progress::Stage("reading", cases.len()));
    let (mut surveys, mut kept, mut warnings, mut bytes) =
        (vec![None; cases.len()], vec![None; cases.len()], Vec::new(), 0);
    let look = |_, scan| {
        let (sample, warnings) = oriented(scan);
        Survey::of(&sample, cases.len()).map(|survey| (survey, sample, warnings))
    };
    for (number, result) in data.load_each(&cases, memory, look) {
        let (survey, sample, found) = result??;
        bytes += sample.image().values().len() * (size_of::<f32>() + 2);
        (surveys[number], kept[number]) = (Some(survey), (bytes <= memory).then_some(sample));
        warnings.extend(found);
        listener(Progress::Advanced);
    }
    if bytes > memory {
        kept.fill(None);
    }
    Ok(Surveyed { surveys: surveys.into_iter().flatten().collect(), kept, warnings })
}

fn check_cases(data: &DataSet, surveys: &[Survey], plan: &Plan) -> Result<()> {
    let mut twins = Twins::default();
    for (case, survey) in used_cases(data).into_iter().zip(surveys) {
        plan.preprocessing.domain.check(survey).map_err(|error| data.blame(case, in_file(&case.image, error)))?;
        twins.check(data, case, survey.fingerprint)?;
    }
    Ok(())
}

/// Fills the training and the validation set, from the kept scans or else by reading all again.
fn slice(
    data: &DataSet,
    kept: Vec<Option<Sample<'static>>>,
    plan: &Plan,
    mut sets: [SliceSet; 2],
    memory: usize,
    listener: Listener,
) -> Result<[SliceSet; 2]> {
    let cases = used_cases(data);
    listener(Progress::Stage("preparing", cases.len()));
    let mut add = |number: usize, slices: Vec<Sample<'static>>| {
        listener(Progress::Advanced);
        slices
            .into_iter()
            .try_for_each(|slice| sets[usize::from(cases[number].split != Split::Train)].push(slice, &plan.classes))
    };
    if let Some(samples) = kept.into_iter().collect::<Option<Vec<_>>>() {
        let mut sliced: Vec<_> = samples.into_par_iter().map(|sample| plan.slices(&sample)).collect();
        // In the order of reading, so that the memory budget changes no result.
        DataSet::reading_order(&cases)
            .into_iter()
            .flatten()
            .try_for_each(|number| add(number, std::mem::take(&mut sliced[number])))?;
    } else {
        for (number, slices) in data.load_each(&cases, memory, |_, scan| plan.slices(&oriented(scan).0)) {
            add(number, slices?)?;
        }
    }
    Ok(sets)
}
