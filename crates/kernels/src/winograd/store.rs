//! Transforms a panel of results back into a map, and takes batch norm's sums on the way.

use std::ops::Range;

use lungaug_core::simd::{Line, Simd, Vector, splat};
use lungaug_network::{Extent, Factors, WriteMode};

use super::panel::Panel;
use super::tiles::{Shifts, TilePosition, Tiling, shifts};
use super::transform::{self, SPAN, both_axes};
use crate::batch_norm;
use crate::features::{FeatureMap, channel_blocks, store};
use crate::prefetch::prefetch;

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
    /// How many results along each axis are summed into one pixel, which is the gradient of upsampling.
    pub downsampling: Factors,
    pub mode: WriteMode,
    pub norm_sums: NormSums<'a>,
}

/// Some consecutive bands of the map.
pub struct Bands<'a, 'map> {
    pub indices: Range<usize>,
    /// For each band, its rows of each slice.
    pub parts: &'a mut [&'map mut [Line]],
    /// For each band and block, the two sums.
    pub sums: &'a mut [[Line; 2]],
}

impl OutputLayout<'_> {
    #[inline(always)]
    pub fn shifts(&self) -> Shifts {
        shifts(self.downsampling)
    }

    /// The slices and the rows of the map that a band writes.
    #[inline(always)]
    pub fn band_size(&self) -> [usize; 2] {
        [self.tiling.slab_depth >> self.shifts()[0], self.tiling.side >> self.shifts()[1]]
    }

    /// Whether downsampling cancels the product at this point. Skipping it changes the rounding, so a 2D network, whose
    /// results a seed must reproduce, keeps it.
    #[inline(always)]
    pub fn cancels(&self, point: usize, z_point: usize) -> bool {
        self.tiling.extent.depth > 1 && self.tiling.vanishes(self.downsampling, point, z_point)
    }

    /// The indices of the parts of `bands` that a tile writes, one for each slice.
    #[inline(always)]
    fn parts_of(&self, tile: TilePosition, bands: &Bands) -> Range<usize> {
        let first = (tile.band - bands.indices.start) * self.tiling.slab_depth + tile.z - tile.slab_z;
        first >> self.shifts()[0]..(first + self.tiling.depth) >> self.shifts()[0]
    }

    /// Prefetches what [`store`](Self::store) will touch for a tile.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, tile: TilePosition, bands: &Bands) {
        let blocks = channel_blocks(self.stored);
        let [start, end] = [tile.x, tile.x + self.tiling.side].map(|x| (x >> self.shifts()[2]) * blocks);
        for part in &bands.parts[self.parts_of(tile, bands)] {
            for row in part.chunks(self.stored.width * blocks) {
                prefetch(simd, &row[start..end.min(row.len())]);
            }
        }
        if let NormSums::NormGradient(map) = self.norm_sums {
            self.tiling.prefetch(simd, tile, false, map, self.shifts());
        }
    }

    /// Transforms the `results` of `tiles` back into `bands`. `SIDE` is the tiling's side, which must be even
    /// for downsampling.
    #[inline(always)]
    pub fn store<S: Simd, const SIDE: usize>(&self, simd: S, results: &Panel, tiles: Range<usize>, bands: &mut Bands) {
        let blocks = channel_blocks(self.stored);
        let [z_shift, y_shift, x_shift] = self.shifts();
        let row_len = self.stored.width * blocks;
        for (index, tile) in self.tiling.tiles(tiles).enumerate() {
            let size = [self.tiling.extent.height - tile.y, self.tiling.extent.width - tile.x];
            let stored_size = [self.stored.height - (tile.y >> y_shift), self.stored.width - (tile.x >> x_shift)];
            let in_row = (tile.x >> x_shift) * blocks;
            let parts = self.parts_of(tile, bands);
            let first_slot = index * parts.len();
            for ((z, part), slot) in (tile.z >> z_shift..self.stored.depth).zip(parts).zip(first_slot..) {
                let row = (tile.volume * self.stored.depth + z) * self.stored.height + (tile.y >> y_shift);
                let corner = row * row_len + in_row;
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
                        lines: &mut bands.parts[part][in_row + block..],
                        row_stride: row_len,
                        column_stride: blocks,
                        sums: &mut bands.sums[(tile.band - bands.indices.start) * blocks + block],
                    };
                    // Constant sizes and shifts let the compiler keep the tile in registers.
                    if SIDE.is_multiple_of(2) && [y_shift, x_shift] == [1, 1] {
                        let sums = downsample::<S, SIDE, 2>(simd, values, size, [1, 1]);
                        self.write_tile(simd, sums, stored_size, destination, corner, block);
                    } else if SIDE.is_multiple_of(2) && y_shift != x_shift {
                        let sums = downsample::<S, SIDE, SIDE>(simd, values, size, [y_shift, x_shift]);
                        let size = [stored_size[0].min(SIDE >> y_shift), stored_size[1].min(SIDE >> x_shift)];
                        self.write_tile(simd, sums, size, destination, corner, block);
                    } else if size[0] >= SIDE && size[1] >= SIDE {
                        self.write_tile(simd, values, [SIDE; 2], destination, corner, block);
                    } else {
                        self.write_tile(simd, values, size, destination, corner, block);
                    }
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

/// Sums the values that lie within `rows` and `columns` in pairs, along each axis whose shift is 1.
#[inline(always)]
fn downsample<S: Simd, const FROM: usize, const TO: usize>(
    simd: S,
    values: [[Vector<S>; FROM]; FROM],
    [rows, columns]: [usize; 2],
    [y_shift, x_shift]: [u32; 2],
) -> [[Vector<S>; TO]; TO] {
    let mut sums = [[splat(simd, 0.0); TO]; TO];
    for (y, row) in values.iter().enumerate() {
        for (x, &value) in row.iter().enumerate() {
            if y < rows && x < columns {
                sums[y >> y_shift][x >> x_shift] += value;
            }
        }
    }
    sums
}
