use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Instant;

use lungaug_core::Sample;
use lungaug_io::{Case, DataSet, Outputs, Split, Warning};
use lungaug_models::{Class, Hardware, Plan, Run, Settings, SliceSet, Summary, Survey};
use rayon::prelude::*;
use serde::Serialize;

use super::{Destination, condensed};
use crate::error::in_file;
use crate::{Listener, Progress, Result};

/// Cases stay in memory from their survey to their slicing while they hold this many voxels in all.
const KEPT_VOXELS: usize = 1 << 27;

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
    settings.draft()?;
    let data = DataSet::open(dataset)?;
    let cases = [data.split(Split::Train)?, data.split(Split::Val)?];
    let (training_count, cases) = (cases[0].len(), cases.concat());
    let outputs = Outputs::new(&destination.path, destination.replace, data.files())?;
    Run::FILES.into_iter().try_for_each(|name| outputs.claim(name).map(drop))?;

    let Surveyed { surveys, kept, mut warnings } = survey(&data, &cases, listener)?;
    let plan = settings.plan(&surveys[..training_count], &surveys[training_count..], &data.names)?;
    check_cases(&data, &cases, &surveys, &plan)?;
    let sets = slice(&data, &cases, kept, &plan, listener)?;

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

/// Reads a case and turns it so that its slices lie along z, as the networks expect.
pub(super) fn load_oriented(data: &DataSet, case: &Case) -> Result<(Sample<'static>, Vec<Warning>)> {
    let mut scan = data.load(case)?;
    scan.geometry.reorientation(scan.sample.frame().shape)[0].resample(&mut scan.sample);
    Ok((scan.sample, scan.warnings))
}

#[derive(Default)]
struct Surveyed {
    surveys: Vec<Survey>,
    kept: Vec<Option<Sample<'static>>>,
    warnings: Vec<Warning>,
}

fn survey(data: &DataSet, cases: &[&Case], listener: Listener) -> Result<Surveyed> {
    listener(Progress::Stage("reading", cases.len()));
    let (mut found, mut voxels) = (Surveyed::default(), 0);
    for cases in cases.chunks(rayon::current_num_threads()) {
        let read = |case: &&Case| {
            load_oriented(data, case).and_then(|(sample, warnings)| Ok((Survey::of(&sample)?, sample, warnings)))
        };
        for result in cases.par_iter().map(read).collect::<Vec<_>>() {
            let (survey, sample, warnings) = result?;
            voxels += sample.image().values().len();
            found.surveys.push(survey);
            found.kept.push((voxels <= KEPT_VOXELS).then_some(sample));
            found.warnings.extend(warnings);
            listener(Progress::Advanced);
        }
    }
    Ok(found)
}

fn check_cases(data: &DataSet, cases: &[&Case], surveys: &[Survey], plan: &Plan) -> Result<()> {
    let mut seen = HashMap::new();
    for (case, survey) in cases.iter().zip(surveys) {
        let blame = |cause: String| data.blame(case, in_file(&case.image, cause));
        plan.preprocessing.domain.check(survey).map_err(|error| blame(error.to_string()))?;
        let first = survey.fingerprint.map(|fingerprint| *seen.entry(fingerprint).or_insert(case));
        if let Some(first) = first.filter(|first| first.split != case.split) {
            return Err(blame(format!(
                "the {} image on line {} has the same pixels; remove one of the two",
                first.split, first.line
            ))
            .into());
        }
    }
    Ok(())
}

/// The training and the validation slices.
fn slice(
    data: &DataSet,
    cases: &[&Case],
    mut kept: Vec<Option<Sample<'static>>>,
    plan: &Plan,
    listener: Listener,
) -> Result<[SliceSet; 2]> {
    listener(Progress::Stage("preparing", cases.len()));
    let (mut sets, at_once) = (<[SliceSet; 2]>::default(), rayon::current_num_threads());
    for (cases, kept) in cases.chunks(at_once).zip(kept.chunks_mut(at_once)) {
        let slices = |(case, kept): (&&Case, &mut Option<Sample<'static>>)| -> Result<_> {
            Ok(plan.slices(&kept.take().map_or_else(|| load_oriented(data, case).map(|loaded| loaded.0), Ok)?))
        };
        for (case, slices) in cases.iter().zip(cases.par_iter().zip(kept).map(slices).collect::<Result<Vec<_>>>()?) {
            slices
                .into_iter()
                .for_each(|slice| sets[usize::from(case.split != Split::Train)].push(slice, &plan.classes));
            listener(Progress::Advanced);
        }
    }
    Ok(sets)
}
