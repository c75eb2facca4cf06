//! Cuts maps into tiles, and transforms a run of tiles into a panel.

use std::array::from_fn;
use std::ops::Range;

use lungaug_core::simd::{Line, Simd, Vector, splat};

use super::transform::{self, POINTS, SPAN, TILE, both_axes};
use crate::features::Features;
use crate::{Extent, Input};

/// Tiles are numbered through the whole batch, in reading order. A row of them is a band.
#[derive(Clone, Copy)]
pub struct Tiling {
    pub extent: Extent,
    pub across: usize,
    pub down: usize,
}

/// A tile's image, and its first row and column.
#[derive(Clone, Copy)]
pub struct Tile {
    pub image: usize,
    pub y: usize,
    pub x: usize,
}

impl Tiling {
    pub fn new(extent: Extent) -> Self {
        Self { extent, across: extent.width.div_ceil(TILE), down: extent.height.div_ceil(TILE) }
    }

    pub fn bands(&self) -> usize {
        self.extent.batch * self.down
    }

    #[inline(always)]
    pub fn tile(&self, number: usize) -> Tile {
        let band = number / self.across;
        Tile { image: band / self.down, y: band % self.down * TILE, x: number % self.across * TILE }
    }
}

/// Up to `N` transformed tiles: for each point and block of channels, a line for each tile.
pub struct Panel<'a, const N: usize> {
    lines: &'a mut [Line],
    pub blocks: usize,
}

impl<'a, const N: usize> Panel<'a, N> {
    /// The spare line keeps the 36 points out of each other's cache sets.
    #[inline(always)]
    fn pitch(blocks: usize) -> usize {
        blocks * N + 1
    }

    pub fn len(blocks: usize) -> usize {
        POINTS * Self::pitch(blocks)
    }

    /// Two panels in one piece of scratch memory.
    pub fn pair(scratch: &'a mut [Line], blocks: [usize; 2]) -> [Self; 2] {
        let (first, second) = scratch.split_at_mut(Self::len(blocks[0]));
        [Self { lines: first, blocks: blocks[0] }, Self { lines: second, blocks: blocks[1] }]
    }

    #[inline(always)]
    pub fn point(&self, point: usize) -> &[[Line; N]] {
        self.lines[point * Self::pitch(self.blocks)..][..self.blocks * N].as_chunks().0
    }

    #[inline(always)]
    pub fn point_mut(&mut self, point: usize) -> &mut [[Line; N]] {
        self.lines[point * Self::pitch(self.blocks)..][..self.blocks * N].as_chunks_mut().0
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, point: usize, block: usize, slot: usize) -> Vector<S> {
        self.lines[point * Self::pitch(self.blocks) + block * N + slot].get(simd)
    }

    #[inline(always)]
    fn set_row<S: Simd>(&mut self, y: usize, block: usize, slot: usize, row: [Vector<S>; SPAN]) {
        let pitch = Self::pitch(self.blocks);
        let lines = &mut self.lines[y * SPAN * pitch + block * N + slot..][..=(SPAN - 1) * pitch];
        for x in 0..SPAN {
            lines[x * pitch].set(row[x]);
        }
    }

    /// Reads the joined inputs, through their activations and upsampling.
    #[inline(always)]
    pub fn load_inputs<S: Simd>(&mut self, simd: S, inputs: &[Input<Features>], tiling: &Tiling, tiles: Range<usize>) {
        for (slot, number) in tiles.enumerate() {
            let mut first_block = 0;
            for input in inputs {
                let window = Window::<SPAN>::new(input.map, input.upsampled, tiling, tiling.tile(number), 1);
                for (block, activation) in input.map.activation.iter().enumerate() {
                    let activation = *activation;
                    window.transform(
                        simd,
                        block,
                        #[inline(always)]
                        |line| activation.apply(simd, line),
                        #[inline(always)]
                        |values| transform::input(values),
                        #[inline(always)]
                        |y, row| self.set_row(y, first_block + block, slot, row),
                    );
                }
                first_block += input.map.blocks();
            }
        }
    }

    #[inline(always)]
    pub fn load_output_gradient<S: Simd>(&mut self, simd: S, map: &Features, tiling: &Tiling, tiles: Range<usize>) {
        for (slot, number) in tiles.enumerate() {
            let window = Window::<TILE>::new(map, false, tiling, tiling.tile(number), 0);
            for block in 0..map.blocks() {
                window.transform(
                    simd,
                    block,
                    #[inline(always)]
                    |line| line.get(simd),
                    #[inline(always)]
                    |values| transform::output_gradient(values),
                    #[inline(always)]
                    |y, row| self.set_row(y, block, slot, row),
                );
            }
        }
    }
}

/// Where the rows and columns around a tile lie in a map.
struct Window<'a, const SIDE: usize> {
    lines: &'a [Line],
    rows: [usize; SIDE],
    columns: [usize; SIDE],
}

/// The offset of a row or column of zero padding. It, and the sum of two, lie past the end of any map.
const OUTSIDE: usize = usize::MAX / 4;

impl<'a, const SIDE: usize> Window<'a, SIDE> {
    #[inline(always)]
    fn new(map: &'a Features, upsampled: bool, tiling: &Tiling, tile: Tile, margin: usize) -> Self {
        let place = |at: usize, size: usize, first: usize, stride: usize| {
            let at = at.wrapping_sub(margin);
            if at < size { (first + (at >> u8::from(upsampled))) * stride } else { OUTSIDE }
        };
        Self {
            lines: map.lines(),
            rows: from_fn(|i| place(tile.y + i, tiling.extent.height, tile.image * map.extent.height, map.row_len())),
            columns: from_fn(|i| place(tile.x + i, tiling.extent.width, 0, map.blocks())),
        }
    }

    #[inline(always)]
    fn transform<S: Simd>(
        &self,
        simd: S,
        block: usize,
        read: impl Fn(&Line) -> Vector<S>,
        transform: impl Fn([Vector<S>; SIDE]) -> [Vector<S>; SPAN],
        write: impl FnMut(usize, [Vector<S>; SPAN]),
    ) {
        let lines = &self.lines[block..];
        both_axes(
            simd,
            transform,
            #[inline(always)]
            |y, x| match lines.get(self.rows[y] + self.columns[x]) {
                Some(line) => read(line),
                None => splat(simd, 0.0),
            },
            write,
        );
    }
}
