//! 3D Slicer stores a slice that nobody drew on as 0, just as one that holds nothing.

use lungaug_core::ndarray::{ArrayView2, ArrayViewMut3, Axis, Zip};
use lungaug_core::{Frame, Voxels};

use lungaug_io::{Fault, Unlabelled};

/// Two drawn slices show one structure if they share this much of the smaller drawing.
const SHARED: f64 = 0.3;

pub fn settle_empty_slices(
    labels: &mut Voxels<u8>,
    frame: Frame,
    meaning: Option<Unlabelled>,
    marker: u8,
) -> Result<(), Fault> {
    if frame.shape[0] == 1 || meaning == Some(Unlabelled::Background) {
        return Ok(());
    }
    let drawn = drawn_slices(labels);
    let gap = [0, 1, 2].into_iter().find_map(|axis| Some((axis, gap_in_a_structure(labels, axis, &drawn[axis])?)));
    if meaning == Some(Unlabelled::Ignore) {
        let axis = gap.map_or(frame.slice_axis(), |(axis, _)| axis);
        let mut view =
            ArrayViewMut3::from_shape(frame.shape, labels.values_mut()).expect("the labels fill their shape");
        view.axis_iter_mut(Axis(axis))
            .zip(&drawn[axis])
            .filter(|(_, drawn)| !**drawn)
            .for_each(|(mut slice, _)| slice.fill(marker));
    } else if let Some((axis, [before, after])) = gap {
        return Err(Fault::content(format!(
            "one structure is drawn on slices {before} and {after} along {} and not between them; say what empty slices \
             mean, with --unlabelled ignore if nobody drew them or --unlabelled background if they hold nothing",
            ["z", "y", "x"][axis]
        )));
    }
    Ok(())
}

/// Along each axis, which slices hold any label.
fn drawn_slices(labels: &Voxels<u8>) -> [Vec<bool>; 3] {
    let [mut along_z, mut along_y, mut along_x] = labels.shape().map(|len| vec![0; len]);
    for (index, row) in labels.values().chunks(along_x.len()).enumerate() {
        along_x.iter_mut().zip(row).for_each(|(seen, label)| *seen |= label);
        let (seen, height) = (row.iter().fold(0, |seen, label| seen | label), along_y.len());
        along_z[index / height] |= seen;
        along_y[index % height] |= seen;
    }
    [along_z, along_y, along_x].map(|seen| seen.into_iter().map(|seen| seen != 0).collect())
}

/// Two drawn slices with only empty ones between them. Two lesions above each other look alike, so one of the two must
/// stand alone, or along z the gap must be a single slice.
fn gap_in_a_structure(labels: &Voxels<u8>, axis: usize, drawn: &[bool]) -> Option<[usize; 2]> {
    let indices: Vec<usize> = (0..drawn.len()).filter(|&index| drawn[index]).collect();
    let is_empty = |index: usize| drawn.get(index) != Some(&true);
    let is_suspect = |&[before, after]: &[usize; 2]| {
        after > before + 1
            && (is_empty(before.wrapping_sub(1)) || is_empty(after + 1) || axis == 0 && after == before + 2)
    };
    let view = labels.view();
    indices.array_windows().copied().filter(is_suspect).find(|pair| {
        let [before, after] = pair.map(|index| view.index_axis(Axis(axis), index));
        let area = |slice: &ArrayView2<u8>| slice.iter().filter(|&&label| label != 0).count();
        let shared = Zip::from(&before).and(&after).fold(0, |shared, a, b| shared + usize::from(*a != 0 && a == b));
        // A lone voxel or two is a slip of the brush, not a drawn slice.
        shared >= 4 && shared as f64 >= SHARED * area(&before).min(area(&after)) as f64
    })
}
