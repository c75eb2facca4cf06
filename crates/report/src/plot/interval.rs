use maud::{Markup, Render};
use plotters::prelude::*;
use plotters::style::text_anchor::{HPos, Pos, VPos};

use super::{Area, COLOURS, Drawn, FONT, INK, SIZE, axis, chart, figure, mesh, svg, whisker};

const ROW_HEIGHT: u32 = 30;
/// A generous mean, since the reader's font is unknown.
const CHARACTER_WIDTH: u32 = 7;
const LONGEST_NAME: usize = 48;

/// One row of an [`IntervalPlot`].
#[derive(Clone, Debug, Default)]
pub struct IntervalRow {
    /// Its name.
    pub name: String,
    /// The estimate.
    pub value: f64,
    /// The low and high end of the estimate's interval.
    pub interval: Option<[f64; 2]>,
    /// The values behind the estimate, which are drawn faintly. It may be empty.
    pub observations: Vec<f64>,
}

/// Named estimates with their intervals, one under another.
#[derive(Clone, Debug, Default)]
pub struct IntervalPlot {
    /// The text above it.
    pub title: String,
    /// What is estimated.
    pub x_label: String,
    /// The rows, from the top.
    pub rows: Vec<IntervalRow>,
    /// A value to mark with an upright line, such as a difference of zero.
    pub reference: Option<f64>,
}

impl IntervalRow {
    fn short_name(&self) -> String {
        let cut = self.name.char_indices().nth(LONGEST_NAME);
        cut.map_or_else(|| self.name.clone(), |(end, _)| format!("{}\u{2026}", &self.name[..end]))
    }

    fn values(&self) -> impl Iterator<Item = f64> {
        self.observations.iter().chain(self.interval.iter().flatten()).copied().chain([self.value])
    }
}

impl IntervalPlot {
    fn draw(&self, area: &Area, left: u32) -> Drawn {
        let (x, height) = (axis(self.rows.iter().flat_map(IntervalRow::values).chain(self.reference)), self.height());
        let mut chart = chart(area, x.clone(), 0.0..f64::from(height), left)?;
        mesh(&mut chart, [&self.x_label, ""]).x_labels(6).disable_y_mesh().disable_y_axis().draw()?;
        let plot = chart.plotting_area();
        if let Some(x) = self.reference.filter(|x| x.is_finite()) {
            plot.draw(&PathElement::new([(x, 0.0), (x, height.into())], INK))?;
        }
        let name_style = TextStyle::from(FONT).pos(Pos::new(HPos::Right, VPos::Center));
        for (row, y) in self.rows.iter().zip((0..height).rev().map(|place| f64::from(place) + 0.5)) {
            let (edge, middle) = chart.backend_coord(&(x.start, y));
            area.draw_text(&row.short_name(), &name_style, (edge - 8, middle))?;
            for &x in row.observations.iter().filter(|x| x.is_finite()) {
                plot.draw(&Circle::new((x, y), 3, INK.mix(0.25).filled()))?;
            }
            row.interval.iter().try_for_each(|ends| whisker(&chart, ends.map(|x| (x, y)), (0, 5), COLOURS[0]))?;
            if row.value.is_finite() {
                plot.draw(&Circle::new((row.value, y), 5, COLOURS[0].filled()))?;
            }
        }
        Ok(())
    }

    /// In rows.
    fn height(&self) -> u32 {
        self.rows.len().max(1) as u32
    }
}

impl Render for IntervalPlot {
    fn render(&self) -> Markup {
        let longest = self.rows.iter().map(|row| row.short_name().chars().count()).max().unwrap_or(0);
        let left = 16 + CHARACTER_WIDTH * longest as u32;
        let size = (SIZE.0.max(left + 360), 54 + ROW_HEIGHT * self.height());
        figure(&self.title, svg(size, |area| self.draw(area, left)))
    }
}
