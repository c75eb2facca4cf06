//! The pulmonary vessels: binary trees of straight segments that grow from each hilum.

use std::array::from_fn;

use lungaug_core::{Draws, Voxels};

use crate::anatomy::Anatomy;
use crate::space::{Grid, Point, norm};

const TREES_PER_LUNG: usize = 14;
/// A vessel of this radius or less has no branches.
const TERMINAL_RADIUS_MM: f64 = 0.55;

/// One straight segment.
struct Vessel {
    start: Point,
    direction: Point,
    radius: f64,
}

/// The fraction of each voxel that is blood.
pub fn blood_fraction(anatomy: &Anatomy, grid: Grid, draws: &mut Draws) -> Voxels<'static, f32> {
    let mut pending = Vec::new();
    for lung in anatomy.lungs.iter().cycle().take(2 * TREES_PER_LUNG) {
        let [_, lung_y, lung_x] = lung.centre;
        let outwards = lung_x.signum();
        let direction = [draws.within(-1.5..1.5), draws.within(-1.0..1.0), outwards * draws.within(0.1..1.0)];
        let hilum = [draws.within(-25.0..25.0), lung_y, lung_x * 0.4];
        pending.push(Vessel { start: hilum, direction, radius: draws.within(2.4..3.6) });
    }

    let mut blood = Voxels::filled(grid.shape, 0.0);
    while let Some(mut vessel) = pending.pop() {
        let direction_norm = norm(vessel.direction);
        vessel.direction = vessel.direction.map(|component| component / direction_norm);
        let length = (8.0 + 7.0 * vessel.radius) * draws.within(0.7..1.2);
        vessel.rasterise(length, grid, &mut blood);
        if vessel.radius > TERMINAL_RADIUS_MM {
            for _ in 0..2 {
                pending.push(Vessel {
                    start: vessel.end(length),
                    direction: vessel.direction.map(|component| component + draws.within(-0.7..0.7)),
                    radius: vessel.radius * 0.74,
                });
            }
        }
    }
    blood
}

impl Vessel {
    fn end(&self, length: f64) -> Point {
        from_fn(|axis| self.start[axis] + length * self.direction[axis])
    }

    /// Draws the segment into `blood` with anti-aliased edges. Its direction must be a unit vector.
    fn rasterise(&self, length: f64, grid: Grid, blood: &mut Voxels<f32>) {
        let Self { start, direction, radius } = *self;
        let end = self.end(length);
        let pixel_mm = grid.spacing[2];
        let [z_range, y_range, x_range] = from_fn(|axis| {
            let low = start[axis].min(end[axis]) - radius - pixel_mm;
            let high = start[axis].max(end[axis]) + radius + pixel_mm;
            grid.indices_between(axis, low, high)
        });
        // Partial volume: a vessel thinner than a pixel fills only part of it.
        let max_fraction = (2.0 * radius / pixel_mm).powi(2).min(1.0);
        for z in z_range {
            for y in y_range.clone() {
                for x in x_range.clone() {
                    let point = grid.point([z, y, x]);
                    let offset: Point = from_fn(|axis| point[axis] - start[axis]);
                    let along = (0..3).map(|axis| offset[axis] * direction[axis]).sum::<f64>().clamp(0.0, length);
                    let distance = norm(from_fn(|axis| offset[axis] - along * direction[axis]));
                    let fraction = ((radius - distance) / pixel_mm + 0.5).clamp(0.0, max_fraction);
                    let voxel = &mut blood.values_mut()[(z * grid.shape[1] + y) * grid.shape[2] + x];
                    *voxel = voxel.max(fraction as f32);
                }
            }
        }
    }
}
