//! Transforms a run of tiles into a panel.

use std::array::from_fn;
use std::ops::Range;

use lungaug_core::simd::{Line, Simd, Vector, splat};

use super::tiles::{Part, Tile, Tiling};
use super::transform::{self, POINTS, SPAN, both_axes};
use crate::Input;
use crate::features::Features;
use crate::product::{Columns, PANEL};

/// Transformed tiles: for each point and block of channels, a line for each tile.
pub struct Panel<'a> {
    lines: &'a mut [Line],
    blocks: usize,
}

impl<'a> Panel<'a> {
    /// The spare line keeps the 36 points out of each other's cache sets.
    #[inline(always)]
    fn pitch(blocks: usize) -> usize {
        blocks * PANEL + 1
    }

    pub fn len(blocks: usize) -> usize {
        POINTS * Self::pitch(blocks)
    }

    /// Takes a panel off the front of scratch memory.
    pub fn take(scratch: &mut &'a mut [Line], blocks: usize) -> Self {
        Self { lines: scratch.split_off_mut(..Self::len(blocks)).expect("the scratch holds the panel"), blocks }
    }

    #[inline(always)]
    pub fn point(&self, point: usize) -> &[Columns] {
        self.lines[point * Self::pitch(self.blocks)..][..self.blocks * PANEL].as_chunks().0
    }

    #[inline(always)]
    pub fn point_mut(&mut self, point: usize) -> &mut [Columns] {
        self.lines[point * Self::pitch(self.blocks)..][..self.blocks * PANEL].as_chunks_mut().0
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, point: usize, block: usize, slot: usize) -> Vector<S> {
        self.lines[point * Self::pitch(self.blocks) + block * PANEL + slot].get(simd)
    }

    #[inline(always)]
    fn set_row<S: Simd>(&mut self, y: usize, block: usize, slot: usize, row: [Vector<S>; SPAN]) {
        let pitch = Self::pitch(self.blocks);
        let lines = &mut self.lines[y * SPAN * pitch + block * PANEL + slot..][..=(SPAN - 1) * pitch];
        for x in 0..SPAN {
            lines[x * pitch].set(row[x]);
        }
    }

    /// Reads the joined inputs from their block `first` on, through their activations and upsampling.
    #[inline(always)]
    pub fn load_inputs<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[Input<Features>],
        first: usize,
        tiling: &Tiling,
        tiles: Range<usize>,
    ) {
        for (input, blocks, offset) in held(inputs, first..first + self.blocks) {
            for (slot, tile) in tiling.tiles(tiles.clone()).enumerate() {
                let window = Window::<SPAN>::new(input.map, input.upsampled, tiling, tile, tiling.margin);
                for block in blocks.clone() {
                    let activation = input.map.activation[block];
                    window.transform(
                        simd,
                        block,
                        #[inline(always)]
                        |line| activation.apply(simd, line),
                        #[inline(always)]
                        |values| transform::input(values),
                        #[inline(always)]
                        |y, row| self.set_row(y, offset + block - first, slot, row),
                    );
                }
            }
        }
    }

    /// Asks for what [`load_inputs`](Self::load_inputs) will read for a tile.
    #[inline(always)]
    pub fn prefetch_inputs<S: Simd>(
        &self,
        simd: S,
        inputs: &[Input<Features>],
        first: usize,
        tiling: &Tiling,
        tile: Tile,
    ) {
        for (input, ..) in held(inputs, first..first + self.blocks) {
            tiling.prefetch(simd, tile, SPAN - tiling.side - tiling.margin, whole(input.map, input.upsampled));
        }
    }

    /// `SIDE` is that of the tiling.
    #[inline(always)]
    pub fn load_output_gradient<S: Simd, const SIDE: usize>(
        &mut self,
        simd: S,
        map: &Features,
        tiling: &Tiling,
        tiles: Range<usize>,
    ) {
        for (slot, tile) in tiling.tiles(tiles).enumerate() {
            let window = Window::<SIDE>::new(map, false, tiling, tile, 0);
            for block in 0..map.blocks() {
                window.transform(
                    simd,
                    block,
                    #[inline(always)]
                    |line| line.get(simd),
                    #[inline(always)]
                    |values| transform::evaluate(values),
                    #[inline(always)]
                    |y, row| self.set_row(y, block, slot, row),
                );
            }
        }
    }
}

#[inline(always)]
pub fn whole(map: &Features, halved: bool) -> Part<'_> {
    Part { lines: map.lines(), extent: map.extent, first_row: 0, shift: halved.into() }
}

/// Each input that holds some of the `joined` blocks, with those blocks by its own count, and the blocks before it.
#[inline(always)]
fn held<'i, 'm>(
    inputs: &'i [Input<'m, Features>],
    joined: Range<usize>,
) -> impl Iterator<Item = (&'i Input<'m, Features>, Range<usize>, usize)> {
    let mut end = 0;
    inputs.iter().filter_map(move |input| {
        let offset = end;
        end += input.map.blocks();
        let blocks = joined.start.saturating_sub(offset)..joined.end.min(end).saturating_sub(offset);
        (!blocks.is_empty()).then_some((input, blocks, offset))
    })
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
