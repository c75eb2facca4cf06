//! The surface distance HD95.

use lungaug_core::Voxels;
use rayon::prelude::*;

use crate::distance::{Point, nearest_distances};
use crate::statistics::quantile;

/// The 95th percentile Hausdorff distance between the surfaces of `label` in two maps, in the units of `spacing`.
///
/// It is the larger of the two directed percentiles, as in MONAI, and `None` if a map lacks the label. The class of a
/// voxel that holds `unlabelled` is unknown, so it does not put its neighbours on a surface.
pub fn hd95(maps: [&Voxels<u8>; 2], label: u8, unlabelled: Option<u8>, spacing: [f64; 3]) -> Option<f64> {
    let [first, second] = maps.map(|map| surface(map, label, unlabelled));
    if first.is_empty() || second.is_empty() {
        return None;
    }
    let directed = |from, to| quantile(&mut nearest_distances(from, to, spacing), 0.95);
    let (forward, backward) = rayon::join(|| directed(&first, &second), || directed(&second, &first));
    Some(forward?.max(backward?))
}

/// The voxels of `label` that share a face with another label or with the image's edge. A single slice is a 2D image.
fn surface(map: &Voxels<u8>, label: u8, unlabelled: Option<u8>) -> Vec<Point> {
    let shape = map.shape();
    let [_, height, width] = shape;
    let strides = [height * width, width, 1];
    let values = map.values();
    let unlabelled = unlabelled.unwrap_or(label);
    let is_other_label = |index: usize| values[index] != label && values[index] != unlabelled;
    let is_on_surface = |index: usize, position: [usize; 3]| {
        let mut axes = (0..3).filter(|&axis| shape[axis] > 1 || axis == 2);
        axes.any(|axis| {
            let is_at_edge = position[axis] == 0 || position[axis] + 1 == shape[axis];
            is_at_edge || is_other_label(index - strides[axis]) || is_other_label(index + strides[axis])
        })
    };
    let rows_with_label = values.par_chunks(width.max(1)).enumerate().filter(|(_, row)| row.contains(&label));
    let points = rows_with_label.flat_map_iter(|(row_index, row)| {
        let position = move |x: usize| [row_index / height, row_index % height, x];
        (0..width)
            .filter(move |&x| row[x] == label && is_on_surface(row_index * width + x, position(x)))
            .map(move |x| position(x).map(|coordinate| coordinate as u32))
    });
    points.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A 10x10 square whose left edge is at `left`. Slices that are not `drawn` are unlabelled.
    fn square(depth: usize, left: usize, drawn: impl Fn(usize) -> bool) -> Voxels<'static, u8> {
        let is_inside = |y, x| (5..15).contains(&y) && (left..left + 10).contains(&x);
        Voxels::from_fn([depth, 20, 30], |[z, y, x]| if drawn(z) { is_inside(y, x).into() } else { 255 })
    }

    #[test]
    fn a_shifted_square_is_as_far_away_as_the_shift() {
        let [square, shifted] = [4, 7].map(|left| square(1, left, |_| true));
        assert_eq!(hd95([&square, &shifted], 1, None, [9.0, 2.0, 0.5]), Some(1.5));
        assert_eq!(hd95([&square, &square], 1, None, [1.0; 3]), Some(0.0));
        assert_eq!(hd95([&square, &Voxels::filled([1, 20, 30], 0)], 1, None, [1.0; 3]), None);
    }

    #[test]
    fn an_unlabelled_slice_creates_no_surface() {
        let sparse = square(3, 4, |z| z == 1);
        assert_eq!(surface(&sparse, 1, Some(255)).len(), 36);
        assert_eq!(surface(&sparse, 1, None).len(), 100);
    }
}
