//! Lesions, and the texture of each class.

use std::array::from_fn;

use lungaug_core::Draws;
use noise::{NoiseFn, Simplex};

use crate::AIR;
use crate::anatomy::Anatomy;
use crate::space::{Ellipsoid, Point};

const NORMAL: u8 = 1;
const GROUND_GLASS: u8 = 2;
const CONSOLIDATION: u8 = 3;
const RETICULAR: u8 = 4;
const EMPHYSEMA: u8 = 5;
const HONEYCOMBING: u8 = 6;

struct Lesion {
    label: u8,
    extent: Ellipsoid,
    /// From 0 to 1.
    severity: f32,
}

pub struct Disease {
    lesions: Vec<Lesion>,
    lung_hu: f32,
    noise: Simplex,
    cells: u64,
}

impl Disease {
    pub fn draw(anatomy: &Anatomy, draws: &mut Draws) -> Self {
        let first = draws.below(5);
        let lesion = |number: usize| Lesion {
            label: GROUND_GLASS + ((first + number) % 5) as u8,
            extent: Ellipsoid {
                centre: anatomy.point_in_lung(draws),
                radii: [1.6, 1.0, 1.0].map(|long| long * draws.within(16.0..34.0)),
            },
            severity: draws.unit() as f32,
        };
        let lesions = (0..7 + first).map(lesion).collect();
        Self {
            lesions,
            lung_hu: draws.within(-880.0..-800.0) as f32,
            noise: Simplex::new(draws.key() as u32),
            cells: draws.key(),
        }
    }

    /// The label and the HU of a point in the lung.
    pub fn at(&self, point: Point) -> (u8, f32) {
        // Gravity makes the back of the lung denser.
        let normal = self.lung_hu + 0.25 * point[1] as f32 + 25.0 * self.wave(point, 7.0);
        let mut near = self.lesions.iter().filter(|lesion| lesion.extent.reach(point) < 1.4);
        let inside = near.find_map(|lesion| {
            let depth = 1.0 + 0.4 * self.wave(point, 38.0) - lesion.extent.reach(point) as f32;
            (depth > 0.0).then_some((lesion, (0.5 + depth * 8.0).min(1.0)))
        });
        inside.map_or((NORMAL, normal), |(lesion, share)| {
            (lesion.label, normal + share * (self.texture(lesion, point, normal) - normal))
        })
    }

    fn texture(&self, lesion: &Lesion, point: Point, normal: f32) -> f32 {
        let severity = lesion.severity;
        let wall = |cell_mm: f64, wall_mm: f64| {
            let [nearest, next] = self.cell_distances(point, cell_mm);
            (1.5 - (next - nearest) / wall_mm).clamp(0.0, 1.0) as f32
        };
        match lesion.label {
            GROUND_GLASS => normal + 170.0 + 180.0 * severity + 70.0 * self.wave(point, 14.0),
            CONSOLIDATION => -90.0 + 120.0 * severity + 50.0 * self.wave(point, 10.0),
            RETICULAR => normal + 60.0 + (280.0 + 160.0 * severity) * wall(11.0, 0.9),
            EMPHYSEMA if self.cell_distances(point, 10.0)[0] < 5.5 + 2.0 * f64::from(severity) => AIR + 12.0,
            HONEYCOMBING => AIR + 30.0 + 850.0 * wall(7.5 + 2.5 * f64::from(severity), 1.1),
            _ => normal - 30.0,
        }
    }

    /// Smooth noise within about ±1.
    fn wave(&self, point: Point, size_mm: f64) -> f32 {
        1.8 * self.noise.get(point.map(|mm| mm / size_mm + 64.0)) as f32
    }

    /// The distances to the two nearest centres of a jittered lattice of cells.
    fn cell_distances(&self, point: Point, cell_mm: f64) -> [f64; 2] {
        let mut squares = [f64::INFINITY; 2];
        for neighbour in 0..27 {
            let cell: [i64; 3] =
                from_fn(|axis| (point[axis] / cell_mm).floor() as i64 + neighbour / 3i64.pow(axis as u32) % 3 - 1);
            let hash = cell.iter().fold(self.cells, |hash, &index| {
                (hash ^ index as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31)
            });
            let centre = |axis: usize| {
                (cell[axis] as f64 + 0.15 + 0.7 * f64::from((hash >> (8 * axis)) as u8) / 255.0) * cell_mm
            };
            let square: f64 = (0..3).map(|axis| (centre(axis) - point[axis]).powi(2)).sum();
            squares = [squares[0].min(square), squares[1].min(square.max(squares[0]))];
        }
        squares.map(f64::sqrt)
    }
}
