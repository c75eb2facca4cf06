//! Divides a batch of feature maps into Winograd's tiles.

use std::ops::Range;

use lungaug_core::simd::{Line, Simd};
use lungaug_network::{Extent, KernelSize};

use super::transform::{POINTS, SPAN};
use crate::features::channel_blocks;
use crate::prefetch::prefetch;

/// Tiles are numbered through the whole batch, in row-major order. A row of them is a band.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The size at which the convolution runs.
    pub extent: Extent,
    pub kernel: KernelSize,
    /// The side of a tile of outputs.
    pub side: usize,
    /// How far above and to the left of a tile its inputs start.
    pub padding: usize,
    /// The number of tiles in a band.
    pub tiles_across: usize,
    /// The number of bands in an image.
    pub tiles_down: usize,
}

/// A tile's band and image, and its first row and column.
#[derive(Clone, Copy)]
pub struct TilePosition {
    pub band: usize,
    pub image: usize,
    pub y: usize,
    pub x: usize,
}

impl Tiling {
    pub fn new(extent: Extent, kernel: KernelSize, padding: usize) -> Self {
        let side = SPAN + 1 - kernel.side();
        Self {
            extent,
            kernel,
            side,
            padding,
            tiles_across: extent.width.div_ceil(side),
            tiles_down: extent.height.div_ceil(side),
        }
    }

    pub fn bands(&self) -> usize {
        self.extent.batch * self.tiles_down
    }

    #[inline(always)]
    pub fn tiles(&self, indices: Range<usize>) -> TileIter {
        let band = indices.start / self.tiles_across;
        let y = band % self.tiles_down * self.side;
        let x = indices.start % self.tiles_across * self.side;
        TileIter {
            next: TilePosition { band, image: band / self.tiles_down, y, x },
            remaining: indices.len(),
            extent: self.extent,
            side: self.side,
        }
    }

    /// Prefetches the pixels that a tile reads and earlier tiles did not. It reads `ahead` pixels past its own.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, tile: TilePosition, ahead: usize, rows: MapRows) {
        let span = |at: usize, size: usize| {
            let start = if at == 0 { 0 } else { at + ahead };
            (start >> rows.shift).min(size)..((at + ahead + self.side) >> rows.shift).min(size)
        };
        let columns = span(tile.x, rows.extent.width);
        let blocks = channel_blocks(rows.extent);
        for y in span(tile.y, rows.extent.height) {
            let row = (tile.image * rows.extent.height + y - rows.first_row) * rows.extent.width;
            let lines = rows.lines.get((row + columns.start) * blocks..(row + columns.end) * blocks);
            prefetch(simd, lines.unwrap_or_default());
        }
    }
}

/// Consecutive rows of a feature map of `extent`, from `first_row` of the batch on.
#[derive(Clone, Copy)]
pub struct MapRows<'a> {
    pub lines: &'a [Line],
    pub extent: Extent,
    pub first_row: usize,
    /// 1 if the map has half the size of the tiling, and otherwise 0.
    pub shift: u8,
}

/// Iterates over consecutive tiles without a division for each.
pub struct TileIter {
    next: TilePosition,
    remaining: usize,
    extent: Extent,
    side: usize,
}

impl TileIter {
    /// The tiles to prefetch during the product at `point`, which spreads them evenly over the 36. Call it for each
    /// point in order.
    #[inline(always)]
    pub fn next_for_point(&mut self, point: usize) -> impl Iterator<Item = TilePosition> {
        let count = self.remaining.div_ceil(POINTS - point);
        self.take(count)
    }
}

impl Iterator for TileIter {
    type Item = TilePosition;

    #[inline(always)]
    fn next(&mut self) -> Option<TilePosition> {
        self.remaining = self.remaining.checked_sub(1)?;
        let tile = self.next;
        let band = self.next.band + 1;
        self.next = if tile.x + self.side < self.extent.width {
            TilePosition { x: tile.x + self.side, ..tile }
        } else if tile.y + self.side < self.extent.height {
            TilePosition { band, y: tile.y + self.side, x: 0, ..tile }
        } else {
            TilePosition { band, image: tile.image + 1, y: 0, x: 0 }
        };
        Some(tile)
    }
}
