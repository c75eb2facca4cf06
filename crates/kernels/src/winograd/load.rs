//! Loads consecutive tiles of feature maps, and transforms them into the operands of the matrix products.

use std::array::from_fn;
use std::ops::Range;

use lungaug_core::simd::{Line, Simd, SimdFloat, Vector, splat};
use lungaug_network::ConvInput;

use super::along_z::{self, Combination};
use super::panel::{Panel, take_columns};
use super::tiles::{Shifts, TilePosition, Tiling, shifts};
use super::transform::{self, SPAN, both_axes};
use crate::features::FeatureMap;
use crate::product::{Columns, PANEL};

/// The slots of the four slices around each tile of a panel.
type TileSlots = [[u8; along_z::POINTS]; PANEL];
/// The slot of a slice of zero padding. It lies past the end of any panel.
const NO_SLOT: u8 = u8::MAX;

/// A panel of some blocks of a convolution's inputs, or of its output's gradient.
pub struct Operand<'a> {
    tiling: Tiling,
    panel: Panel<'a>,
    /// The number of tiles that are loaded.
    len: usize,
    /// What each slot of the map that is being loaded holds.
    slices: Vec<TileSlice>,
    /// For each block, where its tiles' slices are.
    slots: Vec<TileSlots>,
    /// One point of the transform along z.
    combined: &'a mut [Columns],
}

/// One slice of a tile. `slice` is counted through the whole batch of the map that holds it.
#[derive(Clone, Copy)]
struct TileSlice {
    slice: usize,
    y: usize,
    x: usize,
}

impl<'a> Operand<'a> {
    pub fn scratch_len(tiling: &Tiling, blocks: usize) -> usize {
        Panel::len(tiling, blocks) + blocks * PANEL
    }

    /// Takes its memory off the front of `scratch`.
    pub fn take(scratch: &mut &'a mut [Line], tiling: &Tiling, blocks: usize) -> Self {
        Self {
            tiling: *tiling,
            panel: Panel::take(scratch, tiling, blocks),
            len: 0,
            slices: Vec::with_capacity(PANEL),
            slots: vec![[[NO_SLOT; _]; _]; blocks],
            combined: take_columns(scratch, blocks),
        }
    }

    /// Gives a slot to each slice of `map` that the `tiles` read: their own, and `halo` more on either side. Tiles that
    /// follow each other along z share the slots of the slices in which they overlap.
    fn assign_slots(&mut self, tiles: Range<usize>, map: &FeatureMap, z_shift: u32, halo: usize, blocks: Range<usize>) {
        let tiling = self.tiling;
        self.len = tiles.len();
        self.slices.clear();
        let slice_at = |tile: TilePosition, z: usize| tile.volume * map.extent.depth + (z >> z_shift);
        if tiling.depth == 1 {
            let only_slice = |tile: TilePosition| TileSlice { slice: slice_at(tile, tile.z), y: tile.y, x: tile.x };
            return self.slices.extend(tiling.tiles(tiles).map(only_slice));
        }
        let mut slots: TileSlots = [[NO_SLOT; _]; _];
        // The slices before this one have slots, as far back as the current tile reads.
        let mut next_slice = 0;
        for (tile, slots) in tiling.tiles(tiles).zip(&mut slots) {
            if tile.z == tile.slab_z {
                next_slice = 0;
            }
            for z in tile.z.saturating_sub(halo)..tiling.extent.depth.min(tile.z + tiling.depth + halo) {
                let slice = slice_at(tile, z);
                if slice >= next_slice {
                    self.slices.push(TileSlice { slice, y: tile.y, x: tile.x });
                    next_slice = slice + 1;
                }
                slots[z + 1 - tile.z] = (self.slices.len() - (next_slice - slice)) as u8;
            }
        }
        self.slots[blocks].fill(slots);
    }

