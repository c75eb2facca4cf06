//! Tells the right lung from the left.

use lungaug_core::Voxels;
use rayon::prelude::*;

use crate::axial::Axial;
use crate::plane::{Plane, Raster, Run};

/// How far from the middle of the body the mediastinum may lie.
const SHIFT_MM: f64 = 50.0;
/// What a step of the line between the lungs costs, beside 1 for crossing clear lung.
const ALONG_JUNCTION: f32 = 0.3;
const FOR_EACH_MM_ASIDE: f32 = 0.0005;

/// Where the lungs part.
pub enum Divide {
    /// Near this column.
    Near(usize),
    /// Nowhere: all is one lung, the right (0) or the left (1).
    OneLung(usize),
}

impl Divide {
    /// The column with the least lung near the middle of the body. The image need not be in HU.
    pub fn of(axial: &Axial, image: &Voxels<f32>, lungs: &[Plane]) -> Self {
        let raster = axial.raster;
        let profile = by_column(lungs.iter().flat_map(Plane::runs), raster);
        let middle = middle_of_body(axial, image, lungs);
        let valley = band(middle, raster).min_by_key(|&x| (profile[x], x.abs_diff(middle))).unwrap_or(middle);
        let (right, left) = profile.split_at(valley);
        let peaks = [right, left].map(|side| side.iter().copied().max().unwrap_or(0));
        if 4 * profile[valley] <= 3 * peaks[0].min(peaks[1]) {
            return Self::Near(valley);
        }
        Self::OneLung(usize::from(centre(&profile) > middle))
    }

    /// The right and the left part of a slice's lung. Where they touch, the cut follows `junction`.
    pub fn split(&self, lung: &Plane, junction: &Plane) -> [Plane; 2] {
        let raster = lung.raster;
        let right = match *self {
            Self::OneLung(0) => lung.clone(),
            Self::Near(column) if !lung.is_empty() => lung.and(
                &raster.paint(seam(lung, junction, column).into_iter().enumerate().map(|(y, x)| Run::new(y, 0..x))),
            ),
            _ => raster.empty(),
        };
        let left = lung.without(&right);
        [right, left]
    }
}

fn band(column: usize, raster: Raster) -> std::ops::Range<usize> {
    let reach = (SHIFT_MM / raster.pixel[1]) as usize;
    column.saturating_sub(reach)..raster.size[1].min(column + reach + 1)
}

/// How many pixels each column has.
fn by_column(runs: impl IntoIterator<Item = Run>, raster: Raster) -> Vec<usize> {
    let mut profile = vec![0; raster.size[1]];
    runs.into_iter().for_each(|run| profile[run.columns()].iter_mut().for_each(|count| *count += 1));
    profile
}

fn centre(profile: &[usize]) -> usize {
    profile.iter().enumerate().map(|(x, count)| x * count).sum::<usize>() / profile.iter().sum::<usize>().max(1)
}

/// The mean column of the lungs and of all that is brighter than the average, in some of the slices with lung.
fn middle_of_body(axial: &Axial, image: &Voxels<f32>, lungs: &[Plane]) -> usize {
    let body = |z: usize| {
        let slice = axial.slice(image, z);
        // A scanner's padding would pull the mean below the air.
        let sum: f64 = slice.values().iter().map(|&value| f64::from(value.max(-1024.0))).sum();
        let mean = (sum / slice.values().len() as f64) as f32;
        axial.raster.select(slice.values(), |value| value > mean).or(&lungs[z]).runs()
    };
    let slices: Vec<usize> = (0..lungs.len()).filter(|&z| !lungs[z].is_empty()).collect();
    let runs: Vec<Run> = slices.par_iter().step_by(slices.len() / 16 + 1).flat_map_iter(|&z| body(z)).collect();
    centre(&by_column(runs, axial.raster))
}

/// For each row, the column of the cheapest line from the front to the back.
fn seam(lung: &Plane, junction: &Plane, column: usize) -> Vec<usize> {
    let Raster { size: [height, _], pixel: [tall, wide] } = lung.raster;
    let (band, slope) = (band(column, lung.raster), (tall / wide).ceil() as usize);
    let around = |at: usize| at.saturating_sub(slope)..band.len().min(at + slope + 1);
    let mut costs = vec![0.0f32; (height + 1) * band.len()];
    for y in 0..height {
        let (before, row) = costs[y * band.len()..].split_at_mut(band.len());
        for (at, x) in band.clone().enumerate() {
            let crossing = match lung.has(y, x) {
                true if junction.has(y, x) => ALONG_JUNCTION,
                is_lung => f32::from(u8::from(is_lung)),
            };
            let aside = FOR_EACH_MM_ASIDE * wide as f32 * x.abs_diff(column) as f32;
            row[at] = before[around(at)].iter().fold(f32::MAX, |least, &cost| least.min(cost)) + crossing + aside;
        }
    }
    let (mut line, mut choices) = (vec![0; height], 0..band.len());
    for (x, row) in line.iter_mut().zip(costs.chunks(band.len()).skip(1)).rev() {
        let at = choices.min_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        (*x, choices) = (band.start + at, around(at));
    }
    line
}
