use lungaug_core::warp::{Border, Interpolation, Mapping};
use lungaug_core::{Frame, Voxels};

use crate::canvas::Canvas;
use crate::palette::{self, Rgb};

/// How a tile's values become colours.
#[derive(Clone, Copy, Debug)]
pub enum View {
    /// From black at the first value to white at the second.
    Grey([f32; 2]),
    /// From blue at minus this value, through white, to red at plus it.
    Difference(f32),
}

/// One captioned slice of a [`Sheet`](crate::Sheet) or a [`Gallery`](crate::Gallery).
#[derive(Clone, Debug)]
pub struct Tile {
    /// The text under it.
    pub caption: String,
    /// The slice.
    pub image: Voxels<'static, f32>,
    /// Its pixels' height and width, so that it is drawn undistorted.
    pub spacing: Option<[f64; 3]>,
    /// How its values are shown.
    pub view: View,
    /// Labels to outline. 0 has no outline.
    pub labels: Option<Voxels<'static, u8>>,
}

impl Tile {
    /// Draws the slice as large as fits a square of `side` pixels at `corner`.
    pub(crate) fn draw(&self, canvas: &mut Canvas, corner: [usize; 2], side: usize) {
        let (image, labels) = self.fitted(side);
        let size = [image.shape()[1], image.shape()[2]];
        canvas.paint([0, 1].map(|axis| corner[axis] + (side - size[axis]) / 2), size, |[y, x], _| {
            labels
                .as_ref()
                .and_then(|labels| outline(labels, y, x))
                .unwrap_or_else(|| self.view.colour(image.at([0, y, x])))
        });
    }

    /// The slice and its labels with square pixels, `side` of them along the longer edge.
    pub(crate) fn fitted(&self, side: usize) -> (Voxels<'static, f32>, Option<Voxels<'static, u8>>) {
        let frame = Frame { shape: self.image.shape(), spacing: self.spacing };
        let extent = [1, 2].map(|axis| frame.shape[axis] as f64 * frame.aspect()[axis]);
        let size = extent.map(|length| ((length / extent[0].max(extent[1]) * side as f64).round() as usize).max(1));
        // Smoothing would hide the fine noise that a difference is there to show, and the pixels of an ROI.
        let is_blocky = matches!(self.view, View::Difference(_)) || size[1] >= 2 * frame.shape[2];
        let interpolation = if is_blocky { Interpolation::Nearest } else { Interpolation::Linear };
        let mapping = Mapping::resize(frame, [1, size[0], size[1]]).sampled(interpolation, Some(Border::Edge));
        (mapping.image(&self.image, 0.0), self.labels.as_ref().map(|labels| mapping.labels(labels, Border::Edge, 0)))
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

/// The colour of a pixel that borders a lower label, so that two regions share one line.
fn outline(labels: &Voxels<u8>, y: usize, x: usize) -> Option<Rgb> {
    let label = labels.at([0, y, x]);
    neighbours(labels, y, x).into_iter().any(|neighbour| neighbour < label).then(|| palette::label(label))
}

/// The labels on the four sides of a pixel. Beyond the edge they are 0.
pub(crate) fn neighbours(labels: &Voxels<u8>, y: usize, x: usize) -> [u8; 4] {
    let [_, height, width] = labels.shape();
    let neighbour = |[y, x]: [usize; 2]| if y < height && x < width { labels.at([0, y, x]) } else { 0 };
    [[y.wrapping_sub(1), x], [y + 1, x], [y, x.wrapping_sub(1)], [y, x + 1]].map(neighbour)
}
