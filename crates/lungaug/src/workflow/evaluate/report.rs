//! Collects measured cases into an [`Evaluation`], and writes its HTML, JSON and CSV files.

use std::collections::BTreeMap;
use std::path::Path;

use lungaug_core::{Voxels, counted};
use lungaug_io::{Outputs, Warning, csv_text};
use lungaug_metrics::{Breakdown, Measured, Scores};
use lungaug_report::{EvaluationPage, Scored};
use lungaug_study::PerturbedScores;

use super::worst::WorstCases;
use super::{EvaluateOptions, Evaluation, LabelledCase, Scorer};
use crate::Result;
use crate::workflow::condense_warnings;

const PAGE: &str = "report.html";
pub(super) const SCORES: &str = "scores.json";
const PATIENT_TABLE: &str = "patients.csv";
const CASE_TABLE: &str = "cases.csv";

/// An evaluation in progress.
pub struct Report<'a> {
    scorer: &'a Scorer,
    options: &'a EvaluateOptions,
    outputs: Option<Outputs>,
    /// Each case under its index. They are scored in any order.
    measured: BTreeMap<usize, Measured>,
    worst: WorstCases,
    pub under: Vec<PerturbedScores>,
    pub warnings: Vec<Warning>,
}

impl<'a> Report<'a> {
    /// The names of its files.
    pub const FILES: [&'static str; 4] = [PAGE, SCORES, PATIENT_TABLE, CASE_TABLE];

    /// Checks, before any work, that the files may be written and replace none of `inputs`.
    pub fn new<'p>(
        scorer: &'a Scorer,
        options: &'a EvaluateOptions,
        inputs: impl IntoIterator<Item = &'p Path>,
    ) -> Result<Self> {
        let outputs = options.report.as_ref().map(|to| Outputs::new(&to.path, to.replace, inputs)).transpose()?;
        if let Some(outputs) = &outputs {
            for name in Self::FILES {
                outputs.claim(name)?;
            }
        }
        Ok(Self {
            scorer,
            options,
            outputs,
            measured: BTreeMap::new(),
            worst: WorstCases::default(),
            under: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Adds a case. `index` is its position in the results.
    pub fn add(&mut self, index: usize, case: LabelledCase, predicted: &Voxels<u8>, measured: Measured) {
        if self.outputs.is_some() {
            self.worst.consider(&self.scorer.rules, &case, predicted, &measured);
        }
        self.measured.insert(index, measured);
        self.warnings.extend(case.warnings);
    }

    /// Summarises the cases that were added.
    pub fn scores(&mut self) -> Result<Scores> {
        let measured: Vec<Measured> = std::mem::take(&mut self.measured).into_values().collect();
        let scores = self.scorer.scores(&measured, self.options.bootstrap)?;
        if scores.cases_without_spacing > 0 {
            let images = counted(scores.cases_without_spacing, "images");
            let message = format!("HD95 is in mm, so it leaves out {images} without a voxel spacing");
            self.warnings.push(Warning::new("no_spacing", message));
        }
        Ok(scores)
    }

    /// Writes the files, if any were asked for.
    pub fn finish(self, scores: Scores, scored: Scored, provenance: Vec<(&str, String)>) -> Result<Evaluation> {
        let split = matches!(scored, Scored::Model).then_some(self.options.split);
        let cell_side = self.scorer.cell_side;
        let warnings = condense_warnings(self.warnings);
        let agreement = if matches!(scored, Scored::OtherMaps) { scores.agreement() } else { Vec::new() };
        let mut evaluation =
            Evaluation { split, cell_side, scores, under: self.under, agreement, files: Vec::new(), warnings };
        let Some(outputs) = self.outputs else { return Ok(evaluation) };

        let scores = &evaluation.scores;
        let page = EvaluationPage {
            scored,
            scores,
            under: &evaluation.under,
            agreement: &evaluation.agreement,
            cell_side,
            worst: self.worst.0,
            warnings: evaluation.warnings.iter().map(|warning| warning.message.clone()).collect(),
            provenance: provenance.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        };
        evaluation.files = vec![
            outputs.bytes(PAGE, page.html())?,
            outputs.bytes(SCORES, serde_json::to_vec_pretty(&evaluation).expect("scores are plain data"))?,
            outputs.bytes(PATIENT_TABLE, table(scores, &scores.by_patient))?,
            outputs.bytes(CASE_TABLE, table(scores, &scores.by_case))?,
        ];
        outputs.commit()?;
        Ok(evaluation)
    }
}

/// A CSV with a row for each class of each patient or case.
fn table(scores: &Scores, breakdowns: &[Breakdown]) -> Vec<u8> {
    let hd95 = format!("hd95_{}", scores.hd95_unit.unwrap_or("px"));
    let mut header = vec!["patient", "label", "name", "dice", &hd95, "recall", "pixels", "predicted_pixels"];
    header.extend(["ml", "predicted_ml", "lesions_found", "lesions_missed", "lesions_false"]);
    if breakdowns.first().is_some_and(|first| first.fold.is_some()) {
        header.push("fold");
    }
    if breakdowns.first().is_some_and(|first| first.case.is_some()) {
        header.insert(0, "case");
    }
    let cell = |score: Option<f64>| score.map_or(String::new(), |score| score.to_string());

    let mut rows: Vec<Vec<String>> = vec![header.into_iter().map(String::from).collect()];
    for breakdown in breakdowns {
        for (result, class) in breakdown.classes.iter().zip(&scores.classes) {
            let mut row = Vec::from_iter(breakdown.case.clone());
            row.extend([breakdown.patient.clone(), class.label.to_string(), class.name.clone()]);
            row.extend([cell(result.dice), cell(result.hd95), cell(result.recall)]);
            row.extend([result.pixels.to_string(), result.predicted_pixels.to_string()]);
            row.extend([cell(result.ml), cell(result.predicted_ml)]);
            let lesions = result.lesions.map(|counts| [counts.found, counts.missed, counts.false_positives]);
            row.extend(lesions.map(|counts| counts.map(|count| count.to_string())).unwrap_or_default());
            row.extend(breakdown.fold.map(|fold| fold.to_string()));
            rows.push(row);
        }
    }
    csv_text(rows)
}
