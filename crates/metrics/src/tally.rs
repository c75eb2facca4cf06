//! The pixel counts of each class, and the scores that follow from them.

use serde::Serialize;

use crate::statistics::mean;

/// The scores of one class. A score whose denominator is zero is `None`, not 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// The harmonic mean of precision and recall, which equals the Dice coefficient.
    pub f1: Option<f64>,
    /// The fraction of the predicted pixels that are correct.
    pub precision: Option<f64>,
    /// The fraction of the reference pixels that were predicted (sensitivity).
    pub recall: Option<f64>,
    /// The number of pixels of this class in the reference (support).
    pub pixels: u64,
}

/// The pixel counts of one class.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    /// True positives.
    pub correct: u64,
    /// Pixels of this class in the reference.
    pub truth: u64,
    /// Pixels of this class in the prediction.
    pub predicted: u64,
}

/// The diagonal, row sums and column sums of a confusion matrix, which are all that a score needs.
#[derive(Clone, Debug)]
pub struct Tally {
    pub classes: Vec<Counts>,
}

fn ratio(numerator: u64, denominator: u64) -> Option<f64> {
    (denominator > 0).then(|| numerator as f64 / denominator as f64)
}

impl Counts {
    pub fn scores(self) -> ClassScores {
        ClassScores {
            f1: ratio(2 * self.correct, self.truth + self.predicted),
            precision: ratio(self.correct, self.predicted),
            recall: ratio(self.correct, self.truth),
            pixels: self.truth,
        }
    }

    /// F1, or `None` if the reference lacks the class, like MONAI's `ignore_empty`.
    pub fn dice(self) -> Option<f64> {
        self.scores().f1.filter(|_| self.truth > 0)
    }
}

impl Tally {
    pub fn new(class_count: usize) -> Self {
        Self { classes: vec![Counts::default(); class_count] }
    }

    pub fn add_pixels(&mut self, truth: usize, predicted: usize, pixels: u64) {
        self.classes[truth].truth += pixels;
        self.classes[predicted].predicted += pixels;
        if truth == predicted {
            self.classes[truth].correct += pixels;
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for (own, other) in self.classes.iter_mut().zip(&other.classes) {
            own.correct += other.correct;
            own.truth += other.truth;
            own.predicted += other.predicted;
        }
    }

    fn total(&self) -> u64 {
        self.classes.iter().map(|class| class.truth).sum()
    }

    fn correct(&self) -> u64 {
        self.classes.iter().map(|class| class.correct).sum()
    }

    pub fn accuracy(&self) -> Option<f64> {
        ratio(self.correct(), self.total())
    }

    /// The accuracy of always predicting the most frequent class.
    pub fn majority_accuracy(&self) -> Option<f64> {
        let largest = self.classes.iter().map(|class| class.truth).max()?;
        ratio(largest, self.total())
    }

    /// Cohen's kappa. It uses integers up to the division, since a large background brings chance agreement close to 1.
    pub fn kappa(&self) -> Option<f64> {
        // All three agreements are scaled by the square of the total.
        let total = i128::from(self.total());
        let perfect = total * total;
        let observed = i128::from(self.correct()) * total;
        let chance: i128 = self.classes.iter().map(|class| i128::from(class.truth) * i128::from(class.predicted)).sum();
        (chance < perfect).then(|| (observed - chance) as f64 / (perfect - chance) as f64)
    }

    /// The macro average of a score, over the classes that occur in the reference.
    pub fn mean(&self, score: impl Fn(ClassScores) -> Option<f64>) -> Option<f64> {
        let in_reference = self.classes.iter().filter(|class| class.truth > 0);
        mean(in_reference.filter_map(|class| score(class.scores())))
    }

    /// The mean Dice of those of the classes with these indices that occur in the reference.
    pub fn mean_dice(&self, classes: &[usize]) -> Option<f64> {
        mean(classes.iter().filter_map(|&class| self.classes[class].dice()))
    }

    /// The mean recall of those of the classes with these indices that occur in the reference.
    pub fn mean_recall(&self, classes: &[usize]) -> Option<f64> {
        mean(classes.iter().filter_map(|&class| self.classes[class].scores().recall))
    }

    /// The class that is predicted for nearly every pixel, although the reference has others.
    pub fn collapsed_to(&self) -> Option<usize> {
        let total = self.total();
        self.classes.iter().position(|class| {
            let predicted_as_other = total - class.predicted;
            let truly_other = total - class.truth;
            predicted_as_other * 1000 < truly_other
        })
    }
}
