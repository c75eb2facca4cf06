use serde::Serialize;

/// Pixels counted by their true class (rows) and their predicted class (columns).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Confusion {
    classes: usize,
    counts: Vec<u64>,
}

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

fn ratio(part: u64, whole: u64) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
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

    fn count(&mut self, truth: u8, predicted: u8, pixels: u64) {
        if usize::from(truth) < self.classes {
            self.counts[usize::from(truth) * self.classes..][..self.classes][usize::from(predicted)] += pixels;
        }
    }

    /// The matrix after each class became `class_of` it. True classes that map past `classes` are dropped.
    pub fn merged(&self, classes: usize, class_of: impl Fn(usize) -> usize) -> Self {
        let mut merged = Self::new(classes);
        for (index, &count) in self.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            let (truth, predicted) = (class_of(index / self.classes), class_of(index % self.classes));
            if truth < classes {
                merged.counts[truth * classes..][..classes][predicted] += count;
            }
        }
        merged
    }

    /// The rows of the matrix.
    pub fn rows(&self) -> impl Iterator<Item = &[u64]> {
        self.counts.chunks(self.classes.max(1))
    }

    fn true_count(&self, class: usize) -> u64 {
        self.counts[class * self.classes..][..self.classes].iter().sum()
    }

    fn predicted_count(&self, class: usize) -> u64 {
        self.rows().map(|row| row[class]).sum()
    }

    /// The share of pixels that are right.
    pub fn accuracy(&self) -> Option<f64> {
        ratio(self.rows().enumerate().map(|(class, row)| row[class]).sum(), self.counts.iter().sum())
    }

    /// The accuracy of calling everything the commonest class.
    pub fn majority_accuracy(&self) -> Option<f64> {
        ratio((0..self.classes).map(|class| self.true_count(class)).max()?, self.counts.iter().sum())
    }

    /// The scores of one class.
    pub fn class(&self, class: usize) -> ClassScores {
        let (right, pixels, predicted) =
            (self.counts[class * (self.classes + 1)], self.true_count(class), self.predicted_count(class));
        ClassScores {
            f1: ratio(2 * right, pixels + predicted),
            precision: ratio(right, predicted),
            recall: ratio(right, pixels),
            pixels,
        }
    }

    /// The mean of a score over the classes that truly occur.
    pub fn mean(&self, score: impl Fn(ClassScores) -> Option<f64>) -> Option<f64> {
        let scores: Vec<f64> =
            (0..self.classes).map(|class| self.class(class)).filter(|c| c.pixels > 0).filter_map(score).collect();
        (!scores.is_empty()).then(|| scores.iter().sum::<f64>() / scores.len() as f64)
    }

    /// The class that takes all but a thousandth of the other classes' pixels too, if one does.
    pub fn collapsed_to(&self) -> Option<usize> {
        (0..self.classes).find(|&class| {
            let others = self.counts.iter().sum::<u64>() - self.true_count(class);
            let not_this = self.counts.iter().sum::<u64>() - self.predicted_count(class);
            not_this * 1000 < others
        })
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
        assert_eq!(confusion.majority_accuracy(), Some(4.0 / 9.0));
        assert_eq!(
            confusion.class(2),
            ClassScores { f1: Some(0.75), precision: Some(0.75), recall: Some(0.75), pixels: 4 }
        );
        assert_eq!(confusion.class(3), ClassScores { f1: None, precision: None, recall: None, pixels: 0 });
        assert_eq!(confusion.mean(|scores| scores.recall), Some((2.0 / 3.0 + 0.5 + 0.75) / 3.0));
        assert_eq!(confusion.collapsed_to(), None);
    }

    #[test]
    fn a_constant_prediction_is_a_collapse_unless_it_is_right() {
        let mut confusion = Confusion::new(2);
        confusion.add(&[0; 100], &[0; 100]);
        assert_eq!(confusion.collapsed_to(), None);
        confusion.add(&[1; 3], &[0; 3]);
        assert_eq!(confusion.collapsed_to(), Some(0));
        assert_eq!(confusion.class(1), ClassScores { f1: Some(0.0), precision: None, recall: Some(0.0), pixels: 3 });
    }
}
