//! Scores of a run on a data set, or of one set of label maps against another.

mod leaks;
mod maps;
mod perturbed;
mod report;
mod run;
mod scorer;
mod worst;

use std::path::PathBuf;

use lungaug_dataset::Split;
use lungaug_io::Warning;
use lungaug_metrics::{Bootstrap, ClassAgreement, Scores};
use lungaug_models::PredictOptions;
use lungaug_study::{Perturbation, PerturbedScores};
pub use maps::{MapFiles, evaluate_maps};
pub(super) use perturbed::{PerturbedScorer, perturb};
pub(super) use report::Report;
pub use run::evaluate;
pub use scorer::{LabelledCase, Scorer};
pub(super) use scorer::{case_name, reoriented_like};
use serde::Serialize;

use super::Destination;

/// The options of an evaluation. A [`Split`] converts into the default options for that split.
#[derive(Clone, Debug)]
pub struct EvaluateOptions {
    /// The split that a run is scored on.
    pub split: Split,
    /// The options of sliding-window inference and test-time augmentation.
    pub predict: PredictOptions,
    /// The perturbations that a run is also scored under.
    pub under: Vec<Perturbation>,
    /// Whether to score only the lung. A model that was trained on lung tissue alone is always scored that way.
    pub inside_lung: bool,
    /// Reference labels to leave out of every score, besides those that the run or the data set ignores.
    pub ignore: Vec<u8>,
    /// Whether to compute the 95th percentile Hausdorff distance (HD95).
    pub hd95: bool,
    /// The settings of the bootstrap confidence intervals.
    pub bootstrap: Bootstrap,
    /// The folder for the HTML report, the scores as JSON, and a CSV by patient and one by case.
    pub report: Option<Destination>,
}

impl From<Split> for EvaluateOptions {
    fn from(split: Split) -> Self {
        Self {
            split,
            predict: PredictOptions::default(),
            under: Vec::new(),
            inside_lung: false,
            ignore: Vec::new(),
            hd95: true,
            bootstrap: Bootstrap::default(),
            report: None,
        }
    }
}

/// The result of an evaluation, at the labels' own resolution.
#[derive(Clone, Debug, Serialize)]
pub struct Evaluation {
    /// The split, if a run was scored.
    pub split: Option<Split>,
    /// The side in pixels of the grid cells that were scored, if any were.
    pub cell_side: Option<usize>,
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// A run's scores under each perturbation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub under: Vec<PerturbedScores>,
    /// How far two sets of label maps agree in each class, with neither taken for the truth.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agreement: Vec<ClassAgreement>,
    /// The files that were written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub files: Vec<PathBuf>,
    /// Warnings about the data or the scores.
    pub warnings: Vec<Warning>,
}
