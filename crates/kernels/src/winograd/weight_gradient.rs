//! The gradient of a convolution's filters. Shards of the tiles are summed in parallel at the 36 points, transformed
//! back, and then added up in order.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, splat, store_first, transpose};
use lungaug_network::{ConvInput, KernelSize, WriteMode};
use rayon::prelude::*;

use super::filters::{POINT_PITCH, SQUARE_PITCH, block_channels};
use super::panel::{Panel, all_rows};
use super::tiles::Tiling;
use super::transform::{self, POINTS, SPAN, both_axes};
use crate::features::FeatureMap;
use crate::jobs::{grow_to, with_scratch};
use crate::product::{PANEL, Squares, filter_gradients};

/// Each shard has a gradient of its own, which costs about as much as ten tiles to transform and to add up.
const MIN_SHARD_TILES: usize = 256;
const MAX_SHARDS: usize = 64;
/// More input blocks in one job would push its panels out of the cache.
const MAX_JOB_BLOCKS: usize = 8;

/// The shards depend on the shape alone. A shard's input blocks are split to suit the threads, which changes no sum.
pub fn run(
    level: Level,
    inputs: &[ConvInput<FeatureMap>],
    out_gradient: &FeatureMap,
    tiling: Tiling,
    partial: &mut Vec<Line>,
    gradient: &mut [f32],
) {
    let channels = block_channels(inputs);
    let out_blocks = out_gradient.blocks();
    let kernel = tiling.kernel;
    let tile_count = tiling.bands() * tiling.tiles_across;
    let shards = 1 << (tile_count / MIN_SHARD_TILES).clamp(1, MAX_SHARDS).ilog2();
    let groups = rayon::current_num_threads().div_ceil(shards).max(channels.len().div_ceil(MAX_JOB_BLOCKS));
    let group_blocks = channels.len().div_ceil(groups);
    // For each input block, output block and input lane, a line for each tap.
    let block_len = out_blocks * LANES * kernel.taps();
    let partial = grow_to(partial, shards * channels.len() * block_len);

    partial.par_chunks_mut(channels.len() * block_len).enumerate().with_max_len(1).for_each(|(shard, partial)| {
        partial.par_chunks_mut(group_blocks * block_len).enumerate().with_max_len(1).for_each(|(group, taps)| {
            let blocks = group * group_blocks..group * group_blocks + taps.len() / block_len;
            let tiles = shard * tile_count / shards..(shard + 1) * tile_count / shards;
            sum_tiles(level, inputs, blocks, out_gradient, &tiling, tiles, taps);
        });
    });

    let filter_len = gradient.len() / out_gradient.extent.channels;
    gradient.par_chunks_mut(LANES * filter_len).enumerate().for_each(|(out_block, gradient)| {
        let partial = &partial[out_block * LANES * kernel.taps()..];
        match kernel {
            KernelSize::Three | KernelSize::ThreeCubed => {
                dispatch!(level, simd => sum_shards::<_, 9>(simd, partial, block_len, &channels, gradient, filter_len))
            }
            KernelSize::Four => {
                dispatch!(level, simd => sum_shards::<_, 16>(simd, partial, block_len, &channels, gradient, filter_len))
            }
        }
    });
}

/// Writes the gradient that one shard of the tiles gives for the input `blocks`.
fn sum_tiles(
    level: Level,
    inputs: &[ConvInput<FeatureMap>],
    blocks: Range<usize>,
    out_gradient: &FeatureMap,
    tiling: &Tiling,
    shard: Range<usize>,
    taps: &mut [Line],
) {
    let in_blocks = blocks.len();
    let out_blocks = out_gradient.blocks();
    let panel_len = shard.len().div_ceil(shard.len().div_ceil(PANEL));
    with_scratch(
        Panel::len(in_blocks) + Panel::len(out_blocks) + in_blocks * out_blocks * SQUARE_PITCH,
        |mut totals| {
            let mut sources = Panel::take(&mut totals, in_blocks);
            let mut gradients = Panel::take(&mut totals, out_blocks);
            for first in shard.clone().step_by(panel_len) {
                let tiles = first..shard.end.min(first + panel_len);
                dispatch!(level, simd => sources.load_inputs(simd, inputs, blocks.start, tiling, tiles.clone()));
                match tiling.kernel {
                    KernelSize::Three | KernelSize::ThreeCubed => {
                        dispatch!(level, simd => {
                            gradients.load_output_gradient::<_, 4>(simd, out_gradient, tiling, tiles.clone())
                        })
                    }
                    KernelSize::Four => {
                        dispatch!(level, simd => {
                            gradients.load_output_gradient::<_, 3>(simd, out_gradient, tiling, tiles.clone())
                        })
                    }
                }
                let mode = if first == shard.start { WriteMode::Overwrite } else { WriteMode::Accumulate };
                let mut next = tiling.tiles(tiles.end..shard.end.min(tiles.end + panel_len));
                dispatch!(level, simd => for point in 0..POINTS {
                    for tile in next.next_for_point(point) {
                        sources.prefetch_inputs(simd, inputs, blocks.start, tiling, tile);
                        tiling.prefetch(simd, tile, 0, all_rows(out_gradient, false));
                    }
                    let totals = Squares { lines: &mut totals[point * POINT_PITCH..], pitch: SQUARE_PITCH };
                    filter_gradients(simd, sources.point(point), gradients.point(point), tiles.len(), totals, mode);
                });
            }
            match tiling.kernel {
                KernelSize::Three | KernelSize::ThreeCubed => {
                    dispatch!(level, simd => transform_back::<_, 3>(simd, totals, taps))
                }
                KernelSize::Four => dispatch!(level, simd => transform_back::<_, 4>(simd, totals, taps)),
            }
        },
    );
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

/// Adds up the shards' gradients for one block of outputs, and lays them out as the weights are.
#[inline(always)]
fn sum_shards<S: Simd, const TAPS: usize>(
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
            for shard in partial.chunks(channels.len() * block_len) {
                for (sum, line) in by_tap.iter_mut().zip(&shard[block * block_len + lane * TAPS..][..TAPS]) {
                    *sum += line.get(simd);
                }
            }
            for (filters, taps) in gradient.chunks_exact_mut(filter_len).zip(transpose(by_tap)) {
                store_first(taps, &mut filters[input * TAPS..], TAPS);
            }
        }
    }
}
