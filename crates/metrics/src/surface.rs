use lungaug_core::Voxels;
use rayon::prelude::*;

use crate::distance::{Point, nearest_distances};
use crate::statistics::quantile;

/// The 95th percentile Hausdorff distance between the outlines of `label` in two maps, in the units of `spacing`.
///
/// It is the larger of the two directed percentiles, as in MONAI, and there is none if a map lacks the label. Nothing is
/// known of a voxel that holds `unlabelled`, so touching one puts no voxel on an outline.
pub fn hd95(maps: [&Voxels<u8>; 2], label: u8, unlabelled: Option<u8>, spacing: [f64; 3]) -> Option<f64> {
    let [first, second] = maps.map(|map| outline(map, label, unlabelled.unwrap_or(label)));
    if first.is_empty() || second.is_empty() {
        return None;
    }
    let directed = |from, to| quantile(&mut nearest_distances(from, to, spacing), 0.95);
    let (there, back) = rayon::join(|| directed(&first, &second), || directed(&second, &first));
    Some(there?.max(back?))
}

/// The voxels of `label` that share a face with another label or with the image's edge. A single slice is a 2D image.
fn outline(map: &Voxels<u8>, label: u8, unlabelled: u8) -> Vec<Point> {
    let (shape @ [_, height, width], values) = (map.shape(), map.values());
    let strides = [height * width, width, 1];
    let differs = |index: usize| values[index] != label && values[index] != unlabelled;
    let is_on_outline = |index: usize, position: [usize; 3]| {
        (0..3).filter(|&axis| shape[axis] > 1 || axis == 2).any(|axis| {
            let is_at_edge = position[axis] == 0 || position[axis] + 1 == shape[axis];
            is_at_edge || differs(index - strides[axis]) || differs(index + strides[axis])
        })
    };
    let rows = values.par_chunks(width.max(1)).enumerate().filter(|(_, row)| row.contains(&label));
    let of_row = rows.flat_map_iter(|(number, row)| {
        let position = move |x: usize| [number / height, number % height, x];
        let on_outline = (0..width).filter(move |&x| row[x] == label && is_on_outline(number * width + x, position(x)));
        on_outline.map(move |x| position(x).map(|place| place as u32))
    });
    of_row.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A square of 10 whose left edge is at `left`, on the slices that are `drawn`.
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
    fn an_unlabelled_slice_is_no_border() {
        let sparse = square(3, 4, |z| z == 1);
        assert_eq!([outline(&sparse, 1, 255).len(), outline(&sparse, 1, 1).len()], [36, 100]);
    }
}
