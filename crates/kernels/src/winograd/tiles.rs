//! Divides a batch of feature maps into Winograd's tiles.

use std::ops::Range;

use lungaug_core::simd::Simd;
use lungaug_network::{Extent, Factors, KernelSize};

use super::along_z;
use super::transform::{POINTS, SPAN};
use crate::features::FeatureMap;
use crate::prefetch::prefetch;

/// The tiles that a slab should have along z. A thin slab transforms the slices at its faces twice, and a thick one
/// scatters its reads over many slices.
pub const SLAB_TILES: Range<usize> = 4..13;

/// Tiles are numbered through the whole batch: along z within a slab, then by column, row and slab.
#[derive(Clone, Copy)]
pub struct Tiling {
    /// The size at which the convolution runs.
    pub extent: Extent,
    pub kernel: KernelSize,
    /// The side of a tile of outputs.
    pub side: usize,
    /// The slices in a tile of outputs.
    pub depth: usize,
    /// The slices in a slab.
    pub slab_depth: usize,
    /// How far above and to the left of a tile its inputs start.
    pub padding: usize,
    /// The number of tiles in a band.
    pub band_len: usize,
    /// The number of bands in a slab.
    tiles_down: usize,
    /// The number of slabs in a volume.
    slabs: usize,
}

/// A tile's band and volume, and its first slice, row and column.
#[derive(Clone, Copy)]
pub struct TilePosition {
    pub band: usize,
    pub volume: usize,
    /// The first slice of its slab.
    pub slab_z: usize,
    pub z: usize,
    pub y: usize,
    pub x: usize,
}

/// For z, y and x, 1 if a map has half the size of the tiling, and otherwise 0.
pub type Shifts = [u32; 3];

#[inline(always)]
pub fn shifts(factors: Factors) -> Shifts {
    [factors[0].trailing_zeros(), factors[1].trailing_zeros(), factors[2].trailing_zeros()]
}

impl Tiling {
    pub fn new(extent: Extent, kernel: KernelSize, padding: usize) -> Self {
        let side = SPAN + 1 - kernel.side();
        let (depth, slab_tiles) = if kernel.depth() > 1 {
            let tiles = extent.depth.div_ceil(along_z::DEPTH);
            (along_z::DEPTH, SLAB_TILES.rev().find(|&count| tiles.is_multiple_of(count)).unwrap_or(tiles))
        } else {
            (1, 1)
        };
        Self {
            extent,
            kernel,
            side,
            depth,
            slab_depth: slab_tiles * depth,
            padding,
            band_len: extent.width.div_ceil(side) * slab_tiles,
            tiles_down: extent.height.div_ceil(side),
            slabs: extent.depth.div_ceil(slab_tiles * depth),
        }
    }

    pub fn bands(&self) -> usize {
        self.extent.batch * self.slabs * self.tiles_down
    }

    /// The points of the transform along z.
    #[inline(always)]
    pub fn z_points(&self) -> usize {
        along_z::points(self.kernel)
    }

    /// Whether upsampling by `factors` makes every tile's transform zero at this point, so that its product can be
    /// skipped. The inputs then come in equal pairs, which cancel at the point -1, unless an odd size cuts a pair.
    #[inline(always)]
    pub fn vanishes(&self, factors: Factors, point: usize, z_point: usize) -> bool {
        const MINUS_ONE: usize = 2;
        let points = [z_point, point / SPAN, point % SPAN];
        (0..3).any(|axis| points[axis] == MINUS_ONE && factors[axis] > 1 && self.extent.shape()[axis].is_multiple_of(2))
    }

    #[inline(always)]
    pub fn tiles(&self, indices: Range<usize>) -> TileIter<'_> {
        let band = indices.start / self.band_len;
        let slab = band / self.tiles_down;
        let slab_z = slab % self.slabs * self.slab_depth;
        let slices_before = indices.start % self.band_len * self.depth;
        let next = TilePosition {
            band,
            volume: slab / self.slabs,
            slab_z,
            z: slab_z + slices_before % self.slab_depth,
            y: band % self.tiles_down * self.side,
            x: slices_before / self.slab_depth * self.side,
        };
        TileIter { tiling: self, next, remaining: indices.len() }
    }

    /// Prefetches the pixels of `map` that a tile reads and earlier tiles did not. With a `halo`, it reads around its own.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, tile: TilePosition, halo: bool, map: &FeatureMap, shifts: Shifts) {
        let (z_ahead, ahead) = if halo { (self.kernel.depth() / 2, SPAN - self.side - self.padding) } else { (0, 0) };
        let span = |axis: usize, at: usize, first: usize, len: usize, ahead: usize| {
            let start = if at == first { at.saturating_sub(ahead) } else { at + ahead };
            let size = map.extent.shape()[axis];
            (start >> shifts[axis]).min(size)..((at + ahead + len) >> shifts[axis]).min(size)
        };
        let columns = span(2, tile.x, 0, self.side, ahead);
        for z in span(0, tile.z, tile.slab_z, self.depth, z_ahead) {
            for y in span(1, tile.y, 0, self.side, ahead) {
                let row = ((tile.volume * map.extent.depth + z) * map.extent.height + y) * map.extent.width;
                let lines = map.lines().get((row + columns.start) * map.blocks()..(row + columns.end) * map.blocks());
                prefetch(simd, lines.unwrap_or_default());
            }
        }
    }
}

/// Iterates over consecutive tiles without a division for each.
pub struct TileIter<'a> {
    tiling: &'a Tiling,
    next: TilePosition,
    remaining: usize,
}

impl TileIter<'_> {
    /// The tiles to prefetch during the product at `point`, which spreads them evenly over the 36. Call it for each
    /// point in order.
    #[inline(always)]
    pub fn next_for_point(&mut self, point: usize) -> impl Iterator<Item = TilePosition> {
        let count = self.remaining.div_ceil(POINTS - point);
        self.take(count)
    }
}

impl Iterator for TileIter<'_> {
    type Item = TilePosition;

    #[inline(always)]
    fn next(&mut self) -> Option<TilePosition> {
        self.remaining = self.remaining.checked_sub(1)?;
        let Tiling { extent, side, depth, slab_depth, .. } = *self.tiling;
        let tile = self.next;
        let band = tile.band + 1;
        let next_slab = tile.slab_z + slab_depth;
        self.next = if tile.z + depth < next_slab {
            TilePosition { z: tile.z + depth, ..tile }
        } else if tile.x + side < extent.width {
            TilePosition { z: tile.slab_z, x: tile.x + side, ..tile }
        } else if tile.y + side < extent.height {
            TilePosition { band, z: tile.slab_z, y: tile.y + side, x: 0, ..tile }
        } else if next_slab < extent.depth {
            TilePosition { band, slab_z: next_slab, z: next_slab, y: 0, x: 0, ..tile }
        } else {
            TilePosition { band, volume: tile.volume + 1, slab_z: 0, z: 0, y: 0, x: 0 }
        };
        Some(tile)
    }
}
