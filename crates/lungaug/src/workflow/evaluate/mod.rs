//! Scores of a run on a data set, or of one set of label maps against another.

mod maps;
mod report;
mod run;
mod scorer;
mod worst;

use std::path::PathBuf;

use lungaug_dataset::Split;
use lungaug_io::Warning;
use lungaug_metrics::{Bootstrap, Scores};
use lungaug_models::PredictOptions;
pub use maps::{MapFiles, evaluate_maps};
pub use run::evaluate;
pub use scorer::{LabelledCase, Scorer};
use serde::Serialize;

use super::Destination;

/// What to score, and where to write about it. A [`Split`] converts into the usual options for it.
#[derive(Clone, Debug)]
pub struct EvaluateOptions {
    /// The split that a run is scored on.
    pub split: Split,
    /// How a run's network is passed over the images.
    pub predict: PredictOptions,
    /// Whether to score only the lung. A model that has seen only lung always is.
    pub inside_lung: bool,
    /// True labels to leave out, besides those that the run or the data set ignores.
    pub ignore: Vec<u8>,
    /// Whether to measure HD95.
    pub hd95: bool,
    /// How intervals are drawn.
    pub bootstrap: Bootstrap,
    /// The folder for the HTML report, the scores as JSON, and a CSV by patient and one by case.
    pub report: Option<Destination>,
}

impl From<Split> for EvaluateOptions {
    fn from(split: Split) -> Self {
        Self {
            split,
            predict: PredictOptions::default(),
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
    /// The side of the cells that were scored, if any were.
    pub cell_side: Option<usize>,
    /// The scores.
    #[serde(flatten)]
    pub scores: Scores,
    /// The files that were written.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub files: Vec<PathBuf>,
    /// What a user should know before trusting the scores.
    pub warnings: Vec<Warning>,
}
