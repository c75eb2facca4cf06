//! Forest plots: estimates with their confidence intervals.

use maud::{Output, ToHtml};
use plotters::prelude::{Circle, Color, PathElement, TextStyle};
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::chart::{Area, BLUE, DrawResult, FONT, INK, WIDTH, axes, axis_range, error_bar, figure, new_chart, svg};

const ROW_HEIGHT: u32 = 30;
/// The top margin and the x axis together, in pixels.
const MARGINS_HEIGHT: u32 = 54;
/// The width that is left beside long names, in pixels.
const MIN_PLOT_WIDTH: u32 = 360;
/// A generous estimate of a character's mean width in pixels, since the reader's font is unknown.
const CHARACTER_WIDTH: u32 = 7;
const MAX_NAME_LENGTH: usize = 48;

/// One row of an [`IntervalPlot`].
#[derive(Clone, Debug, Default)]
pub struct IntervalRow {
    /// The text to the left of the row.
    pub name: String,
    /// The point estimate.
    pub value: f64,
    /// The low and high end of the estimate's interval.
    pub interval: Option<[f64; 2]>,
    /// The single values behind the estimate, which are drawn in grey. It may be empty.
    pub observations: Vec<f64>,
}

/// A forest plot: named estimates with their intervals, one under another.
#[derive(Clone, Debug, Default)]
pub struct IntervalPlot {
    /// The caption above the plot.
    pub title: String,
    /// The title of the x axis.
    pub x_label: String,
    /// The rows, from the top.
    pub rows: Vec<IntervalRow>,
    /// A value to mark with a vertical line, such as a difference of zero.
    pub reference: Option<f64>,
}

impl IntervalRow {
    fn truncated_name(&self) -> String {
        match self.name.char_indices().nth(MAX_NAME_LENGTH) {
            Some((end, _)) => format!("{}\u{2026}", &self.name[..end]),
            None => self.name.clone(),
        }
    }

    /// Every value that is drawn.
    fn values(&self) -> impl Iterator<Item = f64> {
        self.observations.iter().chain(self.interval.iter().flatten()).copied().chain([self.value])
    }
}

impl IntervalPlot {
    fn draw(&self, area: &Area, names_width: u32) -> DrawResult {
        let x_range = axis_range(self.rows.iter().flat_map(IntervalRow::values).chain(self.reference));
        // The y axis counts rows.
        let top = f64::from(self.row_count());
        let mut chart = new_chart(area, x_range.clone(), 0.0..top, names_width)?;
        axes(&mut chart, &self.x_label, "").x_labels(6).disable_y_mesh().disable_y_axis().draw()?;
        let plot = chart.plotting_area();
        if let Some(x) = self.reference.filter(|x| x.is_finite()) {
            plot.draw(&PathElement::new([(x, 0.0), (x, top)], INK))?;
        }
        let name_style = TextStyle::from(FONT).pos(Pos::new(HPos::Right, VPos::Center));
        for (index, row) in self.rows.iter().enumerate() {
            let y = top - index as f64 - 0.5;
            let (pixel_x, pixel_y) = chart.backend_coord(&(x_range.start, y));
            area.draw_text(&row.truncated_name(), &name_style, (pixel_x - 8, pixel_y))?;
            for &x in row.observations.iter().filter(|x| x.is_finite()) {
                plot.draw(&Circle::new((x, y), 3, INK.mix(0.25).filled()))?;
            }
            if let Some([low, high]) = row.interval {
                error_bar(&chart, [(low, y), (high, y)], (0, 5), BLUE)?;
            }
            if row.value.is_finite() {
                plot.draw(&Circle::new((row.value, y), 5, BLUE.filled()))?;
            }
        }
        Ok(())
    }

    /// An empty plot still has the height of one row.
    fn row_count(&self) -> u32 {
        self.rows.len().max(1) as u32
    }
}

impl ToHtml for IntervalPlot {
    fn append_html_to(&self, output: &mut Output) {
        let longest_name = self.rows.iter().map(|row| row.truncated_name().chars().count()).max().unwrap_or(0);
        let names_width = 16 + CHARACTER_WIDTH * longest_name as u32;
        let width = WIDTH.max(names_width + MIN_PLOT_WIDTH);
        let height = MARGINS_HEIGHT + ROW_HEIGHT * self.row_count();
        figure(&self.title, svg(width, height, |area| self.draw(area, names_width))).append_html_to(output);
    }
}
