//! Loads consecutive tiles of a feature map, and transforms them to Winograd's 36 points.

use std::array::from_fn;
use std::ops::Range;

use lungaug_core::simd::{Line, Simd, Vector, splat};
use lungaug_network::ConvInput;

use super::tiles::{MapRows, TilePosition, Tiling};
use super::transform::{self, POINTS, SPAN, both_axes};
use crate::features::FeatureMap;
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

    /// Reads the concatenated inputs from their block `first` on, through their activations and upsampling.
    #[inline(always)]
    pub fn load_inputs<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[ConvInput<FeatureMap>],
        first: usize,
        tiling: &Tiling,
        tiles: Range<usize>,
    ) {
        for InputBlocks { input, blocks, offset } in inputs_in(inputs, first..first + self.blocks) {
            for (slot, tile) in tiling.tiles(tiles.clone()).enumerate() {
                let window = TileWindow::<SPAN>::new(input.map, input.upsampling[1] > 1, tiling, tile, tiling.padding);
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

    /// Prefetches what [`load_inputs`](Self::load_inputs) will read for a tile.
    #[inline(always)]
    pub fn prefetch_inputs<S: Simd>(
        &self,
        simd: S,
        inputs: &[ConvInput<FeatureMap>],
        first: usize,
        tiling: &Tiling,
        tile: TilePosition,
    ) {
        for InputBlocks { input, .. } in inputs_in(inputs, first..first + self.blocks) {
            tiling.prefetch(
                simd,
                tile,
                SPAN - tiling.side - tiling.padding,
                all_rows(input.map, input.upsampling[1] > 1),
            );
        }
    }

    /// Reads an output's gradient, for the weight gradient. `SIDE` is the tiling's side.
    #[inline(always)]
    pub fn load_output_gradient<S: Simd, const SIDE: usize>(
        &mut self,
        simd: S,
        map: &FeatureMap,
        tiling: &Tiling,
        tiles: Range<usize>,
    ) {
        for (slot, tile) in tiling.tiles(tiles).enumerate() {
            let window = TileWindow::<SIDE>::new(map, false, tiling, tile, 0);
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
pub fn all_rows(map: &FeatureMap, downsampled: bool) -> MapRows<'_> {
    MapRows { lines: map.lines(), extent: map.extent, first_row: 0, shift: downsampled.into() }
}

/// The part of one input that lies within a range of the concatenated inputs' blocks.
struct InputBlocks<'i, 'm> {
    input: &'i ConvInput<'m, FeatureMap>,
    /// The blocks, counted within this input.
    blocks: Range<usize>,
    /// The number of blocks of the inputs before it.
    offset: usize,
}

/// Each input that holds some of the `concatenated` blocks.
#[inline(always)]
fn inputs_in<'i, 'm>(
    inputs: &'i [ConvInput<'m, FeatureMap>],
    concatenated: Range<usize>,
) -> impl Iterator<Item = InputBlocks<'i, 'm>> {
    let mut end = 0;
    inputs.iter().filter_map(move |input| {
        let offset = end;
        end += input.map.blocks();
        let blocks = concatenated.start.saturating_sub(offset)..concatenated.end.min(end).saturating_sub(offset);
        (!blocks.is_empty()).then_some(InputBlocks { input, blocks, offset })
    })
}

/// Where the rows and columns around a tile lie in a map.
struct TileWindow<'a, const SIDE: usize> {
    lines: &'a [Line],
    rows: [usize; SIDE],
    columns: [usize; SIDE],
}

/// The offset of a row or column of zero padding. It, and the sum of two, lie past the end of any map.
const OUTSIDE: usize = usize::MAX / 4;

impl<'a, const SIDE: usize> TileWindow<'a, SIDE> {
    #[inline(always)]
    fn new(map: &'a FeatureMap, upsampled: bool, tiling: &Tiling, tile: TilePosition, padding: usize) -> Self {
        let offset = |at: usize, size: usize, first: usize, stride: usize| {
            let at = at.wrapping_sub(padding);
            if at < size { (first + (at >> u8::from(upsampled))) * stride } else { OUTSIDE }
        };
        Self {
            lines: map.lines(),
            rows: from_fn(|i| offset(tile.y + i, tiling.extent.height, tile.image * map.extent.height, map.row_len())),
            columns: from_fn(|i| offset(tile.x + i, tiling.extent.width, 0, map.blocks())),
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
