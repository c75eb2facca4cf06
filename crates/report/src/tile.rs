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

/// One captioned slice of a [`Sheet`](crate::Sheet).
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
        let frame = Frame { shape: self.image.shape(), spacing: self.spacing };
        let extent = [1, 2].map(|axis| frame.shape[axis] as f64 * frame.aspect()[axis]);
        let size = extent.map(|length| ((length / extent[0].max(extent[1]) * side as f64).round() as usize).max(1));
        // Smoothing would hide the fine noise that a difference is there to show, and the pixels of an ROI.
        let is_blocky = matches!(self.view, View::Difference(_)) || size[1] >= 2 * frame.shape[2];
        let interpolation = if is_blocky { Interpolation::Nearest } else { Interpolation::Linear };
        let mapping = Mapping::resize(frame, [1, size[0], size[1]]).sampled(interpolation, Some(Border::Edge));
        let image = mapping.image(&self.image, 0.0);
        let labels = self.labels.as_ref().map(|labels| mapping.labels(labels, Border::Edge, 0));
        canvas.paint([0, 1].map(|axis| corner[axis] + (side - size[axis]) / 2), size, |[y, x], _| {
            labels
                .as_ref()
                .and_then(|labels| outline(labels, y, x))
                .unwrap_or_else(|| self.view.colour(image.at([0, y, x])))
        });
    }
}

impl View {
    fn colour(self, value: f32) -> Rgb {
        match self {
            Self::Grey([black, white]) => [(255.0 * (value - black) / (white - black) + 0.5) as u8; 3],
            Self::Difference(range) => palette::diverging(if range > 0.0 { value / range } else { 0.0 }),
        }
    }
}

/// The colour of a pixel that borders a lower label, so that two regions share one line.
fn outline(labels: &Voxels<u8>, y: usize, x: usize) -> Option<Rgb> {
    let ([_, height, width], label) = (labels.shape(), labels.at([0, y, x]));
    let neighbour = |[y, x]: [usize; 2]| if y < height && x < width { labels.at([0, y, x]) } else { 0 };
    let around = [[y.wrapping_sub(1), x], [y + 1, x], [y, x.wrapping_sub(1)], [y, x + 1]];
    around.into_iter().any(|place| neighbour(place) < label).then(|| palette::label(label))
}
