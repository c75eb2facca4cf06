use std::path::Path;

use lungaug_core::Voxels;
use lungaug_dataset::Split;
use lungaug_io::{Outputs, Warning, csv_text};
use lungaug_metrics::{Breakdown, Measured, Scores};
use lungaug_report::{EvaluationPage, Scored};

use super::worst::Worst;
use super::{EvaluateOptions, Evaluation, LabelledCase, Scorer};
use crate::Result;
use crate::workflow::condensed;

const FILES: [&str; 4] = ["report.html", "scores.json", "patients.csv", "cases.csv"];
const WORST_CASES: usize = 6;

/// Gathers cases as they are scored, and ends in an [`Evaluation`] and its files.
pub struct Report<'a> {
    scorer: &'a Scorer,
    options: &'a EvaluateOptions,
    outputs: Option<Outputs>,
    measured: Vec<(usize, Measured)>,
    worst: Worst,
    pub warnings: Vec<Warning>,
}

impl<'a> Report<'a> {
    /// Checks, before any work, that the files may be written.
    pub fn new<'p>(
        scorer: &'a Scorer,
        options: &'a EvaluateOptions,
        inputs: impl IntoIterator<Item = &'p Path>,
    ) -> Result<Self> {
        let outputs = options.report.as_ref().map(|to| Outputs::new(&to.path, to.replace, inputs)).transpose()?;
        if let Some(outputs) = &outputs {
            FILES.into_iter().try_for_each(|name| outputs.claim(name).map(drop))?;
        }
        let worst = Worst { cases: Vec::new(), most: if outputs.is_some() { WORST_CASES } else { 0 } };
        Ok(Self { scorer, options, outputs, measured: Vec::new(), worst, warnings: Vec::new() })
    }

    /// `number` is the case's place in the results.
    pub fn add(&mut self, number: usize, case: LabelledCase, predicted: &Voxels<u8>, measured: Measured) {
        self.worst.consider(&self.scorer.scheme, &case, predicted, &measured);
        self.measured.push((number, measured));
        self.warnings.extend(case.warnings);
    }

    pub fn scores(&mut self) -> Result<Scores> {
        self.measured.sort_by_key(|(number, _)| *number);
        let measured: Vec<Measured> = self.measured.drain(..).map(|(_, case)| case).collect();
        let scores = self.scorer.scores(&measured, self.options.bootstrap)?;
        if let count @ 1.. = scores.cases_without_spacing {
            let message = format!("HD95 is in mm, and leaves out the images that have no spacing: {count} of them");
            self.warnings.push(Warning::new("no_spacing", message));
        }
        Ok(scores)
    }

    /// `split` is that of a run. Without one, two sets of maps were compared.
    pub fn finish(self, scores: Scores, split: Option<Split>, provenance: Vec<(&str, String)>) -> Result<Evaluation> {
        let (cell_side, warnings) =
            (Some(self.scorer.read_options.cells).filter(|&side| side > 0), condensed(self.warnings));
        let mut evaluation = Evaluation { split, cell_side, scores, files: Vec::new(), warnings };
        let Some(outputs) = self.outputs else { return Ok(evaluation) };
        let page = EvaluationPage {
            scored: if split.is_some() { Scored::Model } else { Scored::OtherMaps },
            scores: &evaluation.scores,
            cell_side,
            worst: self.worst.cases,
            warnings: evaluation.warnings.iter().map(|warning| warning.message.clone()).collect(),
            provenance: provenance.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        };
        let contents = [
            page.html().into_bytes(),
            serde_json::to_vec_pretty(&evaluation).expect("scores are plain data"),
            table(&evaluation.scores, &evaluation.scores.by_patient),
            table(&evaluation.scores, &evaluation.scores.by_case),
        ];
        for (name, contents) in FILES.into_iter().zip(contents) {
            evaluation.files.push(outputs.bytes(name, contents)?);
        }
        outputs.commit()?;
        Ok(evaluation)
    }
}

/// A row for each class of each patient or case.
fn table(scores: &Scores, parts: &[Breakdown]) -> Vec<u8> {
    let hd95 = format!("hd95_{}", scores.hd95_unit.unwrap_or("px"));
    let case = parts.first().and_then(|part| part.case.as_ref()).map(|_| "case");
    let header =
        case.into_iter().chain(["patient", "label", "name", "dice", &hd95, "recall", "pixels", "predicted_pixels"]);
    let rows = parts.iter().flat_map(|part| {
        part.classes.iter().zip(&scores.classes).map(move |(found, class)| {
            let names = [part.patient.clone(), class.label.to_string(), class.name.clone()];
            let scores =
                [found.dice, found.hd95, found.recall].map(|score| score.map_or(String::new(), |s| s.to_string()));
            let counts = [found.pixels, found.predicted_pixels].map(|count| count.to_string());
            part.case.iter().cloned().chain(names).chain(scores).chain(counts).collect()
        })
    });
    csv_text([header.map(String::from).collect()].into_iter().chain(rows))
}
