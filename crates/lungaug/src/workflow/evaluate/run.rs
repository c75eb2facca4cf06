//! Scores a trained run on one split of a data set.

use std::path::Path;

use lungaug_core::{Message, counted};
use lungaug_dataset::{DataSet, Split, SplitRecord, listed_label_names, match_classes};
use lungaug_io::{ReadOptions, Warning};
use lungaug_models::{Hardware, Predictor, Run, collapse_warning};
use lungaug_report::Scored;

use super::leaks::{check_patients, training_data_warning};
use super::report::Report;
use super::{EvaluateOptions, Evaluation, LabelledCase, PerturbedScorer, Scorer};
use crate::error::in_file;
use crate::workflow::DEFAULT_MEMORY;
use crate::workflow::path_text::shown_name;
use crate::{Listener, Progress, Result};

/// Scores a run on one split of a data set. The patients that the run knows keep the split that it was trained with,
/// and classes are matched by name. Outside the training split, an image that it was trained on is an error, and
/// so is a patient that any member of an ensemble has seen.
///
/// Masks are read as the training masks were, unless `adjust` changes that.
pub fn evaluate(
    run: &Path,
    dataset: &Path,
    options: impl Into<EvaluateOptions>,
    adjust: impl FnOnce(&mut ReadOptions),
    hardware: &Hardware,
    listener: Listener,
) -> Result<Evaluation> {
    let run_folder = run;
    let run = Run::open(run_folder)?;
    let options = options.into();
    let split = options.split;

    let (mut read_options, name_mismatch) = read_options_for(&run, dataset, adjust, &options.ignore)?;
    let cell_side = Some(read_options.cells).filter(|&side| side > 0);
    // A model that was trained on pixels is scored against pixels, and the scorer derives the cells from them.
    if run.mask_read_options().cells == 0 {
        read_options.cells = 0;
    }
    let data = open_for_run(&run, dataset, &read_options, name_mismatch, split)?;
    let cases = data.split(split)?;
    let mut is_seen_by_ensemble = check_patients(&run, &data, &cases, split)?;

    let scorer = Scorer::for_run(&run, &data, &options).with_cells(cell_side);
    let mut report = Report::new(&scorer, &options, data.files())?;
    report.warnings.clone_from(&data.warnings);
    let mut predictor = Predictor::new(&run, hardware)?;
    predictor.set_options(options.predict)?;

    let mut perturbed = PerturbedScorer::new(&scorer, &options.under);

    listener(Progress::Stage("scoring", cases.len()));
    let load = |index: usize, scan| LabelledCase::new(&data, cases[index], scan);
    for (index, case) in data.load_each(&cases, DEFAULT_MEMORY / 4, load) {
        let case = case?;
        let locate = |error| data.locate_error(cases[index], error);
        let (predicted, measured) = scorer.predict_and_measure(&mut predictor, &case, split).map_err(locate)?;
        perturbed.add(index, &case, &mut predictor).map_err(locate)?;
        is_seen_by_ensemble = is_seen_by_ensemble || run.is_ensemble() && case.was_trained_on_by(&run);
        report.add(index, case, &predicted, measured);
        listener(Progress::Advanced);
    }

    let scores = report.scores()?;
    let (under, skipped) = perturbed.finish(options.bootstrap)?;
    report.under = under;
    report.warnings.extend(skipped);
    // The run's own classes come first.
    for class in &scores.classes[run.classes.classes.len()..] {
        let message = format!("the model never saw label {}, so all its pixels count as errors", class.label);
        report.warnings.push(Warning::new("unknown_label", message));
    }
    report.warnings.extend(scores.collapsed_to.map(collapse_warning));
    report.warnings.extend(is_seen_by_ensemble.then(training_data_warning));
    let trained = match run.members() {
        [only] => counted(only.summary.steps, "steps"),
        members => format!("an ensemble of {}", counted(members.len(), "runs")),
    };
    let provenance = vec![
        ("run", shown_name(run_folder)),
        ("trained", format!("{trained}, by lungaug {}", run.version)),
        ("data set", shown_name(&data.path)),
        ("split", split.to_string()),
    ];
    report.finish(scores, Scored::Model, provenance)
}

/// The options that read a data set's masks as the run's classes, and a message if a label's names disagree.
fn read_options_for(
    run: &Run,
    dataset: &Path,
    adjust: impl FnOnce(&mut ReadOptions),
    ignore: &[u8],
) -> Result<(ReadOptions, Option<Message>)> {
    let mut read_options = run.mask_read_options();
    let training_map_len = read_options.map.len();
    adjust(&mut read_options);
    let user_map_len = read_options.map.len().saturating_sub(training_map_len);
    read_options.scheme.ignored.extend(ignore);
    let name_mismatch = match_classes(&mut read_options, &listed_label_names(dataset)?, user_map_len);
    Ok((read_options, name_mismatch))
}

/// Opens a data set, and puts the patients that the run knows in the splits that it recorded for them.
fn open_for_run(
    run: &Run,
    dataset: &Path,
    read_options: &ReadOptions,
    name_mismatch: Option<Message>,
    scored: Split,
) -> Result<DataSet> {
    let mut data = DataSet::open(dataset, read_options)?;
    let records: Vec<&SplitRecord> = run.members().iter().filter_map(|member| member.split.as_ref()).collect();
    if records.is_empty() {
        // Without a recorded split, nothing shows whether this is the run's own data set.
        if let Some(Message { text, remedy }) = name_mismatch {
            data.warnings.push(Warning { remedy, ..Warning::new("class_names_differ", text) });
        }
        return Ok(data);
    }
    // In the run's own data set, a class may simply have been renamed for training.
    if let Some(mismatch) = name_mismatch.filter(|_| !records.iter().any(|record| record.knows(&data))) {
        return Err(in_file(&data.path, mismatch).into());
    }
    match &run.split {
        Some(record) => Ok(record.apply(data, scored)?),
        None => Ok(data),
    }
}
