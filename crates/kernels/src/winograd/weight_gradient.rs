use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{LANES, Level, Line, Simd, SimdBase};
use rayon::prelude::*;

use super::filters::{padded_channels, point_pitch};
use super::product::add_filter_gradients;
use super::tiles::{Panel, Tiling};
use super::transform::{self, KERNEL, POINTS, SPAN, TAPS, both_axes};
use crate::Input;
use crate::features::Features;
use crate::jobs::{grown, with_scratch};

/// The tiles that are summed in registers before the totals in memory are touched.
const PANEL: usize = 36;
/// Each job has totals of its own, which cost about as much as 30 tiles to clear and to join.
const LEAST_JOB_TILES: usize = 256;
const MOST_JOBS: usize = 32;

pub fn run(
    level: Level,
    inputs: &[Input<Features>],
    out_gradient: &Features,
    partial: &mut Vec<Line>,
    gradient: &mut [f32],
) {
    let (tiling, channels) = (Tiling::new(out_gradient.extent), padded_channels(inputs));
    let tile_count = tiling.bands() * tiling.across;
    let jobs = 1 << (tile_count / LEAST_JOB_TILES).clamp(2, MOST_JOBS).ilog2();
    let blocks = [channels.len() / LANES, out_gradient.blocks()];
    // Totals are laid out as filters are.
    let pitch = point_pitch(channels.len());
    let (block_len, job_len) = (POINTS * pitch, blocks[1] * POINTS * pitch);
    let partial = grown(partial, jobs * job_len);

    partial.par_chunks_mut(job_len).enumerate().with_max_len(1).for_each(|(job, totals)| {
        totals.fill(Line::default());
        let (start, end) = (job * tile_count / jobs, (job + 1) * tile_count / jobs);
        with_scratch(blocks.map(Panel::<PANEL>::len).iter().sum(), |scratch| {
            let [mut sources, mut gradients] = Panel::<PANEL>::pair(scratch, blocks);
            for tiles in (start..end).step_by(PANEL).map(|first| first..end.min(first + PANEL)) {
                dispatch!(level, simd => sources.load_inputs(simd, inputs, &tiling, tiles.clone()));
                dispatch!(level, simd => gradients.load_output_gradient(simd, out_gradient, &tiling, tiles.clone()));
                dispatch!(level, simd => for point in 0..POINTS {
                    let totals = (&mut totals[point * pitch..], block_len);
                    add_filter_gradients(simd, sources.point(point), gradients.point(point), tiles.len(), totals);
                });
            }
        });
    });

    let filter_len = gradient.len() / out_gradient.extent.channels;
    gradient.par_chunks_mut(LANES * filter_len).enumerate().for_each(|(block, gradient)| {
        with_scratch(block_len, |totals| {
            totals.copy_from_slice(&partial[block * block_len..][..block_len]);
            dispatch!(level, simd => {
                for job in partial.chunks(job_len).skip(1) {
                    for (total, part) in totals.iter_mut().zip(&job[block * block_len..]) {
                        total.set(total.get(simd) + part.get(simd));
                    }
                }
                transform_back(simd, totals, &channels, gradient, filter_len);
            });
        });
    });
}

#[inline(always)]
fn transform_back<S: Simd>(
    simd: S,
    totals: &[Line],
    channels: &[Option<usize>],
    gradient: &mut [f32],
    filter_len: usize,
) {
    for (lane, channel) in channels.iter().enumerate() {
        let Some(channel) = channel else { continue };
        let mut taps = [[0.0; LANES]; TAPS];
        both_axes(
            simd,
            #[inline(always)]
            |points| transform::filter_gradient(points),
            #[inline(always)]
            |y, x| totals[(y * SPAN + x) * point_pitch(channels.len()) + lane].get(simd),
            #[inline(always)]
            |y, row| {
                for x in 0..KERNEL {
                    taps[y * KERNEL + x] = row[x].to_array();
                }
            },
        );
        for (output, filter) in gradient.chunks_exact_mut(filter_len).take(LANES).enumerate() {
            filter[channel * TAPS..][..TAPS].iter_mut().zip(&taps).for_each(|(value, tap)| *value = tap[output]);
        }
    }
}
