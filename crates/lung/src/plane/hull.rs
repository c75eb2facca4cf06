//! The convex hull of a mask, from the ends of its rows.

use super::{Plane, Run};

/// A value at a row.
#[derive(Clone, Copy)]
struct Point {
    row: f64,
    value: f64,
}

impl Plane {
    pub fn convex_hull(&self) -> Self {
        let runs = self.runs();
        let rows = || runs.chunk_by(|a, b| a.row() == b.row());
        let point = |runs: &[Run], value: f64| Point { row: runs[0].row() as f64, value };
        let starts = lower_envelope(rows().map(|runs| point(runs, runs[0].columns().start as f64)));
        // The upper envelope of the ends is the lower one of their negatives.
        let negated_ends = lower_envelope(rows().map(|runs| point(runs, -(runs[runs.len() - 1].columns().end as f64))));
        let spans = starts.iter().zip(negated_ends).map(|(start, end)| start.ceil() as usize..(-end) as usize);
        let first_row = runs.first().map_or(0, |run| run.row());
        self.raster.paint((first_row..).zip(spans).map(|(y, columns)| Run::new(y, columns)))
    }
}

/// For each row from the first point's to the last's, the value of the lower convex hull of the points, by Andrew's
/// monotone chain.
fn lower_envelope(points: impl Iterator<Item = Point>) -> Vec<f64> {
    let mut corners: Vec<Point> = Vec::new();
    for point in points {
        while let [.., a, b] = corners[..]
            && (b.value - a.value) * (point.row - a.row) >= (point.value - a.value) * (b.row - a.row)
        {
            corners.pop();
        }
        corners.push(point);
    }
    let interpolate = |&[a, b]: &[Point; 2]| {
        let rows = b.row - a.row;
        (0..rows as usize).map(move |step| a.value + (b.value - a.value) * step as f64 / rows)
    };
    corners.array_windows().flat_map(interpolate).chain(corners.last().map(|last| last.value)).collect()
}
