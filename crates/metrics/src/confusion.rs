//! The confusion matrix.

use crate::tally::{Counts, Tally};
use crate::{ClassScores, t_estimate};

/// A confusion matrix: pixel counts by true class (rows) and predicted class (columns).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confusion {
    classes: usize,
    counts: Vec<u64>,
}

impl Confusion {
    /// An empty matrix for the classes 0 to `classes - 1`.
    pub fn new(classes: usize) -> Self {
        Self { classes, counts: vec![0; classes * classes] }
    }

    /// Counts pairs of class indices. A pixel whose truth is not one of the classes is ignored.
    ///
    /// # Panics
    /// If the lengths differ, or a counted pixel's prediction is not one of the classes.
    pub fn add(&mut self, truth: &[u8], predicted: &[u8]) {
        assert_eq!(truth.len(), predicted.len(), "each pixel needs a prediction");
        const CHUNK: usize = 32;
        for (truth, predicted) in truth.chunks(CHUNK).zip(predicted.chunks(CHUNK)) {
            // Label maps are mostly constant, and incrementing one counter for each pixel stalls on memory.
            let is_constant = *truth == [truth[0]; CHUNK] && *predicted == [predicted[0]; CHUNK];
            if is_constant {
                self.add_pixels(truth[0], predicted[0], CHUNK as u64);
            } else {
                for (&truth, &predicted) in truth.iter().zip(predicted) {
                    self.add_pixels(truth, predicted, 1);
                }
            }
        }
    }

    pub(crate) fn add_pixels(&mut self, truth: u8, predicted: u8, pixels: u64) {
        if usize::from(truth) < self.classes {
            let row = &mut self.counts[usize::from(truth) * self.classes..][..self.classes];
            row[usize::from(predicted)] += pixels;
        }
    }

    /// The rows of the matrix.
    pub fn rows(&self) -> impl Iterator<Item = &[u64]> {
        self.counts.chunks(self.classes.max(1))
    }

    fn counts_of(&self, class: usize) -> Counts {
        let row = &self.counts[class * self.classes..][..self.classes];
        Counts { correct: row[class], truth: row.iter().sum(), predicted: self.rows().map(|row| row[class]).sum() }
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally { classes: (0..self.classes).map(|class| self.counts_of(class)).collect() }
    }

    /// Pixel accuracy: the fraction of pixels that are classified correctly.
    pub fn accuracy(&self) -> Option<f64> {
        self.tally().accuracy()
    }

    /// The scores of one class.
    pub fn class(&self, class: usize) -> ClassScores {
        self.counts_of(class).scores()
    }

    /// The macro average of a score, over the classes that occur in the reference.
    pub fn mean(&self, score: impl Fn(ClassScores) -> Option<f64>) -> Option<f64> {
        self.tally().mean(score)
    }

    /// The mean F1 (Dice) of those of `classes` that occur in the reference, or `None` if none does.
    ///
    /// `classes` are indices into this matrix, usually those of the [`foreground_labels`](crate::foreground_labels).
    ///
    /// # Panics
    /// If an index is not one of the classes.
    pub fn mean_f1(&self, classes: &[usize]) -> Option<f64> {
        let scores: Vec<f64> = classes.iter().filter_map(|&class| self.counts_of(class).dice()).collect();
        t_estimate(&scores).map(|estimate| estimate.mean)
    }

    /// The class that the predictions have collapsed to, if any: it is predicted for nearly every pixel. Predictions of
    /// the other classes then number less than a thousandth of their true pixels.
    pub fn collapsed_to(&self) -> Option<usize> {
        self.tally().collapsed_to()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scores_follow_their_definitions() {
        let mut confusion = Confusion::new(4);
        confusion.add(&[0, 0, 0, 1, 1, 2, 2, 2, 2, 9], &[0, 0, 1, 1, 2, 2, 2, 2, 0, 3]);
        assert_eq!(confusion.rows().collect::<Vec<_>>(), [[2, 1, 0, 0], [0, 1, 1, 0], [1, 0, 3, 0], [0; 4]]);
        assert_eq!(confusion.accuracy(), Some(6.0 / 9.0));
        assert_eq!(confusion.tally().majority_accuracy(), Some(4.0 / 9.0));
        assert_eq!(confusion.tally().kappa(), Some((6.0 * 9.0 - 29.0) / (81.0 - 29.0)));
        assert_eq!(
            confusion.class(2),
            ClassScores { f1: Some(0.75), precision: Some(0.75), recall: Some(0.75), pixels: 4 }
        );
        assert_eq!(confusion.class(3), ClassScores { f1: None, precision: None, recall: None, pixels: 0 });
        assert_eq!(confusion.mean(|scores| scores.recall), Some((2.0 / 3.0 + 0.5 + 0.75) / 3.0));
        assert_eq!(confusion.collapsed_to(), None);
    }

    #[test]
    fn mean_f1_covers_the_given_classes_that_occur_in_the_reference() {
        let mut confusion = Confusion::new(4);
        confusion.add(&[0, 0, 0, 1, 1, 2, 2, 2, 2], &[0, 3, 1, 1, 2, 2, 2, 2, 0]);
        assert_eq!(confusion.mean_f1(&[1, 2, 3]), Some((0.5 + 0.75) / 2.0));
        assert_eq!(confusion.mean_f1(&[3]), None);
    }

    #[test]
    fn a_constant_prediction_is_a_collapse_unless_it_is_right() {
        let mut confusion = Confusion::new(2);
        confusion.add(&[0; 100], &[0; 100]);
        assert_eq!(confusion.collapsed_to(), None);
        assert_eq!(confusion.tally().kappa(), None);
        confusion.add(&[1; 3], &[0; 3]);
        assert_eq!(confusion.collapsed_to(), Some(0));
        assert_eq!(confusion.class(1), ClassScores { f1: Some(0.0), precision: None, recall: Some(0.0), pixels: 3 });
    }
}
