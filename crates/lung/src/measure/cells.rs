use std::array::from_fn;

use lungaug_core::ndarray::{AxisDescription, Zip, indices};
use lungaug_core::{Frame, Voxels};

/// A label map in which each square cell of `side` pixels has one voxel, so that shares of voxels are shares of cells.
///
/// A cell counts when at least half of it is lung. It gets the commonest label of its lung, at a voxel of the lung that
/// holds most of it. All else is `blank`, and a `blank` in `labels` is no lung.
pub fn cell_votes(
    labels: &Voxels<u8>,
    lungs: &Voxels<u8>,
    frame: Frame,
    side: usize,
    blank: u8,
) -> Voxels<'static, u8> {
    let cell: [usize; 3] = from_fn(|axis| if axis == frame.slice_axis() { 1 } else { side.max(1) });
    let (mut votes, [_, height, width]) = (Voxels::filled(frame.shape, blank), frame.shape);
    let (labels, lungs) = (labels.view(), lungs.view());
    for (z, y, x) in indices(from_fn::<_, 3, _>(|axis| frame.shape[axis].div_ceil(cell[axis]))) {
        let first = [z * cell[0], y * cell[1], x * cell[2]];
        let range = |AxisDescription { axis, len, .. }| (first[axis.0]..len.min(first[axis.0] + cell[axis.0])).into();
        let (mut by_label, mut by_side) = ([0usize; 256], [(0usize, (0, 0, 0)); 2]);
        Zip::indexed(labels.slice_each_axis(range)).and(lungs.slice_each_axis(range)).for_each(|at, &label, &lung| {
            if lung != 0 && label != blank {
                by_label[usize::from(label)] += 1;
                let tally = &mut by_side[usize::from(lung != crate::RIGHT)];
                *tally = (tally.0 + 1, at);
            }
        });
        if 2 * (by_side[0].0 + by_side[1].0) >= cell.iter().product() {
            let (_, (z, y, x)) = by_side[0].max(by_side[1]);
            let commonest = (0..=u8::MAX).max_by_key(|&label| by_label[usize::from(label)]);
            votes.values_mut()[((first[0] + z) * height + first[1] + y) * width + first[2] + x] =
                commonest.unwrap_or(blank);
        }
    }
    votes
}
