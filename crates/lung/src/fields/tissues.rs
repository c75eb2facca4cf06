//! Thresholds one axial slice into tissues, and decides which of its air may be lung.

use lungaug_core::{Voxels, filter};

use crate::plane::{Component, Plane, Raster};

/// The sigma of the Gaussian: enough to quiet a sharp kernel or a low dose, and little enough to keep the wall of the trachea.
const SMOOTHING_MM: f64 = 0.6;

/// A scanner's padding lies at or below this.
const PADDING_HU: f32 = -1000.0;
/// Free gas lies below this, and most of a lung above.
const GAS_HU: f32 = -900.0;
/// Even a thin wall between two air spaces rises above this.
const WALL_HU: f32 = -700.0;
/// Healthy lung lies below this.
pub const HAZE_HU: f32 = -600.0;
/// Ground glass lies below this, and fat with its noise above.
const TISSUE_HU: f32 = -300.0;
const SOFT_HU: std::ops::Range<f32> = -200.0..200.0;
/// Fluid and airless lung lie above this, and fat below.
const FAT_HU: f32 = -15.0;
/// An effusion lies within this once smoothed. Tumour and airless lung are denser.
const FLUID_HU: std::ops::Range<f32> = -25.0..22.0;
/// The sigma of that smoothing.
const FLUID_SMOOTHING_MM: f64 = 1.5;

/// Half the thickness of a table's shell, a blanket or a lead. A chest wall is thicker.
const SHELL_MM: f64 = 2.5;
/// How far the blur of an edge reaches.
const EDGE_MM: f64 = 1.5;
/// A lung lies within this of several ribs. The diaphragm and their own walls keep stomach and bowel further off.
const AT_RIB_MM: f64 = 4.0;
/// A hole in an air space of up to this area is a vessel.
const VESSEL_MM2: f64 = 100.0;
/// What is as dense as bone and smaller than this is contrast in a vessel, or noise.
const RIB_MM2: f64 = 25.0;

/// The masks of one slice.
pub struct Tissues {
    /// Air in the body, without airways and bowel gas.
    pub aerated: Plane,
    /// The chambers of free gas: airways, bowel, and lung that emphysema has emptied.
    pub gas: Plane,
    /// The air between the gas and its walls.
    pub lining: Plane,
    /// The air around the body, and the padding.
    pub room: Plane,
    /// What was not scanned.
    pub padding: Plane,
    /// All that is denser than healthy lung.
    pub hazy: Plane,
    /// All that is denser than fat.
    pub dense: Plane,
    /// What is as dense as water over several millimetres.
    pub fluid: Plane,
    pub bone: Plane,
    /// The number of pixels that are denser than ground glass.
    pub tissue_pixels: usize,
    /// The number of those that are soft tissue.
    pub soft_tissue_pixels: usize,
}

impl Tissues {
    /// Those of an axial slice in HU.
    pub fn of(values: &[f32], raster: Raster) -> Self {
        let [height, width] = raster.size;
        let [pixel_height, pixel_width] = raster.pixel;
        let slice = Voxels::new([1, height, width], values);
        let smoothed = |sigma_mm: f64| filter::gaussian(&slice, [0.0, sigma_mm / pixel_height, sigma_mm / pixel_width]);
        let smooth = smoothed(SMOOTHING_MM);
        let above = |level: f32| raster.select(smooth.values(), |hu| hu > level);
        let not_gas = above(GAS_HU);
        let hazy = above(HAZE_HU);
        let tissue = above(TISSUE_HU);
        let hard = above(SOFT_HU.end);
        let bone = hard.filter_components(|part| part.count() as f64 * raster.pixel_area() >= RIB_MM2);
        let padding = padding(values, raster);

        let air = spaces_in_body(&tissue, &padding, &not_gas.without(&hazy)).without(&tissue);
        let chambers = air.without(&above(WALL_HU)).opened(EDGE_MM);
        let gas = free_gas(&chambers, &not_gas, &bone);
        let lining = gas.dilated(2.0 * EDGE_MM.max(raster.longest_pixel_side())).and(&air).without(&chambers);
        Self {
            aerated: air.without(&gas).without(&lining),
            room: tissue.or(&air).inverse(),
            gas,
            lining,
            padding,
            hazy,
            dense: above(FAT_HU),
            fluid: raster.select(smoothed(FLUID_SMOOTHING_MM).values(), |hu| FLUID_HU.contains(&hu)).opened(SHELL_MM),
            bone,
            tissue_pixels: tissue.count(),
            soft_tissue_pixels: above(SOFT_HU.start).without(&hard).count(),
        }
    }
}

/// What lies outside the scanner's field of view: one low value that reaches in from the corners.
fn padding(values: &[f32], raster: Raster) -> Plane {
    let level = values[0].min(values[values.len() - 1]).min(PADDING_HU);
    let low = raster.select(values, |hu| hu <= level);
    // Noise that was clipped to the same value is speckled.
    let solid = low.opened(SHELL_MM).filter_components(|part| part.touches_edge(raster));
    let near_solid = low.and(&solid.dilated(4.0 * SHELL_MM));
    near_solid.filter_components(|part| part.fraction_in(&solid) > 0.8).or(&solid)
}

/// The spaces that the body encloses, and lungs that the field of view cuts open. `lung_like` has healthy lung's HU.
fn spaces_in_body(tissue: &Plane, padding: &Plane, lung_like: &Plane) -> Plane {
    let raster = tissue.raster;
    let solids = tissue.opened(SHELL_MM).components();
    let largest = solids.iter().map(Component::count).max().unwrap_or(0);
    let body = raster.paint(solids.iter().filter(|solid| 5 * solid.count() >= largest).flat_map(Component::runs));
    let at_padding = padding.dilated(raster.longest_pixel_side());
    let hull = body.convex_hull();
    body.or(padding).inverse().filter_components(|space| {
        let is_enclosed = !space.touches_edge(raster) && space.count_in(&at_padding) == 0;
        // The room around a patient is mostly free air, and little of it lies between parts of the body.
        is_enclosed || space.fraction_in(lung_like) + space.fraction_in(&hull) / 2.0 > 0.6
    })
}

/// The chambers that hold nothing but gas. Even emphysema has vessels and scraps of lung, or lines the ribs.
fn free_gas(chambers: &Plane, not_gas: &Plane, bone: &Plane) -> Plane {
    let raster = chambers.raster;
    let pixel = raster.longest_pixel_side();
    let filled = chambers.with_holes_filled(VESSEL_MM2);
    let vessels = filled.without(chambers);
    let cores = filled.eroded(EDGE_MM.max(pixel));
    let parenchyma = cores.and(not_gas);
    let lines_ribs = |chamber: &Component| {
        let near_bone = raster.paint(chamber.runs()).dilated(AT_RIB_MM + pixel).and(bone);
        !near_bone.is_empty() && bone.components().iter().filter(|rib| rib.count_in(&near_bone) > 0).count() >= 3
    };
    filled.filter_components(|chamber| {
        let count_in = |plane: &Plane| chamber.count_in(plane) as f64;
        let core = count_in(&cores);
        count_in(&parenchyma) < 0.3 * core && count_in(&vessels) < 0.005 * core && !lines_ribs(chamber)
    })
}
