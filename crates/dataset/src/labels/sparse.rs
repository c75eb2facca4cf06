//! Sparsely labelled volumes. 3D Slicer stores a slice that nobody drew on as 0, just as one that holds nothing, so
//! only the pattern of the drawn slices tells the two apart.

use lungaug_core::ndarray::{ArrayView2, ArrayViewMut3, Axis, Zip};
use lungaug_core::{Frame, Remedy, Voxels};
use lungaug_io::{Fault, ReadOptions, Unlabelled};

use super::Conventions;

/// Two drawn slices show the same structure if they overlap in this fraction of the smaller one's area.
const MIN_SHARED_FRACTION: f64 = 0.3;
/// A drawing of fewer voxels is a stray brush stroke.
const MIN_DRAWN_VOXELS: usize = 4;
/// A finding is about as tall as it is wide. One this wide, and this many slice gaps wide, does not fit in one slice.
const MIN_WIDTH_MM: f64 = 10.0;
const MIN_WIDTH_IN_GAPS: f64 = 2.0;
/// Thicker slices than this, or fewer slices without a spacing, may well each show a finding of their own.
const MAX_GAP_MM: f64 = 5.05;
const MIN_SLICES_WITHOUT_SPACING: usize = 30;
const MIN_WIDTH_WITHOUT_SPACING: f64 = 16.0;
/// Isolated slices must hold this fraction of the labelled voxels, or one slice twice that. Less is the ragged end of a
/// complete annotation.
const MIN_ISOLATED_FRACTION: f64 = 0.25;

/// How a volume is drawn.
pub enum Pattern {
    /// On every slice that has something to draw.
    Complete,
    /// On only some slices along `axis`. `slices` are the isolated ones that reveal this.
    Sparse { axis: usize, slices: Vec<usize> },
}

/// Fills empty slices with the ignore label, if the options say that they are unannotated. If the options say nothing,
/// a sparsely drawn mask is an error.
pub fn mark_undrawn_slices(
    labels: &mut Voxels<u8>,
    frame: Frame,
    options: &ReadOptions,
    conventions: Conventions,
) -> Result<(), Fault> {
    if frame.shape[0] == 1 || options.unlabelled == Some(Unlabelled::Background) {
        return Ok(());
    }
    let pattern = pattern(labels, frame);
    if options.unlabelled == Some(Unlabelled::Ignore) {
        let axis = match pattern {
            Pattern::Sparse { axis, .. } => axis,
            Pattern::Complete => frame.slice_axis(),
        };
        let areas = drawn_areas(labels);
        let mut view =
            ArrayViewMut3::from_shape(frame.shape, labels.values_mut()).expect("the labels fill their shape");
        for (mut slice, _) in view.axis_iter_mut(Axis(axis)).zip(&areas[axis]).filter(|(_, area)| **area == 0) {
            slice.fill(options.scheme.unlabelled_marker());
        }
        return Ok(());
    }
    let Pattern::Sparse { axis, slices } = pattern else { return Ok(()) };
    let axis = ["z", "y", "x"][axis];
    let drawn = match slices[..] {
        [_] if conventions.is_mostly_complete => return Ok(()),
        [first, second, ..] => format!("slices {first} and {second} along {axis} and not next to them"),
        _ => format!("slice {} along {axis} alone, though it is too wide for one slice", slices[0]),
    };
    let text = format!("one structure is drawn on {drawn}; say what empty slices mean");
    Err(Fault::with_remedy(text, Remedy::StateUnlabelled))
}

pub fn pattern(labels: &Voxels<u8>, frame: Frame) -> Pattern {
    if frame.shape.contains(&1) {
        return Pattern::Complete;
    }
    let areas = drawn_areas(labels);
    let sparse_along = |axis: usize| {
        let stack = DrawnStack { labels, frame, axis, areas: &areas[axis] };
        stack.sparse_slices().map(|slices| Pattern::Sparse { axis, slices })
    };
    (0..3).find_map(sparse_along).unwrap_or(Pattern::Complete)
}

