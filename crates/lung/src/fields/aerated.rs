//! Which air is lung, as the whole stack shows it.

use super::tissues::Tissues;
use crate::plane::{Part, Plane, Raster, Run, parts_of};

/// The least that a slice must show of a lung.
const LEAST_LUNG_MM2: f64 = 150.0;
/// The trachea and the main bronchi lie within this of the midline.
const AIRWAYS_MM: f64 = 35.0;
/// Slices this close together cannot miss the diaphragm and the wall of the stomach.
const CLOSE_MM: f64 = 5.0;

/// The air that is lung: what is left of bowel and airways is small beside it.
pub fn largest_parts(tissues: &[Tissues], raster: Raster) -> Vec<Plane> {
    let parts = parts_of(&tissues.iter().map(|slice| slice.aerated.clone()).collect::<Vec<_>>());
    let largest = parts.iter().map(Part::count).max().unwrap_or(0);
    let least = (largest / 30).max((LEAST_LUNG_MM2 / raster.pixel_area()) as usize);
    raster.paint_stack(tissues.len(), parts.into_iter().filter(|part| part.count() >= least))
}

/// Adds the gas that continues the lung of the next slice, away from the airways.
///
/// Across a wide `gap` the stomach seems to continue the lung above it. Then only the lung below counts, if it is known
/// that the slices `rise` towards the head.
pub fn add_bullae(lungs: &mut [Plane], tissues: &mut [Tissues], midline: f64, gap: f64, rise: bool) {
    let (raster, is_close) = (lungs[0].raster, gap <= CLOSE_MM);
    let reach = AIRWAYS_MM / raster.pixel[1];
    let columns = (midline - reach) as usize..raster.size[1].min((midline + reach) as usize + 1);
    let middle = raster.paint((0..raster.size[0]).map(|y| Run::new(y, columns.clone())));
    let upwards = (1..lungs.len()).map(|z| (z - 1, z)).filter(|_| is_close || rise);
    let downwards = (1..lungs.len()).rev().map(|z| (z, z - 1)).filter(|_| is_close);
    for (from, to) in upwards.chain(downwards) {
        let clear = lungs[from].without(&tissues[from].hazy);
        let own = &mut tissues[to];
        let bullae = own.gas.keeping(|gas| gas.share_in(&clear) > 0.6 && gas.share_in(&middle) < 0.7);
        if !bullae.is_empty() {
            let whole = own.lining.or(&bullae).keeping(|part| part.count_in(&bullae) > 0);
            (lungs[to], own.aerated) = (lungs[to].or(&whole), own.aerated.or(&whole));
        }
    }
}
