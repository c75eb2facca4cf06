//! Morphology through a stack of slices.

use rayon::prelude::*;

use super::{Plane, Raster, Run};

/// A closing by a large ball is computed on a grid of about this spacing.
const COARSE_MM: f64 = 4.0;
const MIN_DISC_GAP_MM: f64 = 2.0;

/// The closing of a stack by a ball of `radius`, to within about [`COARSE_MM`]. Its slices are `gap` apart.
pub fn closed_by_ball(planes: &[Plane], gap: f64, radius: f64) -> Vec<Plane> {
    let grid = CoarseGrid::new(planes[0].raster, radius);
    let slice_step = step_for(gap);
    let coarse_gap = gap * slice_step as f64;
    let empty_ends = vec![grid.coarse.empty(); (radius / coarse_gap) as usize + 1];
    let sampled: Vec<Plane> = planes.par_iter().step_by(slice_step).map(|plane| grid.sample(plane)).collect();
    let padded = [&empty_ends[..], &sampled, &empty_ends].concat();

    let outside: Vec<Plane> = dilated_by_ball(&padded, coarse_gap, radius).iter().map(Plane::inverse).collect();
    let reached = dilated_by_ball(&outside, coarse_gap, radius);
    let nearest_coarse_slice = |z: usize| empty_ends.len() + (z + slice_step / 2) / slice_step;
    (0..planes.len()).into_par_iter().map(|z| grid.enlarge(&reached[nearest_coarse_slice(z)].inverse())).collect()
}

/// Dilation by a ball of `radius`. Of very thin slices, only one every [`MIN_DISC_GAP_MM`] adds its disc.
pub fn dilated_by_ball(planes: &[Plane], gap: f64, radius: f64) -> Vec<Plane> {
    let distances =
        (1..=((radius / gap) as usize).min(planes.len())).rev().step_by((MIN_DISC_GAP_MM / gap).ceil() as usize);
    let dilate = |z: usize| {
        let at_distance = |slices_away: usize| {
            let below = &planes[z.saturating_sub(slices_away)];
            let above = &planes[(z + slices_away).min(planes.len() - 1)];
            below.or(above).dilated((radius.powi(2) - (slices_away as f64 * gap).powi(2)).max(0.0).sqrt())
        };
        distances.clone().map(at_distance).fold(at_distance(0), |union, disc| union.or(&disc))
    };
    (0..planes.len()).into_par_iter().map(dilate).collect()
}

/// The pixels that are set in more than half of `planes`.
pub fn majority(planes: &[Plane]) -> Plane {
    // Entry n holds the pixels that have been set more than n times so far.
    let mut more_than = vec![planes[0].raster.empty(); planes.len() / 2 + 1];
    for plane in planes {
        for count in (1..more_than.len()).rev() {
            more_than[count] = more_than[count].or(&more_than[count - 1].and(plane));
        }
        more_than[0] = more_than[0].or(plane);
    }
    more_than.swap_remove(planes.len() / 2)
}

fn step_for(spacing: f64) -> usize {
    ((COARSE_MM / spacing).round() as usize).max(1)
}

/// A subsampled grid with an empty margin, so that the image's edge does not affect a closing.
struct CoarseGrid {
    fine: Raster,
    coarse: Raster,
    /// The fine rows and columns in one coarse pixel.
    step: [usize; 2],
    /// The coarse rows and columns before the image.
    margin: [usize; 2],
}

impl CoarseGrid {
    fn new(fine: Raster, margin_mm: f64) -> Self {
        let step = fine.pixel.map(step_for);
        let pixel = [0, 1].map(|axis| fine.pixel[axis] * step[axis] as f64);
        let margin = pixel.map(|mm| (margin_mm / mm) as usize + 1);
        let size = [0, 1].map(|axis| fine.size[axis].div_ceil(step[axis]) + 2 * margin[axis]);
        Self { fine, coarse: Raster { size, pixel }, step, margin }
    }

    /// Each coarse pixel takes the fine one at its centre.
    fn sample(&self, plane: &Plane) -> Plane {
        let [row_step, column_step] = self.step;
        let column = |x: usize| self.margin[1] + x.saturating_sub(column_step / 2).div_ceil(column_step);
        let sampled_runs = plane.runs().into_iter().filter(|run| run.row() % row_step == row_step / 2);
        self.coarse.paint(sampled_runs.map(|run| {
            Run::new(self.margin[0] + run.row() / row_step, column(run.columns().start)..column(run.columns().end))
        }))
    }

    fn enlarge(&self, plane: &Plane) -> Plane {
        let index = |axis: usize, coarse: usize| {
            (coarse.saturating_sub(self.margin[axis]) * self.step[axis]).min(self.fine.size[axis])
        };
        self.fine.paint(plane.runs().into_iter().flat_map(|run| {
            let columns = index(1, run.columns().start)..index(1, run.columns().end);
            (index(0, run.row())..index(0, run.row() + 1)).map(move |y| Run::new(y, columns.clone()))
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const RASTER: Raster = Raster { size: [100, 100], pixel: [1.0; 2] };

    /// A block 40 mm deep, with a hemisphere of `radius` cut out of its lowest face.
    fn dented_block(radius: f64) -> Vec<Plane> {
        let slice = |z: usize| {
            let distance = |index: usize| ((index / 100) as f64 - 50.0).hypot((index % 100) as f64 - 50.0);
            let is_solid: Vec<bool> = (0..10_000).map(|index| distance(index).hypot(2.0 * z as f64) > radius).collect();
            RASTER.select(&is_solid, |is_solid| is_solid)
        };
        (0..20).map(slice).collect()
    }

    #[test]
    fn a_ball_closes_a_narrow_dent_and_enters_a_wide_one() {
        assert!(closed_by_ball(&dented_block(12.0), 2.0, 20.0)[3].contains(50, 50));
        assert!(!closed_by_ball(&dented_block(30.0), 2.0, 20.0)[10].contains(50, 50));
    }

    #[test]
    fn the_majority_is_counted_pixel_by_pixel() {
        let planes = [0..3, 1..5, 2..4, 2..9, 7..9].map(|columns| RASTER.paint([Run::new(0, columns)]));
        assert_eq!(majority(&planes), RASTER.paint([Run::new(0, 2..4)]));
    }
}
