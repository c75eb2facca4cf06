//! Means with confidence intervals, the paired t-test and Holm's correction.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The probability in each tail outside a 95% interval.
pub(crate) const TAIL_PROBABILITY: f64 = 0.025;

/// A mean with its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The sample mean.
    pub mean: f64,
    /// The 95% confidence interval, or `None` for a single value.
    pub interval: Option<[f64; 2]>,
    /// The sample size.
    pub count: usize,
}

/// The result of a paired t-test.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PairedTest {
    /// The mean of the first value of each pair minus the second.
    pub difference: Estimate,
    /// The t statistic. It is `None` for a single pair, or if all pairs differ by the same amount other than zero.
    pub t: Option<f64>,
    /// The two-sided p-value. It is 1 if no pair differs, and `None` for a single pair.
    pub p: Option<f64>,
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut sum = 0.0;
    let mut count = 0_usize;
    for value in values {
        sum += value;
        count += 1;
    }
    (count > 0).then(|| sum / count as f64)
}

/// The quantile `q` with linear interpolation, as in NumPy and PyTorch. It reorders `values`.
pub(crate) fn quantile(values: &mut [f64], q: f64) -> Option<f64> {
    let last_index = values.len().checked_sub(1)?;
    let rank = q * last_index as f64;
    let (_, &mut below, larger) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    let above = larger.iter().copied().reduce(f64::min).unwrap_or(below);
    Some(below + rank.fract() * (above - below))
}

/// The unbiased variance of values with this mean, or `None` for a single value.
pub(crate) fn sample_variance(values: &[f64], mean: f64) -> Option<f64> {
    let sum_of_squares: f64 = values.iter().map(|value| (value - mean).powi(2)).sum();
    (values.len() > 1).then(|| sum_of_squares / (values.len() - 1) as f64)
}

/// The sample standard deviation, or `None` for fewer than two values.
pub fn standard_deviation(values: &[f64]) -> Option<f64> {
    sample_variance(values, mean(values.iter().copied())?).map(f64::sqrt)
}

/// The sampling distribution of a mean.
struct Spread {
    standard_error: f64,
    /// Student's t with one degree of freedom less than there are values.
    student: StudentsT,
}

impl Spread {
    /// `None` for a single value.
    fn of(values: &[f64], mean: f64) -> Option<Self> {
        let count = values.len() as f64;
        let student = StudentsT::new(0.0, 1.0, count - 1.0).ok()?;
        let variance = sample_variance(values, mean)?;
        Some(Self { standard_error: (variance / count).sqrt(), student })
    }
}

/// The mean with its 95% t interval. It is `None` if there are no values, or one is not finite.
pub fn t_estimate(values: &[f64]) -> Option<Estimate> {
    // Offsets from the first value are averaged, so that equal values have exactly that mean and zero variance.
    let first = *values.first()?;
    let mean_offset = mean(values.iter().map(|value| value - first)).filter(|offset| offset.is_finite())?;
    let mean = mean_offset + first;
    let interval = Spread::of(values, mean).map(|spread| {
        let margin = spread.standard_error * spread.student.inverse_cdf(1.0 - TAIL_PROBABILITY);
        [mean - margin, mean + margin]
    });
    Some(Estimate { mean, interval, count: values.len() })
}

