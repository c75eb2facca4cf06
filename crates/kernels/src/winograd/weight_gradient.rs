use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, splat, store_first, transpose};
use rayon::prelude::*;

use super::filters::{POINT_PITCH, SQUARE_PITCH, channels_of};
use super::panel::{Panel, whole};
use super::tiles::Tiling;
use super::transform::{self, POINTS, SPAN, both_axes};
use crate::features::Features;
use crate::jobs::{grown, with_scratch};
use crate::product::{PANEL, filter_gradients};
use crate::{Input, Kernel, Write};

/// Each run of tiles has a gradient of its own, which costs about as much as ten tiles to transform and to join.
const LEAST_RUN_TILES: usize = 256;
const MOST_RUNS: usize = 64;
/// More input blocks in one job would push its panels out of the cache.
const MOST_JOB_BLOCKS: usize = 8;

/// The tiles are cut into runs by shape alone. The input blocks of a run are shared out to suit the threads, which
/// changes no sum.
pub fn run(
    level: Level,
    inputs: &[Input<Features>],
    out_gradient: &Features,
    tiling: Tiling,
    partial: &mut Vec<Line>,
    gradient: &mut [f32],
) {
    let (channels, out_blocks, kernel) = (channels_of(inputs), out_gradient.blocks(), tiling.kernel);
    let tile_count = tiling.bands() * tiling.across;
    let runs = 1 << (tile_count / LEAST_RUN_TILES).clamp(1, MOST_RUNS).ilog2();
    let groups = rayon::current_num_threads().div_ceil(runs).max(channels.len().div_ceil(MOST_JOB_BLOCKS));
    let group_blocks = channels.len().div_ceil(groups);
    // For each input block, output block and input lane, a line for each tap.
    let block_len = out_blocks * LANES * kernel.taps();
    let partial = grown(partial, runs * channels.len() * block_len);

    partial.par_chunks_mut(channels.len() * block_len).enumerate().with_max_len(1).for_each(|(run, partial)| {
        partial.par_chunks_mut(group_blocks * block_len).enumerate().with_max_len(1).for_each(|(group, taps)| {
            let blocks = group * group_blocks..group * group_blocks + taps.len() / block_len;
            let tiles = run * tile_count / runs..(run + 1) * tile_count / runs;
            sum_tiles(level, inputs, blocks, out_gradient, &tiling, tiles, taps);
        });
    });

    let filter_len = gradient.len() / out_gradient.extent.channels;
    gradient.par_chunks_mut(LANES * filter_len).enumerate().for_each(|(out_block, gradient)| {
        let partial = &partial[out_block * LANES * kernel.taps()..];
        match kernel {
            Kernel::Three => {
                dispatch!(level, simd => join::<_, 9>(simd, partial, block_len, &channels, gradient, filter_len))
            }
            Kernel::Four => {
                dispatch!(level, simd => join::<_, 16>(simd, partial, block_len, &channels, gradient, filter_len))
            }
        }
    });
}

fn sum_tiles(
    level: Level,
    inputs: &[Input<Features>],
    blocks: Range<usize>,
    out_gradient: &Features,
    tiling: &Tiling,
    run: Range<usize>,
    taps: &mut [Line],
) {
    let (from, to) = (blocks.len(), out_gradient.blocks());
    let panel_len = run.len().div_ceil(run.len().div_ceil(PANEL));
    with_scratch(Panel::len(from) + Panel::len(to) + from * to * SQUARE_PITCH, |mut totals| {
        let (mut sources, mut gradients) = (Panel::take(&mut totals, from), Panel::take(&mut totals, to));
        for first in run.clone().step_by(panel_len) {
            let tiles = first..run.end.min(first + panel_len);
            dispatch!(level, simd => sources.load_inputs(simd, inputs, blocks.start, tiling, tiles.clone()));
            match tiling.kernel {
                Kernel::Three => {
                    dispatch!(level, simd => gradients.load_output_gradient::<_, 4>(simd, out_gradient, tiling, tiles.clone()))
                }
                Kernel::Four => {
                    dispatch!(level, simd => gradients.load_output_gradient::<_, 3>(simd, out_gradient, tiling, tiles.clone()))
                }
            }
            let write = if first == run.start { Write::Replace } else { Write::Add };
            let mut next = tiling.tiles(tiles.end..run.end.min(tiles.end + panel_len));
            dispatch!(level, simd => for point in 0..POINTS {
                for tile in next.due_at(point) {
                    sources.prefetch_inputs(simd, inputs, blocks.start, tiling, tile);
                    tiling.prefetch(simd, tile, 0, whole(out_gradient, false));
                }
                let totals = (&mut totals[point * POINT_PITCH..], SQUARE_PITCH);
                filter_gradients(simd, [sources.point(point), gradients.point(point)], tiles.len(), totals, write);
            });
        }
        match tiling.kernel {
            Kernel::Three => dispatch!(level, simd => transform_back::<_, 3>(simd, totals, taps)),
            Kernel::Four => dispatch!(level, simd => transform_back::<_, 4>(simd, totals, taps)),
        }
    });
}

#[inline(always)]
fn transform_back<S: Simd, const K: usize>(simd: S, totals: &[Line], taps: &mut [Line]) {
    for (square, taps) in totals.chunks_exact(SQUARE_PITCH).zip(taps.chunks_exact_mut(LANES * K * K)) {
        for (lane, taps) in taps.chunks_exact_mut(K * K).enumerate() {
            both_axes::<S, SPAN, K>(
                simd,
                #[inline(always)]
                |points| transform::filter_gradient(points),
                #[inline(always)]
                |y, x| square[(y * SPAN + x) * POINT_PITCH + lane].get(simd),
                #[inline(always)]
                |y, row| {
                    for x in 0..K {
                        taps[y * K + x].set(row[x]);
                    }
                },
            );
        }
    }
}

/// Adds up the runs' gradients for one block of outputs, and lays them out as the weights are.
#[inline(always)]
fn join<S: Simd, const TAPS: usize>(
    simd: S,
    partial: &[Line],
    block_len: usize,
    channels: &[Range<usize>],
    gradient: &mut [f32],
    filter_len: usize,
) {
    for (block, inputs) in channels.iter().enumerate() {
        for (lane, input) in inputs.clone().enumerate() {
            let mut by_tap = [splat(simd, 0.0); LANES];
            for run in partial.chunks(channels.len() * block_len) {
                for (sum, line) in by_tap.iter_mut().zip(&run[block * block_len + lane * TAPS..][..TAPS]) {
                    *sum += line.get(simd);
                }
            }
            for (filters, taps) in gradient.chunks_exact_mut(filter_len).zip(transpose(by_tap)) {
                store_first(taps, &mut filters[input * TAPS..], TAPS);
            }
        }
    }
}
