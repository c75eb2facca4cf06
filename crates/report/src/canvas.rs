//! An RGB image to draw rectangles and text on. Positions are `[y, x]`, and sizes `[height, width]`.

use noto_sans_mono_bitmap::{FontWeight, RasterHeight, get_raster, get_raster_width};

use crate::palette::{self, Rgb};

pub const CHARACTER_WIDTH: usize = get_raster_width(FontWeight::Regular, RasterHeight::Size16);
pub const LINE_HEIGHT: usize = 18;

pub struct Canvas {
    width: usize,
    pixels: Vec<Rgb>,
}

impl Canvas {
    pub fn new(width: usize, height: usize) -> Self {
        Self { width, pixels: vec![palette::BACKGROUND; width * height] }
    }

    /// Paints a rectangle. `colour` gets each pixel's position within the rectangle and its current colour.
    pub fn paint(
        &mut self,
        [top, left]: [usize; 2],
        [height, width]: [usize; 2],
        colour: impl Fn([usize; 2], Rgb) -> Rgb,
    ) {
        for (y, row) in self.pixels.chunks_mut(self.width).skip(top).take(height).enumerate() {
            for (x, pixel) in row.iter_mut().skip(left).take(width).enumerate() {
                *pixel = colour([y, x], *pixel);
            }
        }
    }

    /// Draws one line of text. A character that the font lacks becomes a question mark.
    pub fn draw_text(&mut self, [top, left]: [usize; 2], text: &str, colour: Rgb) {
        let raster = |character| get_raster(character, FontWeight::Regular, RasterHeight::Size16);
        let glyphs = text.chars().filter_map(|character| raster(character).or_else(|| raster('?')));
        for (index, glyph) in glyphs.enumerate() {
            let corner = [top, left + index * CHARACTER_WIDTH];
            self.paint(corner, [glyph.height(), glyph.width()], |[y, x], background| {
                let opacity = f32::from(glyph.pixels()[y * glyph.width() + x]) / 255.0;
                palette::blend(background, colour, opacity)
            });
        }
    }

    pub fn png(&self) -> Vec<u8> {
        let height = self.pixels.len() / self.width;
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, height as u32);
        encoder.set_color(png::ColorType::Rgb);
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(self.pixels.as_flattened()));
        written.expect("the pixels fill the image, and writing to memory cannot fail");
        bytes
    }
}

/// Wraps text into lines of at most `columns` characters. Only a word that is longer than a line is split.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        let characters: Vec<char> = word.chars().collect();
        for piece in characters.chunks(columns.max(1)) {
            match lines.last_mut() {
                Some(line) if line.chars().count() + piece.len() < columns => {
                    line.push(' ');
                    line.extend(piece);
                }
                _ => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}
