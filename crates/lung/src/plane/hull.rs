use super::{Plane, Run};

impl Plane {
    /// The convex hull.
    pub fn hull(&self) -> Self {
        let runs = self.runs();
        let rows = || runs.chunk_by(|a, b| a.row() == b.row());
        let left = envelope(rows().map(|row| [row[0].row() as f64, row[0].columns().start as f64]));
        let right = envelope(rows().map(|row| [row[0].row() as f64, -(row[row.len() - 1].columns().end as f64)]));
        let first = runs.first().map_or(0, |run| run.row());
        let spans = left.iter().zip(right).map(|(left, right)| left.ceil() as usize..(-right) as usize);
        self.raster.paint((first..).zip(spans).map(|(y, columns)| Run::new(y, columns)))
    }
}

/// For each row from the first point's to the last's, the value of the convex line under all `[row, value]` points.
fn envelope(points: impl Iterator<Item = [f64; 2]>) -> Vec<f64> {
    let mut corners: Vec<[f64; 2]> = Vec::new();
    for point in points {
        while let [.., a, b] = corners[..]
            && (b[1] - a[1]) * (point[0] - a[0]) >= (point[1] - a[1]) * (b[0] - a[0])
        {
            corners.pop();
        }
        corners.push(point);
    }
    let edge = |&[a, b]: &[[f64; 2]; 2]| {
        (0..(b[0] - a[0]) as usize).map(move |step| a[1] + (b[1] - a[1]) * step as f64 / (b[0] - a[0]))
    };
    corners.array_windows().flat_map(edge).chain(corners.last().map(|last| last[1])).collect()
}