/// Along each axis, how many voxels of each slice have a label.
fn drawn_areas(labels: &Voxels<u8>) -> [Vec<usize>; 3] {
    let [_, height, width] = labels.shape();
    let [mut along_z, mut along_y, mut along_x] = labels.shape().map(|len| vec![0; len]);
    for (index, row) in labels.values().chunks(width).enumerate() {
        if row.iter().fold(0, |any, label| any | label) == 0 {
            continue;
        }
        let mut drawn = 0;
        for (area, &label) in along_x.iter_mut().zip(row) {
            *area += usize::from(label != 0);
            drawn += usize::from(label != 0);
        }
        along_z[index / height] += drawn;
        along_y[index % height] += drawn;
    }
    [along_z, along_y, along_x]
}

/// A mask as a stack of slices along one axis.
struct DrawnStack<'a> {
    labels: &'a Voxels<'a, u8>,
    frame: Frame,
    axis: usize,
    /// How many voxels of each slice have a label.
    areas: &'a [usize],
}

impl DrawnStack<'_> {
    /// The drawn slices whose neighbours are empty although their structure must continue, if they hold much of the
    /// mask.
    fn sparse_slices(&self) -> Option<Vec<usize>> {
        let drawn: Vec<usize> = (0..self.areas.len()).filter(|&index| self.areas[index] > 0).collect();
        let is_empty = |index: usize| self.areas.get(index).is_none_or(|&area| area == 0);
        let is_isolated = |index: usize| is_empty(index.wrapping_sub(1)) && is_empty(index + 1);
        // One missing slice in the only structure is an oversight, and not sparse annotation.
        let has_one_short_gap = matches!(drawn[..], [first, second] if second == first + 2);
        let is_cut_off = |&place: &usize| {
            let index = drawn[place];
            let neighbours = [place.checked_sub(1), Some(place + 1)].map(|other| drawn.get(other?));
            let continues = || neighbours.into_iter().flatten().any(|&other| self.show_one_structure(index, other));
            is_isolated(index) && (self.is_too_wide_for_one_slice(index) || !has_one_short_gap && continues())
        };
        let cut_off: Vec<usize> = (0..drawn.len()).filter(is_cut_off).map(|place| drawn[place]).collect();
        let area_of = |slices: &[usize]| slices.iter().map(|&index| self.areas[index]).sum::<usize>() as f64;
        let min_fraction = if cut_off.len() > 1 { MIN_ISOLATED_FRACTION } else { 2.0 * MIN_ISOLATED_FRACTION };
        (!cut_off.is_empty() && area_of(&cut_off) >= min_fraction * area_of(&drawn)).then_some(cut_off)
    }

    fn is_too_wide_for_one_slice(&self, index: usize) -> bool {
        let area = self.areas[index];
        let is_stack_axis = self.axis == self.frame.slice_axis() || self.frame.is_3d();
        let Some(spacing) = self.frame.spacing else {
            return self.areas.len() >= MIN_SLICES_WITHOUT_SPACING && (area as f64).sqrt() >= MIN_WIDTH_WITHOUT_SPACING;
        };
        let gap = spacing[self.axis];
        let width = (area as f64 * spacing.iter().product::<f64>() / gap).sqrt();
        let is_wide = area >= MIN_DRAWN_VOXELS && width >= MIN_WIDTH_MM.max(MIN_WIDTH_IN_GAPS * gap);
        is_stack_axis && gap <= MAX_GAP_MM && is_wide
    }

    fn show_one_structure(&self, first: usize, second: usize) -> bool {
        let view = self.labels.view();
        let [a, b]: [ArrayView2<u8>; 2] = [first, second].map(|index| view.index_axis(Axis(self.axis), index));
        let shared = Zip::from(&a).and(&b).fold(0, |shared, a, b| shared + usize::from(*a != 0 && a == b));
        let smaller = self.areas[first].min(self.areas[second]);
        shared >= MIN_DRAWN_VOXELS && shared as f64 >= MIN_SHARED_FRACTION * smaller as f64
    }
}
