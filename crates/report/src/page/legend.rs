use crate::canvas::Canvas;
use crate::palette::{self, Rgb};

const SWATCH: [usize; 2] = [20, 34];
const SWATCH_GREY: Rgb = [60; 3];
/// Pixels between the lines of a hatching.
const PITCH: usize = 6;
const HATCH_OPACITY: f32 = 0.65;

/// How one label is drawn over a slice, and what it is called.
///
/// A label has a colour and a hatching of its own, so that no reader has to rely on colour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LegendEntry {
    /// The label.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Whether it is hatched as well as outlined. Normal lung reads better with an outline alone.
    pub hatched: bool,
}

impl LegendEntry {
    /// The colour of one of the label's pixels, over the colour `under`.
    pub(super) fn colour(&self, [y, x]: [usize; 2], is_edge: bool, under: Rgb) -> Rgb {
        let colour = palette::label(self.label);
        match (is_edge, self.hatched && self.is_on_hatching(y % PITCH, x % PITCH)) {
            (true, _) => colour,
            (_, true) => palette::blend(under, colour, HATCH_OPACITY),
            _ => under,
        }
    }

    /// Six hatchings beside seven colours, so that a pair repeats only after 42 labels.
    fn is_on_hatching(&self, y: usize, x: usize) -> bool {
        let (rising, falling) = ((x + y).is_multiple_of(PITCH), x == y);
        [rising || falling, x == 0, rising, y < 2 && x < 2, falling, y == 0][usize::from(self.label) % 6]
    }

    pub(super) fn swatch(&self) -> Canvas {
        let [height, width] = SWATCH;
        let mut canvas = Canvas::new(width, height);
        canvas.paint([0, 0], SWATCH, |[y, x], _| {
            self.colour([y, x], y < 2 || x < 2 || y + 2 >= height || x + 2 >= width, SWATCH_GREY)
        });
        canvas
    }
}
