//! Resizes a label map by majority vote. The nearest voxel's label would shift a thin structure by up to half a voxel,
//! and would skip most slices of a sparse annotation.

use std::array::from_fn;

use lungaug_core::Voxels;

/// Overlaps and differences between votes that are smaller than this are rounding.
const TOLERANCE: f32 = 1e-4;

/// Covers `labels` from edge to edge with `shape` voxels. Each takes the label that fills most of it, among those that
/// are a class if it holds any.
pub fn resize_by_majority(
    labels: &Voxels<u8>,
    shape: [usize; 3],
    is_class: impl Fn(u8) -> bool,
) -> Voxels<'static, u8> {
    let [along_z, along_y, along_x] = from_fn(|axis| overlaps(labels.shape()[axis], shape[axis]));
    let mut votes: Vec<(u8, f32)> = Vec::new();
    Voxels::from_fn(shape, |[z, y, x]| {
        votes.clear();
        for &(source_z, depth) in &along_z[z] {
            for &(source_y, height) in &along_y[y] {
                for &(source_x, width) in &along_x[x] {
                    let label = labels.at([source_z, source_y, source_x]);
                    match votes.iter_mut().find(|(voted, _)| *voted == label) {
                        Some((_, volume)) => *volume += depth * height * width,
                        None => votes.push((label, depth * height * width)),
                    }
                }
            }
        }
        // Ties go to the higher and the lower label in turn, so that no structure grows or shrinks on average.
        let prefers_higher = (z + y + x) % 2 == 0;
        let better = |best: (u8, f32), next: (u8, f32)| {
            let wins = if is_class(next.0) != is_class(best.0) {
                is_class(next.0)
            } else if (next.1 - best.1).abs() < TOLERANCE {
                (next.0 > best.0) == prefers_higher
            } else {
                next.1 > best.1
            };
            if wins { next } else { best }
        };
        votes.iter().copied().reduce(better).expect("a voxel overlaps at least one").0
    })
}

/// For each of `to` voxels along an axis, those of the `from` voxels that it overlaps, with the fraction that they fill.
fn overlaps(from: usize, to: usize) -> Vec<Vec<(usize, f32)>> {
    // In these units a source voxel is `to` long, and a new one is `from` long.
    let of_voxel = |voxel: usize| {
        let (start, end) = (voxel * from, (voxel + 1) * from);
        let length = |source: usize| end.min((source + 1) * to) - start.max(source * to);
        (start / to..end.div_ceil(to)).map(|source| (source, length(source) as f32 / from as f32)).collect()
    };
    (0..to).map(of_voxel).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_halved_slab_keeps_its_volume_and_its_place() {
        for rows in [4..9, 5..9, 5..8] {
            let labels = Voxels::from_fn([8, 16, 8], |[_, y, _]| u8::from(rows.contains(&y)));
            let halved = resize_by_majority(&labels, [4, 8, 4], |_| true);
            let voxels = (0..halved.values().len()).filter(|&index| halved.values()[index] == 1);
            let centres: Vec<f64> = voxels.map(|index| 2.0 * halved.position(index)[1] as f64 + 1.0).collect();
            assert_eq!(8 * centres.len(), labels.histogram()[1]);
            let mean = centres.iter().sum::<f64>() / centres.len() as f64;
            assert!((mean - (rows.start + rows.end) as f64 / 2.0).abs() < 0.2, "{rows:?}: {mean}");
        }
    }

    #[test]
    fn a_lone_labelled_slice_outvotes_unlabelled_ones() {
        let labels = Voxels::from_fn([12, 1, 2], |[z, _, x]| if z == 4 { x as u8 } else { 255 });
        let resized = resize_by_majority(&labels, [3, 1, 2], |label| label != 255);
        assert_eq!(resized.values(), [255, 255, 0, 1, 255, 255]);
        assert_eq!(resize_by_majority(&labels, [12, 1, 2], |label| label != 255), labels);
    }
}
