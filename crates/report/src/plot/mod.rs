//! Plots as inline SVG. Values that are not finite are left out.

mod histogram;
mod interval;
mod line;

use std::ops::Range;

pub use histogram::Histogram;
pub use interval::{IntervalPlot, IntervalRow};
pub use line::{Line, LinePlot};
use maud::{Markup, PreEscaped, html};
use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

const SIZE: (u32, u32) = (540, 320);
const FONT: (&str, u32) = ("sans-serif", 16);
const INK: RGBColor = RGBColor(27, 27, 31);
const GRID: RGBColor = RGBColor(230, 230, 234);
/// Those of Okabe and Ito's colours that show on white.
const COLOURS: [RGBColor; 6] = [
    RGBColor(0, 114, 178),
    RGBColor(213, 94, 0),
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(230, 159, 0),
    RGBColor(86, 180, 233),
];

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
type Drawn<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

fn svg(size: (u32, u32), draw: impl FnOnce(&Area) -> Drawn) -> Markup {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, size).into_drawing_area();
    draw(&area).and_then(|()| area.present()).expect("memory takes every write");
    drop(area);
    // The backend escapes all text itself.
    PreEscaped(text)
}

fn figure(title: &str, content: Markup) -> Markup {
    html! { figure.plot { figcaption { (title) } (content) } }
}

/// A chart with `left` pixels for the labels of its y axis.
fn chart<'a, 'b>(area: &'a Area<'b>, x: Range<f64>, y: Range<f64>, left: u32) -> Drawn<Chart<'a, 'b>> {
    let mut builder = ChartBuilder::on(area);
    builder.margin_top(10).margin_right(24).x_label_area_size(44).y_label_area_size(left).build_cartesian_2d(x, y)
}

fn mesh<'a, 'b, 'c: 'a>(
    chart: &'b mut Chart<'a, 'c>,
    [x_label, y_label]: [&str; 2],
) -> MeshStyle<'a, 'b, RangedCoordf64, RangedCoordf64, SVGBackend<'c>> {
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(x_label).y_desc(y_label).label_style(FONT).bold_line_style(GRID).max_light_lines(0);
    mesh.x_labels(8).y_labels(8).x_label_formatter(&tick).y_label_formatter(&tick);
    mesh
}

/// A tick's value, without the rounding error of the steps that led to it.
fn tick(value: &f64) -> String {
    match (value * 1e9).round() / 1e9 + 0.0 {
        rounded if rounded.abs() >= 1e6 => format!("{rounded:e}"),
        rounded => rounded.to_string(),
    }
}

/// An axis that holds the values with a little room, and has a length even if they are all one.
fn axis(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let finite = values.into_iter().filter(|value| value.is_finite());
    let [low, high] =
        finite.map(|value| [value; 2]).reduce(|a, b| [a[0].min(b[0]), a[1].max(b[1])]).unwrap_or([0.0, 1.0]);
    let size = low.abs().max(high.abs());
    let room = 0.04 * if high - low > 1e-6 * size.max(1.0) { high - low } else { size.max(1.0) };
    low - room..high + room
}

/// A line between two points, with a cap at each end that reaches `cap` pixels to either side.
fn whisker(chart: &Chart, ends: [(f64, f64); 2], cap: (i32, i32), colour: RGBColor) -> Drawn {
    if ends.iter().any(|(x, y)| !x.is_finite() || !y.is_finite()) {
        return Ok(());
    }
    let (area, style) = (chart.plotting_area(), colour.stroke_width(2));
    area.draw(&PathElement::new(ends, style))?;
    ends.into_iter()
        .try_for_each(|end| area.draw(&(EmptyElement::at(end) + PathElement::new([(-cap.0, -cap.1), cap], style))))
}
