//! Slices with label overlays, embedded in a page as PNG images.

use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Html, Output, ToHtml, html};
use rayon::prelude::*;

use super::LegendEntry;
use crate::Tile;
use crate::canvas::Canvas;
use crate::tile::{Resized, neighbours};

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
    /// The slices of each row.
    pub rows: Vec<Vec<Tile>>,
    /// The labels to draw. Any other label has no overlay.
    pub legend: Vec<LegendEntry>,
    /// The longer edge of each image, in pixels.
    pub side: usize,
    /// How the rows are shown.
    pub layout: Layout,
}

impl Gallery {
    fn draw(&self, tile: &Tile) -> Canvas {
        let mut entry_of_label = [None; 256];
        for entry in &self.legend {
            entry_of_label[usize::from(entry.label)] = Some(entry);
        }
        let Resized { image, labels } = tile.resized(self.side);
        let [_, height, width] = image.shape();
        let mut canvas = Canvas::new(width, height);
        canvas.paint([0, 0], [height, width], |[y, x], _| {
            let background = tile.view.colour(image.at([0, y, x]));
            let Some(labels) = &labels else { return background };
            let Some(entry) = entry_of_label[usize::from(labels.at([0, y, x]))] else { return background };
            // Where two drawn regions touch, only the higher label is outlined.
            let needs_outline = |other: u8| other < entry.label || entry_of_label[usize::from(other)].is_none();
            let is_on_outline = neighbours(labels, y, x).into_iter().any(needs_outline);
            entry.colour([y, x], is_on_outline, background)
        });
        canvas
    }
}

fn inline_image(png: &[u8], description: &str) -> Html {
    html! { img src={ "data:image/png;base64," (BASE64_STANDARD.encode(png)) } alt=(description); }
}

impl ToHtml for Gallery {
    fn append_html_to(&self, output: &mut Output) {
        let first_shown = match self.layout {
            Layout::Paged(first) if self.rows.len() > 1 => Some(first),
            _ => None,
        };
        let draw_row = |row: &Vec<Tile>| row.par_iter().map(|tile| self.draw(tile).png()).collect();
        let pictures: Vec<Vec<Vec<u8>>> = self.rows.par_iter().map(draw_row).collect();
        html! {
            div.gallery {
                ul.legend { @for entry in &self.legend { li { (inline_image(&entry.swatch().png(), "")) (entry.name) } } }
                @if let Some(first) = first_shown {
                    div.pager hidden {
                        button type="button" value="-1" { "Previous" }
                        input type="range" min="0" max=(self.rows.len() - 1) value=(first) aria-label="Slice";
                        button type="button" value="1" { "Next" }
                        output {}
                    }
                }
                @for (row, pictures) in self.rows.iter().zip(&pictures) {
                    div.slices { @for (tile, png) in row.iter().zip(pictures) {
                        figure { (inline_image(png, &tile.caption)) figcaption { (tile.caption) } }
                    } }
                }
                @if first_shown.is_some() { script { (Html::from_already_escaped_const(include_str!("pager.js"))) } }
            }
        }
        .append_html_to(output);
    }
}
