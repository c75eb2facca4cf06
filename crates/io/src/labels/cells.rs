//! The cell labels of Kayal et al.: a cell counts when at least half of it is lung, and is diseased when any disease is
//! in it. A cell takes its commonest disease label, or else its commonest label in the lung. Without a lung mask, the
//! lung is whatever is not 0.

use lungaug_core::ndarray::{ArrayView3, ArrayViewMut3, AxisDescription, Slice, Zip, indices};
use lungaug_core::{Frame, Voxels};

use super::UNLABELLED;
use crate::{Fault, Reading};

/// Gives each pixel its cell's label.
pub fn cells(
    labels: &mut Voxels<u8>,
    lungs: Option<&Voxels<u8>>,
    frame: Frame,
    reading: &Reading,
) -> Result<(), Fault> {
    let source = labels.clone().into_owned();
    let grid = Grid::new(&source, lungs, frame, reading)?;
    let mut out = ArrayViewMut3::from_shape(frame.shape, labels.values_mut()).expect("the labels fill their shape");
    grid.cells().for_each(|cell| out.slice_each_axis_mut(cell).fill(grid.label(cell).unwrap_or(UNLABELLED)));
    Ok(())
}

impl Reading {
    /// The true and the predicted label of each cell that counts, for maps as their file stores them.
    ///
    /// The prediction is read by the labels' own rule, except where the truth has neither lung nor disease. A model that
    /// learned from cells paints whole cells and spills into their neighbours, so `by_majority` takes its commonest label.
    pub fn cell_pairs(
        &self,
        [truth, predicted]: [&Voxels<u8>; 2],
        lungs: Option<&Voxels<u8>>,
        frame: Frame,
        by_majority: bool,
    ) -> Result<Vec<(u8, u8)>, Fault> {
        let (grid, predicted) = (Grid::new(truth, lungs, frame, self)?, predicted.view());
        let pair = |cell| {
            let (truth, census) = (grid.label(cell)?, grid.census(cell, &predicted));
            let label = if by_majority { commonest(&census.in_lung, |_| true) } else { grid.by_any_disease(&census) };
            Some((truth, label.unwrap_or(UNLABELLED)))
        };
        Ok(grid.cells().filter_map(pair).collect())
    }
}

/// A cell's extent along each axis.
trait Cell: Fn(AxisDescription) -> Slice + Copy {}
impl<F: Fn(AxisDescription) -> Slice + Copy> Cell for F {}

/// The pixels of a cell, by their label in some map.
struct Census {
    in_lung: [usize; 256],
    /// With the true disease that a lung mask has left out.
    in_lung_or_disease: [usize; 256],
}

struct Grid<'a> {
    truth: ArrayView3<'a, u8>,
    lungs: ArrayView3<'a, u8>,
    frame: Frame,
    side: usize,
    is_disease: [bool; 256],
}

impl<'a> Grid<'a> {
    fn new(
        truth: &'a Voxels<u8>,
        lungs: Option<&'a Voxels<u8>>,
        frame: Frame,
        reading: &Reading,
    ) -> Result<Self, Fault> {
        let disease = &reading.disease;
        if lungs.is_none() && disease.is_empty() {
            return Err(Fault::content(
                "cells need to know lung from disease; add a `lungs` column, or give `train` or `evaluate` --disease",
            ));
        }
        let is_disease = |label: usize| if disease.is_empty() { label != 0 } else { disease.contains(&(label as u8)) };
        let (truth, lungs) = (truth.view(), lungs.map_or(truth.view(), Voxels::view));
        Ok(Self { truth, lungs, frame, side: reading.cells.max(1), is_disease: std::array::from_fn(is_disease) })
    }

    fn cells(&self) -> impl Iterator<Item = impl Cell + use<>> + use<> {
        let mut shape = [self.side; 3];
        shape[self.frame.slice_axis()] = 1;
        let counts = [0, 1, 2].map(|axis| self.frame.shape[axis].div_ceil(shape[axis]));
        indices(counts).into_iter().map(move |(z, y, x)| {
            move |axis: AxisDescription| {
                let (number, len) = ([z, y, x][axis.axis.index()], shape[axis.axis.index()]);
                Slice::from(number * len..axis.len.min((number + 1) * len))
            }
        })
    }

    fn census(&self, cell: impl Cell, map: &ArrayView3<u8>) -> Census {
        let mut census = Census { in_lung: [0; 256], in_lung_or_disease: [0; 256] };
        let pixels = Zip::from(map.slice_each_axis(cell)).and(self.truth.slice_each_axis(cell));
        pixels.and(self.lungs.slice_each_axis(cell)).for_each(|&label, &truth, &lung| {
            let (label, is_labelled) = (usize::from(label), truth != UNLABELLED);
            census.in_lung[label] += usize::from(is_labelled && lung != 0);
            census.in_lung_or_disease[label] +=
                usize::from(is_labelled && (lung != 0 || self.is_disease[usize::from(truth)]));
        });
        census
    }

    fn by_any_disease(&self, census: &Census) -> Option<u8> {
        let is_disease = |label: u8| self.is_disease[usize::from(label)];
        commonest(&census.in_lung_or_disease, is_disease).or_else(|| commonest(&census.in_lung, |_| true))
    }

    /// A cell's true label, if it counts.
    fn label(&self, cell: impl Cell) -> Option<u8> {
        let census = self.census(cell, &self.truth);
        let counts = 2 * census.in_lung.iter().sum::<usize>() >= self.side.saturating_mul(self.side);
        self.by_any_disease(&census).filter(|_| counts)
    }
}

fn commonest(counts: &[usize; 256], is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
    let present = (0..UNLABELLED).filter(|&label| counts[usize::from(label)] > 0 && is_wanted(label));
    present.max_by_key(|&label| counts[usize::from(label)])
}
