use super::{Breakdown, ClassBreakdown};
use crate::statistics::mean;
use crate::tally::{Counts, Tally};
use lungaug_core::Class;

/// The counts of a case, of a patient or of many patients. Dice and HD95 are by class, as means over its parts.
pub struct Group {
    pub pixels: Tally,
    pub cells: Tally,
    pub dice: Vec<Option<f64>>,
    pub hd95: Vec<Option<f64>>,
}

impl Group {
    pub fn new(pixels: Tally, cells: Tally, hd95: Vec<Option<f64>>) -> Self {
        Self { dice: pixels.0.iter().map(|class| class.dice()).collect(), pixels, cells, hd95 }
    }

    /// Patients together, each with the same weight in Dice and HD95.
    pub fn of_patients(parts: &[&Self], classes: usize) -> Self {
        let sum = |pick: fn(&Self) -> &Tally| parts.iter().fold(Tally::new(classes), |sum, part| sum.plus(pick(part)));
        let means = |pick: fn(&Self) -> &[Option<f64>]| {
            (0..classes).map(|class| mean(parts.iter().filter_map(|part| pick(part)[class]))).collect()
        };
        Self {
            pixels: sum(|part| &part.pixels),
            cells: sum(|part| &part.cells),
            dice: means(|part| &part.dice),
            hd95: means(|part| &part.hd95),
        }
    }

    /// One patient, whose Dice pools the pixels of all their cases.
    pub fn of_cases(parts: &[&Self], classes: usize) -> Self {
        let Self { pixels, cells, hd95, .. } = Self::of_patients(parts, classes);
        Self::new(pixels, cells, hd95)
    }

    pub fn breakdown(&self, patient: &str, case: Option<&str>, classes: &[Class]) -> Breakdown {
        let class = |((class, counts), &hd95): ((&Class, &Counts), &Option<f64>)| ClassBreakdown {
            label: class.label,
            dice: counts.dice(),
            hd95,
            recall: counts.scores().recall,
            pixels: counts.truth,
            predicted_pixels: counts.predicted,
        };
        Breakdown {
            patient: patient.into(),
            case: case.map(Into::into),
            accuracy: self.pixels.accuracy(),
            mean_dice: self.pixels.mean(|scores| scores.f1),
            classes: classes.iter().zip(&self.pixels.0).zip(&self.hd95).map(class).collect(),
        }
    }
}
