//! Connected components of masks that are run-length encoded, in a slice or through a stack.

use std::ops::Range;

/// A stretch of pixels in one row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Run {
    y: u32,
    start: u32,
    end: u32,
}

impl Run {
    /// These columns of row `y`.
    #[inline]
    pub fn new(y: usize, columns: Range<usize>) -> Self {
        Self { y: y as u32, start: columns.start as u32, end: columns.end as u32 }
    }

    /// Its row.
    #[inline]
    pub fn row(self) -> usize {
        self.y as usize
    }

    /// Its columns.
    #[inline]
    pub fn columns(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Which voxels are neighbours.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connectivity {
    /// Those that share a face: 6 in a volume, and 4 in a slice.
    Faces,
    /// Those that share at least a corner: 26 in a volume, and 8 in a slice.
    Corners,
}

/// The runs of the pixels that equal `label`, in a slice whose rows are `width` long.
pub fn runs_of(slice: &[u8], width: usize, label: u8) -> Vec<Run> {
    let mut runs = Vec::new();
    for (y, row) in slice.chunks(width.max(1)).enumerate().filter(|(_, row)| row.contains(&label)) {
        let mut start = 0;
        for stretch in row.chunk_by(|a, b| a == b) {
            let end = start + stretch.len();
            if stretch[0] == label {
                runs.push(Run::new(y, start..end));
            }
            start = end;
        }
    }
    runs
}

/// The number of each run's component, for the runs of one slice after another.
///
/// A slice's runs are in reading order, and do not touch within a row. Components are numbered from 0, in the order of
/// their first pixels.
pub fn component_numbers(slices: &[Vec<Run>], connectivity: Connectivity) -> Vec<usize> {
    let mut numbers = connect_runs(slices, connectivity);
    let mut count = 0;
    // Each parent becomes its component's number. A parent comes before its children, so it has that number already.
    for index in 0..numbers.len() {
        let parent = numbers[index];
        numbers[index] = if parent == index { count } else { numbers[parent] };
        count += usize::from(parent == index);
    }
    numbers
}

/// A union-find forest over the runs of all slices: the index of each run's parent.
fn connect_runs(slices: &[Vec<Run>], connectivity: Connectivity) -> Vec<usize> {
    let reach = u32::from(connectivity == Connectivity::Corners);
    let mut parents: Vec<usize> = (0..slices.iter().map(Vec::len).sum()).collect();
    let mut first = 0;
    for (z, runs) in slices.iter().enumerate() {
        let first_of_next = first + runs.len();
        for_each_contact(runs, runs, 1, reach, |a, b| unite(&mut parents, first + a, first + b));
        if let Some(next) = slices.get(z + 1) {
            for rows in -i64::from(reach)..=i64::from(reach) {
                for_each_contact(runs, next, rows, reach, |a, b| unite(&mut parents, first + a, first_of_next + b));
            }
        }
        first = first_of_next;
    }
    parents
}

/// Reports the indices of each pair of runs whose columns come within `reach`, which is 0 or 1, where that of `second`
/// lies `rows` further down.
fn for_each_contact(first: &[Run], second: &[Run], rows: i64, reach: u32, mut report: impl FnMut(usize, usize)) {
    let mut i = 0;
    let mut j = 0;
    while let Some((a, b)) = first.get(i).zip(second.get(j)) {
        let [row_of_a, row_of_b] = [i64::from(a.y) + rows, i64::from(b.y)];
        if row_of_a == row_of_b && a.start < b.end + reach && b.start < a.end + reach {
            report(i, j);
        }
        if (row_of_a, a.end) < (row_of_b, b.end) { i += 1 } else { j += 1 }
    }
}

/// Joins the trees of two runs under the earlier of their roots.
fn unite(parents: &mut [usize], a: usize, b: usize) {
    let a = root(parents, a);
    let b = root(parents, b);
    parents[a.max(b)] = a.min(b);
}

/// The root of a run's tree. The path to it is halved on the way.
fn root(parents: &mut [usize], mut index: usize) -> usize {
    while parents[index] != index {
        parents[index] = parents[parents[index]];
        index = parents[index];
    }
    index
}
