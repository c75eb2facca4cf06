//! Scores a model on perturbed copies of the cases.

use std::collections::BTreeMap;

use lungaug_core::{Error, HasRemedy, Message, Warning};
use lungaug_metrics::{Bootstrap, Measured};
use lungaug_models::Predictor;
use lungaug_study::{Perturbation, PerturbedScores};

use super::{LabelledCase, Scorer};
use crate::Result;
use crate::error::in_file;

/// The scores under several perturbations, in progress.
pub struct PerturbedScorer<'a> {
    scorer: &'a Scorer,
    /// The perturbations that apply to all cases so far, each with those cases under their indices.
    entries: Vec<(&'a Perturbation, BTreeMap<usize, Measured>)>,
    /// One for each sweep of the preset that was left out.
    warnings: Vec<Warning>,
}

impl<'a> PerturbedScorer<'a> {
    pub fn new(scorer: &'a Scorer, perturbations: &'a [Perturbation]) -> Self {
        let entries = perturbations.iter().map(|perturbation| (perturbation, BTreeMap::new())).collect();
        Self { scorer, entries, warnings: Vec::new() }
    }

    /// Predicts and measures a case under each perturbation. `index` is its position in the results.
    pub fn add(
        &mut self,
        index: usize,
        case: &LabelledCase,
        predictor: &mut Predictor,
    ) -> Result<(), lungaug_io::Error> {
        for (perturbation, mut measured) in std::mem::take(&mut self.entries) {
            match perturb(case, perturbation)? {
                Perturbed::Case(case) => {
                    measured.insert(index, self.scorer.predict_and_measure_unchecked(predictor, &case)?.1);
                    self.entries.push((perturbation, measured));
                }
                Perturbed::Skipped(warning) => {
                    self.warnings.retain(|earlier| earlier.code != warning.code);
                    self.warnings.push(warning);
                }
            }
        }
        Ok(())
    }

    /// The scores under the perturbations that applied to every case, and warnings about the others.
    pub fn finish(self, bootstrap: Bootstrap) -> Result<(Vec<PerturbedScores>, Vec<Warning>)> {
        let mut all = Vec::new();
        for (perturbation, measured) in self.entries {
            let measured: Vec<Measured> = measured.into_values().collect();
            let scores = self.scorer.scores(&measured, bootstrap)?;
            all.push(PerturbedScores { perturbation: perturbation.clone(), scores });
        }
        Ok((all, self.warnings))
    }
}

pub enum Perturbed {
    Case(Box<LabelledCase>),
    /// The perturbation is of the preset, and the case lacks what it needs.
    Skipped(Warning),
}

pub fn perturb(case: &LabelledCase, perturbation: &Perturbation) -> Result<Perturbed, lungaug_io::Error> {
    let error = match case.perturbed(&perturbation.pipeline) {
        Ok(case) => return Ok(Perturbed::Case(Box::new(case))),
        Err(error) => error,
    };
    let remedy = error.remedy();
    match perturbation.sweep.zip(unmet_need(&error)) {
        Some((sweep, code)) => {
            let text = format!("the sweep of {} is left out, because of {}: {error}", sweep.variable, case.name);
            Ok(Perturbed::Skipped(Warning { remedy, ..Warning::new(code, text) }))
        }
        None => {
            let text = format!("it cannot be perturbed by `{}`: {error}", perturbation.name());
            Err(in_file(&case.image, Message { text, remedy }))
        }
    }
}

/// The code of a warning, if the error is that a scan lacks what a step needs.
fn unmet_need(error: &Error) -> Option<&'static str> {
    match error {
        Error::Step { source, .. } => unmet_need(source),
        Error::NeedsHu => Some("sweep_needs_hu"),
        Error::NeedsVolume | Error::MissingSpacing => Some("sweep_needs_volume"),
        _ => None,
    }
}
