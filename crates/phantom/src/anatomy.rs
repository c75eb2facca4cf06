//! The healthy chest, built from ellipsoids: body wall, ribs, spine, heart, aorta, airways, diaphragm and lungs.

use lungaug_core::Draws;

use crate::hu::{AIR, BONE, FAT, MARROW, SOFT_TISSUE, TABLE};
use crate::space::{Ellipsoid, Point};

const RIGHT_LUNG: u8 = 1;
const LEFT_LUNG: u8 = 2;

/// What lies at a point.
pub enum Tissue {
    /// Lung, with its value in the lung mask: 1 on the right and 2 on the left.
    Lung(u8),
    /// Fluid in the pleural space.
    Effusion,
    /// Anything else, with its attenuation in HU.
    Other(f32),
}

/// One patient's organs. Each pair has the right one first.
pub struct Anatomy {
    /// The inside of the rib cage, which the other parts are sized from.
    cage: Ellipsoid,
    /// The radius of the skin, as a multiple of the cage's.
    skin_radius: f64,
    pub lungs: [Ellipsoid; 2],
    diaphragm: [Ellipsoid; 2],
    heart: Ellipsoid,
    spine: Ellipsoid,
    aorta: Ellipsoid,
    /// Shifts the ribs along z, as a fraction of the distance between two.
    rib_phase: f64,
    /// For each side, the y behind which fluid has pushed the lung aside.
    fluid_level: [f64; 2],
}

impl Anatomy {
    pub fn random(draws: &mut Draws) -> Self {
        let half_depth = draws.within(76.0..96.0);
        let half_width = draws.within(112.0..134.0);
        let centre_y = draws.within(-10.0..4.0);
        let centre_x = draws.within(-5.0..5.0);
        let lung_half_length = draws.within(165.0..190.0);

        // `side` is -1 on the patient's right and 1 on the left.
        let lung = |side: f64| Ellipsoid {
            centre: [-40.0, centre_y + 4.0, centre_x + side * 0.56 * half_width],
            radii: [lung_half_length, 1.02 * half_depth, 0.49 * half_width],
        };
        let mut dome = |side: f64| Ellipsoid {
            centre: [draws.within(-185.0..-165.0), centre_y - 14.0, centre_x + side * 0.5 * half_width],
            radii: [90.0, half_depth, 0.6 * half_width],
        };
        let diaphragm = [dome(-1.0), dome(1.0)];
        Self {
            cage: Ellipsoid::cylinder([centre_y, centre_x], [half_depth, half_width]),
            skin_radius: draws.within(1.2..1.29),
            lungs: [lung(-1.0), lung(1.0)],
            diaphragm,
            heart: Ellipsoid {
                centre: [-45.0, centre_y - 0.34 * half_depth, centre_x + draws.within(10.0..22.0)],
                radii: [70.0, draws.within(38.0..48.0), draws.within(46.0..58.0)],
            },
            spine: Ellipsoid::cylinder([centre_y + 0.74 * half_depth, centre_x], [17.0, 19.0]),
            aorta: Ellipsoid::cylinder([centre_y + 0.42 * half_depth, centre_x + 19.0], [12.0, 12.0]),
            rib_phase: draws.unit(),
            fluid_level: [f64::INFINITY; 2],
        }
    }

    /// Fills the back of one side, 0 for the right, with fluid of this depth.
    pub fn add_effusion(&mut self, side: usize, depth_mm: f64) {
        self.fluid_level[side] = self.cage.centre[1] + self.cage.radii[1] - depth_mm;
    }

    pub fn tissue(&self, point: Point) -> Tissue {
        let radius = self.cage.relative_radius(point);
        if radius > self.skin_radius {
            Tissue::Other(self.outside_body(point))
        } else if self.spine.contains(point) {
            let is_cortex = self.spine.relative_radius(point) > 0.85;
            Tissue::Other(if is_cortex { BONE } else { MARROW })
        } else if radius > 1.0 {
            Tissue::Other(self.chest_wall(point, radius))
        } else {
            self.inside_cage(point)
        }
    }

    /// A point's offset from the cage's centre.
    fn offset(&self, point: Point) -> Point {
        [0, 1, 2].map(|axis| point[axis] - self.cage.centre[axis])
    }

    /// The HU of air, or of the curved table under the patient.
    fn outside_body(&self, point: Point) -> f32 {
        let [_, y, x] = self.offset(point);
        let table_top = self.skin_radius * self.cage.radii[1] + 8.0 - x * x / 1500.0;
        let is_table = (table_top..table_top + 4.0).contains(&y) && x.abs() < 160.0;
        if is_table { TABLE } else { AIR }
    }

    /// The HU between the cage and the skin, at `radius` times the cage's radius.
    fn chest_wall(&self, point: Point, radius: f64) -> f32 {
        let [z, y, x] = self.offset(point);
        // Ribs slope down towards the front, so a slice cuts several.
        let is_rib = || (y.atan2(x.abs()) * 1.5 - z / 26.0 + self.rib_phase).rem_euclid(1.0) < 0.4;
        if radius > 1.16 {
            FAT
        } else if (1.025..1.085).contains(&radius) && is_rib() {
            BONE
        } else {
            SOFT_TISSUE
        }
    }

    fn inside_cage(&self, point: Point) -> Tissue {
        let organs = [&self.heart, &self.aorta, &self.diaphragm[0], &self.diaphragm[1]];
        if organs.iter().any(|organ| organ.contains(point)) {
            return Tissue::Other(SOFT_TISSUE);
        }
        let [z, y, x] = self.offset(point);
        if z > -5.0 {
            // The trachea divides at z = 25 into two bronchi, which mirror each other.
            let airway = Ellipsoid::cylinder([-6.0, ((25.0 - z) * 0.6).max(0.0)], [7.5, 7.5]);
            let radius = airway.relative_radius([z, y, x.abs()]);
            if radius < 1.45 {
                return Tissue::Other(if radius < 1.0 { AIR } else { SOFT_TISSUE });
            }
        }
        let is_left = x > 0.0;
        if self.lungs[usize::from(is_left)].contains(point) {
            let is_fluid = point[1] > self.fluid_level[usize::from(is_left)];
            if is_fluid { Tissue::Effusion } else { Tissue::Lung(if is_left { LEFT_LUNG } else { RIGHT_LUNG }) }
        } else {
            let mediastinum = (FAT + SOFT_TISSUE) / 2.0;
            Tissue::Other(mediastinum)
        }
    }

    /// A random point in either lung, by rejection sampling.
    pub fn point_in_lung(&self, draws: &mut Draws) -> Point {
        loop {
            let point = [110.0, 100.0, 140.0].map(|limit| draws.within(-limit..limit));
            if matches!(self.tissue(point), Tissue::Lung(_)) {
                return point;
            }
        }
    }
}
