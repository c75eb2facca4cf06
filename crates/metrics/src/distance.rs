//! The exact Euclidean distance transform of Felzenszwalb and Huttenlocher (2012), on lists of voxels.
//!
//! It takes one axis at a time and visits only the lines that hold a voxel, so its work stays within their bounding box.

use rayon::prelude::*;

/// A voxel's z, y and x.
pub type Point = [u32; 3];

/// For each of `from`, in the same order, the distance to the nearest of `to`. Both are in z, y, x order, and `to` is
/// not empty.
pub fn nearest_distances(from: &[Point], to: &[Point], spacing: [f64; 3]) -> Vec<f64> {
    let to = sorted_along(&sorted_along(to, 1), 2);
    let columns: Vec<&[Point]> = to.chunk_by(|a, b| a[1..] == b[1..]).collect();
    let planes: Vec<&[&[Point]]> = columns.chunk_by(|a, b| a[0][2] == b[0][2]).collect();
    from.par_chunk_by(|a, b| a[0] == b[0]).flat_map_iter(|slice| from_slice(slice, &planes, spacing)).collect()
}

/// A stable sort in linear time.
fn sorted_along(points: &[Point], axis: usize) -> Vec<Point> {
    let mut buckets = vec![Vec::new(); points.iter().map(|point| point[axis] as usize + 1).max().unwrap_or(0)];
    points.iter().for_each(|&point| buckets[point[axis] as usize].push(point));
    buckets.concat()
}

/// `planes` holds the targets of each x, as columns along z.
fn from_slice(slice: &[Point], planes: &[&[&[Point]]], spacing: [f64; 3]) -> Vec<f64> {
    let place = |point: &Point, axis: usize| f64::from(point[axis]) * spacing[axis];
    let along_z = |column: &[Point]| {
        let next = column.partition_point(|point| point[0] < slice[0][0]);
        let around = &column[next.saturating_sub(1)..column.len().min(next + 1)];
        around.iter().map(|point| (place(point, 0) - place(&slice[0], 0)).powi(2)).fold(f64::INFINITY, f64::min)
    };
    let rows: Vec<&[Point]> = slice.chunk_by(|a, b| a[1] == b[1]).collect();
    let (mut envelope, mut within_planes) = (Envelope::default(), Vec::with_capacity(planes.len() * rows.len()));
    for plane in planes {
        envelope.build(plane.iter().map(|column| (place(&column[0], 1), along_z(column))));
        within_planes.extend(envelope.heights(rows.iter().map(|row| place(&row[0], 1))));
    }
    let mut distances = Vec::with_capacity(slice.len());
    for (number, row) in rows.iter().enumerate() {
        let heights = within_planes[number..].iter().step_by(rows.len()).copied();
        envelope.build(planes.iter().map(|plane| place(&plane[0][0], 2)).zip(heights));
        distances.extend(envelope.heights(row.iter().map(|point| place(point, 2))).map(f64::sqrt));
    }
    distances
}

/// The squared distance to one target, along a line.
struct Parabola {
    vertex: f64,
    height: f64,
    /// Where it becomes the lowest.
    start: f64,
}

/// The lowest of some parabolas, at each place on a line.
#[derive(Default)]
struct Envelope(Vec<Parabola>);

impl Envelope {
    /// From each parabola's vertex and height, with the vertices ascending.
    fn build(&mut self, parabolas: impl Iterator<Item = (f64, f64)>) {
        self.0.clear();
        for (vertex, height) in parabolas {
            let mut start = f64::NEG_INFINITY;
            while let Some(last) = self.0.last() {
                let crossing = ((height - last.height) / (vertex - last.vertex) + vertex + last.vertex) / 2.0;
                if crossing > last.start {
                    start = crossing;
                    break;
                }
                self.0.pop();
            }
            self.0.push(Parabola { vertex, height, start });
        }
    }

    /// Its heights at ascending places.
    fn heights(&self, places: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        let mut lowest = 0;
        places.map(move |place| {
            lowest += self.0[lowest + 1..].iter().take_while(|next| next.start < place).count();
            (place - self.0[lowest].vertex).powi(2) + self.0[lowest].height
        })
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::Seed;
    use lungaug_core::ndarray::indices;

    use super::*;

    #[test]
    fn distances_are_those_of_trying_every_pair() {
        for seed in 0..60 {
            let mut draws = Seed::new(seed).draws();
            let shape = [6, 17, 17].map(|most| 1 + draws.below(most));
            let spacing = [5.0, 1.0, 1.0].map(|most| 0.3 + most * draws.unit());
            let [from, to] = [(); 2].map(|()| {
                let density = draws.unit().powi(4);
                let all = indices(shape).into_iter().map(|(z, y, x)| [z as u32, y as u32, x as u32]);
                all.filter(|_| draws.chance(density)).chain([[6, 3, 9]]).collect::<Vec<Point>>()
            });
            let between = |a: &Point, b: &Point| {
                (0..3).map(|axis| (f64::from(a[axis].abs_diff(b[axis])) * spacing[axis]).powi(2)).sum::<f64>().sqrt()
            };
            let found = nearest_distances(&from, &to, spacing);
            assert_eq!(found.len(), from.len());
            for (point, found) in from.iter().zip(found) {
                let expected = to.iter().map(|target| between(point, target)).fold(f64::INFINITY, f64::min);
                assert!((found - expected).abs() < 1e-9, "seed {seed} at {point:?}: {found}, not {expected}");
            }
        }
    }
}
