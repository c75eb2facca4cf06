//! Splits a lung mask into right and left, along the cheapest path from front to back through the mediastinum.

use std::ops::Range;

use lungaug_core::Voxels;
use rayon::prelude::*;

use crate::axial::Axial;
use crate::plane::{Plane, Raster, Run};

/// How far from the middle of the body the mediastinum may lie.
const MAX_SHIFT_MM: f64 = 50.0;
/// What a step of the path costs through clear lung, through the junction of two lungs, and for each millimetre that it
/// strays from the mediastinum's column.
const CLEAR_LUNG_COST: f32 = 1.0;
const JUNCTION_COST: f32 = 0.3;
const COST_PER_MM_ASIDE: f32 = 0.0005;
/// The middle of the body is taken from about this many slices.
const SAMPLED_SLICES: usize = 16;

/// Where the lungs part.
pub enum Divide {
    /// Near this column.
    Near(usize),
    OnlyRight,
    OnlyLeft,
}

impl Divide {
    /// The column with the least lung near the middle of the body. The image need not be in HU.
    pub fn of(axial: &Axial, image: &Voxels<f32>, lungs: &[Plane]) -> Self {
        let profile = column_counts(lungs.iter().flat_map(Plane::runs), axial.raster);
        let middle = middle_of_body(axial, image, lungs);
        let candidates = columns_around(middle, axial.raster);
        let valley = candidates.min_by_key(|&x| (profile[x], x.abs_diff(middle))).unwrap_or(middle);
        let peak = |side: &[usize]| side.iter().copied().max().unwrap_or(0);
        let lower_peak = peak(&profile[..valley]).min(peak(&profile[valley..]));
        if 4 * profile[valley] <= 3 * lower_peak {
            Self::Near(valley)
        } else if mean_column(&profile) > middle {
            Self::OnlyLeft
        } else {
            Self::OnlyRight
        }
    }

    /// The right and the left part of a slice's lung. Where they touch, the cut follows `junction`.
    pub fn split(&self, lung: &Plane, junction: &Plane) -> [Plane; 2] {
        let right = match *self {
            Self::OnlyRight => lung.clone(),
            Self::Near(column) if !lung.is_empty() => {
                let path = cheapest_path(lung, junction, column);
                lung.and(&lung.raster.paint(path.into_iter().enumerate().map(|(y, x)| Run::new(y, 0..x))))
            }
            _ => lung.raster.empty(),
        };
        let left = lung.without(&right);
        [right, left]
    }
}

/// The columns within [`MAX_SHIFT_MM`] of one.
fn columns_around(column: usize, raster: Raster) -> Range<usize> {
    let reach = (MAX_SHIFT_MM / raster.pixel[1]) as usize;
    column.saturating_sub(reach)..raster.size[1].min(column + reach + 1)
}

/// How many pixels each column has.
fn column_counts(runs: impl IntoIterator<Item = Run>, raster: Raster) -> Vec<usize> {
    let mut counts = vec![0; raster.size[1]];
    for run in runs {
        for count in &mut counts[run.columns()] {
            *count += 1;
        }
    }
    counts
}

fn mean_column(counts: &[usize]) -> usize {
    counts.iter().enumerate().map(|(x, count)| x * count).sum::<usize>() / counts.iter().sum::<usize>().max(1)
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
    let sampled = slices.par_iter().step_by(slices.len() / SAMPLED_SLICES + 1);
    let runs: Vec<Run> = sampled.flat_map_iter(|&z| body(z)).collect();
    mean_column(&column_counts(runs, axial.raster))
}

/// For each row, the column of the cheapest path from the front to the back near `column`, by dynamic programming.
fn cheapest_path(lung: &Plane, junction: &Plane, column: usize) -> Vec<usize> {
    let height = lung.raster.size[0];
    let [pixel_height, pixel_width] = lung.raster.pixel;
    let band = columns_around(column, lung.raster);
    // The path may run at up to 45 degrees.
    let max_step = (pixel_height / pixel_width).ceil() as usize;
    let reachable_from = |offset: usize| offset.saturating_sub(max_step)..band.len().min(offset + max_step + 1);

    // Row y + 1 holds the cost of the cheapest path to each column of the band in row y.
    let mut costs = vec![0.0f32; (height + 1) * band.len()];
    for y in 0..height {
        let (previous, row) = costs[y * band.len()..].split_at_mut(band.len());
        for (offset, x) in band.clone().enumerate() {
            let crossing = if !lung.contains(y, x) {
                0.0
            } else if junction.contains(y, x) {
                JUNCTION_COST
            } else {
                CLEAR_LUNG_COST
            };
            let aside = COST_PER_MM_ASIDE * pixel_width as f32 * x.abs_diff(column) as f32;
            let cheapest = previous[reachable_from(offset)].iter().fold(f32::MAX, |least, &cost| least.min(cost));
            row[offset] = cheapest + crossing + aside;
        }
    }

    let mut path = vec![0; height];
    let mut choices = 0..band.len();
    for (x, row) in path.iter_mut().zip(costs.chunks(band.len()).skip(1)).rev() {
        let offset = choices.min_by(|&a, &b| row[a].total_cmp(&row[b])).unwrap_or(0);
        *x = band.start + offset;
        choices = reachable_from(offset);
    }
    path
}
