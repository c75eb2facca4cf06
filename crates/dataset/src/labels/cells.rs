//! The cell labels of Kayal et al.: a cell counts when at least half of it is lung, and is diseased when any disease is
//! in it. A cell takes its commonest disease label, or else its commonest label in the lung. Without a lung mask, the
//! lung is whatever is not 0.

use lungaug_core::ndarray::{ArrayView3, ArrayViewMut3, AxisDescription, Slice, Zip, indices};
use lungaug_core::{Frame, LabelScheme, Remedy, Voxels};
use lungaug_io::Fault;

/// Gives each pixel the label of its cell of `side` pixels. Cells that do not count are marked as unlabelled.
pub fn label_cells(
    labels: &mut Voxels<u8>,
    lungs: Option<&Voxels<u8>>,
    frame: Frame,
    side: usize,
    scheme: &LabelScheme,
) -> Result<(), Fault> {
    let source = labels.clone().into_owned();
    let grid = CellGrid::new(&source, lungs, frame, side, scheme)?;
    let mut target = ArrayViewMut3::from_shape(frame.shape, labels.values_mut()).expect("the labels fill their shape");
    for cell in grid.cells() {
        target.slice_each_axis_mut(cell).fill(grid.true_label(cell).unwrap_or(grid.unlabelled));
    }
    Ok(())
}

/// The true and the predicted label of each cell that counts, for maps as their file stores them.
///
/// A cell's predicted label follows the same rule as its true one, over the pixels that are lung or disease in the
/// truth. A model that was trained on cells predicts whole cells and spills into their neighbours, so `by_majority`
/// takes the commonest label instead.
pub fn cell_pairs(
    [truth, predicted]: [&Voxels<u8>; 2],
    lungs: Option<&Voxels<u8>>,
    frame: Frame,
    side: usize,
    scheme: &LabelScheme,
    by_majority: bool,
) -> Result<Vec<(u8, u8)>, Fault> {
    let grid = CellGrid::new(truth, lungs, frame, side, scheme)?;
    let predicted = predicted.view();
    let pair = |cell| {
        let true_label = grid.true_label(cell)?;
        let counts = grid.count(cell, &predicted);
        let label = if by_majority { grid.commonest(&counts.in_lung, |_| true) } else { grid.by_any_disease(&counts) };
        Some((true_label, label.unwrap_or(grid.unlabelled)))
    };
    Ok(grid.cells().filter_map(pair).collect())
}

/// A cell's extent along each axis.
trait Cell: Fn(AxisDescription) -> Slice + Copy {}
impl<F: Fn(AxisDescription) -> Slice + Copy> Cell for F {}

/// The pixels of a cell, by their label in some map.
struct CellCounts {
    in_lung: [usize; 256],
    /// Also counts the diseased pixels of the truth that lie outside the lung mask.
    in_lung_or_disease: [usize; 256],
}

struct CellGrid<'a> {
    truth: ArrayView3<'a, u8>,
    lungs: ArrayView3<'a, u8>,
    frame: Frame,
    side: usize,
    is_disease: [bool; 256],
    unlabelled: u8,
}

impl<'a> CellGrid<'a> {
    fn new(
        truth: &'a Voxels<u8>,
        lungs: Option<&'a Voxels<u8>>,
        frame: Frame,
        side: usize,
        scheme: &LabelScheme,
    ) -> Result<Self, Fault> {
        let disease = &scheme.disease;
        if lungs.is_none() && disease.is_empty() {
            let text = "cell labels must tell lung from disease; add a `lungs` column, or say which labels are disease";
            return Err(Fault::with_remedy(text, Remedy::StateDisease(None)));
        }
        let is_disease = |label: usize| if disease.is_empty() { label != 0 } else { disease.contains(&(label as u8)) };
        Ok(Self {
            truth: truth.view(),
            lungs: lungs.unwrap_or(truth).view(),
            frame,
            side: side.max(1),
            is_disease: std::array::from_fn(is_disease),
            unlabelled: scheme.unlabelled_marker(),
        })
    }

    fn cells(&self) -> impl Iterator<Item = impl Cell + use<>> + use<> {
        let mut shape = [self.side; 3];
        shape[self.frame.slice_axis()] = 1;
        let counts = [0, 1, 2].map(|axis| self.frame.shape[axis].div_ceil(shape[axis]));
        indices(counts).into_iter().map(move |(z, y, x)| {
            move |axis: AxisDescription| {
                let number = [z, y, x][axis.axis.index()];
                let len = shape[axis.axis.index()];
                Slice::from(number * len..axis.len.min((number + 1) * len))
            }
        })
    }

    fn count(&self, cell: impl Cell, map: &ArrayView3<u8>) -> CellCounts {
        let mut counts = CellCounts { in_lung: [0; 256], in_lung_or_disease: [0; 256] };
        let pixels = Zip::from(map.slice_each_axis(cell)).and(self.truth.slice_each_axis(cell));
        pixels.and(self.lungs.slice_each_axis(cell)).for_each(|&label, &truth, &lung| {
            let is_labelled = truth != self.unlabelled;
            let is_lung_or_disease = lung != 0 || self.is_disease[usize::from(truth)];
            counts.in_lung[usize::from(label)] += usize::from(is_labelled && lung != 0);
            counts.in_lung_or_disease[usize::from(label)] += usize::from(is_labelled && is_lung_or_disease);
        });
        counts
    }

    /// A cell's commonest disease label, or else its commonest label in the lung.
    fn by_any_disease(&self, counts: &CellCounts) -> Option<u8> {
        let is_disease = |label: u8| self.is_disease[usize::from(label)];
        self.commonest(&counts.in_lung_or_disease, is_disease).or_else(|| self.commonest(&counts.in_lung, |_| true))
    }

    /// A cell's true label, if it counts.
    fn true_label(&self, cell: impl Cell) -> Option<u8> {
        let counts = self.count(cell, &self.truth);
        let is_half_lung = 2 * counts.in_lung.iter().sum::<usize>() >= self.side.saturating_mul(self.side);
        self.by_any_disease(&counts).filter(|_| is_half_lung)
    }

    fn commonest(&self, counts: &[usize; 256], is_wanted: impl Fn(u8) -> bool) -> Option<u8> {
        let is_candidate = |&label: &u8| label != self.unlabelled && counts[usize::from(label)] > 0 && is_wanted(label);
        (0..=u8::MAX).filter(is_candidate).max_by_key(|&label| counts[usize::from(label)])
    }
}
