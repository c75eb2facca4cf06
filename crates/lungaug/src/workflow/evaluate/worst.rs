//! Keeps a picture of each of the cases with the lowest Dice, for the HTML report.

use lungaug_core::Voxels;
use lungaug_metrics::{Maps, Measured, ScoringRules};
use lungaug_report::{Tile, WorstCase};

use super::LabelledCase;
use crate::workflow::preview::tile;

const MAX_CASES: usize = 6;

/// The worst cases so far, in ascending order of Dice. Only one slice of each is kept.
#[derive(Default)]
pub struct WorstCases(pub Vec<WorstCase>);

impl WorstCases {
    /// Keeps a case if it is among the worst so far.
    pub fn consider(&mut self, rules: &ScoringRules, case: &LabelledCase, predicted: &Voxels<u8>, measured: &Measured) {
        let Some(mean_dice) = rules.mean_dice(measured).filter(|&dice| dice < 1.0) else { return };
        let rank = self.0.partition_point(|kept| kept.mean_dice <= mean_dice);
        if rank < MAX_CASES {
            self.0.insert(rank, case.with_maps(predicted, |maps| worst_slice(rules, case, maps, mean_dice)));
            self.0.truncate(MAX_CASES);
        }
    }
}

/// The case's slice with the most misclassified pixels.
fn worst_slice(rules: &ScoringRules, case: &LabelledCase, maps: Maps, mean_dice: f64) -> WorstCase {
    let [truth, predicted] = rules.as_scored(maps);
    let depth = truth.shape()[0];
    let misclassified = |&z: &usize| {
        let truth = truth.slice(z);
        let predicted = predicted.slice(z);
        truth.values().iter().zip(predicted.values()).filter(|(truth, predicted)| truth != predicted).count()
    };
    let z = (0..depth).max_by_key(misclassified).unwrap_or(0);
    let caption = if depth > 1 { format!("{}, slice index {z}", case.name) } else { case.name.clone() };
    WorstCase {
        mean_dice,
        reference: Tile { labels: Some(truth.slice(z).into_owned()), ..tile(&case.sample.slice(z), caption) },
        predicted: predicted.slice(z).into_owned(),
    }
}
