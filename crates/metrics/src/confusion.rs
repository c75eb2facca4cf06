use crate::tally::{Counts, Tally};
use crate::{ClassScores, t_estimate};

/// Pixels counted by their true class (rows) and their predicted class (columns).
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
        const RUN: usize = 32;
        for (truth, predicted) in truth.chunks(RUN).zip(predicted.chunks(RUN)) {
            // Label maps are mostly runs, and counting a run one by one waits on memory at each step.
            if *truth == [truth[0]; RUN] && *predicted == [predicted[0]; RUN] {
                self.count(truth[0], predicted[0], RUN as u64);
            } else {
                truth.iter().zip(predicted).for_each(|(&truth, &predicted)| self.count(truth, predicted, 1));
            }
        }
    }

    pub(crate) fn count(&mut self, truth: u8, predicted: u8, pixels: u64) {
        if usize::from(truth) < self.classes {
            self.counts[usize::from(truth) * self.classes..][..self.classes][usize::from(predicted)] += pixels;
        }
    }

    /// The rows of the matrix.
    pub fn rows(&self) -> impl Iterator<Item = &[u64]> {
        self.counts.chunks(self.classes.max(1))
    }

    fn counts_of(&self, class: usize) -> Counts {
        let row = &self.counts[class * self.classes..][..self.classes];
        Counts { right: row[class], truth: row.iter().sum(), predicted: self.rows().map(|row| row[class]).sum() }
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally((0..self.classes).map(|class| self.counts_of(class)).collect())
    }

    /// The share of pixels that are right.
    pub fn accuracy(&self) -> Option<f64> {
        self.tally().accuracy()
    }

    /// The scores of one class.
    pub fn class(&self, class: usize) -> ClassScores {
        self.counts_of(class).scores()
    }

    /// The mean of a score over the classes that truly occur.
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

    /// The class that takes all but a thousandth of the other classes' pixels too, if one does.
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
