//! Scanline filling of the polygons on one slice.

use std::ops::Range;

/// Vertices as y, x, in pixels from the centre of the first.
pub type Polygon = Vec<[f64; 2]>;

/// Vertices this close to a pixel's centre are on it. Files round their coordinates.
const CENTRE_TOLERANCE: f64 = 0.01;

/// The pixels whose centres lie inside an odd number of the polygons, as ranges of indices into a slice of `size`.
///
/// A polygon inside another is thus a hole. One that runs through pixel centres alone was traced along the outermost
/// pixels of a mask, so those count as inside.
pub fn fill(mut polygons: Vec<Polygon>, size: [usize; 2]) -> Vec<Range<usize>> {
    // Some exports repeat a contour, which would cancel it.
    polygons.sort_by(|a, b| a.partial_cmp(b).unwrap_or(std::cmp::Ordering::Equal));
    polygons.dedup();
    let is_traced: Vec<bool> = polygons.iter_mut().map(|polygon| snap_to_centres(polygon, size)).collect();
    let mut window = Window::around(&polygons, size);
    for edge in polygons.iter().flat_map(|polygon| edges(polygon)) {
        window.mark_crossings(edge);
    }
    window.fill_between_crossings();
    for (polygon, _) in polygons.iter().zip(is_traced).filter(|(_, is_traced)| *is_traced) {
        for edge in edges(polygon) {
            window.set_centres_on(edge);
        }
    }
    window.runs(size[1])
}

/// Rounds the vertices if all are centres of the slice's pixels, and says whether they are.
fn snap_to_centres(polygon: &mut Polygon, size: [usize; 2]) -> bool {
    let is_centre =
        |at: f64, size: usize| (at - at.round()).abs() < CENTRE_TOLERANCE && (0.0..size as f64).contains(&(at + 0.5));
    let is_traced = polygon.iter().all(|&[y, x]| is_centre(y, size[0]) && is_centre(x, size[1]));
    if is_traced {
        for vertex in polygon {
            *vertex = vertex.map(f64::round);
        }
    }
    is_traced
}

fn edges(polygon: &[[f64; 2]]) -> impl Iterator<Item = [[f64; 2]; 2]> {
    polygon.iter().zip(polygon.iter().cycle().skip(1)).map(|(&from, &to)| [from, to])
}

/// The part of a slice that the polygons can reach.
struct Window {
    rows: Range<usize>,
    columns: Range<usize>,
    pixels: Vec<bool>,
}

impl Window {
    fn around(polygons: &[Polygon], size: [usize; 2]) -> Self {
        let [rows, columns] = [0, 1].map(|axis| {
            let coordinates = || polygons.iter().flatten().map(move |vertex| vertex[axis]);
            let end = ((coordinates().fold(f64::MIN, f64::max) + 1.0) as usize).min(size[axis]);
            (coordinates().fold(f64::MAX, f64::min) as usize).min(end)..end
        });
        Self { pixels: vec![false; rows.len() * columns.len()], rows, columns }
    }

    fn index(&self, y: usize, x: usize) -> usize {
        (y - self.rows.start) * self.columns.len() + x - self.columns.start
    }

    /// In each row that the edge crosses, toggles the first pixel at or after it.
    fn mark_crossings(&mut self, [a, b]: [[f64; 2]; 2]) {
        // From the top, so that the two sides of a keyhole's slit cross at the very same points.
        let [[top, top_x], [bottom, bottom_x]] = if a[0] <= b[0] { [a, b] } else { [b, a] };
        for y in top.ceil() as usize..(bottom.ceil() as usize).min(self.rows.end) {
            let crossing = top_x + (y as f64 - top) * (bottom_x - top_x) / (bottom - top);
            let x = (crossing.ceil() as usize).max(self.columns.start);
            if x < self.columns.end {
                let index = self.index(y, x);
                self.pixels[index] ^= true;
            }
        }
    }

    fn fill_between_crossings(&mut self) {
        for row in self.pixels.chunks_mut(self.columns.len().max(1)) {
            let mut is_inside = false;
            for pixel in row {
                is_inside ^= *pixel;
                *pixel = is_inside;
            }
        }
    }

    /// Sets the pixels whose centres lie on an edge between two centres.
    fn set_centres_on(&mut self, edge: [[f64; 2]; 2]) {
        let [[y, x], [to_y, to_x]] = edge.map(|vertex| vertex.map(|at| at as i64));
        let steps = (to_y - y).abs().max((to_x - x).abs()).max(1);
        for step in 0..steps {
            let down = (to_y - y) * step;
            let across = (to_x - x) * step;
            if down % steps == 0 && across % steps == 0 {
                let index = self.index((y + down / steps) as usize, (x + across / steps) as usize);
                self.pixels[index] = true;
            }
        }
    }

    /// The pixels that are set, as ranges of indices into a slice that is `width` wide.
    fn runs(&self, width: usize) -> Vec<Range<usize>> {
        let mut runs = Vec::new();
        for (y, row) in self.rows.clone().zip(self.pixels.chunks(self.columns.len().max(1))) {
            runs.extend(crate::segments::runs(row, y * width + self.columns.start, |pixel| pixel));
        }
        runs
    }
}
