use lungaug_core::ndarray::{ArrayViewMut3, Zip};
use lungaug_core::{Frame, Voxels};

use super::UNLABELLED;
use crate::{Fault, Reading};

/// The cell labels of Kayal et al.: a cell counts when at least half of it is lung, and is diseased when any disease is
/// in it. A cell takes its commonest disease label, or else its commonest label in the lung. Without a lung mask, the
/// lung is whatever is not 0.
pub fn cells(
    labels: &mut Voxels<u8>,
    lungs: Option<&Voxels<u8>>,
    frame: Frame,
    reading: &Reading,
) -> Result<(), Fault> {
    if lungs.is_none() && reading.disease.is_empty() {
        return Err(Fault::content(
            "cells need to know lung from disease; add a `lungs` column, or give `train` --disease",
        ));
    }
    let is_disease = |label: u8| if reading.disease.is_empty() { label != 0 } else { reading.disease.contains(&label) };
    let (source, side) = (labels.clone().into_owned(), reading.cells);
    let (source_view, lungs) = (source.view(), lungs.map_or(source.view(), Voxels::view));
    let mut cell_shape = [side; 3];
    cell_shape[frame.slice_axis()] = 1;
    let mut out = ArrayViewMut3::from_shape(frame.shape, labels.values_mut()).expect("the labels fill their shape");

    let counts = [0, 1, 2].map(|axis| frame.shape[axis].div_ceil(cell_shape[axis]));
    for cell in lungaug_core::ndarray::indices(counts) {
        let first = [cell.0 * cell_shape[0], cell.1 * cell_shape[1], cell.2 * cell_shape[2]];
        let range = |axis: lungaug_core::ndarray::AxisDescription| {
            let index = axis.axis.index();
            (first[index]..axis.len.min(first[index] + cell_shape[index])).into()
        };
        let (mut anywhere, mut in_lung) = ([0usize; 256], [0usize; 256]);
        Zip::from(source_view.slice_each_axis(range)).and(lungs.slice_each_axis(range)).for_each(|&label, &lung| {
            anywhere[usize::from(label)] += 1;
            in_lung[usize::from(label)] += usize::from(lung != 0);
        });
        let commonest = |counts: &[usize; 256], wanted: bool| {
            (0..UNLABELLED)
                .filter(|&label| counts[usize::from(label)] > 0 && is_disease(label) == wanted)
                .max_by_key(|&label| counts[usize::from(label)])
        };
        let counts = 2 * in_lung[..usize::from(UNLABELLED)].iter().sum::<usize>() >= side.saturating_mul(side);
        let label = commonest(&anywhere, true).or_else(|| commonest(&in_lung, false)).filter(|_| counts);
        out.slice_each_axis_mut(range).fill(label.unwrap_or(UNLABELLED));
    }
    Ok(())
}
