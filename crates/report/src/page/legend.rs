//! How labels are drawn over a slice.

use crate::canvas::Canvas;
use crate::palette::{self, Rgb};

const SWATCH_HEIGHT: usize = 20;
const SWATCH_WIDTH: usize = 34;
const SWATCH_BORDER: usize = 2;
const SWATCH_GREY: Rgb = [60; 3];
/// Pixels between the lines of a hatching.
const HATCH_PITCH: usize = 6;
const HATCH_OPACITY: f32 = 0.65;

/// How one label is drawn over a slice, and what it is called.
///
/// A label has a colour and a hatching of its own, so that no reader has to rely on colour.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LegendEntry {
    /// The value in the label map.
    pub label: u8,
    /// The name in the legend.
    pub name: String,
    /// Whether it is hatched as well as outlined. Normal lung reads better with an outline alone.
    pub hatched: bool,
}

impl LegendEntry {
    /// The colour of one of the label's pixels, drawn over `background`.
    pub(super) fn colour(&self, [y, x]: [usize; 2], is_on_outline: bool, background: Rgb) -> Rgb {
        let colour = palette::label(self.label);
        if is_on_outline {
            colour
        } else if self.hatched && self.is_on_hatching(y % HATCH_PITCH, x % HATCH_PITCH) {
            palette::blend(background, colour, HATCH_OPACITY)
        } else {
            background
        }
    }

    /// There are six patterns and seven colours, so a combination repeats only after 42 labels.
    fn is_on_hatching(&self, y: usize, x: usize) -> bool {
        let rising = (x + y).is_multiple_of(HATCH_PITCH);
        let falling = x == y;
        let vertical = x == 0;
        let horizontal = y == 0;
        let dotted = y < 2 && x < 2;
        let patterns = [rising || falling, vertical, rising, dotted, falling, horizontal];
        patterns[usize::from(self.label) % patterns.len()]
    }

    /// The small sample of outline and hatching that the legend shows.
    pub(super) fn swatch(&self) -> Canvas {
        let inner_rows = SWATCH_BORDER..SWATCH_HEIGHT - SWATCH_BORDER;
        let inner_columns = SWATCH_BORDER..SWATCH_WIDTH - SWATCH_BORDER;
        let mut canvas = Canvas::new(SWATCH_WIDTH, SWATCH_HEIGHT);
        canvas.paint([0, 0], [SWATCH_HEIGHT, SWATCH_WIDTH], |[y, x], _| {
            let is_inside = inner_rows.contains(&y) && inner_columns.contains(&x);
            self.colour([y, x], !is_inside, SWATCH_GREY)
        });
        canvas
    }
}
