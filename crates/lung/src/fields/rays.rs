//! Casts rays from the middle of the chest across a slice. Along a ray, the heart and the great vessels come before the
//! lung, and disease at the pleura comes behind it.

use std::array::from_fn;
use std::f64::consts::TAU;
use std::ops::Range;

use crate::plane::{Plane, Raster, Run};

const RAYS: usize = 360;
/// What lies behind this much lung is not mediastinum.
const COVER_MM: f64 = 8.0;
/// A rib further than this behind the lung lies behind the liver or the spleen.
const MAX_MARGIN_MM: f64 = 60.0;
/// Half the number of rays that may pass between two ribs.
const BETWEEN_RIBS: usize = 22;

pub struct Rays {
    raster: Raster,
    /// The row and the column that they start from.
    centre: [f64; 2],
    /// For each ray, the millimetres after which it has crossed [`COVER_MM`] of lung.
    covered: [f64; RAYS],
    /// For each ray, the millimetres from where it last leaves the lung to the ribs, if they are near.
    margins: [Option<Range<f64>>; RAYS],
}

/// The distances along one ray, in millimetres. Each is infinite if the ray never gets there.
struct Trace {
    covered: f64,
    lung_exit: f64,
    rib: f64,
}

impl Rays {
    pub fn cast(centre: [f64; 2], lung: &Plane, bone: &Plane) -> Self {
        let traces: [Trace; RAYS] = from_fn(|ray| trace(ray, centre, lung, bone));
        // A morphological opening over the angle bridges the gaps between ribs, and keeps the wall's slope.
        let ribs = traces.each_ref().map(|trace| trace.rib);
        let wall = filter_over_neighbours(&filter_over_neighbours(&ribs, f64::min), f64::max);
        let margin = |ray: usize| {
            let Trace { covered, lung_exit, .. } = traces[ray];
            (covered.is_finite() && wall[ray] - lung_exit < MAX_MARGIN_MM).then_some(lung_exit..wall[ray])
        };
        Self { raster: lung.raster, centre, margins: from_fn(margin), covered: traces.map(|trace| trace.covered) }
    }

    /// The pixels of `among` that lie behind lung.
    pub fn behind_lung(&self, among: &Plane) -> Plane {
        self.select(among, |ray, distance| distance > self.covered[ray])
    }

    /// The pixels that lie between the lung and the ribs.
    pub fn between_lung_and_ribs(&self) -> Plane {
        let mut ends = self.raster.empty();
        for (ray, margin) in self.margins.iter().enumerate() {
            let Some(margin) = margin else { continue };
            for distance in [margin.start, margin.end] {
                if let Some([y, x]) = pixel_at(self.centre, pixels_per_mm(ray, self.raster), distance, self.raster) {
                    ends.fill(Run::new(y, x..x + 1));
                }
            }
        }
        let is_in_margin =
            |ray: usize, distance: f64| self.margins[ray].as_ref().is_some_and(|margin| margin.contains(&distance));
        self.select(&ends.convex_hull(), is_in_margin)
    }

    /// The pixels of `among` that pass `test`, which takes the nearest ray and the distance along it.
    fn select(&self, among: &Plane, test: impl Fn(usize, f64) -> bool) -> Plane {
        let [pixel_height, pixel_width] = among.raster.pixel;
        let passes = |y: usize, x: usize| {
            let dy = (y as f64 - self.centre[0]) * pixel_height;
            let dx = (x as f64 - self.centre[1]) * pixel_width;
            let revolutions = f64::from((dy as f32).atan2(dx as f32)) / TAU;
            let ray = ((revolutions + 1.0) * RAYS as f64 + 0.5) as usize % RAYS;
            test(ray, (dy * dy + dx * dx).sqrt())
        };
        let pixels = among.runs().into_iter().flat_map(|run| run.columns().map(move |x| (run.row(), x)));
        among.raster.paint(pixels.filter(|&(y, x)| passes(y, x)).map(|(y, x)| Run::new(y, x..x + 1)))
    }
}

/// Follows one ray to the edge of the slice.
fn trace(ray: usize, centre: [f64; 2], lung: &Plane, bone: &Plane) -> Trace {
    let raster = lung.raster;
    let step = raster.pixel[0].min(raster.pixel[1]).max(1.0);
    let direction = pixels_per_mm(ray, raster);
    let mut trace = Trace { covered: f64::INFINITY, lung_exit: f64::INFINITY, rib: f64::INFINITY };
    let mut lung_crossed = 0.0;
    for distance in (0..).map(|steps| f64::from(steps) * step) {
        let Some([y, x]) = pixel_at(centre, direction, distance, raster) else { break };
        if lung.contains(y, x) {
            lung_crossed += step;
            trace.lung_exit = distance;
            trace.rib = f64::INFINITY;
            if lung_crossed >= COVER_MM {
                trace.covered = trace.covered.min(distance);
            }
        } else if lung_crossed > 0.0 && bone.contains(y, x) {
            trace.rib = trace.rib.min(distance);
        }
    }
    trace
}

/// The minimum or the maximum of the rays around each ray.
fn filter_over_neighbours(values: &[f64; RAYS], choose: fn(f64, f64) -> f64) -> [f64; RAYS] {
    let around = |ray: usize| (0..=2 * BETWEEN_RIBS).map(move |offset| (ray + RAYS + offset - BETWEEN_RIBS) % RAYS);
    from_fn(|ray| around(ray).map(|other| values[other]).fold(values[ray], choose))
}

/// The rows and columns that a ray crosses in a millimetre.
fn pixels_per_mm(ray: usize, raster: Raster) -> [f64; 2] {
    let (sin, cos) = (TAU * ray as f64 / RAYS as f64).sin_cos();
    [sin / raster.pixel[0], cos / raster.pixel[1]]
}

/// The pixel at `distance` millimetres along a ray, unless that is outside the slice.
fn pixel_at(centre: [f64; 2], pixels_per_mm: [f64; 2], distance: f64, raster: Raster) -> Option<[usize; 2]> {
    let point = [0, 1].map(|axis| centre[axis] + 0.5 + distance * pixels_per_mm[axis]);
    let is_inside = (0..2).all(|axis| (0.0..raster.size[axis] as f64).contains(&point[axis]));
    is_inside.then(|| point.map(|coordinate| coordinate as usize))
}
