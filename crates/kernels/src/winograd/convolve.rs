use std::ops::Range;

use lungaug_core::fearless_simd::dispatch;
use lungaug_core::simd::{Level, Line};
use rayon::prelude::*;

use super::filters::Transformed;
use super::panel::Panel;
use super::store::{Bands, Layout, Tally};
use super::transform::POINTS;
use crate::features::Features;
use crate::jobs::{knob, with_scratch};
use crate::product::{self, GROUP, PANEL};
use crate::{Input, Kernel};

pub fn run(level: Level, inputs: &[Input<Features>], filters: &Transformed, layout: Layout, out: &mut Features) {
    assert!(!layout.halved || layout.tiling.side.is_multiple_of(2), "only 3x3 filters read upsampled inputs");
    let tiling = layout.tiling;
    let [from, to] = [inputs.iter().map(|input| input.map.blocks()).sum(), out.blocks()];
    // Filters that outgrow the cache are fetched again for each panel, and then a long panel pays.
    let panel_len = if from * to > knob("BIG", 16) { PANEL } else { knob("PANEL", 2 * GROUP) };
    let pf = knob("PF", 3);
    let (lines, sums) = out.lines_and_sums(tiling.bands());
    jobs(&layout, panel_len, lines, sums).into_par_iter().with_max_len(1).for_each(|mut bands| {
        bands.sums.fill(Default::default());
        let (end, first_row) = (bands.numbers.end * tiling.across, layout.first_row(bands.numbers.start));
        with_scratch(Panel::len(from) + Panel::len(to), |mut scratch| {
            let (mut sources, mut results) = (Panel::take(&mut scratch, from), Panel::take(&mut scratch, to));
            for first in (bands.numbers.start * tiling.across..end).step_by(panel_len) {
                let tiles = first..end.min(first + panel_len);
                dispatch!(level, simd => sources.load_inputs(simd, inputs, 0, &tiling, tiles.clone()));
                let (mut own, mut next) = (tiling.tiles(tiles.clone()), tiling.tiles(tiles.end..end.min(tiles.end + panel_len)));
                dispatch!(level, simd => for point in 0..POINTS {
                    if pf & 1 > 0 { for tile in own.due_at(point) {
                        layout.prefetch(simd, tile, bands.lines, first_row);
                    } }
                    if pf & 2 > 0 { for tile in next.due_at(point) {
                        sources.prefetch_inputs(simd, inputs, 0, &tiling, tile);
                    } }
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
fn jobs<'a>(
    layout: &Layout,
    panel_len: usize,
    mut lines: &'a mut [Line],
    mut sums: &'a mut [[Line; 2]],
) -> Vec<Bands<'a>> {
    let (bands, across, blocks) = (layout.tiling.bands(), layout.tiling.across, layout.stored.blocks());
    let threads = rayon::current_num_threads();
    // A job's first panel comes without prefetching and its last is seldom full, but many jobs share out better.
    let each = (bands * across / (threads * panel_len * knob("JOBP", 4))).clamp(1, knob("EACH", 8));
    let count = (threads * each).min((bands * across).div_ceil(GROUP)).min(bands);
    let job = |numbers: Range<usize>| {
        let len = (layout.first_row(numbers.end) - layout.first_row(numbers.start)) * layout.stored.width * blocks;
        let parts = lines.split_off_mut(..len).zip(sums.split_off_mut(..numbers.len() * blocks));
        let (lines, sums) = parts.expect("the bands cover the map");
        Bands { numbers, lines, sums }
    };
    (0..count).map(|index| index * bands / count..(index + 1) * bands / count).map(job).collect()
}
