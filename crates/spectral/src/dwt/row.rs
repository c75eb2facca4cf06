//! The wavelet filters along x. In polyphase form, with even and odd values apart, they too are weighted sums
//! of contiguous runs.

use std::array::from_fn;

use lungaug_core::filter::{Tap, weighted_sum};
use lungaug_core::simd::{LANES, Line, Simd, SimdBase};

use super::periodisation::{analysis_index, synthesis_index, wrapped};
use super::wavelet::Filters;

/// Two runs of `len` values, each continued periodically on both sides, and two filters over them.
struct Phases {
    lines: Vec<Line>,
    len: usize,
    taps: [Vec<Tap>; 2],
    /// Pairs of a place in a margin and the place that it repeats.
    margins: Vec<(usize, usize)>,
}

/// One term of a polyphase filter.
struct PhaseTap {
    /// Which of the two runs it reads.
    run: usize,
    shift: isize,
    weight: f32,
}

/// More than a quarter of the longest filter, and a whole vector so that the runs stay aligned.
const MARGIN: usize = LANES;

impl Phases {
    fn new(len: usize, taps: [Vec<PhaseTap>; 2]) -> Self {
        let pitch = len.next_multiple_of(LANES) + 2 * MARGIN;
        let place = |run: usize, index: isize| (run * pitch + MARGIN).wrapping_add_signed(index);
        let reach = taps.iter().flatten().map(|tap| tap.shift.abs()).max().unwrap_or(0);
        let outside = (-reach..0).chain(len as isize..len as isize + reach);
        Self {
            lines: vec![Line::default(); 2 * pitch / LANES],
            len,
            margins: outside
                .flat_map(|i| [0, 1].map(|run| (place(run, i), place(run, wrapped(i, len) as isize))))
                .collect(),
            taps: taps.map(|taps| taps.into_iter().map(|tap| (place(tap.run, tap.shift), tap.weight)).collect()),
        }
    }

    #[inline(always)]
    fn runs(&mut self) -> [&mut [Line]; 2] {
        let middle = self.lines.len() / 2;
        let (first, second) = self.lines.split_at_mut(middle);
        [&mut first[MARGIN / LANES..], &mut second[MARGIN / LANES..]]
    }

    #[inline(always)]
    fn filter<S: Simd>(&mut self, simd: S, outs: [&mut [f32]; 2]) {
        let values: &mut [f32] = bytemuck::cast_slice_mut(&mut self.lines);
        for &(to, from) in &self.margins {
            values[to] = values[from];
        }
        for (out, taps) in outs.into_iter().zip(&self.taps) {
            weighted_sum(simd, out, values, taps);
        }
    }
}

/// The forward transform of one row: fill [`input`](Self::input), then [`split`](Self::split).
pub struct RowAnalysis {
    len: usize,
    row: Vec<[Line; 2]>,
    phases: Phases,
}

impl RowAnalysis {
    pub fn new(len: usize, filters: &Filters) -> Self {
        let taps = filters.analysis.each_ref().map(|filter| {
            let tap = |k| {
                let index = analysis_index(0, k, filter.len());
                PhaseTap { run: index.rem_euclid(2) as usize, shift: index.div_euclid(2), weight: filter[k] }
            };
            (0..filter.len()).map(tap).collect()
        });
        Self { len, row: vec![Default::default(); len.div_ceil(2 * LANES)], phases: Phases::new(len.div_ceil(2), taps) }
    }

    #[inline(always)]
    pub fn input(&mut self) -> &mut [f32] {
        &mut bytemuck::cast_slice_mut(&mut self.row)[..self.len]
    }

    /// The low band of the input, followed by its high band.
    #[inline(always)]
    pub fn split<S: Simd>(&mut self, simd: S) -> &[f32] {
        let half = self.phases.len;
        if self.len % 2 == 1 {
            let values: &mut [f32] = bytemuck::cast_slice_mut(&mut self.row);
            values[self.len] = values[self.len - 1];
        }
        let [even, odd] = self.phases.runs();
        for (([first, second], even), odd) in self.row.iter().zip(even).zip(odd) {
            let parted = first.get(simd).deinterleave(second.get(simd));
            even.set(parted.0);
            odd.set(parted.1);
        }
        let bands = &mut bytemuck::cast_slice_mut(&mut self.row)[..2 * half];
        self.phases.filter(simd, bands.split_at_mut(half).into());
        bands
    }
}

/// The inverse transform of one row: fill both bands' [`input`](Self::input), then [`merge`](Self::merge).
pub struct RowSynthesis {
    len: usize,
    bands: Phases,
    /// The even and the odd values of the result.
    parted: [Vec<Line>; 2],
    row: Vec<[Line; 2]>,
}

impl RowSynthesis {
    pub fn new(len: usize, filters: &Filters) -> Self {
        let count = filters.synthesis[0].len();
        let taps = from_fn(|parity| {
            let reaching = (0..count).filter_map(|k| Some((k, synthesis_index(parity as isize, k, count)?)));
            reaching
                .flat_map(|(k, shift)| {
                    [0, 1].map(|band| PhaseTap { run: band, shift, weight: filters.synthesis[band][k] })
                })
                .collect()
        });
        let vectors = len.div_ceil(2 * LANES);
        let parted = from_fn(|_| vec![Line::default(); vectors]);
        Self { len, bands: Phases::new(len.div_ceil(2), taps), parted, row: vec![Default::default(); vectors] }
    }

    #[inline(always)]
    pub fn input(&mut self, band: usize) -> &mut [f32] {
        let len = self.bands.len;
        let [low, high] = self.bands.runs();
        &mut bytemuck::cast_slice_mut(if band == 0 { low } else { high })[..len]
    }

    /// The row that the two input bands stand for.
    #[inline(always)]
    pub fn merge<S: Simd>(&mut self, simd: S) -> &[f32] {
        let [even, odd] = &mut self.parted;
        self.bands.filter(simd, [bytemuck::cast_slice_mut(even), bytemuck::cast_slice_mut(odd)]);
        for (([first, second], even), odd) in self.row.iter_mut().zip(even).zip(odd) {
            let merged = even.get(simd).interleave(odd.get(simd));
            first.set(merged.0);
            second.set(merged.1);
        }
        &bytemuck::cast_slice(&self.row)[..self.len]
    }
}
