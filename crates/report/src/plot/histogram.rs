use maud::{Markup, Render};
use plotters::prelude::{Color, EmptyElement, PathElement, Rectangle, Text};

use super::{Area, COLOURS, Drawn, FONT, INK, SIZE, axis, chart, figure, mesh, svg};

/// The height of a line of text, as a share of the tallest bar.
const LINE_SHARE: f64 = 0.08;

/// Bars of one width, side by side.
#[derive(Clone, Debug, Default)]
pub struct Histogram {
    /// The text above it.
    pub title: String,
    /// What is binned.
    pub x_label: String,
    /// What a bar's height is.
    pub y_label: String,
    /// Where the first bin starts.
    pub start: f64,
    /// The width of a bin.
    pub bin_width: f64,
    /// The height of each bar.
    pub heights: Vec<f64>,
    /// Named values to mark with an upright line, such as a threshold.
    pub marks: Vec<(String, f64)>,
}

impl Histogram {
    fn draw(&self, area: &Area) -> Drawn {
        let edge = |bin: usize| self.start + bin as f64 * self.bin_width;
        let mut marks: Vec<_> = self.marks.iter().filter(|(_, x)| x.is_finite()).collect();
        marks.sort_by(|a, b| b.1.total_cmp(&a.1));
        let x = axis([edge(0), edge(self.heights.len())].into_iter().chain(marks.iter().map(|mark| mark.1)));
        // Above the bars each mark's name has a line of its own, from the right, so that no mark crosses a name.
        let tallest = axis(self.heights.iter().copied().chain([0.0])).end;
        let above = |lines: usize| tallest * (1.0 + LINE_SHARE * lines as f64);
        let mut chart = chart(area, x, 0.0..above(marks.len()), 68)?;
        mesh(&mut chart, [&self.x_label, &self.y_label]).draw()?;
        let bars = self.heights.iter().enumerate().filter(|(_, height)| height.is_normal());
        chart.draw_series(
            bars.map(|(bin, &height)| Rectangle::new([(edge(bin), 0.0), (edge(bin + 1), height)], COLOURS[5].filled())),
        )?;
        for (top, (name, x)) in (1..).map(above).zip(marks) {
            let plot = chart.plotting_area();
            plot.draw(&PathElement::new([(*x, 0.0), (*x, top)], INK))?;
            plot.draw(&(EmptyElement::at((*x, top)) + Text::new(name.clone(), (4, 2), FONT)))?;
        }
        Ok(())
    }
}

impl Render for Histogram {
    fn render(&self) -> Markup {
        figure(&self.title, svg(SIZE, |area| self.draw(area)))
    }
}
