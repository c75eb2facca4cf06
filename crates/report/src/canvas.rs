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

    /// Sets each pixel of a rectangle from its place within it and its present colour.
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

    pub fn write(&mut self, [top, left]: [usize; 2], text: &str, colour: Rgb) {
        let glyph = |character| get_raster(character, FontWeight::Regular, RasterHeight::Size16);
        for (index, glyph) in text.chars().filter_map(|character| glyph(character).or_else(|| glyph('?'))).enumerate() {
            self.paint([top, left + index * CHARACTER_WIDTH], [glyph.height(), glyph.width()], |[y, x], under| {
                palette::blend(under, colour, f32::from(glyph.raster()[y][x]) / 255.0)
            });
        }
    }

    pub fn png(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut encoder = png::Encoder::new(&mut bytes, self.width as u32, (self.pixels.len() / self.width) as u32);
        encoder.set_color(png::ColorType::Rgb);
        let written = encoder.write_header().and_then(|mut writer| writer.write_image_data(self.pixels.as_flattened()));
        written.expect("the pixels fill the picture, and memory takes every write");
        bytes
    }
}

/// Breaks text into lines of at most `columns` characters, between words where it can.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in text.split_whitespace() {
        for piece in word.chars().collect::<Vec<_>>().chunks(columns.max(1)) {
            match lines.last_mut().filter(|line| line.chars().count() + piece.len() < columns) {
                Some(line) => line.extend([' '].iter().chain(piece)),
                None => lines.push(piece.iter().collect()),
            }
        }
    }
    lines
}
