//! Cuts the pictures of a scan's report: planes through the lungs as a radiologist views them, in several windows.

use std::ops::Range;

use lungaug_core::warp::{Affine, Border, Mapping};
use lungaug_core::{Frame, Voxels};
use lungaug_io::Scan;
use lungaug_lung::LOW_ATTENUATION_HU;
use lungaug_report::{Tile, Window};
use rayon::prelude::*;

const MAX_SLICES: usize = 16;
const MAX_CORONAL_PLANES: usize = 5;
/// Fewer slices give no coronal view worth seeing.
const MIN_SLICES_FOR_CORONAL: usize = 8;
/// The margin around the lungs in a picture, as a fraction of their extent.
const MARGIN: f64 = 0.12;

pub struct Pictures<'a> {
    scan: &'a Scan,
    overlay: &'a Voxels<'a, u8>,
    lungs: &'a Voxels<'a, u8>,
    /// The label to draw the low-attenuation voxels with. Without HU there is none.
    low_attenuation_label: Option<u8>,
    to_view: Mapping,
    /// Along each axis of the view, the indices that have some overlay.
    occupied: [Vec<usize>; 3],
}

impl<'a> Pictures<'a> {
    pub fn new(
        scan: &'a Scan,
        overlay: &'a Voxels<u8>,
        lungs: &'a Voxels<u8>,
        low_attenuation_label: Option<u8>,
    ) -> Self {
        let [to_view, _] = scan.space.geometry.reorientation(overlay.shape());
        let occupied = occupied_indices(&to_view.labels(overlay, Border::Air, 0));
        Self { scan, overlay, lungs, low_attenuation_label, to_view, occupied }
    }

    /// Slices from the head to the feet.
    pub fn slices(&self) -> Vec<Vec<Tile>> {
        let [_, rows, columns] = self.extent();
        let frame = Frame { shape: [1, rows.len(), columns.len()], ..self.to_view.frame };
        let pictures =
            |level: usize| self.row(0, [level, rows.start, columns.start], frame, self.to_view.affine.linear);
        spread(&self.occupied[0], MAX_SLICES).into_par_iter().rev().map(pictures).collect()
    }

    /// Coronal planes from the front to the back, if the slices are known to be axial.
    pub fn coronal(&self) -> Vec<Vec<Tile>> {
        let [levels, _, columns] = self.extent();
        let geometry = &self.scan.space.geometry;
        let is_axial = geometry.direction.is_some_and(|axes| axes[self.stored_axis(0)][2].abs() > 0.7);
        let Some([gap, row_mm, column_mm]) = self.to_view.frame.spacing else { return Vec::new() };
        if !is_axial || levels.len() < MIN_SLICES_FOR_CORONAL {
            return Vec::new();
        }
        let frame = Frame { shape: [1, levels.len(), columns.len()], spacing: Some([row_mm, gap, column_mm]) };
        // The picture's rows run from the head down, against the view's z.
        let linear = self.to_view.affine.linear.map(|[z, y, x]| [y, -z, x]);
        let pictures = |row: usize| self.row(1, [levels.end - 1, row, columns.start], frame, linear);
        spread(&self.occupied[1], MAX_CORONAL_PLANES).into_par_iter().map(pictures).collect()
    }

    /// The part of the view that the pictures show.
    fn extent(&self) -> [Range<usize>; 3] {
        [0, 1, 2].map(|axis| with_margin(&self.occupied[axis], self.to_view.frame.shape[axis]))
    }

    fn stored_axis(&self, view_axis: usize) -> usize {
        (0..3).find(|&axis| self.to_view.affine.linear[axis][view_axis] != 0.0).unwrap_or(0)
    }

    /// The pictures of a plane across one axis of the view, whose top left is at `corner` of the view.
    fn row(&self, across: usize, corner: [usize; 3], frame: Frame, linear: [[f64; 3]; 3]) -> Vec<Tile> {
        let offset = self.to_view.source(corner.map(|index| index as f64));
        let cut = Mapping::new(frame, Affine { linear, offset });
        let image = cut.image(self.scan.sample.image(), 0.0);
        let overlay = cut.labels(self.overlay, Border::Air, 0);
        let scale = self.scan.sample.scale;
        let tile = |window: Window, caption: String, labels: Voxels<'static, u8>| Tile {
            caption,
            image: image.clone(),
            spacing: frame.spacing,
            view: window.view(scale),
            labels: Some(labels),
        };

        let axis = self.stored_axis(across);
        let place = format!("slice {} along {}", offset[axis].round(), ["z", "y", "x"][axis]);
        let in_window = |window: Window| tile(window, window.caption(&place, scale), overlay.clone());
        let Some(label) = self.low_attenuation_label else { return vec![in_window(Window::Lung)] };
        let lungs = cut.labels(self.lungs, Border::Air, 0);
        let low =
            Voxels::from_fn(frame.shape, |at| label * u8::from(lungs.at(at) != 0 && image.at(at) < LOW_ATTENUATION_HU));
        vec![in_window(Window::Lung), in_window(Window::SoftTissue), tile(Window::Lung, "low attenuation".into(), low)]
    }
}

/// The middle one of each of up to `count` equal parts.
fn spread(indices: &[usize], count: usize) -> Vec<usize> {
    let count = count.min(indices.len());
    (0..count).map(|part| indices[(2 * part + 1) * indices.len() / (2 * count)]).collect()
}

/// Along each axis, the indices at which a mask is not all 0.
fn occupied_indices(mask: &Voxels<u8>) -> [Vec<usize>; 3] {
    let [_, height, width] = mask.shape();
    let [mut along_z, mut along_y, mut along_x] = mask.shape().map(|len| vec![false; len]);
    for (index, row) in mask.values().chunks(width).enumerate() {
        if row.iter().fold(0, |bits, label| bits | label) == 0 {
            continue;
        }
        along_z[index / height] = true;
        along_y[index % height] = true;
        for (is_occupied, &label) in along_x.iter_mut().zip(row) {
            *is_occupied |= label != 0;
        }
    }
    [along_z, along_y, along_x].map(|flags| (0..flags.len()).filter(|&index| flags[index]).collect())
}

/// The range of some ascending indices and a margin around it, within an axis of `len`.
fn with_margin(indices: &[usize], len: usize) -> Range<usize> {
    let first = indices.first().copied().unwrap_or(0);
    let last = indices.last().copied().unwrap_or(len - 1);
    let margin = (MARGIN * (last - first) as f64) as usize;
    first.saturating_sub(margin)..len.min(last + margin + 1)
}
