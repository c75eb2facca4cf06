//! Adds to a slice's aerated lung what is too dense for a threshold: vessels, nodules, masses and consolidation.

use super::mediastinum::Mediastinum;
use super::rays::Rays;
use super::tissues::Tissues;
use crate::plane::{Component, Plane};

/// Half the width of a vessel or a septum that reaches the lung's edge.
const CRACK_MM: f64 = 3.0;
/// A hole of up to 25 mm across is a vessel or a nodule. A larger one may be the dome of the diaphragm.
const NODULE_MM2: f64 = 500.0;
/// Half of what lies between healthy lung and a rib, with the dents that ribs make.
pub const PLEURA_MM: f64 = 4.0;
/// The depth of lung that shows whether its border is sharp.
const BORDER_MM: f64 = 8.0;
/// A border is ragged if this fraction of that lung is airless streaks and nodules.
const RAGGED_FRACTION: f64 = 0.07;
/// Within this distance of the lung, at least this fraction of a consolidation is denser than fat.
const CONTACT_MM: f64 = 6.0;
const MIN_DENSE_AT_LUNG: f64 = 1.0 / 3.0;
/// A region lies inside the lung if this fraction of it has lung both above and below. The diaphragm has none below.
const MIN_BETWEEN_LUNG: f64 = 0.25;
/// A large mass has lung around this fraction of its outline, which the heart has not.
const MIN_ENCLOSED: f64 = 0.55;
/// An effusion is this much as dense as water. Its layer is this elongated, or larger than a tumour's necrosis.
const MIN_FLUID_FRACTION: f64 = 0.55;
const MIN_LAYER_ELONGATION: f64 = 1.7;
const MAX_NECROSIS_MM2: f64 = 2000.0;
/// A smaller pool may be a patch of consolidation.
const MIN_POOL_MM2: f64 = 200.0;

/// What the other slices tell about one.
pub struct Surroundings<'a> {
    /// The row and the column of the middle of the chest.
    pub centre: [f64; 2],
    /// The bone of the nearby slices. Ribs slope, so together they close the cage.
    pub ribs: Plane,
    /// The fluid of the slices that lie further off than a tumour reaches.
    pub distant_fluid: Plane,
    /// Where there is aerated lung both above and below, unless there are too few slices to tell.
    pub between_lung: Option<&'a Plane>,
    /// Where there is aerated lung below, if it is known which way that is.
    pub lung_below: Option<&'a Plane>,
    /// The lung with its indentations filled that are more tightly curved than the heart and the diaphragm.
    pub tightly_closed: &'a Plane,
    /// The same for wider ones, which may be either organ or a large mass.
    pub widely_closed: &'a Plane,
    /// Whether the slices are too far apart to show how an indentation is curved between them.
    pub has_gaps: bool,
}

/// A slice's lung with its dense disease.
pub struct Recovery {
    pub lung: Plane,
    /// What was left out, and may be lung.
    pub unexplained: Plane,
    /// What bulges into the lung with a ragged border, and may be a mass or an organ.
    pub suspected_masses: Plane,
}

/// One aerated lung with its vessels and nodules.
pub fn with_vessels(side: &Plane) -> Plane {
    side.closed(CRACK_MM).with_holes_filled(NODULE_MM2)
}

/// Adds dense disease to the right and the left lung of a slice.
pub fn recover(sides: &[Plane; 2], tissues: &Tissues, surroundings: &Surroundings) -> Recovery {
    let aerated = sides[0].or(&sides[1]);
    let mut recovery = Recovery {
        lung: aerated.clone(),
        unexplained: aerated.raster.empty(),
        suspected_masses: aerated.raster.empty(),
    };
    if aerated.is_empty() {
        return recovery;
    }
    let rays = Rays::cast(surroundings.centre, &aerated, &surroundings.ribs);
    let mediastinum = Mediastinum::between(sides, surroundings.centre[1]);
    for side in sides {
        let dents = side.convex_hull().without(&aerated).without(&tissues.bone);
        recovery.add_dents(side, &dents, &rays, &mediastinum, surroundings.between_lung);
    }
    recovery.add_consolidation(&aerated, tissues, &rays);
    recovery.add_masses(&aerated, tissues, &mediastinum, surroundings);

    if recovery.lung != aerated {
        let lung = &recovery.lung;
        let near_additions = lung.without(&aerated).dilated(BORDER_MM).without(&mediastinum.spine_and_aorta);
        recovery.lung = lung.or(&near_additions.and(&lung.closed(BORDER_MM)));
        recovery.remove_fluid(&aerated, tissues, &surroundings.distant_fluid);
        recovery.lung = recovery.lung.with_holes_filled(NODULE_MM2);
    }
    if let Some(lung_below) = surroundings.lung_below {
        recovery.remove_dome(tissues, lung_below, surroundings);
    }
    recovery.lung = recovery.lung.without(&tissues.padding);
    recovery
}

