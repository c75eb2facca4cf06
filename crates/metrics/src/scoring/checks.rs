//! Detects scores that would be meaningless or misleading.

use std::collections::BTreeSet;

use lungaug_core::{HasRemedy, Remedy};

use super::{Maps, Measured, Scores, ScoringRules};

/// Why label maps cannot be scored.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ScoringError {
    /// Every pixel is ignored or outside the lung.
    #[error(
        "no pixel is left to score, with the labels {left_out:?} left out; check the masks, and which labels are \
         remapped or ignored"
    )]
    NothingToScore {
        /// The reference labels that occur and were not scored.
        left_out: Vec<u8>,
    },
    /// The reference labels stand in for a lung mask, but mark only lesions, so no false positive could be counted.
    #[error(
        "the masks hold only {labels:?} besides 0, which does not tell healthy lung from disease; give lung masks, or \
         score the whole images"
    )]
    MasksMarkNoLung {
        /// The reference labels that were scored.
        labels: Vec<u8>,
    },
    /// Label 0 is a class of a model of lung tissue, so it cannot also mark what is outside the lung.
    #[error(
        "the model has seen only lung and has a class 0, so the mask cannot say where the lung is; add a `lungs` column"
    )]
    LungMaskNeeded,
    /// A binary reference and the prediction differ only in that one of them writes its foreground as 255.
    #[error("{unmatched}; give them the same label")]
    ForegroundIs255 {
        /// The labels that only one side uses.
        unmatched: UnmatchedLabels,
        /// The foreground label of the other side.
        label: u8,
    },
}

impl HasRemedy for ScoringError {
    fn remedy(&self) -> Option<Remedy> {
        match self {
            Self::ForegroundIs255 { label, .. } => Some(Remedy::MapValue { value: 255, label: *label }),
            Self::MasksMarkNoLung { .. } => Some(Remedy::SupplyLungs),
            Self::NothingToScore { .. } | Self::LungMaskNeeded => None,
        }
    }
}

/// The foreground labels that only one of two sets of label maps uses.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnmatchedLabels {
    /// The labels that occur only in the reference.
    pub reference: Vec<u8>,
    /// The labels that occur only in the other maps.
    pub other: Vec<u8>,
}

impl std::fmt::Display for UnmatchedLabels {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "only the reference holds the labels {:?}, and only the other maps {:?}", self.reference, self.other)
    }
}

impl ScoringRules {
    /// Checks that a case shows where the lung is, for a model that was trained on lung tissue alone.
    pub fn check_lung_is_known(&self, maps: Maps) -> Result<(), ScoringError> {
        let zero_is_a_class = !self.ignored.contains(&0);
        if zero_is_a_class && maps.lungs.is_none() && !maps.is_roi {
            return Err(ScoringError::LungMaskNeeded);
        }
        Ok(())
    }

    /// Checks that the scores of `measured` are meaningful. `disease` holds the labels of lesions.
    pub fn check_scores(&self, measured: &[Measured], scores: &Scores, disease: &[u8]) -> Result<(), ScoringError> {
        let labels: BTreeSet<u8> = measured.iter().flat_map(|case| &case.pixels).map(|pair| pair.truth).collect();
        if labels.is_empty() {
            return Err(ScoringError::NothingToScore { left_out: scores.left_out_labels.clone() });
        }
        let labels_define_lung = scores.left_out_labels.contains(&0) && !self.ignored.contains(&0);
        let only_lesions = labels.len() == 1 || labels.iter().all(|label| disease.contains(label));
        if labels_define_lung && only_lesions {
            return Err(ScoringError::MasksMarkNoLung { labels: labels.into_iter().collect() });
        }
        Ok(())
    }
}

impl Scores {
    /// Looks for signs that two sets of label maps number their classes differently: each uses a label that the other
    /// does not. It is an error where that is certain, because a binary mask has its foreground as 255 on one side.
    pub fn unmatched_labels(&self) -> Result<Option<UnmatchedLabels>, ScoringError> {
        let mut unmatched = UnmatchedLabels { reference: Vec::new(), other: Vec::new() };
        let mut reference_label_count = 0;
        for (index, class) in self.classes.iter().enumerate().filter(|(_, class)| class.label != 0) {
            let in_reference = class.scores.pixels > 0;
            let in_other = self.confusion.iter().any(|row| row[index] > 0);
            reference_label_count += usize::from(in_reference);
            if in_reference && !in_other {
                unmatched.reference.push(class.label);
            } else if in_other && !in_reference {
                unmatched.other.push(class.label);
            }
        }
        match (&unmatched.reference[..], &unmatched.other[..]) {
            ([], _) | (_, []) => Ok(None),
            (&[label], [u8::MAX]) | ([u8::MAX], &[label]) if reference_label_count == 1 => {
                Err(ScoringError::ForegroundIs255 { unmatched, label })
            }
            _ => Ok(Some(unmatched)),
        }
    }
}
