//! The scores that a study keeps of each run. Field names are the keys of a run's `scores.json`.

use std::collections::BTreeMap;

use lungaug_metrics::{Breakdown, ClassResult, Scores, t_estimate};
use serde::{Deserialize, Serialize};

lungaug_core::choice! {
    /// A metric that arms can be compared by.
    #[derive(PartialOrd, Ord, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    pub enum Metric {
        /// The mean F1 (Dice) of the foreground classes. See [`lungaug_metrics::foreground_labels`].
        F1 = "f1",
        /// The fraction of pixels that are classified correctly. For a single class, its recall.
        Accuracy = "accuracy",
        /// The mean recall of the classes other than the background.
        MeanRecall = "mean_recall",
        /// The accuracy on single-class ROIs that are sampled from the labelled slices.
        RoiAccuracy = "roi_accuracy",
    }
}

impl Metric {
    /// All metrics, in the order that tables show them.
    pub const ALL: [Self; 4] = [Self::F1, Self::Accuracy, Self::MeanRecall, Self::RoiAccuracy];

    /// The metric's name in a sentence.
    pub fn name(self) -> &'static str {
        match self {
            Self::F1 => "F1",
            Self::Accuracy => "accuracy",
            Self::MeanRecall => "mean recall",
            Self::RoiAccuracy => "ROI accuracy",
        }
    }
}

/// The value of each metric that is defined.
pub type ByMetric = BTreeMap<Metric, f64>;

/// The scores of one finished run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunScores {
    /// The version of this format. In format 1, the mean recall includes the background.
    pub format: u32,
    /// The number of training steps.
    pub steps: usize,
    /// The default metric for this kind of model.
    pub usual: Metric,
    /// The validation scores, which select the best arm.
    pub validation: SplitScores,
    /// The test scores, which are reported.
    pub test: SplitScores,
    /// The device, executor and precision that trained it, if it recorded them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub trained_with: Option<String>,
    /// How far its predictions agree within pairs of reconstructions, if the study has any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub agreement: Option<Agreement>,
}

/// How far a run's predictions agree within pairs of reconstructions of one scan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Agreement {
    /// A hash of the scans.
    pub scans: String,
    /// The classes that it predicts in any of them.
    pub classes: Vec<AgreementScores>,
}

/// The agreement in one class, as the mean over the pairs in which it is predicted.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AgreementScores {
    /// The class's name.
    pub name: String,
    /// The Dice of the two predictions.
    pub dice: f64,
    /// The magnitude of the difference between their volumes, as a percentage of the mean.
    pub absolute_volume_difference_percent: f64,
}

impl From<lungaug_metrics::ClassAgreement> for AgreementScores {
    fn from(class: lungaug_metrics::ClassAgreement) -> Self {
        let absolute_volume_difference_percent = class.absolute_volume_difference_percent.mean;
        Self { name: class.name, dice: class.dice.mean, absolute_volume_difference_percent }
    }
}

impl RunScores {
    /// The newest format.
    pub const FORMAT: u32 = 2;

    /// Scores in the newest format, of a run whose hardware is unknown.
    pub fn new(steps: usize, usual: Metric, validation: SplitScores, test: SplitScores) -> Self {
        Self { format: Self::FORMAT, steps, usual, validation, test, trained_with: None, agreement: None }
    }
}

/// The scores of one run on one split.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SplitScores {
    /// The scores pooled over all pixels.
    pub overall: ByMetric,
    /// The scores of a constant prediction: the accuracy of always predicting the most frequent class, and the mean F1
    /// of predicting each foreground class everywhere.
    pub trivial: ByMetric,
    /// The name and the pooled scores of each class that occurs in the reference.
    pub classes: Vec<(String, ByMetric)>,
    /// The scores of each patient.
    pub patients: BTreeMap<String, ByMetric>,
    /// The scores of each image.
    pub cases: BTreeMap<String, ByMetric>,
    /// Whether one label was predicted for nearly every pixel.
    pub collapsed: bool,
    /// The predicted volume of the foreground, as a percentage of the reference's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub volume_percent: Option<f64>,
    /// The scores under each perturbation, by its [key](crate::Perturbation::key). `None` marks one of the preset that
    /// does not apply to the scans.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub under: BTreeMap<String, Option<SplitScores>>,
}