/// Whether the `lung` beside some dense tissue is streaked with it.
fn has_ragged_border(tissue: &Component, lung: &Plane, tissues: &Tissues) -> bool {
    let border = lung.raster.paint(tissue.runs()).dilated(BORDER_MM).and(lung);
    border.without(&tissues.aerated).count() as f64 > RAGGED_FRACTION * border.count() as f64
}

impl Recovery {
    /// Towards the ribs a lung is convex, so a dent there is disease, unless it is the diaphragm.
    fn add_dents(
        &mut self,
        side: &Plane,
        dents: &Plane,
        rays: &Rays,
        mediastinum: &Mediastinum,
        between_lung: Option<&Plane>,
    ) {
        let deep_dents = dents.opened(PLEURA_MM / 2.0);
        let behind_lung = rays.behind_lung(&deep_dents).without(&mediastinum.between_lungs);
        let enclosed = side.with_holes_filled(f64::INFINITY);
        let is_disease = |dent: &Component| {
            let faces_mediastinum = dent.fraction_in(&behind_lung) < 0.8 && dent.fraction_in(&enclosed) < 1.0;
            if faces_mediastinum {
                false
            } else if dent.count() as f64 * side.raster.pixel_area() <= 2.0 * NODULE_MM2 {
                true
            } else if let Some(between_lung) = between_lung {
                dent.fraction_in(between_lung) > MIN_BETWEEN_LUNG
            } else {
                self.unexplained = self.unexplained.or(&side.raster.paint(dent.runs()));
                false
            }
        };
        let disease = deep_dents.filter_components(is_disease);
        self.lung = self.lung.or(&disease.dilated(PLEURA_MM / 2.0).and(dents));
        if let Some(between_lung) = between_lung {
            self.lung = self.lung.or(&behind_lung.and(between_lung).without(&mediastinum.spine_and_aorta));
        }
    }

    /// Between lung and ribs, consolidation has a ragged border or holds air. Muscle and fluid end at a smooth pleura.
    fn add_consolidation(&mut self, aerated: &Plane, tissues: &Tissues, rays: &Rays) {
        let margin = rays.between_lung_and_ribs().without(&self.lung);
        let lung = self.lung.clone();
        let near_lung = lung.dilated(CONTACT_MM);
        let bronchograms = tissues.aerated.without(aerated);
        // A thick pocket is judged on its own too, since a strip of muscle beside it would smooth its border.
        for pocket in [PLEURA_MM, BORDER_MM].into_iter().flat_map(|radius| margin.opened(radius).components()) {
            let dense_fraction = pocket.fraction_in(&tissues.dense);
            if dense_fraction <= 0.5 {
                continue;
            }
            let pixels = aerated.raster.paint(pocket.runs());
            // Muscle between two ribs can have a ragged border on a sharp kernel, but fat parts it from the lung.
            let at_lung = pixels.and(&near_lung);
            let meets_lung = at_lung.and(&tissues.dense).count() as f64 > MIN_DENSE_AT_LUNG * at_lung.count() as f64;
            if meets_lung && has_ragged_border(&pocket, &lung, tissues) || pocket.fraction_in(&bronchograms) > 0.005 {
                self.lung = self.lung.or(&pixels.dilated(BORDER_MM).and(&margin));
            } else if dense_fraction > 0.85 {
                self.unexplained = self.unexplained.or(&pixels);
            }
        }
    }

