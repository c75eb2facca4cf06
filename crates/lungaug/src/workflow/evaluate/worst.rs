//! Keeps a picture of each of the cases with the lowest Dice, for the HTML report.

use lungaug_core::Voxels;
use lungaug_metrics::{Maps, Measured, ScoringRules};
use lungaug_report::{Tile, Window, WorstCase};

use super::LabelledCase;
use crate::workflow::preview::tile;

const MAX_CASES: usize = 6;

/// The worst cases so far, in ascending order of Dice. Only one slice of each is kept.
#[derive(Default)]
pub struct WorstCases(pub Vec<WorstCase>);

impl WorstCases {
    /// Keeps a case if it is among the worst so far.
    pub fn consider(&mut self, rules: &ScoringRules, case: &LabelledCase, predicted: &Voxels<u8>, measured: &Measured) {
        let mean_dice = rules.mean_dice(measured);
        // A case with no finding has no Dice, and comes after all others.
        let sort_key = |dice: Option<f64>| dice.unwrap_or(f64::MAX);
        let rank = self.0.partition_point(|kept| sort_key(kept.mean_dice) <= sort_key(mean_dice));
        if rank < MAX_CASES && rules.has_errors(measured) {
            let foreground = rules.foreground(measured.pixels.iter().flat_map(|pair| [pair.truth, pair.predicted]));
            let worst = case.with_maps(predicted, |maps| worst_slice(rules, case, maps, mean_dice, &foreground));
            self.0.insert(rank, worst);
            self.0.truncate(MAX_CASES);
        }
    }
}

/// The case's slice with the most misclassified pixels.
fn worst_slice(
    rules: &ScoringRules,
    case: &LabelledCase,
    maps: Maps,
    mean_dice: Option<f64>,
    foreground: &[u8],
) -> WorstCase {
    let [truth, predicted] = rules.as_scored(maps);
    let depth = truth.shape()[0];
    let misclassified = |&z: &usize| {
        let truth = truth.slice(z);
        let predicted = predicted.slice(z);
        truth.values().iter().zip(predicted.values()).filter(|(truth, predicted)| truth != predicted).count()
    };
    let z = (0..depth).max_by_key(misclassified).unwrap_or(0);
    let caption = if depth > 1 { format!("{}, slice index {z}", case.name) } else { case.name.clone() };
    let scale = case.sample.scale;
    let finding = if mean_dice.is_some() { &truth } else { &predicted };
    let window = Window::for_finding([(case.sample.image(), scale, finding)], foreground);
    let slice = tile(&case.sample.slice(z), window.caption(&caption, scale));
    WorstCase {
        mean_dice,
        reference: Tile { view: window.view(scale), labels: Some(truth.slice(z).into_owned()), ..slice },
        predicted: predicted.slice(z).into_owned(),
    }
}
