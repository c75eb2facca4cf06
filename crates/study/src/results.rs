//! The results of a study. Field names are the keys of `results.json`.

pub(crate) mod analysis;
mod robustness;

use std::collections::BTreeMap;

use lungaug_metrics::{Estimate, PairedTest};
use serde::Serialize;

use crate::{Arm, ByMetric, Contrast, Metric, PairingUnit, Perturbation, Selection};

/// A difference is significant if its Holm-adjusted p-value is below this.
pub(crate) const SIGNIFICANCE_LEVEL: f64 = 0.05;

/// The results of a finished study.
#[derive(Clone, Debug, Serialize)]
pub struct StudyResults {
    /// The version of this format.
    pub format: u32,
    /// The study's title.
    pub title: String,
    /// The study's notes.
    pub notes: Vec<String>,
    /// The arms. The first is the baseline.
    pub arms: Vec<Arm>,
    /// The training set sizes, in ascending order.
    pub sizes: Vec<usize>,
    /// What a size counts, such as "patients".
    pub size_unit: &'static str,
    /// The number of seeds.
    pub seeds: u32,
    /// The number of cross-validation folds. `None`, written as 0, is the data set's own split.
    #[serde(with = "crate::study::zero_is_none")]
    pub folds: Option<usize>,
    /// The arm with the highest validation score at the largest size.
    pub best: Arm,
    /// Which validation score that is.
    pub select: Selection,
    /// The findings, as sentences.
    pub conclusions: Vec<String>,
    /// The test scores of a [constant prediction](crate::SplitScores::trivial), averaged over the runs.
    pub trivial: ByMetric,
    /// The comparison by the primary metric, then those by the other metrics, then those for each class.
    pub comparisons: Vec<Comparison>,
    /// The planned contrasts.
    pub contrasts: Vec<ContrastResult>,
    /// Each test patient's scores in the primary metric, at the largest size.
    pub patients: Vec<PatientResult>,
    /// The arms under each perturbation, in the primary metric at the largest size. If there are any, the first entry
    /// has no perturbation.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub under: Vec<Robustness>,
    /// How far each arm's predictions agree within pairs of reconstructions, by class and then by arm.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub agreement: Vec<AgreementResult>,
    /// The number of runs that recorded each device, executor and precision.
    pub trained_with: BTreeMap<String, usize>,
    /// What a reader should know before trusting the comparison, as sentences.
    pub caveats: Vec<String>,
}

/// One test patient under every arm.
#[derive(Clone, Debug, Serialize)]
pub struct PatientResult {
    /// The patient's id.
    pub patient: String,
    /// The fold that tests them, in a cross-validation.
    pub fold: Option<usize>,
    /// The mean score over seeds, for each arm in order.
    pub scores: Vec<Option<f64>>,
}

/// Every arm at every size, compared by one metric. Its rows are one family for Holm's correction.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The metric.
    pub score: Metric,
    /// The class that the metric is restricted to, if any.
    pub class: Option<String>,
    /// The unit of the paired tests.
    pub unit: PairingUnit,
    /// The rows, ordered by size and then by arm.
    pub rows: Vec<ArmResult>,
}

/// One arm at one size.
#[derive(Clone, Debug, Serialize)]
pub struct ArmResult {
    /// The arm's name.
    pub arm: String,
    /// The training set size.
    pub size: usize,
    /// The mean validation score.
    pub validation: Option<f64>,
    /// The mean test score over the units, with its 95% interval.
    pub test: Option<Estimate>,
    /// The test score of each unit: seed, patient or case.
    pub values: BTreeMap<String, f64>,
    /// The paired difference from the baseline at the same size.
    pub versus_baseline: Option<Difference>,
}

/// Every arm under one perturbation. The rows of all perturbations are one family for Holm's correction.
#[derive(Clone, Debug, Serialize)]
pub struct Robustness {
    /// The perturbation, or `None` for the scans as they were acquired.
    #[serde(flatten)]
    pub perturbation: Option<Perturbation>,
    /// A row for each arm, in order.
    pub rows: Vec<PerturbedResult>,
}

/// One arm under one perturbation.
#[derive(Clone, Debug, Serialize)]
pub struct PerturbedResult {
    /// Its scores, and their difference from the baseline's under the same perturbation.
    #[serde(flatten)]
    pub result: ArmResult,
    /// Its test score minus its own without a perturbation.
    pub change: Option<Estimate>,
    /// The predicted volume of the foreground as a percentage of the reference's, as the mean over seeds.
    pub volume_percent: Option<Estimate>,
}

/// How far one arm's predictions of one class agree within pairs of reconstructions, as means over seeds. All these
/// rows are one family for Holm's correction.
#[derive(Clone, Debug, Serialize)]
pub struct AgreementResult {
    /// The class's name.
    pub class: String,
    /// The arm's name.
    pub arm: String,
    /// The Dice of the two predictions.
    pub dice: Option<Estimate>,
    /// The magnitude of the difference between their volumes, as a percentage of the mean.
    pub absolute_volume_difference_percent: Option<Estimate>,
    /// The paired difference from the baseline in Dice.
    pub versus_baseline: Option<Difference>,
}

/// The paired difference in score between two arms.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    /// The mean difference and its two-sided paired t-test.
    #[serde(flatten)]
    pub test: PairedTest,
    /// The p-value after Holm's correction.
    pub holm_p: Option<f64>,
    /// The outcome of the corrected test.
    pub verdict: Verdict,
}

/// How one arm scores against another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// Significantly higher.
    Higher,
    /// Significantly lower.
    Lower,
    /// The difference is not significant, which does not show that the arms are equal.
    CannotTell,
}

/// The result of a planned contrast. A study's contrasts are one family for Holm's correction.
#[derive(Clone, Debug, Serialize)]
pub struct ContrastResult {
    /// The contrast, as the study defines it.
    #[serde(flatten)]
    pub contrast: Contrast,
    /// The unit of the paired tests.
    pub unit: PairingUnit,
    /// The difference. It is `None` if the data lacks the class, or the contrast needs two sizes and there is one.
    pub difference: Option<Difference>,
    /// What the difference says of the claim, if the contrast states when that is true.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<ClaimStatus>,
}

/// What the 95% interval of a difference says of a claim about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum ClaimStatus {
    /// The claim is true of every difference in the interval.
    Held,
    /// It is true of none.
    Refuted,
    /// It is true of some, or there is no interval.
    Undecided,
}

impl ClaimStatus {
    /// `claimed` is the range of differences for which the claim is true.
    fn of(interval: Option<[f64; 2]>, [least, most]: [f64; 2]) -> Self {
        match interval {
            Some([low, high]) if least <= low && high <= most => Self::Held,
            Some([low, high]) if high < least || most < low => Self::Refuted,
            _ => Self::Undecided,
        }
    }
}
