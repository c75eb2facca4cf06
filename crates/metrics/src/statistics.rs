//! Means, their intervals and paired tests.

use serde::Serialize;
use statrs::distribution::{ContinuousCDF, StudentsT};

/// The share of a distribution that a 95% interval leaves out at each end.
pub(crate) const TAIL: f64 = 0.025;

/// A mean, and how far it can be trusted.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    /// The mean.
    pub mean: f64,
    /// Its 95% interval. A single value has none.
    pub interval: Option<[f64; 2]>,
    /// How many values it is the mean of.
    pub count: usize,
}

/// Whether paired values differ.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct PairedTest {
    /// The first of each pair minus the second.
    pub difference: Estimate,
    /// Student's t. It has no value for a single pair, or where all pairs differ by the same amount other than zero.
    pub t: Option<f64>,
    /// The two-sided p-value: 1 where no pair differs, and none for a single pair.
    pub p: Option<f64>,
}

pub(crate) fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.into_iter().fold((0.0, 0_usize), |(sum, count), value| (sum + value, count + 1));
    (count > 0).then(|| sum / count as f64)
}

/// Interpolates between the two nearest values, as NumPy and PyTorch do. It reorders `values`.
pub(crate) fn quantile(values: &mut [f64], share: f64) -> Option<f64> {
    let rank = share * values.len().checked_sub(1)? as f64;
    let (_, &mut below, above) = values.select_nth_unstable_by(rank as usize, f64::total_cmp);
    Some(below + rank.fract() * (above.iter().copied().reduce(f64::min).unwrap_or(below) - below))
}

/// The standard error of the mean, and the distribution of the mean's error over it.
fn standard_error(values: &[f64], mean: f64) -> Option<(f64, StudentsT)> {
    let (count, squares) = (values.len() as f64, values.iter().map(|value| (value - mean).powi(2)).sum::<f64>());
    StudentsT::new(0.0, 1.0, count - 1.0).ok().map(|student| ((squares / (count - 1.0) / count).sqrt(), student))
}

/// The mean with its 95% t interval. There is none of no values, or if one is not finite.
pub fn t_estimate(values: &[f64]) -> Option<Estimate> {
    // Taken about the first value, so that equal values have exactly that mean and no spread.
    let first = *values.first()?;
    let mean = mean(values.iter().map(|value| value - first)).filter(|mean| mean.is_finite())? + first;
    let margin = standard_error(values, mean).map(|(error, student)| error * student.inverse_cdf(1.0 - TAIL));
    Some(Estimate { mean, interval: margin.map(|margin| [mean - margin, mean + margin]), count: values.len() })
}

/// The two-sided paired t-test. There is none of no pairs, or if a value is not finite.
pub fn paired_t_test(pairs: impl IntoIterator<Item = (f64, f64)>) -> Option<PairedTest> {
    let differences: Vec<f64> = pairs.into_iter().map(|(first, second)| first - second).collect();
    let difference = t_estimate(&differences)?;
    let test = standard_error(&differences, difference.mean).map(|(error, student)| {
        let t = if difference.mean == 0.0 { 0.0 } else { difference.mean / error };
        if t.is_finite() { (Some(t), 2.0 * student.sf(t.abs())) } else { (None, 0.0) }
    });
    Some(PairedTest { difference, t: test.and_then(|(t, _)| t), p: test.map(|(_, p)| p) })
}

/// The p-values of a family of tests after Holm's correction, in the order given.
pub fn holm(p_values: &[f64]) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut corrected, mut highest) = (vec![0.0; p_values.len()], 0.0_f64);
    for (rank, index) in order.into_iter().enumerate() {
        highest = highest.max((p_values[index] * (p_values.len() - rank) as f64).min(1.0));
        corrected[index] = highest;
    }
    corrected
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
    fn the_interval_is_scipy_s() {
        let Estimate { mean, interval, count } = t_estimate(&FIRST).unwrap();
        assert_close(&[mean, count as f64], &[0.8024, 5.0]);
        assert_close(&interval.unwrap(), &[0.7807579710430964, 0.8240420289569038]);
    }

    /// The expected values are those of `scipy.stats.ttest_rel`: t, p and the interval.
    #[test]
    fn the_paired_test_is_scipy_s() {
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
    fn values_without_a_spread_give_no_nan() {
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
