//! Connected parts, in a slice or through a stack.

use std::ops::Range;

use rayon::prelude::*;

use super::{Plane, Raster};

/// A stretch of pixels in one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    y: u32,
    start: u32,
    end: u32,
}

impl Run {
    pub fn new(y: usize, columns: Range<usize>) -> Self {
        Self { y: y as u32, start: columns.start as u32, end: columns.end as u32 }
    }

    pub fn row(self) -> usize {
        self.y as usize
    }

    pub fn columns(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// The index of each word that it reaches, and its bits there.
    pub(super) fn words(self, stride: usize) -> impl Iterator<Item = (usize, u64)> {
        let Range { start, end } = self.columns();
        (start / 64..end.div_ceil(64)).map(move |word| {
            let from = |x: usize| u64::MAX.unbounded_shl(x.saturating_sub(64 * word) as u32);
            (self.row() * stride + word, from(start) & !from(end))
        })
    }
}

/// Pixels that hang together by their sides: runs, each with its slice.
#[derive(Clone, Default)]
pub struct Part(pub Vec<(u32, Run)>);

impl Part {
    pub fn runs(&self) -> impl Iterator<Item = Run> {
        self.0.iter().map(|(_, run)| *run)
    }

    pub fn count(&self) -> usize {
        self.runs().map(|run| run.columns().len()).sum()
    }

    /// How many of its pixels are set in the plane that `plane` gives for their slice.
    pub fn count_through<'a>(&self, plane: impl Fn(usize) -> &'a Plane) -> usize {
        self.0.iter().map(|&(z, run)| plane(z as usize).count_in(run)).sum()
    }

    pub fn count_in(&self, plane: &Plane) -> usize {
        self.count_through(|_| plane)
    }

    pub fn share_in(&self, plane: &Plane) -> f64 {
        self.count_in(plane) as f64 / self.count() as f64
    }

    pub fn touches_edge(&self, Raster { size: [height, width], .. }: Raster) -> bool {
        self.runs().any(|run| run.y == 0 || run.row() == height - 1 || run.start == 0 || run.columns().end == width)
    }
}

/// The parts of a stack of planes.
pub fn parts_of(planes: &[Plane]) -> Vec<Part> {
    let slices: Vec<Vec<Run>> = planes.par_iter().map(Plane::runs).collect();
    let (mut parents, mut first) = ((0..slices.iter().map(Vec::len).sum()).collect::<Vec<usize>>(), 0);
    for (z, runs) in slices.iter().enumerate() {
        overlaps(runs, runs, 1, |a, b| unite(&mut parents, first + a, first + b));
        if let Some(next) = slices.get(z + 1) {
            overlaps(runs, next, 0, |a, b| unite(&mut parents, first + a, first + runs.len() + b));
        }
        first += runs.len();
    }
    // A parent comes before its children, so by then it holds the number of its part.
    let mut parts: Vec<Part> = Vec::new();
    let runs = (0..).zip(&slices).flat_map(|(z, runs)| runs.iter().map(move |&run| (z, run)));
    for (index, run) in runs.enumerate() {
        parents[index] = if parents[index] == index {
            parts.push(Part::default());
            parts.len() - 1
        } else {
            parents[parents[index]]
        };
        parts[parents[index]].0.push(run);
    }
    parts
}

/// Reports each pair of runs that share a column, where that of `lower` lies `rows` further down.
fn overlaps(upper: &[Run], lower: &[Run], rows: u32, mut found: impl FnMut(usize, usize)) {
    let (mut i, mut j) = (0, 0);
    while let Some((a, b)) = upper.get(i).zip(lower.get(j)) {
        if a.y + rows == b.y && a.start < b.end && b.start < a.end {
            found(i, j);
        }
        if (a.y + rows, a.end) < (b.y, b.end) { i += 1 } else { j += 1 }
    }
}

fn unite(parents: &mut [usize], a: usize, b: usize) {
    let [a, b] = [a, b].map(|mut index| {
        while parents[index] != index {
            parents[index] = parents[parents[index]];
            index = parents[index];
        }
        index
    });
    parents[a.max(b)] = a.min(b);
}

impl Plane {
    pub fn parts(&self) -> Vec<Part> {
        parts_of(std::slice::from_ref(self))
    }

    /// The parts that pass `test`.
    pub fn keeping(&self, test: impl FnMut(&&Part) -> bool) -> Self {
        self.raster.paint(self.parts().iter().filter(test).flat_map(Part::runs))
    }

    /// The mask with its holes of up to `area` square millimetres.
    pub fn filled(&self, area: f64) -> Self {
        let is_small = |hole: &&Part| hole.count() as f64 * self.raster.pixel_area() <= area;
        self.or(&self.inverse().keeping(|hole| is_small(hole) && !hole.touches_edge(self.raster)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(rows: [&str; 4]) -> Plane {
        Raster { size: [4, 7], pixel: [1.0; 2] }.select(rows.concat().as_bytes(), |mark| mark == b'#')
    }

    #[test]
    fn parts_join_by_sides_and_through_slices_but_not_by_corners() {
        let plane = drawn(["#.#.#..", "#.#.#.#", "#####.#", ".....#."]);
        let counts = |parts: Vec<Part>| parts.iter().map(Part::count).collect::<Vec<_>>();
        assert_eq!(counts(plane.parts()), [11, 2, 1]);
        assert_eq!(counts(parts_of(&[plane, drawn([".......", "....###", ".......", "......."])])), [16, 1]);
    }

    #[test]
    fn only_small_enclosed_holes_are_filled() {
        let plane = drawn(["######.", "#.#..#.", "######.", "#.#...."]);
        assert_eq!(plane.filled(1.0), drawn(["######.", "###..#.", "######.", "#.#...."]));
    }
}
