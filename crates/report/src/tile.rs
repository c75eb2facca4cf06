//! One slice with its labels, prepared for display.

use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Frame, Voxels};

use crate::canvas::Canvas;
use crate::palette::{self, Rgb};

/// The colour map of a [`Tile`].
#[derive(Clone, Copy, Debug)]
pub enum View {
    /// A grey-level window, from black at the first value to white at the second.
    Grey([f32; 2]),
    /// A diverging map, from blue at minus this value, through white at 0, to red at plus this value.
    Difference(f32),
}

/// One captioned slice of a [`Sheet`](crate::Sheet) or a [`Gallery`](crate::Gallery).
#[derive(Clone, Debug)]
pub struct Tile {
    /// The text under the slice.
    pub caption: String,
    /// The slice, as a volume of depth one.
    pub image: Voxels<'static, f32>,
    /// The voxel spacing along z, y and x, so that the slice is drawn with its true aspect ratio.
    pub spacing: Option<[f64; 3]>,
    /// The colour map.
    pub view: View,
    /// The label map to outline. Label 0 has no outline.
    pub labels: Option<Voxels<'static, u8>>,
}

/// A tile's slice and labels, resampled to screen pixels.
pub(crate) struct Resized {
    pub image: Voxels<'static, f32>,
    pub labels: Option<Voxels<'static, u8>>,
}

impl Tile {
    /// Draws the slice, centred and as large as fits, in the square of `side` pixels at `[top, left]`.
    pub(crate) fn draw(&self, canvas: &mut Canvas, [top, left]: [usize; 2], side: usize) {
        let Resized { image, labels } = self.resized(side);
        let [_, height, width] = image.shape();
        let corner = [top + (side - height) / 2, left + (side - width) / 2];
        canvas.paint(corner, [height, width], |[y, x], _| {
            let outline = labels.as_ref().and_then(|labels| outline_colour(labels, y, x));
            outline.unwrap_or_else(|| self.view.colour(image.at([0, y, x])))
        });
    }

    /// Resamples to square pixels, with `side` of them along the longer edge.
    pub(crate) fn resized(&self, side: usize) -> Resized {
        let frame = Frame { shape: self.image.shape(), spacing: self.spacing };
        let extent = [1, 2].map(|axis| frame.shape[axis] as f64 * frame.aspect()[axis]);
        let longer_edge = extent[0].max(extent[1]);
        let [height, width] = extent.map(|length| ((length / longer_edge * side as f64).round() as usize).max(1));
        // Linear interpolation would hide the fine noise in a difference image, and the pixels of a small ROI.
        let shows_pixels = matches!(self.view, View::Difference(_)) || width >= 2 * frame.shape[2];
        let interpolation = if shows_pixels { Interpolation::Nearest } else { Interpolation::Linear };
        let mapping = Mapping::resize(frame, [1, height, width]).sampled(interpolation, Some(Border::Edge));
        Resized {
            image: mapping.image(&self.image, 0.0),
            labels: self.labels.as_ref().map(|labels| mapping.labels(labels, Border::Edge, 0)),
        }
    }
}

impl View {
    pub(crate) fn colour(self, value: f32) -> Rgb {
        match self {
            Self::Grey([black, white]) => [(255.0 * (value - black) / (white - black) + 0.5) as u8; 3],
            Self::Difference(range) => palette::diverging(if range > 0.0 { value / range } else { 0.0 }),
        }
    }
}

/// The colour of a pixel on an outline. Where two regions touch, only the higher label is outlined.
fn outline_colour(labels: &Voxels<u8>, y: usize, x: usize) -> Option<Rgb> {
    let label = labels.at([0, y, x]);
    let is_on_outline = neighbours(labels, y, x).into_iter().any(|neighbour| neighbour < label);
    is_on_outline.then(|| palette::label(label))
}

/// The labels of a pixel's four neighbours. Beyond the edge they are 0.
pub(crate) fn neighbours(labels: &Voxels<u8>, y: usize, x: usize) -> [u8; 4] {
    let [_, height, width] = labels.shape();
    let label_at = |[y, x]: [usize; 2]| if y < height && x < width { labels.at([0, y, x]) } else { 0 };
    [[y.wrapping_sub(1), x], [y + 1, x], [y, x.wrapping_sub(1)], [y, x + 1]].map(label_at)
}
