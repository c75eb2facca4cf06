//! The exact Euclidean distance transform of Felzenszwalb and Huttenlocher (2012), on lists of voxels.
//!
//! It works along z, then y, then x, and visits only the lines that hold a voxel, so its cost is bounded by the
//! voxels' bounding box.

use rayon::prelude::*;

/// A voxel's z, y and x index.
pub type Point = [u32; 3];

const Z: usize = 0;
const Y: usize = 1;
const X: usize = 2;

/// The targets with one y and x, in ascending z.
type Column<'a> = &'a [Point];
/// The columns with one x, in ascending y.
type Plane<'a> = &'a [Column<'a>];

/// The distance from each of `queries` to the nearest of `targets`.
///
/// Both lists must be sorted by z, then y, then x, and `targets` must not be empty.
pub fn nearest_distances(queries: &[Point], targets: &[Point], spacing: [f64; 3]) -> Vec<f64> {
    let targets = sorted_along(&sorted_along(targets, Y), X);
    let columns: Vec<Column> = targets.chunk_by(|a, b| a[Y] == b[Y] && a[X] == b[X]).collect();
    let planes: Vec<Plane> = columns.chunk_by(|a, b| a[0][X] == b[0][X]).collect();
    let slices = queries.par_chunk_by(|a, b| a[Z] == b[Z]);
    slices.flat_map_iter(|slice| distances_from_slice(slice, &planes, spacing)).collect()
}

/// A stable bucket sort by one coordinate.
fn sorted_along(points: &[Point], axis: usize) -> Vec<Point> {
    let bucket_count = points.iter().map(|point| point[axis] as usize + 1).max().unwrap_or(0);
    let mut buckets = vec![Vec::new(); bucket_count];
    for &point in points {
        buckets[point[axis] as usize].push(point);
    }
    buckets.concat()
}

/// The distance to the nearest target from each query of `slice`, which all have one z.
fn distances_from_slice(slice: &[Point], planes: &[Plane], spacing: [f64; 3]) -> Vec<f64> {
    let position = |point: &Point, axis: usize| f64::from(point[axis]) * spacing[axis];
    let squared_distance_along_z = |column: Column| {
        let next = column.partition_point(|point| point[Z] < slice[0][Z]);
        let neighbours = &column[next.saturating_sub(1)..column.len().min(next + 1)];
        let squared = neighbours.iter().map(|point| (position(point, Z) - position(&slice[0], Z)).powi(2));
        squared.fold(f64::INFINITY, f64::min)
    };
    let rows: Vec<&[Point]> = slice.chunk_by(|a, b| a[Y] == b[Y]).collect();
    let mut envelope = LowerEnvelope::default();

    // Along y: for each plane and then each row, the squared distance to the nearest target within that plane.
    let mut within_planes = Vec::with_capacity(planes.len() * rows.len());
    for plane in planes {
        envelope.build(plane.iter().map(|column| (position(&column[0], Y), squared_distance_along_z(column))));
        within_planes.extend(envelope.evaluate(rows.iter().map(|row| position(&row[0], Y))));
    }

    // Along x: the nearest plane for each query.
    let mut distances = Vec::with_capacity(slice.len());
    for (row_index, row) in rows.iter().enumerate() {
        let vertices = planes.iter().map(|plane| position(&plane[0][0], X));
        let heights = within_planes[row_index..].iter().step_by(rows.len()).copied();
        envelope.build(vertices.zip(heights));
        distances.extend(envelope.evaluate(row.iter().map(|point| position(point, X))).map(f64::sqrt));
    }
    distances
}

/// The squared distance to one target along a line: `(position - vertex)^2 + height`.
struct Parabola {
    vertex: f64,
    height: f64,
    /// The position from which it is the lowest of the envelope.
    start: f64,
}

/// The pointwise minimum of some parabolas.
#[derive(Default)]
struct LowerEnvelope {
    parabolas: Vec<Parabola>,
}

impl LowerEnvelope {
    /// Replaces the envelope with that of these vertices and heights. The vertices must ascend.
    fn build(&mut self, parabolas: impl Iterator<Item = (f64, f64)>) {
        self.parabolas.clear();
        for (vertex, height) in parabolas {
            let mut start = f64::NEG_INFINITY;
            while let Some(last) = self.parabolas.last() {
                let crossing = ((height - last.height) / (vertex - last.vertex) + vertex + last.vertex) / 2.0;
                if crossing > last.start {
                    start = crossing;
                    break;
                }
                self.parabolas.pop();
            }
            self.parabolas.push(Parabola { vertex, height, start });
        }
    }

    /// The envelope's values at ascending positions.
    fn evaluate(&self, positions: impl Iterator<Item = f64>) -> impl Iterator<Item = f64> {
        let mut lowest = 0;
        positions.map(move |position| {
            lowest += self.parabolas[lowest + 1..].iter().take_while(|next| next.start < position).count();
            let parabola = &self.parabolas[lowest];
            (position - parabola.vertex).powi(2) + parabola.height
        })
    }
}

#[cfg(test)]
mod tests {
    use lungaug_core::Seed;
    use lungaug_core::ndarray::indices;

    use super::*;

    #[test]
    fn distances_match_a_brute_force_search() {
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
