use maud::{Markup, Render, html};
use plotters::prelude::*;

use super::{Area, COLOURS, Chart, Drawn, SIZE, axis, chart, figure, mesh, svg, whisker};

/// A line with more points than this is marked at only some of them.
const MOST_MARKERS: usize = 16;
/// Five shapes beside six colours, so that no reader has to rely on colour.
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
    /// Its name in the legend.
    pub name: String,
    /// Its x and y, in order.
    pub points: Vec<[f64; 2]>,
    /// The low and high end of each point's interval. It may be empty.
    pub intervals: Vec<Option<[f64; 2]>>,
}

/// Lines on shared axes, with a legend if there are several.
#[derive(Clone, Debug, Default)]
pub struct LinePlot {
    /// The text above it.
    pub title: String,
    /// What x is.
    pub x_label: String,
    /// What y is.
    pub y_label: String,
    /// The lines.
    pub lines: Vec<Line>,
}

fn colour(index: usize) -> RGBColor {
    COLOURS[index % COLOURS.len()]
}

fn marker(index: usize) -> Polygon<(i32, i32)> {
    Polygon::new(MARKERS[index % MARKERS.len()], colour(index).filled())
}

impl Line {
    fn draw(&self, chart: &mut Chart, index: usize) -> Drawn {
        let finite = self.points.iter().filter(|point| point.iter().all(|value| value.is_finite()));
        let points: Vec<(f64, f64)> = finite.map(|&point| point.into()).collect();
        let marked = points.iter().step_by(points.len().div_ceil(MOST_MARKERS).max(1));
        chart.draw_series(LineSeries::new(points.iter().copied(), colour(index).stroke_width(2)))?;
        chart.draw_series(marked.map(|&point| EmptyElement::at(point) + marker(index)))?;
        for (&[x, _], interval) in self.points.iter().zip(&self.intervals) {
            interval.iter().try_for_each(|ends| whisker(chart, ends.map(|y| (x, y)), (4, 0), colour(index)))?;
        }
        Ok(())
    }
}

impl LinePlot {
    fn draw(&self, area: &Area) -> Drawn {
        let values = |axis: usize| self.lines.iter().flat_map(|line| &line.points).map(move |point| point[axis]);
        let ends = self.lines.iter().flat_map(|line| &line.intervals).flatten().flatten().copied();
        let mut chart = chart(area, axis(values(0)), axis(values(1).chain(ends)), 68)?;
        mesh(&mut chart, [&self.x_label, &self.y_label]).draw()?;
        self.lines.iter().enumerate().try_for_each(|(index, line)| line.draw(&mut chart, index))
    }
}

fn swatch(index: usize) -> Markup {
    svg((32, 14), |area| {
        area.draw(&PathElement::new([(0, 7), (31, 7)], colour(index).stroke_width(2)))?;
        area.draw(&(EmptyElement::at((16, 7)) + marker(index)))
    })
}

impl Render for LinePlot {
    fn render(&self) -> Markup {
        let content = html! {
            (svg(SIZE, |area| self.draw(area)))
            @if self.lines.len() > 1 {
                ul.legend { @for (index, line) in self.lines.iter().enumerate() { li { (swatch(index)) (line.name) } } }
            }
        };
        figure(&self.title, content)
    }
}
