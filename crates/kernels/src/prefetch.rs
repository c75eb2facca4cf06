//! Software prefetching. Winograd's transforms are limited by memory and its matrix products by arithmetic, so each
//! product prefetches what the next transforms will read.

use lungaug_core::simd::{Line, Simd};

#[cfg(target_arch = "x86_64")]
lungaug_core::fearless_simd::kernel!(
    #[inline(always)]
    fn prefetch_line(sse2: Sse2, line: &Line) {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(std::ptr::from_ref(line).cast());
    }
);

/// Stable Rust has the instruction on x86 alone.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub fn prefetch<S: Simd>(simd: S, lines: &[Line]) {
    #[cfg(target_arch = "x86_64")]
    if let Some(sse2) = simd.level().as_sse2() {
        for line in lines {
            prefetch_line(sse2, line);
        }
    }
}
