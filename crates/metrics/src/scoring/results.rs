use serde::Serialize;

use crate::{Bootstrap, ClassScores, Estimate};

/// The scores of some cases. Every interval is a 95% interval from resampling patients.
#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    /// How many images there are.
    pub cases: usize,
    /// Whether only the lung was scored.
    pub inside_lung: bool,
    /// The true labels that occur and were not scored.
    pub left_out_labels: Vec<u8>,
    /// The share of pixels that are right.
    pub accuracy: Option<f64>,
    /// Its interval.
    pub accuracy_interval: Option<[f64; 2]>,
    /// The accuracy of calling everything the commonest class.
    pub majority_accuracy: Option<f64>,
    /// The mean of the classes' recalls.
    pub mean_recall: Option<f64>,
    /// Its interval.
    pub mean_recall_interval: Option<[f64; 2]>,
    /// Cohen's kappa.
    pub kappa: Option<f64>,
    /// Its interval.
    pub kappa_interval: Option<[f64; 2]>,
    /// The scores of each class.
    pub classes: Vec<ClassResult>,
    /// Pixels by true class (rows) and predicted class, in the order of `classes`.
    pub confusion: Vec<Vec<u64>>,
    /// The unit of every HD95, `mm` or `px`, if any was measured.
    pub hd95_unit: Option<&'static str>,
    /// The images whose HD95 was dropped, because they have no spacing and others have.
    pub cases_without_spacing: usize,
    /// The scores by cell, if cells were measured.
    pub cells: Option<CellScores>,
    /// How the intervals were drawn.
    pub bootstrap: Bootstrap,
    /// The scores of each patient, in the order of their first cases.
    pub by_patient: Vec<Breakdown>,
    /// The scores of each case.
    pub by_case: Vec<Breakdown>,
    /// The label that nearly every pixel was given, if there is one.
    #[serde(skip)]
    pub collapsed_to: Option<u8>,
}

impl Scores {
    /// Which pixels were scored, in words.
    pub fn region(&self) -> String {
        let region = if self.inside_lung { "inside the lung" } else { "whole images" };
        match &self.left_out_labels[..] {
            [] => region.into(),
            labels => format!("{region}, without the labels {labels:?}"),
        }
    }

    /// "HD95", with its unit.
    pub fn hd95_heading(&self) -> String {
        self.hd95_unit.map_or("HD95".into(), |unit| format!("HD95 ({unit})"))
    }
}

/// The scores of one class.
#[derive(Clone, Debug, Serialize)]
pub struct ClassResult {
    /// Its label.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Its scores, pooled over pixels.
    #[serde(flatten)]
    pub scores: ClassScores,
    /// The interval of its F1.
    pub f1_interval: Option<[f64; 2]>,
    /// The accuracy on its own pixels, as Bae et al. report it. It is another name for recall.
    pub accuracy: Option<f64>,
    /// Its interval.
    pub accuracy_interval: Option<[f64; 2]>,
    /// The mean Dice of the patients who have it.
    pub dice: Option<Estimate>,
    /// The mean HD95 of the patients who have one.
    pub hd95: Option<Estimate>,
    /// The images that have it, and in which none was predicted. They have no HD95.
    pub missed: usize,
    /// The images that lack it, and in which some was predicted. They have no Dice or HD95.
    pub false_alarms: usize,
}

/// Scores that count cells, not pixels.
#[derive(Clone, Debug, Serialize)]
pub struct CellScores {
    /// The share of cells that are right.
    pub accuracy: Option<f64>,
    /// The accuracy of calling every cell the commonest class.
    pub majority_accuracy: Option<f64>,
    /// Cohen's kappa.
    pub kappa: Option<f64>,
    /// The scores of each class, in the order of [`Scores::classes`].
    pub classes: Vec<CellClass>,
}

/// The scores by cell of one class.
#[derive(Clone, Debug, Serialize)]
pub struct CellClass {
    /// Its label.
    pub label: u8,
    /// The harmonic mean of precision and recall.
    pub f1: Option<f64>,
    /// Its interval.
    pub f1_interval: Option<[f64; 2]>,
    /// The share of the predicted cells that are right.
    pub precision: Option<f64>,
    /// The share of the true cells that were found.
    pub recall: Option<f64>,
    /// How many cells truly are of the class.
    pub cells: u64,
}

/// The scores of one patient or one case.
#[derive(Clone, Debug, Serialize)]
pub struct Breakdown {
    /// The patient.
    pub patient: String,
    /// The case, if these are the scores of one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// The share of pixels that are right.
    pub accuracy: Option<f64>,
    /// The mean Dice of the classes that truly occur.
    pub mean_dice: Option<f64>,
    /// The scores of each class, in the order of [`Scores::classes`].
    pub classes: Vec<ClassBreakdown>,
}

/// The scores of one class in one patient or case.
#[derive(Clone, Debug, Serialize)]
pub struct ClassBreakdown {
    /// Its label.
    pub label: u8,
    /// Its Dice, if it truly occurs.
    pub dice: Option<f64>,
    /// Its HD95, if it occurs in both maps. A patient's is the mean over their cases.
    pub hd95: Option<f64>,
    /// The share of its true pixels that were found.
    pub recall: Option<f64>,
    /// How many pixels truly are of the class.
    pub pixels: u64,
    /// How many were predicted.
    pub predicted_pixels: u64,
}
