//! Interpolates the source at the coordinates of a row with vector loads and shuffles, and no scalar loads.
//!
//! Under a gentle in-plane map, 16 neighbours come from a few short runs of the source. Each run is loaded whole, and a
//! shuffle hands every lane its voxel. The result is the same as [`Gather`](super::gather::Gather)'s, to the bit.

use fearless_simd::{i32x16, mask32x16, prelude::*, u8x32, u8x64};

use super::Mapping;
use super::plane::{ImagePlane, MaskPlane, lerp};
use super::rows::Row;
use crate::simd::{LANES, Line, load, splat};

/// The voxels in a run.
const RUN: usize = 2 * LANES;
/// With more runs than this under one vector, gathering is faster.
const MAX_RUNS: usize = 7;

/// Where 16 voxels lie in a stack of runs, one from each of some neighbouring rows of the source.
#[derive(Clone, Copy, Default)]
#[repr(C, align(64))]
struct Window {
    /// Each voxel's cell, counted from the first voxel of the first run.
    down: [i32; LANES],
    across: [i32; LANES],
    /// How far each voxel lies past its cell, from 0 to 1.
    fraction_y: Line,
    fraction_x: Line,
    /// The index in the source of the first run's first voxel.
    start: usize,
    /// A bit for each voxel that lies outside the source.
    outside: u16,
}

pub(super) struct Shuffle {
    windows: Vec<Window>,
    /// Whether a row can bend, so that its topmost voxel may lie between its ends.
    is_curved: bool,
}

impl Shuffle {
    /// `None` if the map is steep, or unless one instruction shuffles two whole vectors. Built from narrower ones, that
    /// costs more than it saves.
    #[inline(always)]
    pub fn new<S: Simd>(mapping: &Mapping, [_, rows, columns]: [usize; 3]) -> Option<Self> {
        let [_, down, across] = mapping.affine.linear.map(|row| (row[2].abs() * (LANES - 1) as f64).ceil() as usize);
        let suits = S::f32s::LEN == LANES && rows > 1 && columns >= RUN && down <= MAX_RUNS - 2 && across <= RUN - 2;
        let windows = || vec![Window::default(); mapping.frame.shape[2].div_ceil(LANES)];
        suits.then(|| Self { windows: windows(), is_curved: mapping.field.is_some() })
    }

    /// Makes the row of every plane, or gives false if the map is too steep here.
    #[inline(always)]
    pub fn read<S: Simd>(&mut self, simd: S, row: &Row, images: &mut [ImagePlane], masks: &mut [MaskPlane]) -> bool {
        // The usual counts are spelt out so that their loops unroll.
        match self.locate(simd, row) {
            Some(2) => self.read_runs(simd, 2, row, images, masks),
            Some(3) => self.read_runs(simd, 3, row, images, masks),
            Some(4) => self.read_runs(simd, 4, row, images, masks),
            Some(5) => self.read_runs(simd, 5, row, images, masks),
            Some(runs) => self.read_runs(simd, runs, row, images, masks),
            None => return false,
        }
        true
    }

    /// Places the windows, and gives how many runs the tallest needs, or `None` if one is too tall or too wide.
    #[inline(always)]
    fn locate<S: Simd>(&mut self, simd: S, row: &Row) -> Option<usize> {
        let [_, height, width] = row.source;
        let [mut deepest, mut widest] = [i32x16::splat(simd, 0).cast_unsigned(); 2];
        for (window, places) in self.windows.iter_mut().zip(&row.places) {
            let (cell_y, fraction_y) = row.cells(simd, places, 1);
            let (cell_x, fraction_x) = row.cells(simd, places, 2);
            let top = if self.is_curved { cell_y.reduce_min() } else { cell_y.min(cell_y.reverse())[0] };
            let left = cell_x.min(cell_x.reverse())[0].min((width - RUN) as i32);
            let down = cell_y - top;
            let across = cell_x - left;
            deepest = deepest.max(down.cast_unsigned());
            widest = widest.max(across.cast_unsigned());
            down.store_array(&mut window.down);
            across.store_array(&mut window.across);
            window.fraction_y.set(fraction_y);
            window.fraction_x.set(fraction_x);
            window.start = (row.slice * height + top as usize) * width + left as usize;
            window.outside = places.outside;
        }
        let runs = deepest.reduce_max() as usize + 2;
        let fits = runs <= MAX_RUNS && widest.simd_lt(RUN as u32 - 1).all_true();
        fits.then_some(runs)
    }

