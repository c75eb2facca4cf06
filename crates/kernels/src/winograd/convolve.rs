//! One convolution, panel by panel: transform the input tiles, multiply by the filters, and transform back.

use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Line};
use lungaug_network::ConvInput;
use rayon::prelude::*;

use super::along_z;
use super::filters::TransformedFilters;
use super::load::{Operand, vanishing_blocks};
use super::products::Products;
use super::store::{Bands, NormSums, OutputLayout};
use super::transform::POINTS;
use crate::features::{FeatureMap, channel_blocks, split_into_bands};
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
    assert!(layout.shifts() == [0; 3] || layout.tiling.side == 4, "only 3x3 filters read upsampled inputs");
    let (lines, sums) = out.lines_and_sums(layout.tiling.bands());
    let mut parts = split_into_bands(lines, layout.stored, layout.band_size());
    let jobs = split_into_jobs(&layout, &mut parts, sums);
    jobs.into_par_iter().with_max_len(1).for_each(|bands| run_job(level, inputs, filters, &layout, bands));
    if matches!(layout.norm_sums, NormSums::Nothing) {
        out.band_sums.clear();
    }
}

fn run_job(
    level: Level,
    inputs: &[ConvInput<FeatureMap>],
    filters: &TransformedFilters,
    layout: &OutputLayout,
    mut bands: Bands,
) {
    let tiling = &layout.tiling;
    let in_blocks = inputs.iter().map(|input| input.map.blocks()).sum();
    let out_blocks = channel_blocks(layout.stored);
    let end = bands.indices.end * tiling.band_len;
    bands.sums.fill(Default::default());
    with_scratch(Operand::scratch_len(tiling, in_blocks) + Products::scratch_len(layout), |mut scratch| {
        let mut sources = Operand::take(&mut scratch, tiling, in_blocks);
        let mut products = Products::take(&mut scratch, layout);
        for first in (bands.indices.start * tiling.band_len..end).step_by(PANEL_LEN) {
            let tiles = first..end.min(first + PANEL_LEN);
            dispatch!(level, simd => sources.load_inputs(simd, inputs, 0, tiles.clone()));
            let mut current = tiling.tiles(tiles.clone());
            let mut next = tiling.tiles(tiles.end..end.min(tiles.end + PANEL_LEN));
            products.start(tiles.clone());
            dispatch!(level, simd => for point in 0..POINTS {
                for tile in current.next_for_point(point) {
                    layout.prefetch(simd, tile, &bands);
                }
                for tile in next.next_for_point(point) {
                    sources.prefetch_inputs(simd, inputs, 0, tile);
                }
                for z_point in 0..tiling.z_points() {
                    let is_needed = !layout.cancels(point, z_point);
                    let skipped = if is_needed { vanishing_blocks(inputs, tiling, point, z_point) } else { in_blocks };
                    let columns = sources.columns(simd, point, along_z::INPUT[z_point], skipped);
                    let filters = filters.at(point, z_point, skipped * out_blocks);
                    product::outputs(simd, columns, filters, tiles.len(), products.columns_mut(point, z_point));
                }
                products.finish_point(simd, point);
            });
            match tiling.side {
                4 => dispatch!(level, simd => layout.store::<_, 4>(simd, &products.panel, tiles, &mut bands)),
                _ => dispatch!(level, simd => layout.store::<_, 3>(simd, &products.panel, tiles, &mut bands)),
            }
        }
    });
}

/// Splits the output into jobs. Batch norm's sums are kept per band, so the split may depend on the number of threads.
fn split_into_jobs<'a, 'map>(
    layout: &OutputLayout,
    mut parts: &'a mut [&'map mut [Line]],
    mut sums: &'a mut [[Line; 2]],
) -> Vec<Bands<'a, 'map>> {
    let bands = layout.tiling.bands();
    let tiles = bands * layout.tiling.band_len;
    let [band_depth, _] = layout.band_size();
    let blocks = channel_blocks(layout.stored);
    let threads = rayon::current_num_threads();
    let jobs_per_thread = (tiles / (threads * PANEL_LEN * MIN_JOB_PANELS)).clamp(1, MAX_JOBS_PER_THREAD);
    let count = (threads * jobs_per_thread).min(tiles.div_ceil(GROUP)).min(bands);
    let job = |indices: Range<usize>| {
        let parts = parts.split_off_mut(..indices.len() * band_depth).expect("the bands cover the map");
        let sums = sums.split_off_mut(..indices.len() * blocks).expect("each band has its sums");
        Bands { indices, parts, sums }
    };
    (0..count).map(|index| index * bands / count..(index + 1) * bands / count).map(job).collect()
}
