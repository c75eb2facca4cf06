//! From label maps to the scores of cases, of patients and of all together.

mod group;
mod measure;
mod results;
mod summarise;
#[cfg(test)]
mod tests;

use lungaug_core::Class;
use std::collections::BTreeMap;

pub use measure::{Maps, Measured, Pair};
pub use results::*;

/// Which pixels are scored, and as what. The default scores every pixel, with a class for each label that occurs.
#[derive(Clone, Debug, Default)]
pub struct ScoringRules {
    /// The classes that are known beforehand. Any other label that occurs becomes a class after them.
    pub classes: Vec<Class>,
    /// Names for those other labels.
    pub names: BTreeMap<u8, String>,
    /// The true labels whose pixels enter no score.
    pub ignored: Vec<u8>,
    /// The one among them that marks what nobody looked at, and so is no border of anything.
    pub unlabelled: Option<u8>,
    /// The labels of what is not lung. Like label 0, they get no HD95.
    pub outside: Vec<u8>,
    /// Whether only the lung is scored: a case's lung mask, or else its pixels whose true label is not `outside`.
    pub inside_lung: bool,
    /// Whether to measure HD95, which takes longer than all the rest.
    pub hd95: bool,
}

impl ScoringRules {
    /// For each label, the one that stands for its class.
    fn representatives(&self) -> [u8; 256] {
        let mut representatives = std::array::from_fn(|label| label as u8);
        for class in &self.classes {
            class.members.iter().for_each(|&member| representatives[usize::from(member)] = class.label);
        }
        representatives
    }

    /// Whether the outline of a class is worth measuring.
    fn is_foreground(&self, label: u8) -> bool {
        label != 0 && !self.outside.contains(&label)
    }
}
