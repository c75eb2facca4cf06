//! What all plots share: style, axes, error bars and the SVG output of `plotters`.

use std::ops::Range;

use maud::{Html, html};
use plotters::chart::MeshStyle;
use plotters::coord::Shift;
use plotters::coord::types::RangedCoordf64;
use plotters::prelude::*;

pub const WIDTH: u32 = 540;
pub const HEIGHT: u32 = 320;
/// The room for a numeric y axis and its title, in pixels.
pub const Y_AXIS_WIDTH: u32 = 68;
pub const FONT: (&str, u32) = ("sans-serif", 16);
pub const INK: RGBColor = RGBColor(27, 27, 31);
const GRID: RGBColor = RGBColor(230, 230, 234);
pub const BLUE: RGBColor = RGBColor(0, 114, 178);
pub const SKY_BLUE: RGBColor = RGBColor(86, 180, 233);
/// The colours of the Okabe-Ito palette that are legible on white.
pub const COLOURS: [RGBColor; 6] =
    [BLUE, RGBColor(213, 94, 0), RGBColor(0, 158, 115), RGBColor(204, 121, 167), RGBColor(230, 159, 0), SKY_BLUE];

pub type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;
pub type Chart<'a, 'b> = ChartContext<'a, SVGBackend<'b>, Cartesian2d<RangedCoordf64, RangedCoordf64>>;
pub type DrawResult<T = ()> = Result<T, DrawingAreaErrorKind<std::io::Error>>;

/// An SVG element with what `draw` draws.
pub fn svg(width: u32, height: u32, draw: impl FnOnce(&Area) -> DrawResult) -> Html {
    let mut text = String::new();
    let area = SVGBackend::with_string(&mut text, (width, height)).into_drawing_area();
    draw(&area).and_then(|()| area.present()).expect("writing to memory cannot fail");
    drop(area);
    // The backend escapes all text itself.
    Html::from_already_escaped(text)
}

pub fn figure(title: &str, content: Html) -> Html {
    html! { figure.plot { figcaption { (title) } (content) } }
}

/// An empty chart with these axis ranges.
pub fn new_chart<'a, 'b>(
    area: &'a Area<'b>,
    x: Range<f64>,
    y: Range<f64>,
    y_axis_width: u32,
) -> DrawResult<Chart<'a, 'b>> {
    ChartBuilder::on(area)
        .margin_top(10)
        .margin_right(24)
        .x_label_area_size(44)
        .y_label_area_size(y_axis_width)
        .build_cartesian_2d(x, y)
}

/// A chart's axes and grid lines, ready to be drawn.
pub fn axes<'a, 'b, 'c: 'a>(
    chart: &'b mut Chart<'a, 'c>,
    x_label: &str,
    y_label: &str,
) -> MeshStyle<'a, 'b, RangedCoordf64, RangedCoordf64, SVGBackend<'c>> {
    let mut mesh = chart.configure_mesh();
    mesh.x_desc(x_label).y_desc(y_label).label_style(FONT).bold_line_style(GRID).max_light_lines(0);
    mesh.x_labels(8).y_labels(8).x_label_formatter(&tick_label).y_label_formatter(&tick_label);
    mesh
}

/// Writes a tick's value without its accumulated rounding error.
fn tick_label(value: &f64) -> String {
    // Adding zero makes -0 into 0.
    let rounded = (value * 1e9).round() / 1e9 + 0.0;
    if rounded.abs() >= 1e6 { format!("{rounded:e}") } else { rounded.to_string() }
}

/// A range that holds the finite values with a small margin. It is not empty, even if all values are equal.
pub fn axis_range(values: impl IntoIterator<Item = f64>) -> Range<f64> {
    let finite: Vec<f64> = values.into_iter().filter(|value| value.is_finite()).collect();
    let low = finite.iter().copied().reduce(f64::min).unwrap_or(0.0);
    let high = finite.iter().copied().reduce(f64::max).unwrap_or(1.0);
    let magnitude = low.abs().max(high.abs()).max(1.0);
    let span = if high - low > 1e-6 * magnitude { high - low } else { magnitude };
    let margin = 0.04 * span;
    low - margin..high + margin
}

/// A line between two points. The cap at each end extends by `(cap_x, cap_y)` pixels to either side.
pub fn error_bar(chart: &Chart, ends: [(f64, f64); 2], (cap_x, cap_y): (i32, i32), colour: RGBColor) -> DrawResult {
    if ends.iter().any(|(x, y)| !x.is_finite() || !y.is_finite()) {
        return Ok(());
    }
    let area = chart.plotting_area();
    let style = colour.stroke_width(2);
    area.draw(&PathElement::new(ends, style))?;
    for end in ends {
        let cap = PathElement::new([(-cap_x, -cap_y), (cap_x, cap_y)], style);
        area.draw(&(EmptyElement::at(end) + cap))?;
    }
    Ok(())
}
