//! Decides which air is lung, from the whole stack of slices.

use super::tissues::Tissues;
use crate::plane::{Component, Plane, Raster, Run, components_3d};

/// A component of air is no lung if its slices have less area than this together, or if it is this many times smaller
/// than the largest.
const MIN_LUNG_MM2: f64 = 150.0;
const MAX_SIZE_RATIO: usize = 30;
/// The trachea and the main bronchi lie within this of the midline.
const AIRWAYS_MM: f64 = 35.0;
/// Slices this close together cannot miss the diaphragm and the wall of the stomach.
const CLOSE_MM: f64 = 5.0;

/// The air that is lung: what is left of bowel and airways is small beside it.
pub fn largest_components(tissues: &[Tissues], raster: Raster) -> Vec<Plane> {
    let aerated: Vec<Plane> = tissues.iter().map(|slice| slice.aerated.clone()).collect();
    let components = components_3d(&aerated);
    let largest = components.iter().map(Component::count).max().unwrap_or(0);
    let min_count = (largest / MAX_SIZE_RATIO).max((MIN_LUNG_MM2 / raster.pixel_area()) as usize);
    raster.paint_stack(tissues.len(), components.into_iter().filter(|component| component.count() >= min_count))
}

/// Adds bullae: gas that continues the lung of the next slice, away from the airways at the column `midline`.
///
/// Across a wide `gap` the stomach seems to continue the lung above it. Then only the lung below counts, if the slices
/// are known to run towards the head.
pub fn add_bullae(lungs: &mut [Plane], tissues: &mut [Tissues], midline: f64, gap: f64, runs_towards_head: bool) {
    let raster = lungs[0].raster;
    let reach = AIRWAYS_MM / raster.pixel[1];
    let columns = (midline - reach) as usize..raster.size[1].min((midline + reach) as usize + 1);
    let airway_band = raster.paint((0..raster.size[0]).map(|y| Run::new(y, columns.clone())));

    let is_close = gap <= CLOSE_MM;
    let upwards = (1..lungs.len()).map(|z| (z - 1, z)).filter(|_| is_close || runs_towards_head);
    let downwards = (1..lungs.len()).rev().map(|z| (z, z - 1)).filter(|_| is_close);
    for (from, to) in upwards.chain(downwards) {
        let clear_lung = lungs[from].without(&tissues[from].hazy);
        let slice = &mut tissues[to];
        let is_bulla = |gas: &Component| gas.fraction_in(&clear_lung) > 0.6 && gas.fraction_in(&airway_band) < 0.7;
        let bullae = slice.gas.filter_components(is_bulla);
        if !bullae.is_empty() {
            let with_lining = slice.lining.or(&bullae).filter_components(|part| part.count_in(&bullae) > 0);
            lungs[to] = lungs[to].or(&with_lining);
            slice.aerated = slice.aerated.or(&with_lining);
        }
    }
}