    /// Reads the concatenated inputs from their block `first` on, through their activations and upsampling.
    #[inline(always)]
    pub fn load_inputs<S: Simd>(
        &mut self,
        simd: S,
        inputs: &[ConvInput<FeatureMap>],
        first: usize,
        tiles: Range<usize>,
    ) {
        let tiling = self.tiling;
        for InputBlocks { input, blocks, offset } in inputs_in(inputs, first..first + self.panel.blocks) {
            let shifts = shifts(input.upsampling);
            let panel_blocks = offset + blocks.start - first..offset + blocks.end - first;
            self.assign_slots(tiles.clone(), input.map, shifts[0], 1, panel_blocks);
            for (slot, &tile) in self.slices.iter().enumerate() {
                let window = TileWindow::<SPAN>::new(input.map, shifts, &tiling, tile, tiling.padding);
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
                        |y, row| self.panel.set_row(y, offset + block - first, slot, row),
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
        tile: TilePosition,
    ) {
        for InputBlocks { input, .. } in inputs_in(inputs, first..first + self.panel.blocks) {
            self.tiling.prefetch(simd, tile, true, input.map, shifts(input.upsampling));
        }
    }

    /// Reads an output's gradient, for the weight gradient. `SIDE` is the tiling's side.
    #[inline(always)]
    pub fn load_output_gradient<S: Simd, const SIDE: usize>(&mut self, simd: S, map: &FeatureMap, tiles: Range<usize>) {
        self.assign_slots(tiles, map, 0, 0, 0..map.blocks());
        for (slot, &tile) in self.slices.iter().enumerate() {
            let window = TileWindow::<SIDE>::new(map, [0; 3], &self.tiling, tile, 0);
            for block in 0..map.blocks() {
                window.transform(
                    simd,
                    block,
                    #[inline(always)]
                    |line| line.get(simd),
                    #[inline(always)]
                    |values| transform::evaluate(values),
                    #[inline(always)]
                    |y, row| self.panel.set_row(y, block, slot, row),
                );
            }
        }
    }

    /// The columns at one point, from block `first` on. In 3D, `along_z` completes their transform.
    #[inline(always)]
    pub fn columns<S: Simd>(&mut self, simd: S, point: usize, along_z: Combination, first: usize) -> &[Columns] {
        if self.tiling.depth == 1 {
            return &self.panel.columns(point)[first..];
        }
        for block in first..self.panel.blocks {
            let lines = self.panel.block(point, block);
            for (column, slots) in self.combined[block].iter_mut().zip(&self.slots[block][..self.len]) {
                let first = line_or_zero(simd, lines, slots[along_z.first].into());
                let second = line_or_zero(simd, lines, slots[along_z.second].into());
                column.set(second.mul_add(along_z.sign, first));
            }
        }
        &self.combined[first..]
    }
}

#[inline(always)]
fn line_or_zero<S: Simd>(simd: S, lines: &[Line], index: usize) -> Vector<S> {
    match lines.get(index) {
        Some(line) => line.get(simd),
        None => splat(simd, 0.0),
    }
}

/// The number of blocks at the start of the concatenated inputs whose transforms are zero at a point.
#[inline(always)]
pub fn vanishing_blocks(inputs: &[ConvInput<FeatureMap>], tiling: &Tiling, point: usize, z_point: usize) -> usize {
    let vanishing = inputs.iter().take_while(|input| tiling.vanishes(input.upsampling, point, z_point));
    vanishing.map(|input| input.map.blocks()).sum()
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
    fn new(map: &'a FeatureMap, shifts: Shifts, tiling: &Tiling, tile: TileSlice, padding: usize) -> Self {
        let offset = |axis: usize, at: usize, first: usize, stride: usize| {
            let at = at.wrapping_sub(padding);
            if at < tiling.extent.shape()[axis] { (first + (at >> shifts[axis])) * stride } else { OUTSIDE }
        };
        Self {
            lines: map.lines(),
            rows: from_fn(|i| offset(1, tile.y + i, tile.slice * map.extent.height, map.row_len())),
            columns: from_fn(|i| offset(2, tile.x + i, 0, map.blocks())),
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
