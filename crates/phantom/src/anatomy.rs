use lungaug_core::Draws;

use crate::AIR;
use crate::space::{Ellipsoid, Point};

const FAT: f32 = -100.0;
const SOFT_TISSUE: f32 = 45.0;
const MARROW: f32 = 250.0;
const BONE: f32 = 700.0;
const TABLE: f32 = 150.0;

pub enum Tissue {
    /// 1 on the right and 2 on the left.
    Lung(u8),
    /// Anything else, in HU.
    Other(f32),
}

pub struct Anatomy {
    /// The inside of the ribs, which the rest is sized from.
    cage: Ellipsoid,
    /// How far the skin lies, in units of the cage.
    skin: f64,
    pub lungs: [Ellipsoid; 2],
    domes: [Ellipsoid; 2],
    heart: Ellipsoid,
    spine: Ellipsoid,
    aorta: Ellipsoid,
    rib_phase: f64,
}

impl Anatomy {
    pub fn draw(draws: &mut Draws) -> Self {
        let (depth, width) = (draws.within(76.0..96.0), draws.within(112.0..134.0));
        let (y, x) = (draws.within(-10.0..4.0), draws.within(-5.0..5.0));
        let length = draws.within(165.0..190.0);
        let lung = |side: f64| Ellipsoid {
            centre: [-40.0, y + 4.0, x + side * 0.56 * width],
            radii: [length, 1.02 * depth, 0.49 * width],
        };
        let mut dome = |side: f64| Ellipsoid {
            centre: [draws.within(-185.0..-165.0), y - 14.0, x + side * 0.5 * width],
            radii: [90.0, depth, 0.6 * width],
        };
        let domes = [dome(-1.0), dome(1.0)];
        Self {
            cage: Ellipsoid::column([y, x], [depth, width]),
            skin: draws.within(1.2..1.29),
            lungs: [lung(-1.0), lung(1.0)],
            domes,
            heart: Ellipsoid {
                centre: [-45.0, y - 0.34 * depth, x + draws.within(10.0..22.0)],
                radii: [70.0, draws.within(38.0..48.0), draws.within(46.0..58.0)],
            },
            spine: Ellipsoid::column([y + 0.74 * depth, x], [17.0, 19.0]),
            aorta: Ellipsoid::column([y + 0.42 * depth, x + 19.0], [12.0, 12.0]),
            rib_phase: draws.unit(),
        }
    }

    pub fn tissue(&self, point: Point) -> Tissue {
        let [z, y, x] = [0, 1, 2].map(|axis| point[axis] - self.cage.centre[axis]);
        let reach = self.cage.reach(point);
        let table_top = self.skin * self.cage.radii[1] + 8.0 - x * x / 1500.0;
        // Ribs slope down towards the front, so a slice cuts several.
        let is_rib = || (y.atan2(x.abs()) * 1.5 - z / 26.0 + self.rib_phase).rem_euclid(1.0) < 0.4;
        let airway = Ellipsoid::column([-6.0, ((25.0 - z) * 0.6).max(0.0)], [7.5, 7.5]);
        Tissue::Other(match () {
            () if reach > self.skin => {
                if (table_top..table_top + 4.0).contains(&y) && x.abs() < 160.0 {
                    TABLE
                } else {
                    AIR
                }
            }
            () if self.spine.holds(point) => {
                if self.spine.reach(point) > 0.85 {
                    BONE
                } else {
                    MARROW
                }
            }
            () if reach > 1.16 => FAT,
            () if (1.025..1.085).contains(&reach) && is_rib() => BONE,
            () if reach > 1.0 => SOFT_TISSUE,
            () if [&self.heart, &self.aorta, &self.domes[0], &self.domes[1]].iter().any(|organ| organ.holds(point)) => {
                SOFT_TISSUE
            }
            () if z > -5.0 && airway.holds([z, y, x.abs()]) => AIR,
            () if z > -5.0 && airway.reach([z, y, x.abs()]) < 1.45 => SOFT_TISSUE,
            () if self.lungs[usize::from(x > 0.0)].holds(point) => return Tissue::Lung(1 + u8::from(x > 0.0)),
            () => (FAT + SOFT_TISSUE) / 2.0,
        })
    }

    /// A random point in either lung.
    pub fn point_in_lung(&self, draws: &mut Draws) -> Point {
        loop {
            let point = [110.0, 100.0, 140.0].map(|most| draws.within(-most..most));
            if matches!(self.tissue(point), Tissue::Lung(_)) {
                return point;
            }
        }
    }
}
