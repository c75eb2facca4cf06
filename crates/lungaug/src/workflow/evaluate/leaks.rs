//! Keeps an ensemble from being scored on patients that some of its members have seen.

use std::collections::HashSet;

use lungaug_dataset::{Case, DataSet, Split};
use lungaug_io::Warning;
use lungaug_models::Run;

use super::report::SCORES;
use crate::error::in_file;

/// The error's text for an image or a patient that an ensemble has seen.
pub fn seen_by_ensemble(what: &str, split: Split) -> String {
    format!(
        "some of the ensemble's folds have seen this {what}, so it cannot be scored as {split}; read the out-of-fold \
         scores in the ensemble's {SCORES}, or give patients that it has not seen"
    )
}

/// The warning for an ensemble that is scored on its training data because that was asked for.
pub fn training_data_warning() -> Warning {
    let message = format!(
        "the ensemble has seen some of these patients, so the scores are too high; its {SCORES} holds the out-of-fold \
         scores"
    );
    Warning::new("training_data", message)
}

/// Whether any member of an ensemble trained or validated on the patient of any of `cases`. Outside the training
/// split, that is an error. A single run keeps its patients in their splits, and needs no such check.
pub fn check_patients(run: &Run, data: &DataSet, cases: &[&Case], split: Split) -> lungaug_io::Result<bool> {
    if !run.is_ensemble() {
        return Ok(false);
    }
    let records = run.members().iter().filter_map(|member| member.split.as_ref());
    let seen: HashSet<&str> = records.flat_map(|record| record.seen_patients(data)).collect();
    match cases.iter().find(|case| seen.contains(case.patient.as_str())) {
        Some(case) if split != Split::Train => {
            Err(data.locate_error(case, in_file(&case.image, seen_by_ensemble("patient", split))))
        }
        found => Ok(found.is_some()),
    }
}
