use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Line};
use rayon::prelude::*;

use super::filters::Transformed;
use super::panel::Panel;
use super::store::{Bands, Layout, Tally};
use super::transform::POINTS;
use crate::features::Features;
use crate::jobs::with_scratch;
use crate::product::{self, GROUP};
use crate::{Input, Kernel};

/// The tiles that go through the three stages together.
const PANEL_LEN: usize = 3 * GROUP;
/// A job's first panel comes without prefetching and its last is seldom full, but several jobs share out better.
const LEAST_JOB_PANELS: usize = 4;
const MOST_JOBS_A_THREAD: usize = 4;

pub fn run(level: Level, inputs: &[Input<Features>], filters: &Transformed, layout: Layout, out: &mut Features) {
    assert!(!layout.halved || layout.tiling.side.is_multiple_of(2), "only 3x3 filters read upsampled inputs");
    let tiling = layout.tiling;
    let [from, to] = [inputs.iter().map(|input| input.map.blocks()).sum(), out.blocks()];
    let (lines, sums) = out.lines_and_sums(tiling.bands());
    jobs(&layout, lines, sums).into_par_iter().with_max_len(1).for_each(|mut bands| {
        bands.sums.fill(Default::default());
        let (end, first_row) = (bands.numbers.end * tiling.across, layout.first_row(bands.numbers.start));
        with_scratch(Panel::len(from) + Panel::len(to), |mut scratch| {
            let (mut sources, mut results) = (Panel::take(&mut scratch, from), Panel::take(&mut scratch, to));
            for first in (bands.numbers.start * tiling.across..end).step_by(PANEL_LEN) {
                let tiles = first..end.min(first + PANEL_LEN);
                dispatch!(level, simd => sources.load_inputs(simd, inputs, 0, &tiling, tiles.clone()));
                let (mut own, mut next) = (tiling.tiles(tiles.clone()), tiling.tiles(tiles.end..end.min(tiles.end + PANEL_LEN)));
                dispatch!(level, simd => for point in 0..POINTS {
                    for tile in own.due_at(point) {
                        layout.prefetch(simd, tile, bands.lines, first_row);
                    }
                    for tile in next.due_at(point) {
                        sources.prefetch_inputs(simd, inputs, 0, &tiling, tile);
                    }
                    product::outputs(simd, sources.point(point), filters.at(point), tiles.len(), results.point_mut(point));
                });
                match tiling.kernel {
                    Kernel::Three => dispatch!(level, simd => layout.store::<_, 4>(simd, &results, tiles, &mut bands)),
                    Kernel::Four => dispatch!(level, simd => layout.store::<_, 3>(simd, &results, tiles, &mut bands)),
                }
            }
        });
    });
    if matches!(layout.tally, Tally::Nothing) {
        out.band_sums.clear();
    }
}

/// Sums are kept by band, so the cut may follow the number of threads.
fn jobs<'a>(layout: &Layout, mut lines: &'a mut [Line], mut sums: &'a mut [[Line; 2]]) -> Vec<Bands<'a>> {
    let (bands, across, blocks) = (layout.tiling.bands(), layout.tiling.across, layout.stored.blocks());
    let threads = rayon::current_num_threads();
    let each = (bands * across / (threads * PANEL_LEN * LEAST_JOB_PANELS)).clamp(1, MOST_JOBS_A_THREAD);
    let count = (threads * each).min((bands * across).div_ceil(GROUP)).min(bands);
    let job = |numbers: Range<usize>| {
        let len = (layout.first_row(numbers.end) - layout.first_row(numbers.start)) * layout.stored.width * blocks;
        let parts = lines.split_off_mut(..len).zip(sums.split_off_mut(..numbers.len() * blocks));
        let (lines, sums) = parts.expect("the bands cover the map");
        Bands { numbers, lines, sums }
    };
    (0..count).map(|index| index * bands / count..(index + 1) * bands / count).map(job).collect()
}
