//! What one slice is made of, and which of its air may be lung.

use lungaug_core::{Voxels, filter};

use crate::plane::{Part, Plane, Raster};

/// Enough to quiet a sharp kernel or a low dose, and little enough to keep the wall of the trachea.
const SMOOTHING_MM: f64 = 0.6;

const PADDING_HU: f32 = -1000.0;
/// Free gas lies below this, and most of a lung above.
const GAS_HU: f32 = -900.0;
/// Even a thin wall between two air spaces rises above this.
const WALL_HU: f32 = -700.0;
pub const HAZE_HU: f32 = -600.0;
/// Ground glass lies below this, and fat with its noise above.
const TISSUE_HU: f32 = -300.0;
const SOFT_HU: std::ops::Range<f32> = -200.0..200.0;
/// Fluid and airless lung lie above this, and fat below.
const FLUID_HU: f32 = -15.0;

/// Half the thickness of a table's shell, a blanket or a lead. A chest wall is thicker.
const SHELL_MM: f64 = 2.5;
/// How far the blur of an edge reaches.
const EDGE_MM: f64 = 1.5;
/// A lung lies within this of several ribs. The diaphragm and their own walls keep stomach and bowel further off.
const AT_RIB_MM: f64 = 4.0;
const VESSEL_MM2: f64 = 100.0;
/// What is as dense as bone and smaller than this is contrast in a vessel, or noise.
const RIB_MM2: f64 = 25.0;

pub struct Tissues {
    /// Air in the body, without airways and bowel gas.
    pub aerated: Plane,
    /// The chambers of free gas: airways, bowel, and lung that emphysema has emptied.
    pub gas: Plane,
    /// The air between the gas and its walls.
    pub lining: Plane,
    /// What was not scanned.
    pub padding: Plane,
    /// All that is denser than healthy lung.
    pub hazy: Plane,
    /// All that is denser than fat.
    pub dense: Plane,
    pub bone: Plane,
    /// The pixels that are tissue, and those of them that are soft.
    pub counts: [usize; 2],
}

impl Tissues {
    pub fn of(values: &[f32], raster: Raster) -> Self {
        let ([height, width], [tall, wide]) = (raster.size, raster.pixel);
        let smooth =
            filter::gaussian(&Voxels::new([1, height, width], values), [0.0, SMOOTHING_MM / tall, SMOOTHING_MM / wide]);
        let above = |level: f32| raster.select(smooth.values(), |hu| hu > level);
        let (tissue, not_gas, hard) = (above(TISSUE_HU), above(GAS_HU), above(SOFT_HU.end));
        let bone = hard.keeping(|part| part.count() as f64 * raster.pixel_area() >= RIB_MM2);
        let (hazy, padding) = (above(HAZE_HU), padding(values, raster));

        let air = inside(&tissue, &padding, &not_gas.without(&hazy)).without(&tissue);
        let chambers = air.without(&above(WALL_HU)).opened(EDGE_MM);
        let gas = gas(&chambers, &not_gas, &bone);
        let lining = gas.grown(2.0 * EDGE_MM.max(tall).max(wide)).and(&air).without(&chambers);
        Self {
            aerated: air.without(&gas).without(&lining),
            gas,
            lining,
            padding,
            hazy,
            dense: above(FLUID_HU),
            counts: [tissue.count(), above(SOFT_HU.start).without(&hard).count()],
            bone,
        }
    }
}

/// What lies outside the scanner's field of view: one low value that reaches in from the corners.
fn padding(values: &[f32], raster: Raster) -> Plane {
    let level = values[0].min(values[values.len() - 1]).min(PADDING_HU);
    let low = raster.select(values, |hu| hu <= level);
    // Noise that was clipped to the same value is speckled.
    let solid = low.opened(SHELL_MM).keeping(|part| part.touches_edge(raster));
    low.and(&solid.grown(4.0 * SHELL_MM)).keeping(|part| part.share_in(&solid) > 0.8).or(&solid)
}

/// The spaces that the body encloses, and lungs that the field of view cuts open.
fn inside(tissue: &Plane, padding: &Plane, spongy: &Plane) -> Plane {
    let (raster, solids) = (tissue.raster, tissue.opened(SHELL_MM).parts());
    let largest = solids.iter().map(Part::count).max().unwrap_or(0);
    let body = raster.paint(solids.iter().filter(|solid| 5 * solid.count() >= largest).flat_map(Part::runs));
    let (rim, hull) = (padding.grown(raster.pixel[0].max(raster.pixel[1])), body.hull());
    body.or(padding).inverse().keeping(|space| {
        let is_enclosed = !space.touches_edge(raster) && space.count_in(&rim) == 0;
        // The room around a patient is mostly free air, and little of it lies between parts of the body.
        is_enclosed || space.share_in(spongy) + space.share_in(&hull) / 2.0 > 0.6
    })
}

/// The chambers that hold nothing but gas. Even emphysema has vessels and scraps of lung, or lines the ribs.
fn gas(chambers: &Plane, not_gas: &Plane, bone: &Plane) -> Plane {
    let (whole, raster) = (chambers.filled(VESSEL_MM2), chambers.raster);
    let pixel = raster.pixel[0].max(raster.pixel[1]);
    let cores = whole.shrunk(EDGE_MM.max(pixel));
    let (matter, vessels) = (cores.and(not_gas), whole.without(chambers));
    let lines_ribs = |chamber: &Part| {
        let near = raster.paint(chamber.runs()).grown(AT_RIB_MM + pixel).and(bone);
        !near.is_empty() && bone.parts().iter().filter(|rib| rib.count_in(&near) > 0).count() >= 3
    };
    whole.keeping(|chamber| {
        let [core, matter, vessels] = [&cores, &matter, &vessels].map(|plane| chamber.count_in(plane) as f64);
        matter < 0.3 * core && vessels < 0.005 * core && !lines_ribs(chamber)
    })
}
