//! Adds to a slice's aerated lung what is too dense for a threshold: vessels, nodules and consolidation.

use super::rays::Rays;
use super::tissues::Tissues;
use crate::plane::{Component, Plane};

/// Half the width of a vessel or a septum that reaches the lung's edge.
const CRACK_MM: f64 = 3.0;
/// A hole of up to 25 mm across is a vessel or a nodule. A larger one may be the dome of the diaphragm.
const NODULE_MM2: f64 = 500.0;
/// Half of what lies between healthy lung and a rib, with the dents that ribs make.
const PLEURA_MM: f64 = 4.0;
/// The depth of lung that shows whether its border is sharp.
const BORDER_MM: f64 = 8.0;
/// A border is ragged if this fraction of that lung is airless streaks and nodules.
const RAGGED_FRACTION: f64 = 0.08;

/// What the other slices tell about one.
pub struct Surroundings<'a> {
    /// The row and the column of the middle of the chest.
    pub centre: [f64; 2],
    /// The bone of the nearby slices. Ribs slope, so together they close the cage.
    pub ribs: Plane,
    /// Where there is aerated lung both above and below, unless there are too few slices to tell.
    pub between_lung: Option<&'a Plane>,
}

/// A slice's lung with its dense disease.
pub struct Recovery {
    pub lung: Plane,
    /// The number of pixels that were added without air to outline them.
    pub recovered: usize,
    /// The number of pixels that were left out, and may be lung.
    pub unexplained: usize,
}

/// One aerated lung with its vessels and nodules.
pub fn with_vessels(side: &Plane) -> Plane {
    side.closed(CRACK_MM).with_holes_filled(NODULE_MM2)
}

/// Adds dense disease to the right and the left lung of a slice.
pub fn recover(sides: &[Plane; 2], tissues: &Tissues, surroundings: &Surroundings) -> Recovery {
    let aerated = sides[0].or(&sides[1]);
    let mut recovery = Recovery { lung: aerated.clone(), recovered: 0, unexplained: 0 };
    if aerated.is_empty() {
        return recovery;
    }
    let rays = Rays::cast(surroundings.centre, &aerated, &surroundings.ribs);
    for side in sides {
        let dents = side.convex_hull().without(&aerated).without(&tissues.bone);
        recovery.add_dents(side, &dents, &rays, surroundings.between_lung);
    }
    recovery.add_consolidation(&aerated, tissues, &rays);

    let mut lung = recovery.lung;
    if lung != aerated {
        let near_additions = lung.without(&aerated).dilated(BORDER_MM);
        lung = lung.or(&near_additions.and(&lung.closed(BORDER_MM))).with_holes_filled(NODULE_MM2);
    }
    let lung = lung.without(&tissues.padding);
    Recovery { recovered: lung.without(&aerated).count(), lung, unexplained: recovery.unexplained }
}

impl Recovery {
    /// Towards the ribs a lung is convex, so a dent there is disease, unless it is the diaphragm.
    fn add_dents(&mut self, side: &Plane, dents: &Plane, rays: &Rays, between_lung: Option<&Plane>) {
        let deep_dents = dents.opened(PLEURA_MM / 2.0);
        let behind_lung = rays.behind_lung(&deep_dents);
        let enclosed = side.with_holes_filled(f64::INFINITY);
        let is_disease = |dent: &Component| {
            let faces_mediastinum = dent.fraction_in(&behind_lung) < 0.8 && dent.fraction_in(&enclosed) < 1.0;
            if faces_mediastinum {
                false
            } else if dent.count() as f64 * side.raster.pixel_area() <= 2.0 * NODULE_MM2 {
                true
            } else if let Some(between_lung) = between_lung {
                // The diaphragm has no lung below it.
                dent.fraction_in(between_lung) > 0.25
            } else {
                self.unexplained += dent.count();
                false
            }
        };
        let disease = deep_dents.filter_components(is_disease);
        self.lung = self.lung.or(&disease.dilated(PLEURA_MM / 2.0).and(dents));
        if let Some(between_lung) = between_lung {
            self.lung = self.lung.or(&behind_lung.and(between_lung));
        }
    }

    /// Between lung and ribs, consolidation has a ragged border or holds air. Muscle and fluid end at a smooth pleura.
    fn add_consolidation(&mut self, aerated: &Plane, tissues: &Tissues, rays: &Rays) {
        let margin = rays.between_lung_and_ribs().without(&self.lung);
        let bronchograms = tissues.aerated.without(aerated);
        for pocket in margin.opened(PLEURA_MM).components() {
            let dense_fraction = pocket.fraction_in(&tissues.dense);
            if dense_fraction <= 0.5 {
                continue;
            }
            let neighbourhood = aerated.raster.paint(pocket.runs()).dilated(BORDER_MM);
            let border = neighbourhood.and(aerated);
            let is_ragged = border.without(&tissues.aerated).count() as f64 > RAGGED_FRACTION * border.count() as f64;
            if is_ragged || pocket.fraction_in(&bronchograms) > 0.005 {
                self.lung = self.lung.or(&neighbourhood.and(&margin));
            } else if dense_fraction > 0.85 {
                self.unexplained += pocket.count();
            }
        }
    }
}
