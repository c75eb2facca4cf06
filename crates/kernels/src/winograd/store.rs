//! Transforms a panel of results back into a map, and takes batch norm's sums on the way.

use std::ops::Range;

use lungaug_core::simd::{Line, Simd, Vector, splat};

use super::panel::{Panel, whole};
use super::tiles::{Part, Tile, Tiling};
use super::transform::{self, SPAN, both_axes};
use crate::features::Features;
use crate::{Extent, Write, norm};

/// Which sums are taken of what is stored.
#[derive(Clone, Copy)]
pub enum Tally<'a> {
    Nothing,
    Moments,
    /// Those for the gradient of this map's batch norm.
    NormGradient(&'a Features),
}

/// How a convolution's results enter their map.
#[derive(Clone, Copy)]
pub struct Layout<'a> {
    pub tiling: Tiling,
    /// The map's size.
    pub stored: Extent,
    /// Whether each 2x2 results are summed into one pixel, which is the gradient of upsampling.
    pub halved: bool,
    pub write: Write,
    pub tally: Tally<'a>,
}

/// Some whole bands of the map, which are contiguous in memory.
pub struct Bands<'a> {
    pub numbers: Range<usize>,
    pub lines: &'a mut [Line],
    /// For each band and block, the two sums.
    pub sums: &'a mut [[Line; 2]],
}

impl Layout<'_> {
    #[inline(always)]
    pub fn first_row(&self, band: usize) -> usize {
        let Tiling { down, side, .. } = self.tiling;
        band / down * self.stored.height + ((band % down * side) >> u8::from(self.halved))
    }

    /// Asks for what [`store`](Self::store) will touch for a tile.
    #[inline(always)]
    pub fn prefetch<S: Simd>(&self, simd: S, tile: Tile, lines: &[Line], first_row: usize) {
        self.tiling.prefetch(simd, tile, 0, Part { lines, extent: self.stored, first_row, shift: self.halved.into() });
        if let Tally::NormGradient(map) = self.tally {
            self.tiling.prefetch(simd, tile, 0, whole(map, self.halved));
        }
    }

    /// `SIDE` is that of the tiling, which must be even to be halved.
    #[inline(always)]
    pub fn store<S: Simd, const SIDE: usize>(&self, simd: S, results: &Panel, tiles: Range<usize>, bands: &mut Bands) {
        let (blocks, shift, first_row) =
            (self.stored.blocks(), u8::from(self.halved), self.first_row(bands.numbers.start));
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
                let cell = Cell {
                    lines: &mut bands.lines[corner + block - first_row * row_len..],
                    strides: [row_len, blocks],
                    sums: &mut bands.sums[(tile.band - bands.numbers.start) * blocks + block],
                };
                if SIDE.is_multiple_of(2) && self.halved {
                    self.put(simd, halve(simd, values, size), size.map(|size| size.div_ceil(2)), cell, [corner, block]);
                } else if size[0] >= SIDE && size[1] >= SIDE {
                    self.put(simd, values, [SIDE; 2], cell, [corner, block]);
                } else {
                    self.put(simd, values, size, cell, [corner, block]);
                }
            }
        }
    }

    #[inline(always)]
    fn put<S: Simd, const N: usize>(
        &self,
        simd: S,
        values: [[Vector<S>; N]; N],
        size: [usize; 2],
        cell: Cell,
        [corner, block]: [usize; 2],
    ) {
        match self.tally {
            Tally::Nothing => cell.put(
                simd,
                values,
                size,
                self.write,
                #[inline(always)]
                |_, _| [splat(simd, 0.0); 2],
            ),
            Tally::Moments => cell.put(
                simd,
                values,
                size,
                Write::Replace,
                #[inline(always)]
                |_, value| norm::moment_terms(value),
            ),
            Tally::NormGradient(map) => {
                let (lines, activation) = (&map.lines()[corner + block..], map.activation[block]);
                cell.put(
                    simd,
                    values,
                    size,
                    self.write,
                    #[inline(always)]
                    |at, gradient| norm::gradient_terms(&activation, &lines[at], gradient),
                );
            }
        }
    }
}

/// Where one block of one tile goes.
struct Cell<'a> {
    lines: &'a mut [Line],
    strides: [usize; 2],
    sums: &'a mut [Line; 2],
}

impl Cell<'_> {
    #[inline(always)]
    fn put<S: Simd, const N: usize>(
        self,
        simd: S,
        values: [[Vector<S>; N]; N],
        [rows, columns]: [usize; 2],
        write: Write,
        terms: impl Fn(usize, Vector<S>) -> [Vector<S>; 2],
    ) {
        let mut sums = [splat(simd, 0.0); 2];
        for (y, row) in values.iter().enumerate() {
            for (x, &value) in row.iter().enumerate() {
                if y < rows && x < columns {
                    let at = y * self.strides[0] + x * self.strides[1];
                    let [first, second] = terms(at, write.store(value, &mut self.lines[at]));
                    sums = [sums[0] + first, sums[1] + second];
                }
            }
        }
        Write::Add.store(sums[0], &mut self.sums[0]);
        Write::Add.store(sums[1], &mut self.sums[1]);
    }
}

/// The sums of each 2x2 of the values that lie within `rows` and `columns`.
#[inline(always)]
fn halve<S: Simd, const N: usize>(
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
