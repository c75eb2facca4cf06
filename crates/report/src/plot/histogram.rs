//! Histograms.

use maud::{Output, ToHtml};
use plotters::prelude::{Color, EmptyElement, PathElement, Rectangle, Text};

use super::chart::{
    Area, DrawResult, FONT, HEIGHT, INK, SKY_BLUE, WIDTH, Y_AXIS_WIDTH, axes, axis_range, figure, new_chart, svg,
};

/// The height of a line of text, as a fraction of the tallest bar.
const TEXT_HEIGHT: f64 = 0.08;

/// A histogram with bins of equal width.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The caption above the plot.
    pub title: String,
    /// The title of the x axis.
    pub x_label: String,
    /// The title of the y axis.
    pub y_label: String,
    /// The lower edge of the first bin.
    pub start: f64,
    /// The width of a bin.
    pub bin_width: f64,
    /// The height of each bar.
    pub heights: Vec<f64>,
    /// Named values to mark with a vertical line, such as a threshold.
    pub marks: Vec<(String, f64)>,
}

impl Histogram {
    fn draw(&self, area: &Area) -> DrawResult {
        let bin_edge = |bin: usize| self.start + bin as f64 * self.bin_width;
        // Each mark's name has its own line above the bars, rising from right to left, so that no mark crosses a name.
        let mut marks: Vec<_> = self.marks.iter().filter(|(_, x)| x.is_finite()).collect();
        marks.sort_by(|(_, a), (_, b)| b.total_cmp(a));
        let bars_top = axis_range(self.heights.iter().copied().chain([0.0])).end;
        let text_top = |line: usize| bars_top * (1.0 + TEXT_HEIGHT * line as f64);

        let outer_edges = [bin_edge(0), bin_edge(self.heights.len())];
        let x_range = axis_range(marks.iter().map(|(_, x)| *x).chain(outer_edges));
        let mut chart = new_chart(area, x_range, 0.0..text_top(marks.len()), Y_AXIS_WIDTH)?;
        axes(&mut chart, &self.x_label, &self.y_label).draw()?;

        let bar = |(bin, &height): (usize, &f64)| {
            Rectangle::new([(bin_edge(bin), 0.0), (bin_edge(bin + 1), height)], SKY_BLUE.filled())
        };
        chart.draw_series(self.heights.iter().enumerate().filter(|(_, height)| height.is_normal()).map(bar))?;
        let plot = chart.plotting_area();
        for (index, (name, x)) in marks.into_iter().enumerate() {
            let top = (*x, text_top(index + 1));
            plot.draw(&PathElement::new([(*x, 0.0), top], INK))?;
            plot.draw(&(EmptyElement::at(top) + Text::new(name.clone(), (4, 2), FONT)))?;
        }
        Ok(())
    }
}

impl ToHtml for Histogram {
    fn append_html_to(&self, output: &mut Output) {
        figure(&self.title, svg(WIDTH, HEIGHT, |area| self.draw(area))).append_html_to(output);
    }
}
