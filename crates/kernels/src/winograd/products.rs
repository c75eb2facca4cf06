//! Collects the matrix products of a panel, and transforms them back along z.

use std::ops::Range;

use lungaug_core::simd::{Line, Simd};

use super::along_z;
use super::panel::{Panel, take_columns};
use super::store::OutputLayout;
use super::tiles::Tiling;
use crate::features::channel_blocks;
use crate::product::{Columns, PANEL};

pub struct Products<'a> {
    tiling: Tiling,
    /// Whether a tile's two slices are summed into one, which is the gradient of upsampling along z.
    sums_slices: bool,
    /// A slot for each slice of the map that each tile writes.
    pub panel: Panel<'a>,
    /// In 3D, the products of one point of the plane, by point along z and block.
    by_z_point: &'a mut [Columns],
    /// In 3D, whether each tile's second slice lies within its volume.
    is_whole: Vec<bool>,
}

impl<'a> Products<'a> {
    pub fn scratch_len(layout: &OutputLayout) -> usize {
        let blocks = channel_blocks(layout.stored);
        Panel::len(&layout.tiling, blocks) + layout.tiling.z_points() * blocks * PANEL
    }

    /// Takes its memory off the front of `scratch`.
    pub fn take(scratch: &mut &'a mut [Line], layout: &OutputLayout) -> Self {
        let blocks = channel_blocks(layout.stored);
        let panel = Panel::take(scratch, &layout.tiling, blocks);
        Self {
            tiling: layout.tiling,
            sums_slices: layout.downsampling[0] > 1,
            panel,
            by_z_point: take_columns(scratch, layout.tiling.z_points() * blocks),
            is_whole: Vec::new(),
        }
    }

    /// Prepares for the products of these tiles.
    pub fn start(&mut self, tiles: Range<usize>) {
        let tiling = &self.tiling;
        if tiling.depth > 1 {
            self.is_whole.clear();
            self.is_whole.extend(tiling.tiles(tiles).map(|tile| tile.z + 1 < tiling.extent.depth));
        }
    }

    /// Where the product at one point goes.
    #[inline(always)]
    pub fn columns_mut(&mut self, point: usize, z_point: usize) -> &mut [Columns] {
        if self.tiling.depth == 1 {
            return self.panel.columns_mut(point);
        }
        &mut self.by_z_point[z_point * self.panel.blocks..][..self.panel.blocks]
    }

    /// Completes `point` of the panel, once it has its products at all the points along z.
    #[inline(always)]
    pub fn finish_point<S: Simd>(&mut self, simd: S, point: usize) {
        if self.tiling.depth == 1 {
            return;
        }
        let blocks = self.panel.blocks;
        for block in 0..blocks {
            let [a, b, c, d] = std::array::from_fn(|z_point| &self.by_z_point[z_point * blocks + block]);
            let slots = self.panel.block_mut(point, block);
            for (tile, &is_whole) in self.is_whole.iter().enumerate().take(PANEL) {
                let points = [a[tile].get(simd), b[tile].get(simd), c[tile].get(simd), d[tile].get(simd)];
                let [first, second] = along_z::output(points);
                if self.sums_slices {
                    slots[tile].set(if is_whole { first + second } else { first });
                } else {
                    slots[2 * tile].set(first);
                    slots[2 * tile + 1].set(second);
                }
            }
        }
    }
}
