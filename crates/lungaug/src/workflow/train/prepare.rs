//! Reads and checks a data set, plans from it, and cuts it into slices.

use std::path::Path;

use lungaug_core::{HasRemedy, Sample};
use lungaug_dataset::{Case, DataSet, Split, SplitRecord};
use lungaug_io::Warning;
use lungaug_models::{CaseFingerprint, Plan, Settings, SliceSet};
use rayon::prelude::*;

use super::oriented;
use crate::error::in_file;
use crate::workflow::inspect_dataset::Twins;
use crate::{Listener, Progress, Result};

pub struct Prepared {
    pub plan: Plan,
    /// The training and the validation slices.
    pub sets: [SliceSet; 2],
    pub warnings: Vec<Warning>,
}

/// With an `earlier` plan, the data must be what it was made from. Slices that memory cannot hold go to `scratch`.
pub fn prepare(
    data: &DataSet,
    settings: &Settings,
    earlier: Option<&Plan>,
    scratch: &Path,
    listener: Listener,
) -> Result<Prepared> {
    let draft = earlier.map_or_else(|| settings.draft(), |plan| Ok(plan.recipe.clone()))?;
    let training_count = data.split(Split::Train)?.len();
    data.split(Split::Val)?;
    let mut ignored = data.scheme().ignored.clone();
    ignored.sort();
    ignored.dedup();

    // A quarter of the memory is for scans being read, a quarter for those kept until they are sliced, and half for slices.
    let quarter = (draft.memory_gb * 1e9 / 4.0) as usize;
    let Surveyed { surveys, kept, mut warnings } = survey(data, quarter, listener)?;
    warnings.splice(..0, data.warnings.iter().cloned());
    let (training, validation) = surveys.split_at(training_count);
    let plan = match earlier {
        Some(plan) if plan.data == [training, validation].map(CaseFingerprint::digest) => plan.clone(),
        Some(_) => {
            let cause = "its scans, masks or splits are not those that the run began with";
            return Err(in_file(&data.path, format!("{cause}; give those, or start again with --force")).into());
        }
        None => {
            let mut completed = settings.clone();
            completed.edit_read_options(|read_options| *read_options = data.read_options.clone())?;
            completed.set("ignore", ignored)?;
            let mut plan = completed.plan(training, validation)?;
            plan.asked = settings.clone();
            plan.split = Some(SplitRecord::of(data));
            plan
        }
    };
    check_cases(data, &surveys, &plan)?;
    let sets = [SliceSet::new(&plan, quarter / 2 * 3, scratch)?, SliceSet::new(&plan, quarter / 2, scratch)?];
    let sets = slice(data, kept, &plan, sets, quarter, listener)?;
    warnings.extend(check_rois(data, &plan, &sets[0])?);
    Ok(Prepared { plan, sets, warnings })
}

fn check_rois(data: &DataSet, plan: &Plan, training: &SliceSet) -> Result<Option<Warning>> {
    let (side, wanted) = (plan.recipe.roi_size, if plan.draws_rois { plan.recipe.rois_per_class } else { 0 });
    let short: Vec<_> =
        plan.classes.classes.iter().zip(training.class_counts()).filter(|(_, count)| *count < wanted).collect();
    if let Some((class, _)) = short.iter().find(|(_, count)| *count == 0) {
        let cause = format!("no square of {side}x{side} in the training masks is pure {}", class.name);
        return Err(
            in_file(&data.path, format!("{cause}; list the other labels with --classes, or lower `roi_size`")).into()
        );
    }
    let counts: Vec<_> = short.iter().map(|(class, count)| format!("{count} of {}", class.name)).collect();
    let message = format!("the training masks hold fewer than {wanted} pure ROIs: {}", counts.join(", "));
    Ok((!short.is_empty()).then(|| Warning::new("few_rois", message)))
}

/// The training cases, then the validation cases.
fn used_cases(data: &DataSet) -> Vec<&Case> {
    [Split::Train, Split::Val]
        .into_iter()
        .flat_map(|split| data.cases.iter().filter(move |case| case.split == split))
        .collect()
}

struct Surveyed {
    surveys: Vec<CaseFingerprint>,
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
        CaseFingerprint::of(&sample, cases.len()).map(|survey| (survey, sample, warnings))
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

fn check_cases(data: &DataSet, surveys: &[CaseFingerprint], plan: &Plan) -> Result<()> {
    let mut twins = Twins::default();
    for (case, survey) in used_cases(data).into_iter().zip(surveys) {
        plan.preprocessing
            .domain
            .check(survey)
            .map_err(|error| data.locate_error(case, in_file(&case.image, error.to_message())))?;
        twins.check(data, case, survey.image_hash)?;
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
            .try_for_each(|slice| sets[usize::from(cases[number].split != Split::Train)].push(slice, plan))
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
    sets.iter_mut().try_for_each(|set| set.close(plan))?;
    Ok(sets)
}
