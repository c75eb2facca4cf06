use std::path::Path;

use lungaug_core::counted;
use lungaug_dataset::{DataSet, listed_label_names, match_classes};
use lungaug_io::{ReadOptions, Warning};
use lungaug_models::{Hardware, Predictor, Run};

use super::report::Report;
use super::{EvaluateOptions, Evaluation, LabelledCase, Scorer};

use crate::error::in_file;
use crate::workflow::USUAL_MEMORY;
use crate::workflow::path_text::shown_name;
use crate::workflow::train::collapse_warning;
use crate::{Listener, Progress, Result};

/// Scores a run on one split of a data set. The patients that the run knows keep the split that it was trained with,
/// and classes are matched by name. Outside the training split, an image that it was trained on is an error.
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
    let (folder, run, options) = (run, Run::open(run)?, options.into());
    let (split, mut read_options) = (options.split, run.mask_read_options());
    let training_map_len = read_options.map.len();
    adjust(&mut read_options);
    let stated_map_len = read_options.map.len().saturating_sub(training_map_len);
    read_options.scheme.ignored.extend(&options.ignore);
    let name_mismatch = match_classes(&mut read_options, &listed_label_names(dataset)?, stated_map_len);
    // A model that learned from pixels is scored against pixels, and by cell besides.
    let cells = read_options.cells;
    read_options.cells = if run.mask_read_options().cells > 0 { cells } else { 0 };
    let mut data = DataSet::open(dataset, &read_options)?;
    // A class of the run's own data set may have been renamed for training.
    let is_other_data = run.split.as_ref().is_some_and(|record| !record.knows(&data));
    match name_mismatch {
        Some(mismatch) if is_other_data => return Err(in_file(&data.path, mismatch).into()),
        Some(mismatch) if run.split.is_none() => {
            data.warnings
                .push(Warning { remedy: mismatch.remedy, ..Warning::new("class_names_differ", mismatch.text) });
        }
        _ => {}
    }
    if let Some(record) = &run.split {
        data = record.apply(data, split)?;
    }
    let (cases, scorer) = (data.split(split)?, Scorer::for_run(&run, &data, &options).with_cells(cells));
    let mut report = Report::new(&scorer, &options, data.files())?;
    report.warnings.clone_from(&data.warnings);
    let mut predictor = Predictor::new(&run, hardware)?;
    predictor.set_options(options.predict)?;

    listener(Progress::Stage("scoring", cases.len()));
    let load = |number: usize, scan| LabelledCase::new(&data, cases[number], scan);
    for (number, loaded) in data.load_each(&cases, USUAL_MEMORY / 4, load) {
        let (case, loaded) = (cases[number], loaded?);
        let (predicted, measured) = scorer
            .predict_and_measure(&mut predictor, &loaded, split)
            .map_err(|error| data.locate_error(case, error))?;
        report.add(number, loaded, &predicted, measured);
        listener(Progress::Advanced);
    }

    let scores = report.scores()?;
    for class in &scores.classes[run.classes.classes.len()..] {
        let message = format!("the model never saw label {}, so all its pixels count as errors", class.label);
        report.warnings.push(Warning::new("unknown_label", message));
    }
    report.warnings.extend(scores.collapsed_to.map(collapse_warning));
    let provenance = vec![
        ("run", shown_name(folder)),
        ("trained", format!("{}, by lungaug {}", counted(run.summary.steps, "steps"), run.version)),
        ("data set", shown_name(&data.path)),
        ("split", split.to_string()),
    ];
    report.finish(scores, Some(split), provenance)
}