/// The two-sided paired t-test. It is `None` if there are no pairs, or a value is not finite.
pub fn paired_t_test(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<PairedTest> {
    let differences: Vec<f64> = pairs.into_iter().map(|(first, second)| first - second).collect();
    let difference = t_estimate(&differences)?;
    let Some(spread) = Spread::of(&differences, difference.mean) else {
        return Some(PairedTest { difference, t: None, p: None });
    };
    let t = if difference.mean == 0.0 { 0.0 } else { difference.mean / spread.standard_error };
    if t.is_finite() {
        Some(PairedTest { difference, t: Some(t), p: Some(2.0 * spread.student.sf(t.abs())) })
    } else {
        Some(PairedTest { difference, t: None, p: Some(0.0) })
    }
}

/// The Holm-Bonferroni adjusted p-values of a family of tests, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut ascending: Vec<usize> = (0..p_values.len()).collect();
    ascending.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut running_max = 0.0_f64;
    for (rank, index) in ascending.into_iter().enumerate() {
        let remaining_tests = (p_values.len() - rank) as f64;
        running_max = running_max.max((p_values[index] * remaining_tests).min(1.0));
        adjusted[index] = running_max;
    }
    adjusted
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIRST: [f64; 5] = [0.807, 0.791, 0.823, 0.812, 0.779];
    const SECOND: [f64; 5] = [0.727, 0.741, 0.702, 0.765, 0.733];

    fn assert_close(found: &[f64], expected: &[f64]) {
        let is_close = |(found, expected): (&f64, &f64)| (found - expected).abs() <= 1e-9 * expected.abs();
        assert!(found.len() == expected.len() && found.iter().zip(expected).all(is_close), "{found:?} {expected:?}");
    }

    /// The expected values are those of `scipy.stats.t.interval`.
    #[test]
    fn the_interval_matches_scipy() {
        let Estimate { mean, interval, count } = t_estimate(&FIRST).unwrap();
        assert_close(&[mean, count as f64], &[0.8024, 5.0]);
        assert_close(&interval.unwrap(), &[0.7807579710430964, 0.8240420289569038]);
    }

    /// The expected values are those of `scipy.stats.ttest_rel`: t, p and the interval.
    #[test]
    fn the_paired_test_matches_scipy() {
        let check = |pairs: Vec<(f64, f64)>, expected: [f64; 4]| {
            let test = paired_t_test(pairs).unwrap();
            let [low, high] = test.difference.interval.unwrap();
            assert_close(&[test.t.unwrap(), test.p.unwrap(), low, high], &expected);
        };
        check(
            FIRST.into_iter().zip(SECOND).collect(),
            [4.748329429510311, 0.008981936374509327, 0.02857123616351368, 0.10902876383648641],
        );
        check(
            vec![(0.31, 0.33), (0.35, 0.34)],
            [-0.3333333333333358, 0.7951672353008652, -0.19559307104262025, 0.18559307104262018],
        );
        check(
            (0..40).map(f64::from).map(|x| (x.sin(), x.cos() + 0.3)).collect(),
            [-1.9510752765284756, 0.058258563733566734, -0.6294607612874399, 0.011344209813294981],
        );
    }

    #[test]
    fn identical_arms_differ_by_exactly_zero() {
        let difference = Estimate { mean: 0.0, interval: Some([0.0; 2]), count: 5 };
        let expected = PairedTest { difference, t: Some(0.0), p: Some(1.0) };
        assert_eq!(paired_t_test(FIRST.into_iter().zip(FIRST)), Some(expected));
    }

    #[test]
    fn values_without_variance_give_no_nan() {
        let constant = paired_t_test([(0.1, 0.0); 3]).unwrap();
        assert_eq!((constant.difference.interval, constant.t, constant.p), (Some([0.1; 2]), None, Some(0.0)));
        let single = paired_t_test([(0.75, 0.5)]).unwrap();
        assert_eq!((single.difference.mean, single.difference.interval, single.t, single.p), (0.25, None, None, None));
        assert_eq!([t_estimate(&[]), t_estimate(&[1.0, f64::NAN]), t_estimate(&[f64::INFINITY])], [None; 3]);
    }

    #[test]
    fn holm_scales_by_rank_keeps_the_order_and_stops_at_one() {
        assert_close(&holm(&[0.01, 0.04, 0.03, 0.005]), &[0.03, 0.06, 0.06, 0.02]);
        assert_close(&holm(&[0.7, 0.02, 0.02, 0.6]), &[1.0, 0.08, 0.08, 1.0]);
        assert!(holm(&[]).is_empty());
    }
}
