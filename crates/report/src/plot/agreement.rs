//! Bland-Altman plots: the difference of two measurements against their mean.

use maud::{Output, ToHtml, html};
use plotters::element::DashedPathElement;
use plotters::prelude::*;

use super::chart::{
    Area, BLUE, COLOURS, DrawResult, HEIGHT, INK, WIDTH, Y_AXIS_WIDTH, axes, axis_range, figure, new_chart, svg,
};

/// The length of a dash and of the gap after it, in pixels.
const DASH: u32 = 7;
const GAP: u32 = 4;

/// A Bland-Altman plot.
#[derive(Clone, Debug, Default)]
pub struct AgreementPlot {
    /// The caption above the plot.
    pub title: String,
    /// The title of the x axis.
    pub x_label: String,
    /// The title of the y axis.
    pub y_label: String,
    /// The mean and the difference of each pair of measurements.
    pub points: Vec<[f64; 2]>,
    /// The mean difference, which is drawn as a solid line.
    pub bias: f64,
    /// The limits of agreement, which are drawn as dashed lines.
    pub limits: Option<[f64; 2]>,
}

fn bias_line<C>(ends: [C; 2]) -> PathElement<C> {
    PathElement::new(ends, BLUE.stroke_width(2))
}

fn limit_line<C: Clone>(ends: [C; 2]) -> DashedPathElement<std::array::IntoIter<C, 2>, u32> {
    DashedPathElement::new(ends, DASH, GAP, COLOURS[1].stroke_width(2))
}

impl AgreementPlot {
    fn draw(&self, area: &Area) -> DrawResult {
        let points = || self.points.iter().filter(|[x, y]| x.is_finite() && y.is_finite());
        let limits = || self.limits.into_iter().flatten().filter(|limit| limit.is_finite());
        let x_range = axis_range(points().map(|&[x, _]| x).chain([0.0]));
        let y_range = axis_range(points().map(|&[_, y]| y).chain(limits()).chain([self.bias, 0.0]));
        let mut chart = new_chart(area, x_range.clone(), y_range, Y_AXIS_WIDTH)?;
        axes(&mut chart, &self.x_label, &self.y_label).draw()?;

        let plot = chart.plotting_area();
        let across = |y: f64| [(x_range.start, y), (x_range.end, y)];
        plot.draw(&PathElement::new(across(0.0), INK.mix(0.5)))?;
        if self.bias.is_finite() {
            plot.draw(&bias_line(across(self.bias)))?;
        }
        for limit in limits() {
            plot.draw(&limit_line(across(limit)))?;
        }
        points().try_for_each(|&[x, y]| plot.draw(&Circle::new((x, y), 4, INK.mix(0.55).filled())))
    }
}

impl ToHtml for AgreementPlot {
    fn append_html_to(&self, output: &mut Output) {
        let swatch = [(0, 7), (31, 7)];
        let content = html! {
            (svg(WIDTH, HEIGHT, |area| self.draw(area)))
            ul.legend {
                li { (svg(32, 14, |area| area.draw(&bias_line(swatch)))) "bias" }
                @if self.limits.is_some() {
                    li { (svg(32, 14, |area| area.draw(&limit_line(swatch)))) "95% limits of agreement" }
                }
            }
        };
        figure(&self.title, content).append_html_to(output);
    }
}
