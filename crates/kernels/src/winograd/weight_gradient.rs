//! The gradient of a convolution's filters. Shards of the tiles are summed in parallel at the 36 points, transformed
//! back, and then added up in order.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, splat, store_first, transpose};
use lungaug_network::{ConvInput, KernelSize, WriteMode};
use rayon::prelude::*;

use super::along_z;
use super::filters::{block_channels, point_offset, square_pitch};
use super::load::{Operand, vanishing_blocks};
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
    let tile_count = tiling.bands() * tiling.band_len;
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
            KernelSize::ThreeCubed => {
                dispatch!(level, simd => sum_shards::<_, 27>(simd, partial, block_len, &channels, gradient, filter_len))
            }
            KernelSize::Three => {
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
    let z_points = tiling.z_points();
    let pitch = square_pitch(z_points);
    let operands_len = Operand::scratch_len(tiling, in_blocks) + Operand::scratch_len(tiling, out_blocks);
    with_scratch(operands_len + in_blocks * out_blocks * pitch, |mut totals| {
        let mut sources = Operand::take(&mut totals, tiling, in_blocks);
        let mut gradients = Operand::take(&mut totals, tiling, out_blocks);
        for first in shard.clone().step_by(panel_len) {
            let tiles = first..shard.end.min(first + panel_len);
            dispatch!(level, simd => sources.load_inputs(simd, inputs, blocks.start, tiles.clone()));
            match tiling.side {
                4 => {
                    dispatch!(level, simd => gradients.load_output_gradient::<_, 4>(simd, out_gradient, tiles.clone()))
                }
                _ => {
                    dispatch!(level, simd => gradients.load_output_gradient::<_, 3>(simd, out_gradient, tiles.clone()))
                }
            }
            let mode = if first == shard.start { WriteMode::Overwrite } else { WriteMode::Accumulate };
            let mut next = tiling.tiles(tiles.end..shard.end.min(tiles.end + panel_len));
            dispatch!(level, simd => for point in 0..POINTS {
                for tile in next.next_for_point(point) {
                    sources.prefetch_inputs(simd, inputs, blocks.start, tile);
                    tiling.prefetch(simd, tile, false, out_gradient, [0; 3]);
                }
                for z_point in 0..z_points {
                    let vanishing = vanishing_blocks(inputs, tiling, point, z_point);
                    let skipped = vanishing.clamp(blocks.start, blocks.end) - blocks.start;
                    let (zeros, totals) = totals.split_at_mut(skipped * out_blocks * pitch);
                    let offset = point_offset(point, z_point, z_points);
                    if mode == WriteMode::Overwrite {
                        zeros.chunks_mut(pitch).for_each(|square| square[offset..][..LANES].fill(Line::default()));
                    }
                    if skipped < in_blocks {
                        let sources = sources.columns(simd, point, along_z::INPUT[z_point], skipped);
                        let gradients = gradients.columns(simd, point, along_z::OUTPUT_GRADIENT[z_point], 0);
                        let totals = Squares { lines: &mut totals[offset..], pitch };
                        filter_gradients(simd, sources, gradients, tiles.len(), totals, mode);
                    }
                }
            });
        }
        match tiling.kernel {
            KernelSize::Three => dispatch!(level, simd => transform_back::<_, 1, 3>(simd, totals, taps)),
            KernelSize::Four => dispatch!(level, simd => transform_back::<_, 1, 4>(simd, totals, taps)),
            KernelSize::ThreeCubed => dispatch!(level, simd => transform_back::<_, 3, 3>(simd, totals, taps)),
        }
    });
}

/// The kernel is `DEPTH` by `K` by `K`.
#[inline(always)]
fn transform_back<S: Simd, const DEPTH: usize, const K: usize>(simd: S, totals: &[Line], taps: &mut [Line]) {
    let z_points = if DEPTH > 1 { along_z::POINTS } else { 1 };
    let mut planes = [[[splat(simd, 0.0); K]; K]; along_z::POINTS];
    let squares = totals.chunks_exact(square_pitch(z_points));
    for (square, taps) in squares.zip(taps.chunks_exact_mut(LANES * DEPTH * K * K)) {
        for (lane, taps) in taps.chunks_exact_mut(DEPTH * K * K).enumerate() {
            for (z_point, plane) in planes[..z_points].iter_mut().enumerate() {
                both_axes::<S, SPAN, K>(
                    simd,
                    #[inline(always)]
                    |points| transform::filter_gradient(points),
                    #[inline(always)]
                    |y, x| square[point_offset(y * SPAN + x, z_point, z_points) + lane].get(simd),
                    #[inline(always)]
                    |y, row| plane[y] = row,
                );
            }
            for tap in 0..K * K {
                let at = |z_point: usize| planes[z_point].as_flattened()[tap];
                if DEPTH == 1 {
                    taps[tap].set(at(0));
                } else {
                    for (z, value) in along_z::filter_gradient([at(0), at(1), at(2), at(3)]).into_iter().enumerate() {
                        taps[z * K * K + tap].set(value);
                    }
                }
            }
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
            for first_tap in (0..TAPS).step_by(LANES) {
                let count = LANES.min(TAPS - first_tap);
                let mut by_tap = [splat(simd, 0.0); LANES];
                for shard in partial.chunks(channels.len() * block_len) {
                    let lines = &shard[block * block_len + lane * TAPS + first_tap..][..count];
                    for (sum, line) in by_tap.iter_mut().zip(lines) {
                        *sum += line.get(simd);
                    }
                }
                for (filters, taps) in gradient.chunks_exact_mut(filter_len).zip(transpose(by_tap)) {
                    store_first(taps, &mut filters[input * TAPS + first_tap..], count);
                }
            }
        }
    }
}
