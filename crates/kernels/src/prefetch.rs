//! Software prefetching. Winograd's transforms are limited by memory and its matrix products by arithmetic, so each
//! product prefetches what the next transforms and the next product will read.

use lungaug_core::simd::{LANES, Line, Simd};

#[cfg(target_arch = "x86_64")]
lungaug_core::fearless_simd::kernel!(
    #[inline(always)]
    fn prefetch_x86(sse2: Sse2, line: *const Line) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(line.cast());
    }
);

/// Stable Rust has the instruction on x86 alone. It reads nothing, so any address will do.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch_line<S: Simd>(simd: S, line: *const Line) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        prefetch_x86(sse2, line);
    }
}

#[inline(always)]
pub fn prefetch<S: Simd>(simd: S, lines: &[Line]) {
    for line in lines {
        prefetch_line(simd, line);
    }
}

/// Prefetches the squares of the next product a few lines at a time, spread over the work of the current one.
#[derive(Clone, Copy, Default)]
pub struct SquarePrefetcher {
    first: *const Line,
    pitch: usize,
    /// The parts that are done, and all of them.
    done: usize,
    parts: usize,
    /// The parts for each unit of work, in 256ths.
    rate: usize,
}

const PART_LINES: usize = 4;
const SQUARE_PARTS: usize = LANES / PART_LINES;

impl SquarePrefetcher {
    /// For `count` squares from the start of `lines` on, during `work` products of a column and a square.
    #[inline(always)]
    pub fn new(lines: &[Line], pitch: usize, count: usize, work: usize) -> Self {
        let parts = count * SQUARE_PARTS;
        Self { first: lines.as_ptr(), pitch, done: 0, parts, rate: (256 * parts).div_ceil(work.max(1)) }
    }

    #[inline(always)]
    pub fn advance<S: Simd>(&mut self, simd: S, work: usize) {
        let end = self.parts.min(self.done + (work * self.rate).div_ceil(256));
        for part in self.done..end {
            let start = part / SQUARE_PARTS * self.pitch + part % SQUARE_PARTS * PART_LINES;
            for line in 0..PART_LINES {
                prefetch_line(simd, self.first.wrapping_add(start + line));
            }
        }
        self.done = end;
    }
}
