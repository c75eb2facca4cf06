//! Cuts maps into tiles.

use std::ops::Range;

use lungaug_core::simd::{Line, Simd};

use super::transform::{POINTS, SPAN};
use crate::prefetch::prefetch;
use crate::{Extent, Kernel};

/// Tiles are numbered through the whole batch, in reading order. A row of them is a band.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The size at which the convolution runs.
    pub extent: Extent,
    pub kernel: Kernel,
    /// The side of a tile of outputs.
    pub side: usize,
    /// How far above and to the left of a tile its inputs start.
    pub margin: usize,
    pub across: usize,
    pub down: usize,
}

/// A tile's band and image, and its first row and column.
#[derive(Clone, Copy)]
pub struct Tile {
    pub band: usize,
    pub image: usize,
    pub y: usize,
    pub x: usize,
}

impl Tiling {
    pub fn new(extent: Extent, kernel: Kernel, margin: usize) -> Self {
        let side = SPAN + 1 - kernel.side();
        Self { extent, kernel, side, margin, across: extent.width.div_ceil(side), down: extent.height.div_ceil(side) }
    }

    pub fn bands(&self) -> usize {
        self.extent.batch * self.down
    }

    #[inline(always)]
    pub fn tiles(&self, numbers: Range<usize>) -> Tiles {
        let band = numbers.start / self.across;
        let (y, x) = (band % self.down * self.side, numbers.start % self.across * self.side);
        Tiles {
            next: Tile { band, image: band / self.down, y, x },
            left: numbers.len(),
            extent: self.extent,
            side: self.side,
        }
    }

    /// Asks for the pixels that a tile adds to those of the tiles before it, when it reads `ahead` pixels past its own.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, tile: Tile, ahead: usize, part: Part) {
        let span = |at: usize, size: usize| {
            let start = if at == 0 { 0 } else { at + ahead };
            (start >> part.shift).min(size)..((at + ahead + self.side) >> part.shift).min(size)
        };
        let (columns, blocks) = (span(tile.x, part.extent.width), part.extent.blocks());
        for y in span(tile.y, part.extent.height) {
            let row = (tile.image * part.extent.height + y - part.first_row) * part.extent.width;
            let lines = part.lines.get((row + columns.start) * blocks..(row + columns.end) * blocks);
            prefetch(simd, lines.unwrap_or_default());
        }
    }
}

/// Some rows of a map.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    pub lines: &'a [Line],
    pub extent: Extent,
    pub first_row: usize,
    /// 1 if the map has half the size of the tiling.
    pub shift: u8,
}

/// A run of tiles, without a division for each.
pub struct Tiles {
    next: Tile,
    left: usize,
    extent: Extent,
    side: usize,
}

impl Tiles {
    /// The share of the run that falls to one of the points, which must be asked for in order.
    #[inline(always)]
    pub fn due_at(&mut self, point: usize) -> impl Iterator<Item = Tile> {
        let count = self.left.div_ceil(POINTS - point);
        self.take(count)
    }
}

impl Iterator for Tiles {
    type Item = Tile;

    #[inline(always)]
    fn next(&mut self) -> Option<Tile> {
        self.left = self.left.checked_sub(1)?;
        let (tile, band) = (self.next, self.next.band + 1);
        self.next = if tile.x + self.side < self.extent.width {
            Tile { x: tile.x + self.side, ..tile }
        } else if tile.y + self.side < self.extent.height {
            Tile { band, y: tile.y + self.side, x: 0, ..tile }
        } else {
            Tile { band, image: tile.image + 1, y: 0, x: 0 }
        };
        Some(tile)
    }
}
