//! Which values and coefficients each filter tap connects, as in PyWavelets' `periodization` mode.

/// The index of the value that coefficient `i` of a band reads through tap `k`.
pub fn analysis_index(i: isize, k: usize, taps: usize) -> isize {
    2 * i + (taps / 2) as isize - k as isize
}

/// The index of the coefficient that reaches value `n` through tap `k`, if one does.
pub fn synthesis_index(n: isize, k: usize, taps: usize) -> Option<isize> {
    let twice = n + (taps / 2) as isize - 1 - k as isize;
    (twice % 2 == 0).then_some(twice / 2)
}

/// `index` modulo `period`, without a division where it is already in range.
pub fn wrapped(index: isize, period: usize) -> usize {
    if (0..period as isize).contains(&index) { index as usize } else { index.rem_euclid(period as isize) as usize }
}