impl SplitScores {
    /// Takes what a study needs from an evaluation's `scores`.
    ///
    /// F1 is the mean over the classes with the `foreground` labels. `roi_scores` are the scores on sampled ROIs.
    /// `format` is that of the [`RunScores`] that they go into.
    pub fn new(scores: &Scores, roi_scores: Option<&Scores>, foreground: &[u8], format: u32) -> Self {
        let recalled_classes = || scores.classes.iter().filter(|class| !class.background || format == 1);
        let recalled: Vec<u8> = recalled_classes().map(|class| class.label).collect();
        let in_reference = || scores.classes.iter().filter(|class| class.scores.pixels > 0);
        let foreground_classes = || in_reference().filter(|class| foreground.contains(&class.label));
        let overall = defined([
            (Metric::F1, mean(foreground_classes().map(|class| class.scores.f1))),
            (Metric::Accuracy, scores.accuracy),
            (Metric::MeanRecall, mean(recalled_classes().map(|class| class.scores.recall))),
            (Metric::RoiAccuracy, roi_scores.and_then(|scores| scores.accuracy)),
        ]);

        let total_pixels: u64 = scores.classes.iter().map(|class| class.scores.pixels).sum();
        let constant_f1 = |pixels: u64| 2.0 * pixels as f64 / (pixels + total_pixels) as f64;
        let trivial = defined([
            (Metric::F1, mean(foreground_classes().map(|class| Some(constant_f1(class.scores.pixels))))),
            (Metric::Accuracy, scores.majority_accuracy),
        ]);

        Self {
            overall,
            trivial,
            classes: in_reference().map(|class| (class.name.clone(), class_scores(class, roi_scores))).collect(),
            patients: scores_by_name(&scores.by_patient, foreground, &recalled),
            cases: scores_by_name(&scores.by_case, foreground, &recalled),
            collapsed: scores.collapsed_to.is_some(),
            volume_percent: scores.volume_percent(foreground),
            under: BTreeMap::new(),
        }
    }

    /// The scores under the perturbation with this key, or these themselves for `None`.
    pub(crate) fn perturbed(&self, key: Option<&str>) -> Option<&Self> {
        key.map_or(Some(self), |key| self.under.get(key)?.as_ref())
    }

    /// The pooled scores of the class with this name, or of all classes for `None`.
    pub(crate) fn pooled(&self, class: Option<&str>) -> Option<&ByMetric> {
        let Some(class) = class else {
            return Some(&self.overall);
        };
        self.classes.iter().find(|(name, _)| name.eq_ignore_ascii_case(class)).map(|(_, scores)| scores)
    }
}

fn class_scores(class: &ClassResult, roi_scores: Option<&Scores>) -> ByMetric {
    let on_rois = roi_scores.and_then(|scores| scores.classes.iter().find(|other| other.label == class.label));
    defined([
        (Metric::F1, class.scores.f1),
        (Metric::Accuracy, class.accuracy),
        (Metric::RoiAccuracy, on_rois.and_then(|class| class.accuracy)),
    ])
}

/// The scores of each patient or case, under its name. The mean recall is over the `recalled` labels.
fn scores_by_name(breakdowns: &[Breakdown], foreground: &[u8], recalled: &[u8]) -> BTreeMap<String, ByMetric> {
    let mut by_name = BTreeMap::new();
    for Breakdown { patient, case, accuracy, classes, .. } in breakdowns {
        let foreground_classes = classes.iter().filter(|class| foreground.contains(&class.label));
        let recalled_classes = classes.iter().filter(|class| recalled.contains(&class.label));
        let scores = defined([
            (Metric::F1, mean(foreground_classes.map(|class| class.dice))),
            (Metric::Accuracy, *accuracy),
            (Metric::MeanRecall, mean(recalled_classes.map(|class| class.recall))),
        ]);
        by_name.insert(case.as_ref().unwrap_or(patient).clone(), scores);
    }
    by_name
}

/// The mean of the values that are defined.
fn mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    let values: Vec<f64> = values.flatten().collect();
    t_estimate(&values).map(|estimate| estimate.mean)
}

fn defined<const N: usize>(scores: [(Metric, Option<f64>); N]) -> ByMetric {
    scores.into_iter().filter_map(|(metric, score)| Some((metric, score?))).collect()
}
