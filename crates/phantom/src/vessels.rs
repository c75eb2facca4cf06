//! A branching tree of vessels from each hilum.

use std::array::from_fn;

use lungaug_core::{Draws, Voxels};

use crate::anatomy::Anatomy;
use crate::space::{Grid, Point, length};

pub const BLOOD: f32 = 40.0;
const TRUNKS: usize = 14;
const THINNEST_MM: f64 = 0.55;

struct Vessel {
    start: Point,
    heading: Point,
    radius: f64,
}

/// The share of each voxel that is blood.
pub fn paint(anatomy: &Anatomy, grid: Grid, draws: &mut Draws) -> Voxels<'static, f32> {
    let mut blood = Voxels::filled(grid.shape, 0.0);
    let mut growing = Vec::new();
    for lung in anatomy.lungs.iter().cycle().take(2 * TRUNKS) {
        let heading =
            [draws.within(-1.5..1.5), draws.within(-1.0..1.0), lung.centre[2].signum() * draws.within(0.1..1.0)];
        let start = [draws.within(-25.0..25.0), lung.centre[1], lung.centre[2] * 0.4];
        growing.push(Vessel { start, heading, radius: draws.within(2.4..3.6) });
    }
    while let Some(Vessel { start, heading, radius }) = growing.pop() {
        let heading = heading.map(|part| part / length(heading));
        let span = (8.0 + 7.0 * radius) * draws.within(0.7..1.2);
        paint_tube(&mut blood, grid, start, heading, span, radius);
        for _ in 0..if radius > THINNEST_MM { 2 } else { 0 } {
            let start = from_fn(|axis| start[axis] + span * heading[axis]);
            growing.push(Vessel {
                start,
                heading: heading.map(|part| part + draws.within(-0.7..0.7)),
                radius: radius * 0.74,
            });
        }
    }
    blood
}

fn paint_tube(blood: &mut Voxels<f32>, grid: Grid, start: Point, heading: Point, span: f64, radius: f64) {
    let pixel = grid.spacing[2];
    let [along_z, along_y, along_x] = from_fn(|axis| {
        let end = start[axis] + span * heading[axis];
        grid.between(axis, start[axis].min(end) - radius - pixel, start[axis].max(end) + radius + pixel)
    });
    for (z, y) in along_z.flat_map(|z| along_y.clone().map(move |y| (z, y))) {
        for x in along_x.clone() {
            let point = grid.point([z, y, x]);
            let along = (0..3).map(|axis| (point[axis] - start[axis]) * heading[axis]).sum::<f64>().clamp(0.0, span);
            let distance = length(from_fn(|axis| point[axis] - start[axis] - along * heading[axis]));
            // A vessel thinner than a pixel fills only part of it.
            let share = ((radius - distance) / pixel + 0.5).clamp(0.0, (2.0 * radius / pixel).powi(2).min(1.0));
            let voxel = &mut blood.values_mut()[(z * grid.shape[1] + y) * grid.shape[2] + x];
            *voxel = voxel.max(share as f32);
        }
    }
}
