//! One convolution, panel by panel: transform the input tiles, multiply by the filters, and transform back.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Line};
use lungaug_network::{ConvInput, KernelSize};
use rayon::prelude::*;

use super::filters::TransformedFilters;
use super::panel::Panel;
use super::store::{Bands, NormSums, OutputLayout};
use super::transform::POINTS;
use crate::features::{FeatureMap, channel_blocks};
use crate::jobs::with_scratch;
use crate::product::{self, GROUP};

/// The tiles that go through the three stages together.
const PANEL_LEN: usize = 3 * GROUP;
/// Long jobs are more efficient, since the first panel is not prefetched and the last is seldom full. Short ones
/// balance the threads' load better.
const MIN_JOB_PANELS: usize = 4;
const MAX_JOBS_PER_THREAD: usize = 4;

pub fn run(
    level: Level,
    inputs: &[ConvInput<FeatureMap>],
    filters: &TransformedFilters,
    layout: OutputLayout,
    out: &mut FeatureMap,
) {
    assert!(!layout.downsampled || layout.tiling.side.is_multiple_of(2), "only 3x3 filters read upsampled inputs");
    let tiling = layout.tiling;
    let in_blocks = inputs.iter().map(|input| input.map.blocks()).sum();
    let out_blocks = out.blocks();
    let (lines, sums) = out.lines_and_sums(tiling.bands());
    split_into_jobs(&layout, lines, sums).into_par_iter().with_max_len(1).for_each(|mut bands| {
        bands.sums.fill(Default::default());
        let end = bands.indices.end * tiling.tiles_across;
        let first_row = layout.first_row(bands.indices.start);
        with_scratch(Panel::len(in_blocks) + Panel::len(out_blocks), |mut scratch| {
            let mut sources = Panel::take(&mut scratch, in_blocks);
            let mut results = Panel::take(&mut scratch, out_blocks);
            for first in (bands.indices.start * tiling.tiles_across..end).step_by(PANEL_LEN) {
                let tiles = first..end.min(first + PANEL_LEN);
                dispatch!(level, simd => sources.load_inputs(simd, inputs, 0, &tiling, tiles.clone()));
                let mut current = tiling.tiles(tiles.clone());
                let mut next = tiling.tiles(tiles.end..end.min(tiles.end + PANEL_LEN));
                dispatch!(level, simd => for point in 0..POINTS {
                    for tile in current.next_for_point(point) {
                        layout.prefetch(simd, tile, bands.lines, first_row);
                    }
                    for tile in next.next_for_point(point) {
                        sources.prefetch_inputs(simd, inputs, 0, &tiling, tile);
                    }
                    let products = results.point_mut(point);
                    product::outputs(simd, sources.point(point), filters.at(point), tiles.len(), products);
                });
                match tiling.kernel {
                    KernelSize::Three | KernelSize::ThreeCubed => {
                        dispatch!(level, simd => layout.store::<_, 4>(simd, &results, tiles, &mut bands))
                    }
                    KernelSize::Four => {
                        dispatch!(level, simd => layout.store::<_, 3>(simd, &results, tiles, &mut bands))
                    }
                }
            }
        });
    });
    if matches!(layout.norm_sums, NormSums::Nothing) {
        out.band_sums.clear();
    }
}

/// Splits the output into jobs. Batch norm's sums are kept per band, so the split may depend on the number of threads.
fn split_into_jobs<'a>(
    layout: &OutputLayout,
    mut lines: &'a mut [Line],
    mut sums: &'a mut [[Line; 2]],
) -> Vec<Bands<'a>> {
    let bands = layout.tiling.bands();
    let tiles_across = layout.tiling.tiles_across;
    let blocks = channel_blocks(layout.stored);
    let threads = rayon::current_num_threads();
    let jobs_per_thread = (bands * tiles_across / (threads * PANEL_LEN * MIN_JOB_PANELS)).clamp(1, MAX_JOBS_PER_THREAD);
    let count = (threads * jobs_per_thread).min((bands * tiles_across).div_ceil(GROUP)).min(bands);
    let job = |indices: Range<usize>| {
        let len = (layout.first_row(indices.end) - layout.first_row(indices.start)) * layout.stored.width * blocks;
        let parts = lines.split_off_mut(..len).zip(sums.split_off_mut(..indices.len() * blocks));
        let (lines, sums) = parts.expect("the bands cover the map");
        Bands { indices, lines, sums }
    };
    (0..count).map(|index| index * bands / count..(index + 1) * bands / count).map(job).collect()
}
