//! Connected components, in a slice or through a stack, from run-length encoded masks.

use std::ops::Range;

pub use lungaug_core::components::Run;
use lungaug_core::components::{Connectivity, component_numbers};
use rayon::prelude::*;

use super::{Plane, Raster};

/// The index of each word of a plane that a run reaches, and its bits there. A row has `stride` words.
pub(super) fn words(run: Run, stride: usize) -> impl Iterator<Item = (usize, u64)> {
    let Range { start, end } = run.columns();
    (start / 64..end.div_ceil(64)).map(move |word| {
        let bits_from = |x: usize| u64::MAX.unbounded_shl(x.saturating_sub(64 * word) as u32);
        (run.row() * stride + word, bits_from(start) & !bits_from(end))
    })
}

/// A connected component: pixels that share sides, within a slice or between neighbouring slices.
#[derive(Clone, Default)]
pub struct Component {
    /// Its runs, each with the index of its slice.
    pub(super) runs_by_slice: Vec<(u32, Run)>,
}

impl Component {
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        self.runs_by_slice.iter().map(|(_, run)| *run)
    }

    /// The number of its pixels.
    pub fn count(&self) -> usize {
        self.runs().map(|run| run.columns().len()).sum()
    }

    /// How many of its pixels are set in the plane that `plane_of` gives for their slice.
    pub fn count_in_stack<'a>(&self, plane_of: impl Fn(usize) -> &'a Plane) -> usize {
        self.runs_by_slice.iter().map(|&(z, run)| plane_of(z as usize).count_in(run)).sum()
    }

    /// How many of its pixels are set in `plane`.
    pub fn count_in(&self, plane: &Plane) -> usize {
        self.count_in_stack(|_| plane)
    }

    /// The fraction of its pixels that are set in `plane`.
    pub fn fraction_in(&self, plane: &Plane) -> f64 {
        self.count_in(plane) as f64 / self.count() as f64
    }

    /// The ratio of the long to the short axis of the ellipse with the same second moments, in pixels.
    pub fn elongation(&self) -> f64 {
        let count = self.count() as f64;
        let mean = |term: &dyn Fn(f64, f64) -> f64| {
            let pixels = self.runs().flat_map(|run| run.columns().map(move |x| (run.row() as f64, x as f64)));
            pixels.map(|(y, x)| term(y, x)).sum::<f64>() / count
        };
        let (mean_y, mean_x) = (mean(&|y, _| y), mean(&|_, x| x));
        let variance_y = mean(&|y, _| (y - mean_y).powi(2));
        let variance_x = mean(&|_, x| (x - mean_x).powi(2));
        let covariance = mean(&|y, x| (y - mean_y) * (x - mean_x));
        let half_difference = ((variance_y - variance_x) / 2.0).hypot(covariance);
        let half_sum = (variance_y + variance_x) / 2.0;
        ((half_sum + half_difference) / (half_sum - half_difference)).sqrt()
    }

    pub fn touches_edge(&self, Raster { size: [height, width], .. }: Raster) -> bool {
        self.runs().any(|run| {
            run.row() == 0 || run.row() == height - 1 || run.columns().start == 0 || run.columns().end == width
        })
    }
}

/// The connected components of a stack of planes, in the order of their first pixels.
pub fn components_3d(planes: &[Plane]) -> Vec<Component> {
    let slices: Vec<Vec<Run>> = planes.par_iter().map(Plane::runs).collect();
    let mut components: Vec<Component> = Vec::new();
    let runs = (0..).zip(&slices).flat_map(|(z, runs)| runs.iter().map(move |&run| (z, run)));
    for (run, number) in runs.zip(component_numbers(&slices, Connectivity::Faces)) {
        if number == components.len() {
            components.push(Component::default());
        }
        components[number].runs_by_slice.push(run);
    }
    components
}

impl Plane {
    pub fn components(&self) -> Vec<Component> {
        components_3d(std::slice::from_ref(self))
    }

    /// The mask of the components that pass `test`.
    pub fn filter_components(&self, mut test: impl FnMut(&Component) -> bool) -> Self {
        self.raster.paint(self.components().iter().filter(|component| test(component)).flat_map(Component::runs))
    }

    /// The mask with its holes of up to `area` square millimetres filled.
    pub fn with_holes_filled(&self, area: f64) -> Self {
        let is_small = |hole: &Component| hole.count() as f64 * self.raster.pixel_area() <= area;
        self.or(&self.inverse().filter_components(|hole| is_small(hole) && !hole.touches_edge(self.raster)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(rows: [&str; 4]) -> Plane {
        Raster { size: [4, 7], pixel: [1.0; 2] }.select(rows.concat().as_bytes(), |mark| mark == b'#')
    }

    #[test]
    fn components_join_by_sides_and_through_slices_but_not_by_corners() {
        let plane = drawn(["#.#.#..", "#.#.#.#", "#####.#", ".....#."]);
        let counts = |components: Vec<Component>| components.iter().map(Component::count).collect::<Vec<_>>();
        assert_eq!(counts(plane.components()), [11, 2, 1]);
        assert_eq!(counts(components_3d(&[plane, drawn([".......", "....###", ".......", "......."])])), [16, 1]);
    }

    #[test]
    fn only_small_enclosed_holes_are_filled() {
        let plane = drawn(["######.", "#.#..#.", "######.", "#.#...."]);
        assert_eq!(plane.with_holes_filled(1.0), drawn(["######.", "###..#.", "######.", "#.#...."]));
    }
}
