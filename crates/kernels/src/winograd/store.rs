//! Transforms a panel of results back into a map, and takes batch norm's sums on the way.

use std::ops::Range;

use lungaug_core::simd::{Line, Simd, Vector, splat};
use lungaug_network::{Extent, WriteMode};

use super::panel::{Panel, all_rows};
use super::tiles::{MapRows, TilePosition, Tiling};
use super::transform::{self, SPAN, both_axes};
use crate::batch_norm;
use crate::features::{FeatureMap, channel_blocks, store};

/// Which of batch norm's sums are taken of the stored values.
#[derive(Clone, Copy)]
pub enum NormSums<'a> {
    Nothing,
    /// Those for the mean and the variance.
    Moments,
    /// Those for the gradient of this map's batch norm.
    NormGradient(&'a FeatureMap),
}

/// How a convolution's results are written to their feature map.
#[derive(Clone, Copy)]
pub struct OutputLayout<'a> {
    pub tiling: Tiling,
    /// The map's size.
    pub stored: Extent,
    /// Whether each 2x2 results are summed into one pixel, which is the gradient of upsampling.
    pub downsampled: bool,
    pub mode: WriteMode,
    pub norm_sums: NormSums<'a>,
}

/// Some whole bands of the map, which are contiguous in memory.
pub struct Bands<'a> {
    pub indices: Range<usize>,
    pub lines: &'a mut [Line],
    /// For each band and block, the two sums.
    pub sums: &'a mut [[Line; 2]],
}

impl OutputLayout<'_> {
    /// The first row of the stored map that a band writes, counted through the whole batch.
    #[inline(always)]
    pub fn first_row(&self, band: usize) -> usize {
        let Tiling { tiles_down, side, .. } = self.tiling;
        band / tiles_down * self.stored.height + ((band % tiles_down * side) >> u8::from(self.downsampled))
    }

    /// Prefetches what [`store`](Self::store) will touch for a tile.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, tile: TilePosition, lines: &[Line], first_row: usize) {
        self.tiling.prefetch(
            simd,
            tile,
            0,
            MapRows { lines, extent: self.stored, first_row, shift: self.downsampled.into() },
        );
        if let NormSums::NormGradient(map) = self.norm_sums {
            self.tiling.prefetch(simd, tile, 0, all_rows(map, self.downsampled));
        }
    }

    /// Transforms the `results` of `tiles` back into `bands`. `SIDE` is the tiling's side, which must be even
    /// for downsampling.
    #[inline(always)]
    pub fn store<S: Simd, const SIDE: usize>(&self, simd: S, results: &Panel, tiles: Range<usize>, bands: &mut Bands) {
        let blocks = channel_blocks(self.stored);
        let shift = u8::from(self.downsampled);
        let first_row = self.first_row(bands.indices.start);
        let row_len = self.stored.width * blocks;
        for (slot, tile) in self.tiling.tiles(tiles).enumerate() {
            let size = [self.tiling.extent.height - tile.y, self.tiling.extent.width - tile.x];
            let corner = (tile.image * self.stored.height + (tile.y >> shift)) * row_len + (tile.x >> shift) * blocks;
            for block in 0..blocks {
                let mut values = [[splat(simd, 0.0); SIDE]; SIDE];
                both_axes(
                    simd,
                    #[inline(always)]
                    |points| transform::output(points),
                    #[inline(always)]
                    |y, x| results.get(simd, y * SPAN + x, block, slot),
                    #[inline(always)]
                    |y, row| values[y] = row,
                );
                let destination = TileDestination {
                    lines: &mut bands.lines[corner + block - first_row * row_len..],
                    row_stride: row_len,
                    column_stride: blocks,
                    sums: &mut bands.sums[(tile.band - bands.indices.start) * blocks + block],
                };
                if SIDE.is_multiple_of(2) && self.downsampled {
                    let half_size = size.map(|size| size.div_ceil(2));
                    self.write_tile(simd, sum_2x2(simd, values, size), half_size, destination, corner, block);
                } else if size[0] >= SIDE && size[1] >= SIDE {
                    // A constant size lets the compiler drop the edge tests.
                    self.write_tile(simd, values, [SIDE; 2], destination, corner, block);
                } else {
                    self.write_tile(simd, values, size, destination, corner, block);
                }
            }
        }
    }

    /// Writes the top left `size` of one tile and block. `corner` is the index of its first line in the whole map.
    #[inline(always)]
    fn write_tile<S: Simd, const N: usize>(
        &self,
        simd: S,
        values: [[Vector<S>; N]; N],
        size: [usize; 2],
        destination: TileDestination,
        corner: usize,
        block: usize,
    ) {
        match self.norm_sums {
            NormSums::Nothing => destination.write_tile(
                simd,
                values,
                size,
                self.mode,
                #[inline(always)]
                |_, _| [splat(simd, 0.0); 2],
            ),
            NormSums::Moments => destination.write_tile(
                simd,
                values,
                size,
                WriteMode::Overwrite,
                #[inline(always)]
                |_, value| batch_norm::moment_terms(value),
            ),
            NormSums::NormGradient(map) => {
                let lines = &map.lines()[corner + block..];
                let activation = map.activation[block];
                destination.write_tile(
                    simd,
                    values,
                    size,
                    self.mode,
                    #[inline(always)]
                    |at, gradient| batch_norm::gradient_terms(&activation, &lines[at], gradient),
                );
            }
        }
    }
}

/// Where one block of one tile goes.
struct TileDestination<'a> {
    lines: &'a mut [Line],
    row_stride: usize,
    column_stride: usize,
    sums: &'a mut [Line; 2],
}

impl TileDestination<'_> {
    #[inline(always)]
    fn write_tile<S: Simd, const N: usize>(
        self,
        simd: S,
        values: [[Vector<S>; N]; N],
        [rows, columns]: [usize; 2],
        mode: WriteMode,
        terms: impl Fn(usize, Vector<S>) -> [Vector<S>; 2],
    ) {
        let mut sums = [splat(simd, 0.0); 2];
        for (y, row) in values.iter().enumerate() {
            for (x, &value) in row.iter().enumerate() {
                if y < rows && x < columns {
                    let at = y * self.row_stride + x * self.column_stride;
                    let [first, second] = terms(at, store(mode, value, &mut self.lines[at]));
                    sums = [sums[0] + first, sums[1] + second];
                }
            }
        }
        store(WriteMode::Accumulate, sums[0], &mut self.sums[0]);
        store(WriteMode::Accumulate, sums[1], &mut self.sums[1]);
    }
}

/// The sums of each 2x2 of the values that lie within `rows` and `columns`.
#[inline(always)]
fn sum_2x2<S: Simd, const N: usize>(
    simd: S,
    values: [[Vector<S>; N]; N],
    [rows, columns]: [usize; 2],
) -> [[Vector<S>; 2]; 2] {
    let mut sums = [[splat(simd, 0.0); 2]; 2];
    for (y, row) in values.iter().enumerate() {
        for (x, &value) in row.iter().enumerate() {
            if y < rows && x < columns {
                sums[y / 2][x / 2] += value;
            }
        }
    }
    sums
}
