//! Scratch memory for the transforms of consecutive tiles.

use lungaug_core::simd::{Line, Simd, Vector};

use super::along_z;
use super::tiles::{SLAB_TILES, Tiling};
use super::transform::{POINTS, SPAN};
use crate::product::{Columns, PANEL};

/// The most slices that a panel of 3D tiles reads: their own, and one on either side of each slab that they enter.
const VOLUME_SLOTS: usize = along_z::DEPTH * PANEL + 2 * (PANEL / SLAB_TILES.start + 1);

/// Tiles that are transformed within their slices: for each point and block of channels, a line for each *slot*.
/// A slot holds one slice of a tile, so in 2D the slots are the columns of the matrix products.
pub struct Panel<'a> {
    lines: &'a mut [Line],
    pub blocks: usize,
    slots: usize,
    /// The lines from one point to the next.
    pitch: usize,
}

impl<'a> Panel<'a> {
    fn slots(tiling: &Tiling) -> usize {
        if tiling.depth > 1 { VOLUME_SLOTS } else { PANEL }
    }

    pub fn len(tiling: &Tiling, blocks: usize) -> usize {
        // The spare line keeps the 36 points out of each other's cache sets.
        POINTS * (blocks * Self::slots(tiling) + 1)
    }

    /// Takes a panel off the front of scratch memory.
    pub fn take(scratch: &mut &'a mut [Line], tiling: &Tiling, blocks: usize) -> Self {
        let lines = scratch.split_off_mut(..Self::len(tiling, blocks)).expect("the scratch holds the panel");
        Self { pitch: lines.len() / POINTS, lines, blocks, slots: Self::slots(tiling) }
    }

    /// All the blocks of one point of a 2D panel.
    #[inline(always)]
    pub fn columns(&self, point: usize) -> &[Columns] {
        self.lines[point * self.pitch..][..self.blocks * PANEL].as_chunks().0
    }

    #[inline(always)]
    pub fn columns_mut(&mut self, point: usize) -> &mut [Columns] {
        self.lines[point * self.pitch..][..self.blocks * PANEL].as_chunks_mut().0
    }

    /// The slots of one point and block.
    #[inline(always)]
    pub fn block(&self, point: usize, block: usize) -> &[Line] {
        &self.lines[point * self.pitch + block * self.slots..][..self.slots]
    }

    #[inline(always)]
    pub fn block_mut(&mut self, point: usize, block: usize) -> &mut [Line] {
        &mut self.lines[point * self.pitch + block * self.slots..][..self.slots]
    }

    #[inline(always)]
    pub fn get<S: Simd>(&self, simd: S, point: usize, block: usize, slot: usize) -> Vector<S> {
        self.lines[point * self.pitch + block * self.slots + slot].get(simd)
    }

    #[inline(always)]
    pub fn set_row<S: Simd>(&mut self, y: usize, block: usize, slot: usize, row: [Vector<S>; SPAN]) {
        let pitch = self.pitch;
        let lines = &mut self.lines[y * SPAN * pitch + block * self.slots + slot..][..=(SPAN - 1) * pitch];
        for x in 0..SPAN {
            lines[x * pitch].set(row[x]);
        }
    }
}

/// Takes `blocks` blocks of columns off the front of scratch memory.
pub fn take_columns<'a>(scratch: &mut &'a mut [Line], blocks: usize) -> &'a mut [Columns] {
    scratch.split_off_mut(..blocks * PANEL).expect("the scratch holds the columns").as_chunks_mut().0
}
