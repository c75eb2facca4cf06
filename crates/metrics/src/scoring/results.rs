//! The scores that an evaluation reports. Field names are the keys of its JSON.

use lungaug_core::counted;
use serde::Serialize;

use crate::{Bootstrap, ClassScores, Estimate, LesionCounts, VolumeAgreement, Volumes};

/// The scores of a set of cases. Every interval is a 95% confidence interval over patients, by bootstrap but for a bias.
#[derive(Clone, Debug, Serialize)]
pub struct Scores {
    /// The number of images.
    pub cases: usize,
    /// Whether only the lung was scored.
    pub inside_lung: bool,
    /// The reference labels that occur and were not scored.
    pub left_out_labels: Vec<u8>,
    /// The mean over patients of their [mean Dice](Breakdown::mean_dice).
    pub mean_dice: Option<Estimate>,
    /// The fraction of pixels that are classified correctly.
    pub accuracy: Option<f64>,
    /// The confidence interval of `accuracy`.
    pub accuracy_interval: Option<[f64; 2]>,
    /// The accuracy of always predicting the most frequent class.
    pub majority_accuracy: Option<f64>,
    /// The mean recall of the classes other than the background.
    pub mean_recall: Option<f64>,
    /// The confidence interval of `mean_recall`.
    pub mean_recall_interval: Option<[f64; 2]>,
    /// Cohen's kappa.
    pub kappa: Option<f64>,
    /// The confidence interval of `kappa`.
    pub kappa_interval: Option<[f64; 2]>,
    /// The scores of each class.
    pub classes: Vec<ClassResult>,
    /// The confusion matrix: pixels by true class (rows) and predicted class, in the order of `classes`.
    pub confusion: Vec<Vec<u64>>,
    /// The unit of every HD95, `mm` or `px`, if any was measured.
    pub hd95_unit: Option<&'static str>,
    /// The number of images whose HD95 was dropped because they have no spacing, while others have.
    pub cases_without_spacing: usize,
    /// The number of patients whose volumes are unknown, because an image of theirs has no spacing, is a single slice or
    /// is only partly labelled.
    pub patients_without_volumes: usize,
    /// Whether some volumes are estimates, from slices that lie far apart or unevenly so.
    pub volumes_are_estimates: bool,
    /// The scores on grid cells, if cells were measured.
    pub cells: Option<CellScores>,
    /// The settings of the bootstrap.
    pub bootstrap: Bootstrap,
    /// The scores of each patient, in the order of their first cases.
    pub by_patient: Vec<Breakdown>,
    /// The scores of each case.
    pub by_case: Vec<Breakdown>,
    /// The label that was predicted for nearly every pixel, if the model has collapsed to one.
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

    /// What a reader must know of the volumes, in sentences.
    pub fn volume_notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.patients_without_volumes > 0 {
            notes.push(format!(
                "No volume is given for {}: that needs a spacing, several slices, and labels on all of them.",
                counted(self.patients_without_volumes, "patients")
            ));
        }
        if self.volumes_are_estimates {
            notes.push("Volumes are estimates where slices lie far apart, or unevenly so.".into());
        }
        notes
    }

    /// The column heading "HD95", with its unit.
    pub fn hd95_heading(&self) -> String {
        self.hd95_unit.map_or("HD95".into(), |unit| format!("HD95 ({unit})"))
    }
}

/// The scores of one class.
#[derive(Clone, Debug, Serialize)]
pub struct ClassResult {
    /// The class's label.
    pub label: u8,
    /// The class's name.
    pub name: String,
    /// Whether it is [background](crate::is_background), which enters no mean and has no volume.
    pub background: bool,
    /// F1, precision and recall, pooled over the pixels of all cases.
    #[serde(flatten)]
    pub scores: ClassScores,
    /// The confidence interval of the pooled F1.
    pub f1_interval: Option<[f64; 2]>,
    /// The per-class accuracy that Bae et al. report. It equals recall.
    pub accuracy: Option<f64>,
    /// The confidence interval of `accuracy`.
    pub accuracy_interval: Option<[f64; 2]>,
    /// The mean Dice over the patients whose reference has the class.
    pub dice: Option<Estimate>,
    /// The mean HD95 over the patients for whom it is defined.
    pub hd95: Option<Estimate>,
    /// The number of images with the class in the reference but not in the prediction. They have no HD95.
    pub missed: usize,
    /// The number of images with the class in the prediction but not in the reference. They have no Dice or HD95.
    pub false_alarms: usize,
    /// How well the patients' predicted volumes agree with the reference's, where any are known.
    pub volume: Option<VolumeAgreement>,
    /// The lesions of all cases, for a foreground class.
    pub lesions: Option<LesionCounts>,
}

/// Scores on grid cells: square blocks of pixels with one label each.
#[derive(Clone, Debug, Serialize)]
pub struct CellScores {
    /// The fraction of cells that are classified correctly.
    pub accuracy: Option<f64>,
    /// The accuracy of always predicting the most frequent class.
    pub majority_accuracy: Option<f64>,
    /// Cohen's kappa.
    pub kappa: Option<f64>,
    /// The scores of each class, in the order of [`Scores::classes`].
    pub classes: Vec<CellClass>,
}

/// The scores of one class on grid cells.
#[derive(Clone, Debug, Serialize)]
pub struct CellClass {
    /// The class's label.
    pub label: u8,
    /// The harmonic mean of precision and recall.
    pub f1: Option<f64>,
    /// The confidence interval of `f1`.
    pub f1_interval: Option<[f64; 2]>,
    /// The fraction of the predicted cells that are correct.
    pub precision: Option<f64>,
    /// The fraction of the reference cells that were predicted.
    pub recall: Option<f64>,
    /// The number of cells of this class in the reference.
    pub cells: u64,
}

/// The scores of one patient or one case.
#[derive(Clone, Debug, Serialize)]
pub struct Breakdown {
    /// The patient's id.
    pub patient: String,
    /// The case's name, or `None` for the scores of a whole patient.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub case: Option<String>,
    /// The fold that tested the patient, in a cross-validation.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fold: Option<usize>,
    /// The fraction of pixels that are classified correctly.
    pub accuracy: Option<f64>,
    /// The mean Dice over the [foreground](crate::foreground_labels) classes that occur in the reference.
    pub mean_dice: Option<f64>,
    /// The scores of each class, in the order of [`Scores::classes`].
    pub classes: Vec<ClassBreakdown>,
}

/// The scores of one class in one patient or case.
#[derive(Clone, Debug, Serialize)]
pub struct ClassBreakdown {
    /// The class's label.
    pub label: u8,
    /// Dice, if the class occurs in the reference.
    pub dice: Option<f64>,
    /// HD95, if the class occurs in both maps. A patient's is the mean over their cases.
    pub hd95: Option<f64>,
    /// The fraction of the reference pixels that were predicted.
    pub recall: Option<f64>,
    /// The number of pixels of this class in the reference.
    pub pixels: u64,
    /// The number of pixels of this class in the prediction.
    pub predicted_pixels: u64,
    /// The millilitres of this class in the reference, where known. A patient's is the sum over their cases.
    pub ml: Option<f64>,
    /// The millilitres of this class in the prediction, likewise.
    pub predicted_ml: Option<f64>,
    /// The lesions, for a foreground class.
    pub lesions: Option<LesionCounts>,
}

impl ClassBreakdown {
    /// Both volumes, where they are known.
    pub fn volumes(&self) -> Option<Volumes> {
        Some(Volumes { ml: self.ml?, predicted_ml: self.predicted_ml? })
    }
}
