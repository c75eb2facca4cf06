//! Keeps the runs of a study on one device, executor and precision, since each of them changes the weights.

use std::collections::BTreeSet;
use std::path::Path;

use lungaug_core::{Message, Remedy};
use lungaug_models::{Hardware, Summary};
use lungaug_study::StudyResults;

use crate::Result;
use crate::error::in_file;

/// The distinct descriptions of hardware in what some runs were trained with.
pub(in crate::workflow) fn distinct<'a>(trained_with: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
    let descriptions: BTreeSet<&str> = trained_with.into_iter().flat_map(|text| Summary::hardware_in(text)).collect();
    descriptions.into_iter().collect()
}

/// Fails if `workers` differ from each other, or from what the runs in the study's `folder` have `recorded`.
pub fn check_is_uniform(folder: &Path, recorded: &[String], workers: &[Hardware]) -> Result<()> {
    let planned: Vec<String> = workers.iter().map(Hardware::description).collect();
    if distinct(recorded.iter().chain(&planned)).len() < 2 {
        return Ok(());
    }
    let planned = distinct(&planned).join(" and with ");
    let cause = match distinct(recorded).join(" and with ") {
        earlier if earlier.is_empty() => format!("its runs would train with {planned}"),
        earlier => format!("its runs so far were trained with {earlier}, and the next would train with {planned}"),
    };
    let text = format!("{cause}, which can shift their scores; train all runs alike, or allow mixed hardware");
    Err(in_file(folder, Message::with_remedy(text, Remedy::AllowMixedHardware)).into())
}

/// A sentence for the results, if their runs were not all trained alike.
pub fn caveat(results: &StudyResults) -> Option<String> {
    (distinct(results.trained_with.keys()).len() > 1).then(|| {
        let hardware = results.hardware_text();
        format!("The runs differ in device, executor or precision, which can shift their scores: {hardware}.")
    })
}
