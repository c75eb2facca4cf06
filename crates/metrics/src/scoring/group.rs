//! Aggregates cases into patients, and patients into a cohort.

use lungaug_core::Class;

use super::results::{Breakdown, ClassBreakdown};
use crate::statistics::mean;
use crate::tally::Tally;
use crate::{LesionCounts, Volumes};

/// The counts and scores of one case, one patient or many patients. The bootstrap resamples these.
pub struct Group {
    pub pixels: Tally,
    pub cells: Tally,
    /// The mean Dice of the foreground classes.
    pub mean_dice: Option<f64>,
    /// The Dice of each class.
    pub dice: Vec<Option<f64>>,
    /// The HD95 of each class.
    pub hd95: Vec<Option<f64>>,
}

impl Group {
    /// A group whose Dice is pooled over `pixels`. `foreground` holds indices of classes.
    pub fn new(pixels: Tally, cells: Tally, hd95: Vec<Option<f64>>, foreground: &[usize]) -> Self {
        let dice = pixels.classes.iter().map(|class| class.dice()).collect();
        Self { mean_dice: pixels.mean_dice(foreground), pixels, cells, dice, hd95 }
    }

    /// Several patients. Their counts are summed, and their Dice and HD95 are averaged with equal weights.
    pub fn of_patients(patients: &[&Self], class_count: usize) -> Self {
        let mut pixels = Tally::new(class_count);
        let mut cells = Tally::new(class_count);
        for patient in patients {
            pixels.merge(&patient.pixels);
            cells.merge(&patient.cells);
        }
        let mean_dice = |class: usize| mean(patients.iter().filter_map(|patient| patient.dice[class]));
        let mean_hd95 = |class: usize| mean(patients.iter().filter_map(|patient| patient.hd95[class]));
        Self {
            pixels,
            cells,
            mean_dice: mean(patients.iter().filter_map(|patient| patient.mean_dice)),
            dice: (0..class_count).map(mean_dice).collect(),
            hd95: (0..class_count).map(mean_hd95).collect(),
        }
    }

    /// One patient. Dice is pooled over the pixels of all their cases, and HD95 is the mean over the cases.
    pub fn of_cases(cases: &[&Self], class_count: usize, foreground: &[usize]) -> Self {
        let Self { pixels, cells, hd95, .. } = Self::of_patients(cases, class_count);
        Self::new(pixels, cells, hd95, foreground)
    }

    /// `findings` has an entry for each class.
    pub fn breakdown(&self, patient: &str, case: Option<&str>, classes: &[Class], findings: &[Findings]) -> Breakdown {
        let class_breakdown = |(index, class): (usize, &Class)| {
            let counts = self.pixels.classes[index];
            let Findings { volumes, lesions } = findings[index];
            ClassBreakdown {
                label: class.label,
                dice: counts.dice(),
                hd95: self.hd95[index],
                recall: counts.scores().recall,
                pixels: counts.truth,
                predicted_pixels: counts.predicted,
                ml: volumes.map(|volumes| volumes.ml),
                predicted_ml: volumes.map(|volumes| volumes.predicted_ml),
                lesions,
            }
        };
        Breakdown {
            patient: patient.into(),
            case: case.map(Into::into),
            fold: None,
            accuracy: self.pixels.accuracy(),
            mean_dice: self.mean_dice,
            classes: classes.iter().enumerate().map(class_breakdown).collect(),
        }
    }
}

/// The volumes and lesions of one class, in one case or summed over several.
#[derive(Clone, Copy)]
pub struct Findings {
    pub volumes: Option<Volumes>,
    pub lesions: Option<LesionCounts>,
}
