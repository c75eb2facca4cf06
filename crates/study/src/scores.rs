//! What a study keeps of each run.

use std::collections::BTreeMap;

use lungaug_metrics::{Breakdown, Scores};
use serde::{Deserialize, Serialize};

lungaug_core::choice! {
    /// A score of a model.
    #[derive(PartialOrd, Ord, Serialize, Deserialize)]
    #[serde(rename_all = "snake_case")]
    pub enum Measure {
        /// The mean F1 of the disease classes, or of all but label 0 where none is named.
        F1 = "f1",
        /// The share of pixels that are right. For one class, its recall.
        Accuracy = "accuracy",
        /// The mean of the classes' recalls.
        MeanRecall = "mean_recall",
        /// The accuracy on pure ROIs that are drawn from the labelled slices.
        RoiAccuracy = "roi_accuracy",
    }
}

impl Measure {
    /// Every one.
    pub const ALL: [Self; 4] = [Self::F1, Self::Accuracy, Self::MeanRecall, Self::RoiAccuracy];
    /// Its name in a sentence.
    pub fn name(self) -> &'static str {
        ["F1", "accuracy", "mean recall", "ROI accuracy"][self as usize]
    }
}

/// The scores that are defined.
pub type ByMeasure = BTreeMap<Measure, f64>;

/// The scores of one finished run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunScores {
    /// The version of this layout.
    pub format: u32,
    /// The steps that it took.
    pub steps: usize,
    /// The score that suits its kind of model.
    pub usual: Measure,
    /// Those that arms are chosen by.
    pub validation: SplitScores,
    /// Those that are reported.
    pub test: SplitScores,
}

/// The scores of one run on one split.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SplitScores {
    /// Pooled over pixels.
    pub overall: ByMeasure,
    /// What needs no model: the accuracy of calling everything the commonest class, and the F1 of calling everything
    /// the class that it is taken on.
    pub trivial: ByMeasure,
    /// Those of each class that occurs, with its name.
    pub classes: Vec<(String, ByMeasure)>,
    /// Those of each patient.
    pub patients: BTreeMap<String, ByMeasure>,
    /// Those of each image.
    pub cases: BTreeMap<String, ByMeasure>,
    /// Whether nearly every pixel got one label.
    pub collapsed: bool,
}

fn mean(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    lungaug_metrics::t_estimate(&values.flatten().collect::<Vec<_>>()).map(|estimate| estimate.mean)
}

fn defined<const N: usize>(scores: [(Measure, Option<f64>); N]) -> ByMeasure {
    scores.into_iter().filter_map(|(measure, score)| Some((measure, score?))).collect()
}

impl SplitScores {
    /// F1 is taken over the classes with the `targets` labels. `on_rois` are the scores on drawn ROIs.
    pub fn new(scores: &Scores, on_rois: Option<&Scores>, targets: &[u8]) -> Self {
        let occurring = || scores.classes.iter().filter(|class| class.scores.pixels > 0);
        let on_rois_of = |label: u8| on_rois?.classes.iter().find(|class| class.label == label)?.accuracy;
        let classes = occurring().map(|class| {
            let rois = (Measure::RoiAccuracy, on_rois_of(class.label));
            (class.name.clone(), defined([(Measure::F1, class.scores.f1), (Measure::Accuracy, class.accuracy), rois]))
        });
        let parts = |parts: &[Breakdown]| {
            let part = |Breakdown { patient, case, accuracy, classes, .. }: &Breakdown| {
                let f1 = mean(classes.iter().filter(|class| targets.contains(&class.label)).map(|class| class.dice));
                let recall = mean(classes.iter().map(|class| class.recall));
                let scores =
                    defined([(Measure::F1, f1), (Measure::Accuracy, *accuracy), (Measure::MeanRecall, recall)]);
                (case.as_ref().unwrap_or(patient).clone(), scores)
            };
            parts.iter().map(part).collect()
        };
        let targeted = || occurring().filter(|class| targets.contains(&class.label)).map(|class| class.scores);
        let pixels: u64 = scores.classes.iter().map(|class| class.scores.pixels).sum();
        let trivial_f1 = mean(targeted().map(|class| Some(2.0 * class.pixels as f64 / (class.pixels + pixels) as f64)));
        Self {
            overall: defined([
                (Measure::F1, mean(targeted().map(|class| class.f1))),
                (Measure::Accuracy, scores.accuracy),
                (Measure::MeanRecall, scores.mean_recall),
                (Measure::RoiAccuracy, on_rois.and_then(|scores| scores.accuracy)),
            ]),
            trivial: defined([(Measure::F1, trivial_f1), (Measure::Accuracy, scores.majority_accuracy)]),
            classes: classes.collect(),
            patients: parts(&scores.by_patient),
            cases: parts(&scores.by_case),
            collapsed: scores.collapsed_to.is_some(),
        }
    }

    /// The pooled scores of a class, or of all.
    pub(crate) fn of(&self, class: Option<&str>) -> Option<&ByMeasure> {
        let named = |class: &str| self.classes.iter().find(|(name, _)| name.eq_ignore_ascii_case(class));
        class.map_or(Some(&self.overall), |class| named(class).map(|(_, scores)| scores))
    }
}
