//! A slice as seen from the middle of the chest. The heart and the great vessels lie before the lung, and disease at
//! the pleura lies behind it.

use std::array::from_fn;
use std::f64::consts::TAU;

use crate::plane::{Plane, Raster, Run};

const RAYS: usize = 360;
/// What lies behind this much lung is not mediastinum.
const COVER_MM: f64 = 8.0;
/// A rib further than this behind the lung lies behind the liver or the spleen.
const DEEPEST_MM: f64 = 60.0;
/// Half the number of rays that may slip between two ribs.
const BETWEEN_RIBS: usize = 22;

pub struct Rays {
    raster: Raster,
    /// In pixels.
    centre: [f64; 2],
    /// For each ray, the millimetres after which it has crossed some lung.
    covered: [f64; RAYS],
    /// For each ray, where it leaves the lung for good, and where it then meets the ribs if they are near.
    margins: [Option<[f64; 2]>; RAYS],
}

impl Rays {
    pub fn cast(centre: [f64; 2], lung: &Plane, bone: &Plane) -> Self {
        let raster = lung.raster;
        let step = raster.pixel[0].min(raster.pixel[1]).max(1.0);
        let (mut covered, mut exits, mut ribs) = ([f64::INFINITY; RAYS], [f64::INFINITY; RAYS], [f64::INFINITY; RAYS]);
        for ray in 0..RAYS {
            let (stride, mut crossed) = (ray_stride(ray, raster), 0.0);
            for distance in (0..).map(|steps| f64::from(steps) * step) {
                let Some([y, x]) = pixel_at(centre, stride, distance, raster) else { break };
                if lung.has(y, x) {
                    (crossed, exits[ray], ribs[ray]) = (crossed + step, distance, f64::INFINITY);
                    covered[ray] = if crossed >= COVER_MM { covered[ray].min(distance) } else { f64::INFINITY };
                } else if crossed > 0.0 && bone.has(y, x) {
                    ribs[ray] = ribs[ray].min(distance);
                }
            }
        }
        let wall = among_neighbours(&among_neighbours(&ribs, f64::min), f64::max);
        let margin = |ray: usize| {
            (covered[ray].is_finite() && wall[ray] - exits[ray] < DEEPEST_MM).then_some([exits[ray], wall[ray]])
        };
        Self { raster, centre, covered, margins: from_fn(margin) }
    }

    /// The pixels of `among` that lie behind lung.
    pub fn behind_lung(&self, among: &Plane) -> Plane {
        self.select(among, |ray, distance| distance > self.covered[ray])
    }

    /// The pixels that lie between the lung and the ribs.
    pub fn before_ribs(&self) -> Plane {
        let mut ends = self.raster.empty();
        for (ray, margin) in self.margins.iter().enumerate() {
            let pixels = margin
                .iter()
                .flatten()
                .filter_map(|&distance| pixel_at(self.centre, ray_stride(ray, self.raster), distance, self.raster));
            pixels.for_each(|[y, x]| ends.fill(Run::new(y, x..x + 1)));
        }
        let is_between =
            |ray: usize, distance| self.margins[ray].is_some_and(|ends| (ends[0]..ends[1]).contains(&distance));
        self.select(&ends.hull(), is_between)
    }

    fn select(&self, among: &Plane, test: impl Fn(usize, f64) -> bool) -> Plane {
        let pixel = among.raster.pixel;
        let passes = |y: usize, x: usize| {
            let [down, across] = [(y as f64 - self.centre[0]) * pixel[0], (x as f64 - self.centre[1]) * pixel[1]];
            let ray = (f64::from((down as f32).atan2(across as f32)) / TAU + 1.0) * RAYS as f64 + 0.5;
            test(ray as usize % RAYS, (down * down + across * across).sqrt())
        };
        let pixels = among.runs().into_iter().flat_map(|run| run.columns().map(move |x| (run.row(), x)));
        among.raster.paint(pixels.filter(|&(y, x)| passes(y, x)).map(|(y, x)| Run::new(y, x..x + 1)))
    }
}

/// The least or the greatest around each ray. One after the other, they cut off narrow peaks and keep slopes.
fn among_neighbours(values: &[f64; RAYS], choose: fn(f64, f64) -> f64) -> [f64; RAYS] {
    let around = |ray: usize| (0..=2 * BETWEEN_RIBS).map(move |offset| (ray + RAYS + offset - BETWEEN_RIBS) % RAYS);
    from_fn(|ray| around(ray).map(|other| values[other]).fold(values[ray], choose))
}

/// The rows and columns that a ray crosses in a millimetre.
fn ray_stride(ray: usize, raster: Raster) -> [f64; 2] {
    let (sin, cos) = (TAU * ray as f64 / RAYS as f64).sin_cos();
    [sin / raster.pixel[0], cos / raster.pixel[1]]
}

fn pixel_at(centre: [f64; 2], stride: [f64; 2], distance: f64, raster: Raster) -> Option<[usize; 2]> {
    let point = [0, 1].map(|axis| centre[axis] + 0.5 + distance * stride[axis]);
    (0..2).all(|axis| (0.0..raster.size[axis] as f64).contains(&point[axis])).then(|| point.map(|at| at as usize))
}