    /// A mass against the heart or the diaphragm bulges into the lung with a tighter curve than they have.
    fn add_masses(&mut self, aerated: &Plane, tissues: &Tissues, mediastinum: &Mediastinum, around: &Surroundings) {
        let bulges_within = |closed: &Plane| {
            let bulges = closed.without(aerated).opened(PLEURA_MM);
            bulges.filter_components(|bulge| bulge.fraction_in(&tissues.dense) > 0.5)
        };
        let is_peripheral = |bulge: &Component| bulge.fraction_in(&mediastinum.hila) < 0.25;
        let is_mostly_enclosed = |bulge: &Component| {
            let pixels = aerated.raster.paint(bulge.runs());
            let rim = pixels.dilated(BORDER_MM).without(&pixels.dilated(PLEURA_MM));
            rim.and(aerated).count() as f64 > MIN_ENCLOSED * rim.count() as f64
        };
        let wide = bulges_within(around.widely_closed);
        let is_large_mass = |bulge: &Component| {
            !around.has_gaps && bulge.fraction_in(&mediastinum.between_lungs) < 0.3 && is_mostly_enclosed(bulge)
        };
        let large = wide.filter_components(is_large_mass).with_holes_filled(f64::INFINITY);
        let small = bulges_within(around.tightly_closed).filter_components(is_peripheral);
        self.lung = self.lung.or(&small.or(&large).without(&mediastinum.hila.and(&mediastinum.between_lungs)));
        let suspects = wide.without(&mediastinum.hila).opened(BORDER_MM);
        self.suspected_masses = suspects.filter_components(|bulge| has_ragged_border(bulge, aerated, tissues));
    }

    /// Takes an effusion out of the dense tissue that was added, with the blurred rim that it leaves.
    fn remove_fluid(&mut self, aerated: &Plane, tissues: &Tissues, distant_fluid: &Plane) {
        // What the lung encloses is not in the pleural space.
        let added = self.lung.without(&aerated.with_holes_filled(f64::INFINITY));
        // Free fluid forms a layer that runs far along the body. A compact, short pool is a tumour's necrotic centre.
        let pools = tissues.fluid.opened(PLEURA_MM);
        let area = |pool: &Component| pool.count() as f64 * added.raster.pixel_area();
        let is_long = |pool: &Component| pool.fraction_in(distant_fluid) > 0.4;
        let long_pools = pools.filter_components(|pool| is_long(pool) && area(pool) > MIN_POOL_MM2);
        let necrosis = pools.filter_components(|pool| {
            area(pool) < MAX_NECROSIS_MM2 && !is_long(pool) && pool.elongation() < MIN_LAYER_ELONGATION
        });
        let layers = tissues.fluid.without(&necrosis.dilated(PLEURA_MM));
        // Consolidation has patches as dense as water too, but few.
        let near_layers = layers.dilated(PLEURA_MM / 2.0);
        let flooded =
            added.opened(PLEURA_MM / 2.0).filter_components(|part| part.fraction_in(&near_layers) > MIN_FLUID_FRACTION);
        let effusion = layers.and(&flooded).or(&long_pools).dilated(PLEURA_MM);
        let solid = added.without(&effusion).opened(PLEURA_MM);
        self.lung = self.lung.without(&added.and(&effusion.dilated(BORDER_MM)).without(&solid));
        self.unexplained = self.unexplained.or(&flooded);
    }

    /// The top of the diaphragm shows as an island in the lung, with no lung below it.
    fn remove_dome(&mut self, tissues: &Tissues, lung_below: &Plane, surroundings: &Surroundings) {
        let islands = self.lung.without(&tissues.aerated).opened(PLEURA_MM);
        let near_edge = self.lung.inverse().dilated(PLEURA_MM);
        let dome = islands.filter_components(|island| {
            let may_be_mass = !surroundings.has_gaps && island.fraction_in(surroundings.tightly_closed) > 0.5;
            island.count_in(&near_edge) == 0 && island.fraction_in(lung_below) < MIN_BETWEEN_LUNG && !may_be_mass
        });
        self.lung = self.lung.without(&dome);
    }
}
