//! The lung parenchyma: randomly placed lesions, and the texture of each class.

use std::array::from_fn;

use lungaug_core::Draws;
use noise::{NoiseFn, Simplex};

use crate::anatomy::Anatomy;
use crate::hu::AIR;
use crate::space::{Ellipsoid, Point};

const NORMAL: u8 = 1;
const GROUND_GLASS: u8 = 2;
const CONSOLIDATION: u8 = 3;
const RETICULAR: u8 = 4;
const EMPHYSEMA: u8 = 5;
const HONEYCOMBING: u8 = 6;
const DISEASE_LABELS: [u8; 5] = [GROUND_GLASS, CONSOLIDATION, RETICULAR, EMPHYSEMA, HONEYCOMBING];
const MIN_LESIONS: usize = 7;

pub struct Lesion {
    label: u8,
    extent: Ellipsoid,
    /// From 0 to 1.
    severity: f32,
}

/// The lung at one point, without its vessels.
pub struct Parenchyma {
    pub label: u8,
    pub hu: f32,
}

/// One patient's lesions and lung texture.
pub struct Disease {
    lesions: Vec<Lesion>,
    normal_hu: f32,
    simplex: Simplex,
    /// The seed of the Voronoi cells, which give the septa, cysts and bullae.
    voronoi_seed: u64,
}

impl Disease {
    pub fn random(anatomy: &Anatomy, draws: &mut Draws) -> Self {
        // The lesions cycle through the classes, so that every patient has all of them.
        let first_class = draws.below(DISEASE_LABELS.len());
        let lesion = |number: usize| Lesion {
            label: DISEASE_LABELS[(first_class + number) % DISEASE_LABELS.len()],
            extent: Ellipsoid {
                centre: anatomy.point_in_lung(draws),
                radii: [1.6, 1.0, 1.0].map(|elongation| elongation * draws.within(16.0..34.0)),
            },
            severity: draws.unit() as f32,
        };
        let lesions = (0..MIN_LESIONS + first_class).map(lesion).collect();
        Self::with_lesions(lesions, draws)
    }

    pub fn with_lesions(lesions: Vec<Lesion>, draws: &mut Draws) -> Self {
        Self {
            lesions,
            normal_hu: draws.within(-880.0..-800.0) as f32,
            simplex: Simplex::new(draws.key() as u32),
            voronoi_seed: draws.key(),
        }
    }

    /// The label and the HU of a point in the lung. Where lesions overlap, the first one counts.
    pub fn at(&self, point: Point) -> Parenchyma {
        // Gravity makes the back of the lung denser.
        let normal_hu = self.normal_hu + 0.25 * point[1] as f32 + 25.0 * self.smooth_noise(point, 7.0);
        for lesion in &self.lesions {
            let radius = lesion.extent.relative_radius(point);
            if radius >= 1.4 {
                continue;
            }
            // Noise makes the edge irregular, and the texture fades in from there.
            let depth = 1.0 + 0.4 * self.smooth_noise(point, 38.0) - radius as f32;
            if depth > 0.0 {
                let weight = (0.5 + depth * 8.0).min(1.0);
                let hu = normal_hu + weight * (self.lesion_hu(lesion, point, normal_hu) - normal_hu);
                return Parenchyma { label: lesion.label, hu };
            }
        }
        Parenchyma { label: NORMAL, hu: normal_hu }
    }

    fn lesion_hu(&self, lesion: &Lesion, point: Point, normal_hu: f32) -> f32 {
        let severity = lesion.severity;
        // 1 on the wall between two Voronoi cells, and 0 inside a cell.
        let wall = |cell_mm: f64, wall_mm: f64| {
            let [nearest, second_nearest] = self.voronoi_distances(point, cell_mm);
            (1.5 - (second_nearest - nearest) / wall_mm).clamp(0.0, 1.0) as f32
        };
        match lesion.label {
            GROUND_GLASS => normal_hu + 170.0 + 180.0 * severity + 70.0 * self.smooth_noise(point, 14.0),
            CONSOLIDATION => -90.0 + 120.0 * severity + 50.0 * self.smooth_noise(point, 10.0),
            RETICULAR => normal_hu + 60.0 + (280.0 + 160.0 * severity) * wall(11.0, 0.9),
            HONEYCOMBING => AIR + 30.0 + 850.0 * wall(7.5 + 2.5 * f64::from(severity), 1.1),
            EMPHYSEMA => {
                let [nearest, _] = self.voronoi_distances(point, 10.0);
                let is_in_bulla = nearest < 5.5 + 2.0 * f64::from(severity);
                if is_in_bulla { AIR + 12.0 } else { normal_hu - 30.0 }
            }
            label => unreachable!("no lesion has the label {label}"),
        }
    }

    /// Simplex noise within about ±1, with features of `size_mm`.
    fn smooth_noise(&self, point: Point, size_mm: f64) -> f32 {
        1.8 * self.simplex.get(point.map(|mm| mm / size_mm + 64.0)) as f32
    }

    /// Worley noise: the distances to the two nearest points of a jittered lattice with a pitch of `cell_mm`.
    fn voronoi_distances(&self, point: Point, cell_mm: f64) -> [f64; 2] {
        let own_cell = point.map(|mm| (mm / cell_mm).floor() as i64);
        let mut nearest = f64::INFINITY;
        let mut second_nearest = f64::INFINITY;
        for neighbour in 0..27 {
            let offset = [neighbour % 3 - 1, neighbour / 3 % 3 - 1, neighbour / 9 - 1];
            let centre = self.cell_centre(from_fn(|axis| own_cell[axis] + offset[axis]), cell_mm);
            let squared: f64 = (0..3).map(|axis| (centre[axis] - point[axis]).powi(2)).sum();
            second_nearest = second_nearest.min(squared.max(nearest));
            nearest = nearest.min(squared);
        }
        [nearest.sqrt(), second_nearest.sqrt()]
    }

    /// A cell's lattice point. Each axis is jittered by one byte of the cell's hash.
    fn cell_centre(&self, cell: [i64; 3], cell_mm: f64) -> Point {
        let mut hash = self.voronoi_seed;
        for index in cell {
            hash = (hash ^ index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31);
        }
        let bytes = hash.to_le_bytes();
        from_fn(|axis| (cell[axis] as f64 + 0.15 + 0.7 * f64::from(bytes[axis]) / 255.0) * cell_mm)
    }
}
