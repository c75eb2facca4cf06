//! Chooses the instruction set at run time.

use std::cell::Cell;
use std::sync::LazyLock;

use fearless_simd::{Level, Simd};

thread_local! {
    static OVERRIDE: Cell<Option<Level>> = const { Cell::new(None) };
}

static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let wanted = std::env::var("LUNGAUG_SIMD").unwrap_or_default();
    let all = levels();
    let named = all.iter().find(|(name, _)| name.eq_ignore_ascii_case(&wanted));
    named.or(all.first()).copied().unwrap_or(("portable", Level::new()))
});

/// The instruction set in use: the best that the processor has, unless `LUNGAUG_SIMD` names another of [`levels`].
#[inline]
pub fn level() -> Level {
    OVERRIDE.get().unwrap_or_else(|| CHOSEN.1)
}

/// The name of the instruction set that the process uses.
pub fn level_name() -> &'static str {
    CHOSEN.0
}

/// Every instruction set that this processor can run, by name, the best first.
pub fn levels() -> Vec<(&'static str, Level)> {
    let best = Level::new();
    #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
    let candidates = [
        ("avx512", best.as_avx512().map(Simd::level)),
        ("avx2", best.as_avx2().map(Level::Avx2)),
        ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
        ("sse2", best.as_sse2().map(Level::Sse2)),
    ];
    #[cfg(target_arch = "aarch64")]
    let candidates = [("neon", best.as_neon().map(Simd::level))];
    #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
    let candidates = [("portable", Some(best))];
    candidates.into_iter().filter_map(|(name, level)| Some((name, level?))).collect()
}

/// Runs `work` with another instruction set on this thread, to compare the sets.
pub fn with_level<R>(level: Level, work: impl FnOnce() -> R) -> R {
    let before = OVERRIDE.replace(Some(level));
    let result = work();
    OVERRIDE.set(before);
    result
}