    #[inline(always)]
    fn read_runs<S: Simd>(&self, simd: S, runs: usize, row: &Row, images: &mut [ImagePlane], masks: &mut [MaskPlane]) {
        let width = row.source[2];
        for ImagePlane { source, fill, row, .. } in images {
            let source = *source;
            let fill = splat(simd, *fill);
            for (window, out) in self.windows.iter().zip(row) {
                // Each lane names the four bytes of its value.
                let bytes = i32x16::load_array(simd, window.across) * 0x0404_0404 + 0x0302_0100;
                let first: u8x64<S> = bytes.bitcast();
                let second: u8x64<S> = (bytes + 0x0404_0404).bitcast();
                let down = i32x16::load_array(simd, window.down);
                let mut corners = [fill; 4];
                for line in 0..runs {
                    let Some(run) = window.run(source, line * width) else { break };
                    let low = load(simd, run);
                    let high = load(simd, &run[LANES..]);
                    let left = low.concat_swizzle_dyn(high, first);
                    let right = low.concat_swizzle_dyn(high, second);
                    // A lane keeps the last run that is not below its own.
                    for (pair, own) in corners.as_chunks_mut::<2>().0.iter_mut().zip([line as i32, line as i32 - 1]) {
                        if own == 0 {
                            *pair = [left, right];
                        } else if own > 0 && own + 1 < runs as i32 {
                            let is_reached = down.simd_ge(own);
                            *pair = [is_reached.select(left, pair[0]), is_reached.select(right, pair[1])];
                        }
                    }
                }
                let above = lerp(corners[0], corners[1], window.fraction_x.get(simd));
                let below = lerp(corners[2], corners[3], window.fraction_x.get(simd));
                out.set(window.outside(simd).select(fill, lerp(above, below, window.fraction_y.get(simd))));
            }
        }
        for MaskPlane { source, fill, row, .. } in masks {
            let source = *source;
            let fill = i32x16::splat(simd, (*fill).into());
            for (window, out) in self.windows.iter().zip(row) {
                let down = i32x16::load_array(simd, window.down);
                let across = i32x16::load_array(simd, window.across);
                let nearest_line = window.fraction_y.get(simd).simd_ge(0.5).select(down + 1, down);
                let nearest_byte: u8x64<S> =
                    window.fraction_x.get(simd).simd_ge(0.5).select(across + 1, across).bitcast();
                let mut labels = fill;
                for line in 0..runs {
                    let Some(run) = window.run(source, line * width) else { break };
                    let run = u8x32::load_array_ref(simd, run);
                    labels = nearest_line
                        .simd_eq(line as i32)
                        .select(run.combine(run).swizzle_dyn(nearest_byte).bitcast(), labels);
                }
                let labels: u8x64<S> = window.outside(simd).select(fill, labels).bitcast();
                // Each label is the lowest byte of its lane.
                let packed = labels.swizzle_dyn(u8x64::from_fn(simd, |lane| (4 * lane % 64) as u8));
                let (first_half, _) = packed.split();
                let (first_quarter, _) = first_half.split();
                first_quarter.store_array(out);
            }
        }
    }
}

impl Window {
    /// `None` past the end of the source, where no voxel of the window lies.
    #[inline(always)]
    fn run<'a, T>(&self, source: &'a [T], offset: usize) -> Option<&'a [T; RUN]> {
        let start = (self.start + offset) as u32 as usize;
        source.get(start..start + RUN)?.first_chunk()
    }

    #[inline(always)]
    fn outside<S: Simd>(&self, simd: S) -> mask32x16<S> {
        mask32x16::from_bitmask(simd, self.outside.into())
    }
}
