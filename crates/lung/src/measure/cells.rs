//! Counts square cells in place of voxels, as Kayal et al. do.

use std::array::from_fn;

use lungaug_core::ndarray::{AxisDescription, Slice, Zip, indices};
use lungaug_core::{Frame, Voxels};

/// The voxels of one lung in a cell. It orders by their count.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct SideInCell {
    count: usize,
    /// The last of them, counted from the cell's corner.
    last_voxel: [usize; 3],
}

/// A label map in which each square cell of `side` pixels has one voxel, so that counting voxels counts cells.
///
/// A cell counts when at least half of it is labelled lung. It gets the commonest label of that lung, at a voxel of the
/// side that holds most of it. Every other voxel is `unlabelled`.
pub fn cell_votes(
    labels: &Voxels<u8>,
    lungs: &Voxels<u8>,
    frame: Frame,
    side: usize,
    unlabelled: u8,
) -> Voxels<'static, u8> {
    let cell_shape: [usize; 3] = from_fn(|axis| if axis == frame.slice_axis() { 1 } else { side.max(1) });
    let cell_counts: [usize; 3] = from_fn(|axis| frame.shape[axis].div_ceil(cell_shape[axis]));
    let [_, height, width] = frame.shape;
    let labels = labels.view();
    let lungs = lungs.view();
    let mut votes = Voxels::filled(frame.shape, unlabelled);
    for (z, y, x) in indices(cell_counts) {
        let corner = [z * cell_shape[0], y * cell_shape[1], x * cell_shape[2]];
        let cell = |AxisDescription { axis, len, .. }| {
            let start = corner[axis.index()];
            Slice::from(start..len.min(start + cell_shape[axis.index()]))
        };
        let mut count_by_label = [0usize; 256];
        let mut right = SideInCell::default();
        let mut left = SideInCell::default();
        Zip::indexed(labels.slice_each_axis(cell)).and(lungs.slice_each_axis(cell)).for_each(|voxel, &label, &lung| {
            if lung != 0 && label != unlabelled {
                count_by_label[usize::from(label)] += 1;
                let own_side = if lung == crate::RIGHT { &mut right } else { &mut left };
                own_side.count += 1;
                own_side.last_voxel = voxel.into();
            }
        });
        if 2 * (right.count + left.count) >= cell_shape.iter().product() {
            let offset = right.max(left).last_voxel;
            let [z, y, x] = from_fn(|axis| corner[axis] + offset[axis]);
            let commonest = (0..=u8::MAX).max_by_key(|&label| count_by_label[usize::from(label)]);
            votes.values_mut()[(z * height + y) * width + x] = commonest.unwrap_or(unlabelled);
        }
    }
    votes
}
