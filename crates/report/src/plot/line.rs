//! Line plots with markers and error bars.

use lungaug_metrics::Estimate;
use maud::{Html, Output, ToHtml, html};
use plotters::prelude::*;

use super::chart::{
    Area, COLOURS, Chart, DrawResult, HEIGHT, WIDTH, Y_AXIS_WIDTH, axes, axis_range, error_bar, figure, new_chart, svg,
};

/// A plot has this many colours, so further lines belong in another plot.
pub const MAX_LINES: usize = 6;
/// A line with more points than this is marked at only some of them.
const MAX_MARKERS: usize = 16;
/// The outlines of a square, a triangle, a diamond, an inverted triangle and an hourglass, so that no reader has to
/// rely on colour.
const MARKERS: [&[(i32, i32)]; 5] = [
    &[(-4, -4), (4, -4), (4, 4), (-4, 4)],
    &[(0, -6), (6, 4), (-6, 4)],
    &[(0, -6), (6, 0), (0, 6), (-6, 0)],
    &[(0, 6), (6, -4), (-6, -4)],
    &[(-5, -5), (5, -5), (-5, 5), (5, 5)],
];

/// One line of a [`LinePlot`].
#[derive(Clone, Debug, Default)]
pub struct Line {
    /// The name in the legend.
    pub name: String,
    /// The points as `[x, y]`, in the order that they are joined.
    pub points: Vec<[f64; 2]>,
    /// The low and high end of each point's interval. It may be empty.
    pub intervals: Vec<Option<[f64; 2]>>,
}

/// Lines on shared axes, with a legend if there are several.
#[derive(Clone, Debug, Default)]
pub struct LinePlot {
    /// The caption above the plot.
    pub title: String,
    /// The title of the x axis.
    pub x_label: String,
    /// The title of the y axis.
    pub y_label: String,
    /// The lines, in the order of the legend.
    pub lines: Vec<Line>,
}

fn colour(index: usize) -> RGBColor {
    COLOURS[index % COLOURS.len()]
}

fn marker(index: usize) -> Polygon<(i32, i32)> {
    Polygon::new(MARKERS[index % MARKERS.len()], colour(index).filled())
}

impl Line {
    /// A line through the estimates that are defined, in the order of their x.
    pub(crate) fn through(name: &str, mut points: Vec<(f64, Option<Estimate>)>) -> Self {
        points.sort_by(|(a, _), (b, _)| a.total_cmp(b));
        let defined = points.into_iter().filter_map(|(x, estimate)| estimate.map(|y| ([x, y.mean], y.interval)));
        let (points, intervals) = defined.unzip();
        Self { name: name.into(), points, intervals }
    }

    /// `index` chooses the colour and the marker.
    fn draw(&self, chart: &mut Chart, index: usize) -> DrawResult {
        let finite = self.points.iter().filter(|[x, y]| x.is_finite() && y.is_finite());
        let points: Vec<(f64, f64)> = finite.map(|&point| point.into()).collect();
        let marker_step = points.len().div_ceil(MAX_MARKERS).max(1);
        chart.draw_series(LineSeries::new(points.iter().copied(), colour(index).stroke_width(2)))?;
        chart.draw_series(points.iter().step_by(marker_step).map(|&point| EmptyElement::at(point) + marker(index)))?;
        for (&[x, _], interval) in self.points.iter().zip(&self.intervals) {
            if let Some([low, high]) = *interval {
                error_bar(chart, [(x, low), (x, high)], (4, 0), colour(index))?;
            }
        }
        Ok(())
    }
}

impl LinePlot {
    fn draw(&self, area: &Area) -> DrawResult {
        let points = || self.lines.iter().flat_map(|line| &line.points);
        let interval_ends = self.lines.iter().flat_map(|line| &line.intervals).flatten().flatten().copied();
        let x_range = axis_range(points().map(|&[x, _]| x));
        let y_range = axis_range(points().map(|&[_, y]| y).chain(interval_ends));
        let mut chart = new_chart(area, x_range, y_range, Y_AXIS_WIDTH)?;
        axes(&mut chart, &self.x_label, &self.y_label).draw()?;
        for (index, line) in self.lines.iter().enumerate() {
            line.draw(&mut chart, index)?;
        }
        Ok(())
    }
}

/// The sample of a line that the legend shows.
fn swatch(index: usize) -> Html {
    svg(32, 14, |area| {
        area.draw(&PathElement::new([(0, 7), (31, 7)], colour(index).stroke_width(2)))?;
        area.draw(&(EmptyElement::at((16, 7)) + marker(index)))
    })
}

impl ToHtml for LinePlot {
    fn append_html_to(&self, output: &mut Output) {
        let content = html! {
            (svg(WIDTH, HEIGHT, |area| self.draw(area)))
            @if self.lines.len() > 1 {
                ul.legend { @for (index, line) in self.lines.iter().enumerate() { li { (swatch(index)) (line.name) } } }
            }
        };
        figure(&self.title, content).append_html_to(output);
    }
}
