//! Decides which air is lung, from the whole stack of slices.

use super::mediastinum::band;
use super::tissues::Tissues;
use crate::plane::{Component, Plane, Raster, components_3d};

/// A component of air is no lung if its slices have less area than this together, or if it is this many times smaller
/// than the largest.
const MIN_LUNG_MM2: f64 = 150.0;
const MAX_SIZE_RATIO: usize = 30;
/// The trachea and the main bronchi lie within this of the midline.
const AIRWAYS_MM: f64 = 35.0;
/// The bases of the lungs reach this near to the chest wall, or to the spine.
const AT_WALL_MM: f64 = 20.0;
const AT_SPINE_MM: f64 = 10.0;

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
/// Across gaps the stomach seems to continue the lung above it. Then only the lung below counts, if the slices are
/// known to run towards the head. Returns the number of pixels of gas that were left out for that reason.
pub fn add_bullae(
    lungs: &mut [Plane],
    tissues: &mut [Tissues],
    midline: f64,
    has_gaps: bool,
    runs_towards_head: bool,
) -> usize {
    let airway_band = band(lungs[0].raster, midline, AIRWAYS_MM);
    let upwards = (1..lungs.len()).map(|z| (z - 1, z));
    let downwards = (1..lungs.len()).rev().map(|z| (z, z - 1));
    let mut undecided = 0;
    for (from, to) in upwards.chain(downwards) {
        let clear_lung = lungs[from].without(&tissues[from].hazy);
        let slice = &mut tissues[to];
        let is_bulla = |gas: &Component| gas.fraction_in(&clear_lung) > 0.6 && gas.fraction_in(&airway_band) < 0.7;
        let bullae = slice.gas.filter_components(is_bulla);
        let may_be_stomach = has_gaps && (to < from || !runs_towards_head);
        if may_be_stomach {
            undecided += bullae.without(&lungs[to]).count();
        } else if !bullae.is_empty() {
            let with_lining = slice.lining.or(&bullae).filter_components(|part| part.count_in(&bullae) > 0);
            lungs[to] = lungs[to].or(&with_lining);
            slice.aerated = slice.aerated.or(&with_lining);
        }
    }
    undecided
}

/// Removes the stomach, whose food has the texture of lung and which seems to join the lung across a gap. It lies deep
/// in the body, with no lung below it. The slices must run towards the head. Returns the number of pixels removed.
pub fn remove_stomach(lungs: &mut [Plane], tissues: &[Tissues]) -> usize {
    let deep = Plane::union(&*lungs).convex_hull().eroded(AT_WALL_MM);
    let mut removed = 0;
    for z in 1..lungs.len() {
        let near_bone = tissues[z].bone.dilated(AT_SPINE_MM);
        let stomach = lungs[z].filter_components(|air| {
            air.fraction_in(&deep) == 1.0 && air.count_in(&near_bone) == 0 && air.fraction_in(&lungs[z - 1]) < 0.25
        });
        removed += stomach.count();
        lungs[z] = lungs[z].without(&stomach);
    }
    removed
}
