use serde::Serialize;

use crate::statistics::mean;

/// How well one class was found. A score whose denominator is zero is `None`, not 0 or 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct ClassScores {
    /// The harmonic mean of precision and recall, which is also the Dice coefficient.
    pub f1: Option<f64>,
    /// The share of the predicted pixels that are right.
    pub precision: Option<f64>,
    /// The share of the true pixels that were found.
    pub recall: Option<f64>,
    /// How many pixels truly are of the class.
    pub pixels: u64,
}

/// The pixels of one class.
#[derive(Clone, Copy, Debug, Default)]
pub struct Counts {
    pub right: u64,
    pub truth: u64,
    pub predicted: u64,
}

/// The diagonal and the margins of a confusion matrix, which are all that a score needs.
#[derive(Clone, Debug)]
pub struct Tally(pub Vec<Counts>);

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Counts {
    pub fn scores(self) -> ClassScores {
        ClassScores {
            f1: ratio(2 * self.right, self.truth + self.predicted),
            precision: ratio(self.right, self.predicted),
            recall: ratio(self.right, self.truth),
            pixels: self.truth,
        }
    }

    /// F1 where the class truly occurs.
    pub fn dice(self) -> Option<f64> {
        self.scores().f1.filter(|_| self.truth > 0)
    }
}

impl Tally {
    pub fn new(classes: usize) -> Self {
        Self(vec![Counts::default(); classes])
    }

    pub fn count(&mut self, truth: usize, predicted: usize, pixels: u64) {
        self.0[truth].truth += pixels;
        self.0[predicted].predicted += pixels;
        self.0[truth].right += if truth == predicted { pixels } else { 0 };
    }

    pub fn plus(mut self, other: &Self) -> Self {
        for (own, other) in self.0.iter_mut().zip(&other.0) {
            own.right += other.right;
            own.truth += other.truth;
            own.predicted += other.predicted;
        }
        self
    }

    fn total(&self) -> u64 {
        self.0.iter().map(|class| class.truth).sum()
    }

    fn right(&self) -> u64 {
        self.0.iter().map(|class| class.right).sum()
    }

    pub fn accuracy(&self) -> Option<f64> {
        ratio(self.right(), self.total())
    }

    pub fn majority_accuracy(&self) -> Option<f64> {
        ratio(self.0.iter().map(|class| class.truth).max()?, self.total())
    }

    /// Cohen's kappa, in whole numbers up to the last step, since a large background brings chance close to 1.
    pub fn kappa(&self) -> Option<f64> {
        let (total, right) = (i128::from(self.total()), i128::from(self.right()));
        let by_chance: i128 = self.0.iter().map(|class| i128::from(class.truth) * i128::from(class.predicted)).sum();
        (by_chance < total * total).then(|| (right * total - by_chance) as f64 / (total * total - by_chance) as f64)
    }

    /// The mean of a score over the classes that truly occur.
    pub fn mean(&self, score: impl Fn(ClassScores) -> Option<f64>) -> Option<f64> {
        mean(self.0.iter().filter(|class| class.truth > 0).filter_map(|class| score(class.scores())))
    }

    pub fn collapsed_to(&self) -> Option<usize> {
        let total = self.total();
        self.0.iter().position(|class| (total - class.predicted) * 1000 < total - class.truth)
    }
}
