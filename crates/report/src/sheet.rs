//! Contact sheets: grids of slices in one PNG image.

use std::collections::BTreeSet;

use crate::Tile;
use crate::canvas::{CHARACTER_WIDTH, Canvas, LINE_HEIGHT, wrap};
use crate::palette;

/// The margin around the sheet and between its tiles, in pixels.
const GAP: usize = 10;
const SWATCH_SIDE: usize = 12;

/// A contact sheet: a title, a legend and rows of captioned slices.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    /// The text at the top.
    pub title: String,
    /// The tiles of each row. `None` leaves a place empty.
    pub rows: Vec<Vec<Option<Tile>>>,
    /// The names of labels, for the legend. A label without one is shown by its number.
    pub names: Vec<(u8, String)>,
}

/// One entry of the legend, with its position.
struct LegendItem {
    label: u8,
    name: String,
    /// The line of the legend, from 0.
    line: usize,
    left: usize,
}

impl Sheet {
    /// The sheet as a PNG file, with tiles of `side` by `side` pixels.
    pub fn png(&self, side: usize) -> Vec<u8> {
        let columns = self.rows.iter().map(Vec::len).fold(1, usize::max);
        let width = GAP + columns * (side + GAP);
        let title = wrap(&self.title, (width - 2 * GAP) / CHARACTER_WIDTH);
        let legend = self.legend(width);
        let header_lines = title.len() + legend.last().map_or(0, |item| item.line + 1);
        let header_height = if header_lines == 0 { GAP } else { header_lines * LINE_HEIGHT + 2 * GAP };
        let rows_height: usize = self.rows.iter().map(|row| row_height(row, side)).sum();
        let mut canvas = Canvas::new(width, header_height + rows_height);

        for (index, line) in title.iter().enumerate() {
            canvas.draw_text([GAP + index * LINE_HEIGHT, GAP], line, palette::TEXT);
        }
        for LegendItem { label, name, line, left } in legend {
            let top = GAP + (title.len() + line) * LINE_HEIGHT;
            canvas.paint([top + 2, left], [SWATCH_SIDE; 2], |_, _| palette::label(label));
            canvas.draw_text([top, left + SWATCH_SIDE + 4], &name, palette::FAINT_TEXT);
        }
        let mut top = header_height;
        for row in &self.rows {
            draw_row(&mut canvas, row, top, side);
            top += row_height(row, side);
        }
        canvas.png()
    }

    /// Lays out the labels that the tiles show, in lines that fit `width`.
    fn legend(&self, width: usize) -> Vec<LegendItem> {
        let label_maps = self.rows.iter().flatten().flatten().filter_map(|tile| tile.labels.as_ref());
        let labels: BTreeSet<u8> = label_maps.flat_map(|map| map.distinct()).filter(|&label| label > 0).collect();
        let mut items = Vec::new();
        let mut line = 0;
        let mut left = GAP;
        for label in labels {
            let name = match self.names.iter().find(|(named, _)| *named == label) {
                Some((_, name)) => name.clone(),
                None => format!("label {label}"),
            };
            let item_width = SWATCH_SIDE + 2 * GAP + name.chars().count() * CHARACTER_WIDTH;
            if left + item_width > width && left > GAP {
                line += 1;
                left = GAP;
            }
            items.push(LegendItem { label, name, line, left });
            left += item_width;
        }
        items
    }
}

fn caption_lines(tile: &Tile, side: usize) -> Vec<String> {
    wrap(&tile.caption, side / CHARACTER_WIDTH)
}

fn row_height(row: &[Option<Tile>], side: usize) -> usize {
    let longest_caption = row.iter().flatten().map(|tile| caption_lines(tile, side).len()).max().unwrap_or(0);
    side + longest_caption * LINE_HEIGHT + GAP
}

fn draw_row(canvas: &mut Canvas, row: &[Option<Tile>], top: usize, side: usize) {
    for (column, tile) in row.iter().enumerate() {
        let Some(tile) = tile else { continue };
        let left = GAP + column * (side + GAP);
        tile.draw(canvas, [top, left], side);
        for (index, line) in caption_lines(tile, side).iter().enumerate() {
            canvas.draw_text([top + side + 3 + index * LINE_HEIGHT, left], line, palette::TEXT);
        }
    }
}
