//! Nodules, and large vessels that look exactly like them in any one slice.
//!
//! A nodule is a sphere. A vessel is the same sphere stretched along z, so both have the same cross-sections, and only
//! the neighbouring slices tell them apart.

use lungaug_core::Draws;

use crate::anatomy::{Anatomy, Tissue};
use crate::space::{Ellipsoid, Point};

const NODULES: usize = 12;
const VESSELS: usize = 10;
/// A vessel's length, as a multiple of its diameter.
const VESSEL_ELONGATION: f64 = 6.0;
/// The lung that is left between any two of them.
const GAP_MM: f64 = 6.0;
/// A chest that has no room for one more after this many attempts goes without it.
const MAX_ATTEMPTS: usize = 200;

/// One patient's nodules and large vessels.
#[derive(Default)]
pub struct Nodules {
    nodules: Vec<Ellipsoid>,
    vessels: Vec<Ellipsoid>,
}

impl Nodules {
    pub fn random(anatomy: &Anatomy, draws: &mut Draws) -> Self {
        let mut placed = Self::default();
        for _ in 0..VESSELS {
            let vessel = placed.find_room(VESSEL_ELONGATION, anatomy, draws);
            placed.vessels.extend(vessel);
        }
        for _ in 0..NODULES {
            let nodule = placed.find_room(1.0, anatomy, draws);
            placed.nodules.extend(nodule);
        }
        placed
    }

    fn all(&self) -> impl Iterator<Item = &Ellipsoid> {
        self.nodules.iter().chain(&self.vessels)
    }

    /// A spheroid whose widest cross-section lies in the lung, and that touches no other.
    fn find_room(&self, elongation: f64, anatomy: &Anatomy, draws: &mut Draws) -> Option<Ellipsoid> {
        let radius = draws.within(8.0..13.0);
        let radii = [elongation * radius, radius, radius];
        let has_room = |&Ellipsoid { centre: [z, y, x], .. }: &Ellipsoid| {
            let rim = [[z, y - radius, x], [z, y + radius, x], [z, y, x - radius], [z, y, x + radius]];
            let is_apart = |other: &Ellipsoid| {
                let [other_z, other_y, other_x] = other.centre;
                (z - other_z).abs() > radii[0] + other.radii[0] + GAP_MM
                    || (y - other_y).hypot(x - other_x) > radius + other.radii[1] + GAP_MM
            };
            rim.into_iter().all(|point| matches!(anatomy.tissue(point), Tissue::Lung(_))) && self.all().all(is_apart)
        };
        (0..MAX_ATTEMPTS).map(|_| Ellipsoid { centre: anatomy.point_in_lung(draws), radii }).find(has_room)
    }

    /// Whether a point lies in a nodule.
    pub fn is_nodule(&self, point: Point) -> bool {
        self.nodules.iter().any(|nodule| nodule.contains(point))
    }

    /// Whether a point lies in a nodule or in one of the vessels.
    pub fn is_solid(&self, point: Point) -> bool {
        self.all().any(|body| body.contains(point))
    }
}
