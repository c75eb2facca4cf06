use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, PreEscaped, Render, html};

use super::LegendEntry;
use crate::Tile;
use crate::canvas::Canvas;
use crate::tile::neighbours;

/// How a [`Gallery`] shows its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One under another.
    Stacked,
    /// One at a time, with a slider that starts at this row. Without scripts, and in print, they are stacked.
    Paged(usize),
}

/// Rows of slices with their labels drawn over them, under a legend.
#[derive(Clone, Debug)]
pub struct Gallery {
    /// The slices.
    pub rows: Vec<Vec<Tile>>,
    /// The labels to draw. Any other is left clear.
    pub legend: Vec<LegendEntry>,
    /// The pixels along a picture's longer edge.
    pub side: usize,
    /// How the rows are shown.
    pub layout: Layout,
}

impl Gallery {
    fn picture(&self, tile: &Tile) -> Canvas {
        let mut entries = [None; 256];
        self.legend.iter().for_each(|entry| entries[usize::from(entry.label)] = Some(entry));
        let (image, labels) = tile.fitted(self.side);
        let [_, height, width] = image.shape();
        let mut canvas = Canvas::new(width, height);
        canvas.paint([0, 0], [height, width], |[y, x], _| {
            let under = tile.view.colour(image.at([0, y, x]));
            let drawn = labels.as_ref().and_then(|labels| {
                let entry = entries[usize::from(labels.at([0, y, x]))]?;
                // Two drawn regions share one line, which is the higher label's.
                let yields = |other: u8| other < entry.label || entries[usize::from(other)].is_none();
                Some(entry.colour([y, x], neighbours(labels, y, x).into_iter().any(yields), under))
            });
            drawn.unwrap_or(under)
        });
        canvas
    }
}

fn embedded(canvas: &Canvas, description: &str) -> Markup {
    html! { img src={ "data:image/png;base64," (BASE64_STANDARD.encode(canvas.png())) } alt=(description); }
}

impl Render for Gallery {
    fn render(&self) -> Markup {
        let first = match self.layout {
            Layout::Paged(first) if self.rows.len() > 1 => Some(first),
            _ => None,
        };
        html! {
            div.gallery {
                ul.legend { @for entry in &self.legend { li { (embedded(&entry.swatch(), "")) (entry.name) } } }
                @if let Some(first) = first {
                    div.pager hidden {
                        button type="button" value="-1" { "Previous" }
                        input type="range" min="0" max=(self.rows.len() - 1) value=(first) aria-label="Slice";
                        button type="button" value="1" { "Next" }
                        output {}
                    }
                }
                @for row in &self.rows {
                    div.slices { @for tile in row {
                        figure { (embedded(&self.picture(tile), &tile.caption)) figcaption { (tile.caption) } }
                    } }
                }
                @if first.is_some() { script { (PreEscaped(include_str!("pager.js"))) } }
            }
        }
    }
}
