use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Line, Simd, splat};
use rayon::prelude::*;

use super::filters::Filters;
use super::product::{self, GROUP};
use super::tiles::{Panel, Tiling};
use super::transform::{self, POINTS, SPAN, TILE, both_axes};
use crate::features::Features;
use crate::jobs::with_scratch;
use crate::{Extent, Input, Write};

/// The tiles that go through the three stages together.
const PANEL: usize = 2 * GROUP;

/// Where a convolution's result goes.
pub struct Target<'a> {
    pub map: &'a mut Features,
    /// The size at which the convolution runs.
    pub extent: Extent,
    /// Whether each 2x2 results are summed into one pixel, which is the gradient of upsampling.
    pub halved: bool,
    pub write: Write,
}

/// Some whole bands of the target, which are contiguous in memory.
struct Job<'a> {
    tiles: Range<usize>,
    first_row: usize,
    lines: &'a mut [Line],
}

/// The target without its memory.
#[derive(Clone, Copy)]
struct Layout {
    tiling: Tiling,
    stored: Extent,
    blocks: usize,
    halved: bool,
    write: Write,
}

pub fn run(level: Level, inputs: &[Input<Features>], filters: &Filters, target: Target) {
    let Target { map, extent, halved, write } = target;
    let layout = Layout { tiling: Tiling::new(extent), stored: map.extent, blocks: map.blocks(), halved, write };
    let blocks = [inputs.iter().map(|input| input.map.blocks()).sum(), layout.blocks];
    layout.jobs(map.lines_mut()).into_par_iter().with_max_len(1).for_each(|mut job| {
        with_scratch(blocks.map(Panel::<PANEL>::len).iter().sum(), |scratch| {
            let [mut sources, mut results] = Panel::<PANEL>::pair(scratch, blocks);
            for first in job.tiles.clone().step_by(PANEL) {
                let tiles = first..job.tiles.end.min(first + PANEL);
                dispatch!(level, simd => sources.load_inputs(simd, inputs, &layout.tiling, tiles.clone()));
                dispatch!(level, simd => for point in 0..POINTS {
                    let filters = |block| filters.at(block, point);
                    product::outputs(simd, sources.point(point), filters, tiles.len(), results.point_mut(point));
                });
                dispatch!(level, simd => layout.store(simd, &results, tiles, &mut job));
            }
        });
    });
}

impl Layout {
    fn jobs<'a>(&self, mut lines: &'a mut [Line]) -> Vec<Job<'a>> {
        let Tiling { across, down, .. } = self.tiling;
        // Small enough to share out evenly, and with few idle places in the last group of tiles.
        let cost = |bands: &usize| {
            ((bands * across).next_multiple_of(GROUP) * 100).div_ceil(bands * across) + bands * across / PANEL
        };
        let most = self.tiling.bands().div_ceil(2);
        let job_bands = (PANEL.div_ceil(across).min(most)..=most).min_by_key(cost).unwrap_or(1);
        let row_of = |band: usize| band / down * self.stored.height + ((band % down * TILE) >> u8::from(self.halved));
        let job = |first: usize| {
            let end = self.tiling.bands().min(first + job_bands);
            let len = (row_of(end) - row_of(first)) * self.stored.width * self.blocks;
            let lines = lines.split_off_mut(..len).expect("the bands cover the map");
            Job { tiles: first * across..end * across, first_row: row_of(first), lines }
        };
        (0..self.tiling.bands()).step_by(job_bands).map(job).collect()
    }

    #[inline(always)]
    fn store<S: Simd>(&self, simd: S, results: &Panel<PANEL>, tiles: Range<usize>, job: &mut Job) {
        let (row_len, shift) = (self.stored.width * self.blocks, u8::from(self.halved));
        for (slot, number) in tiles.enumerate() {
            let tile = self.tiling.tile(number);
            let (rows, columns) = (self.tiling.extent.height - tile.y, self.tiling.extent.width - tile.x);
            let row = tile.image * self.stored.height + (tile.y >> shift) - job.first_row;
            for block in 0..self.blocks {
                let lines = &mut job.lines[row * row_len + (tile.x >> shift) * self.blocks + block..];
                let mut pairs = [splat(simd, 0.0); TILE / 2];
                both_axes(
                    simd,
                    #[inline(always)]
                    |points| transform::output(points),
                    #[inline(always)]
                    |y, x| results.get(simd, y * SPAN + x, block, slot),
                    #[inline(always)]
                    |y, values| {
                        for x in 0..TILE {
                            if y < rows && x < columns {
                                if self.halved {
                                    pairs[x / 2] += values[x];
                                } else {
                                    self.write.store(values[x], &mut lines[y * row_len + x * self.blocks]);
                                }
                            }
                        }
                        if self.halved && y % 2 == 1 && y <= rows {
                            for (x, sum) in pairs.iter_mut().enumerate() {
                                if 2 * x < columns {
                                    self.write.store(*sum, &mut lines[y / 2 * row_len + x * self.blocks]);
                                }
                                *sum = splat(simd, 0.0);
                            }
                        }
                    },
                );
            }
        }
    }
}
