//! Pictures of the cases with the lowest Dice.

use lungaug_core::Voxels;
use lungaug_metrics::{Maps, Measured, ScoringRules};
use lungaug_report::{Tile, WorstCase};

use super::LabelledCase;
use crate::workflow::preview::tile;

/// The worst cases so far, from the lowest Dice up. Only one slice of each is kept.
pub struct Worst {
    pub cases: Vec<WorstCase>,
    pub most: usize,
}

impl Worst {
    pub fn consider(
        &mut self,
        scheme: &ScoringRules,
        case: &LabelledCase,
        predicted: &Voxels<u8>,
        measured: &Measured,
    ) {
        let Some(mean_dice) = scheme.mean_dice(measured).filter(|&dice| dice < 1.0) else { return };
        let place = self.cases.partition_point(|kept| kept.mean_dice <= mean_dice);
        if place < self.most {
            self.cases.insert(place, case.with_maps(predicted, |maps| worst_slice(scheme, case, maps, mean_dice)));
            self.cases.truncate(self.most);
        }
    }
}

fn worst_slice(scheme: &ScoringRules, case: &LabelledCase, maps: Maps, mean_dice: f64) -> WorstCase {
    let ([truth, predicted], depth) = (scheme.as_scored(maps), maps.truth.shape()[0]);
    let wrong = |&z: &usize| {
        let (truth, predicted) = (truth.slice(z), predicted.slice(z));
        truth.values().iter().zip(predicted.values()).filter(|(truth, predicted)| truth != predicted).count()
    };
    let z = (0..depth).max_by_key(wrong).unwrap_or(0);
    let caption = if depth > 1 { format!("{}, slice {z} of 0 to {}", case.name, depth - 1) } else { case.name.clone() };
    WorstCase {
        mean_dice,
        reference: Tile { labels: Some(truth.slice(z).into_owned()), ..tile(&case.sample.slice(z), caption) },
        predicted: predicted.slice(z).into_owned(),
    }
}
