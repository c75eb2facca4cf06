use std::collections::BTreeSet;

use crate::Tile;
use crate::canvas::{CHARACTER_WIDTH, Canvas, LINE_HEIGHT, wrap};
use crate::palette;

const GAP: usize = 10;
const SWATCH: usize = 12;

/// A contact sheet: a title, a legend and rows of captioned slices.
#[derive(Clone, Debug, Default)]
pub struct Sheet {
    /// The text at the top.
    pub title: String,
    /// The tiles. `None` leaves a place empty.
    pub rows: Vec<Vec<Option<Tile>>>,
    /// The names of labels, for the legend. A label without one is shown by its number.
    pub names: Vec<(u8, String)>,
}

impl Sheet {
    /// The sheet as a PNG file, with tiles of `side` pixels.
    pub fn png(&self, side: usize) -> Vec<u8> {
        let width = GAP + self.rows.iter().map(Vec::len).fold(1, usize::max) * (side + GAP);
        let title = wrap(&self.title, (width - 2 * GAP) / CHARACTER_WIDTH);
        let legend = self.legend(width);
        let caption = |tile: &Tile| wrap(&tile.caption, side / CHARACTER_WIDTH);
        let row_height = |row: &Vec<Option<Tile>>| {
            side + GAP + LINE_HEIGHT * row.iter().flatten().map(|tile| caption(tile).len()).max().unwrap_or(0)
        };
        let header_lines = title.len() + legend.last().map_or(0, |(_, _, [line, _])| line + 1);
        let mut top = GAP + header_lines * LINE_HEIGHT + if header_lines > 0 { GAP } else { 0 };
        let mut canvas = Canvas::new(width, top + self.rows.iter().map(row_height).sum::<usize>());

        for (index, line) in title.iter().enumerate() {
            canvas.write([GAP + index * LINE_HEIGHT, GAP], line, palette::TEXT);
        }
        for (label, name, [line, left]) in legend {
            let line_top = GAP + (title.len() + line) * LINE_HEIGHT;
            canvas.paint([line_top + 2, left], [SWATCH; 2], |_, _| palette::label(label));
            canvas.write([line_top, left + SWATCH + 4], &name, palette::FAINT_TEXT);
        }
        for row in &self.rows {
            for (left, tile) in
                (GAP..).step_by(side + GAP).zip(row).filter_map(|(left, tile)| Some((left, tile.as_ref()?)))
            {
                tile.draw(&mut canvas, [top, left], side);
                for (index, line) in caption(tile).iter().enumerate() {
                    canvas.write([top + side + 3 + index * LINE_HEIGHT, left], line, palette::TEXT);
                }
            }
            top += row_height(row);
        }
        canvas.png()
    }

    /// Each outlined label with its name, its line of the legend and its left edge.
    fn legend(&self, width: usize) -> Vec<(u8, String, [usize; 2])> {
        let tiles = self.rows.iter().flatten().flatten();
        let labels: BTreeSet<u8> =
            tiles.filter_map(|tile| tile.labels.as_ref()).flat_map(|labels| labels.distinct()).collect();
        let mut next = [0, GAP];
        let entry = |label: u8| {
            let name = self
                .names
                .iter()
                .find(|(named, _)| *named == label)
                .map_or(format!("label {label}"), |found| found.1.clone());
            let len = SWATCH + 2 * GAP + name.chars().count() * CHARACTER_WIDTH;
            let place = if next[1] + len > width && next[1] > GAP { [next[0] + 1, GAP] } else { next };
            next = [place[0], place[1] + len];
            (label, name, place)
        };
        labels.into_iter().filter(|&label| label > 0).map(entry).collect()
    }
}
