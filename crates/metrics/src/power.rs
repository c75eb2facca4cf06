//! The statistical power of the two-sided paired t-test.

use statrs::distribution::{ChiSquared, ContinuousCDF, Normal, StudentsT};

/// The probability of finding a difference that counts as detectable.
pub const POWER: f64 = 0.8;
/// [`PairedDesign::pairs_needed`] looks no further.
const MAX_PAIRS: usize = 100_000;
/// The number of quantiles of the normal distribution that stand for it in an integral.
const QUANTILES: usize = 1000;
const BISECTIONS: usize = 30;

/// A paired t-test that is being planned.
#[derive(Clone, Copy, Debug)]
pub struct PairedDesign {
    /// The standard deviation of the differences within pairs.
    pub deviation: f64,
    /// A difference counts as found if its p-value is below this.
    pub significance_level: f64,
}

impl PairedDesign {
    /// The half-width of the 95% interval of the mean difference. It needs two pairs.
    pub fn margin(self, pairs: usize) -> Option<f64> {
        Some(critical_t(pairs, 0.05)? * self.standard_error(pairs))
    }

    /// The smallest true difference that this many pairs find with a probability of [`POWER`]. It needs two pairs.
    pub fn detectable_difference(self, pairs: usize) -> Option<f64> {
        let critical = critical_t(pairs, self.significance_level)?;
        // In standard errors.
        let (mut too_small, mut enough) = (0.0_f64, 2.0 * critical + 2.0);
        for _ in 0..BISECTIONS {
            let middle = too_small.midpoint(enough);
            if power(pairs, critical, middle) < POWER { too_small = middle } else { enough = middle }
        }
        Some(enough * self.standard_error(pairs))
    }

    /// The fewest pairs that find this difference with a probability of [`POWER`], unless 100,000 do not.
    pub fn pairs_needed(self, difference: f64) -> Option<usize> {
        let is_too_few = |&pairs: &usize| {
            critical_t(pairs, self.significance_level).is_none_or(|critical| {
                self.deviation > 0.0 && power(pairs, critical, difference / self.standard_error(pairs)) < POWER
            })
        };
        let counts: Vec<usize> = (0..=MAX_PAIRS).collect();
        counts.get(counts.partition_point(is_too_few)).copied()
    }

    fn standard_error(self, pairs: usize) -> f64 {
        self.deviation / (pairs as f64).sqrt()
    }
}

/// The magnitude of t above which a test is significant.
fn critical_t(pairs: usize, significance_level: f64) -> Option<f64> {
    let student = StudentsT::new(0.0, 1.0, pairs as f64 - 1.0).ok()?;
    Some(student.inverse_cdf(1.0 - significance_level / 2.0))
}

/// The probability that t exceeds `critical` in magnitude, where the true difference is `effect` standard errors.
///
/// t is (Z + effect) / sqrt(V / n), for a normal Z and a chi-squared V with n degrees of freedom. This averages, over
/// Z, the probability that V is small enough.
fn power(pairs: usize, critical: f64, effect: f64) -> f64 {
    let freedom = pairs as f64 - 1.0;
    let chi_squared = ChiSquared::new(freedom).expect("there are at least two pairs");
    let normal_values =
        (0..QUANTILES).map(|index| Normal::standard().inverse_cdf((index as f64 + 0.5) / QUANTILES as f64));
    normal_values.map(|z| chi_squared.cdf(freedom * ((z + effect) / critical).powi(2))).sum::<f64>() / QUANTILES as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected values solve for the power with `scipy.stats.nct`.
    #[test]
    fn the_detectable_difference_matches_scipy() {
        for (pairs, significance_level, expected) in
            [(3, 0.05, 3.26404), (5, 0.002, 3.99875), (34, 0.05, 0.49503), (200, 0.01, 0.24368)]
        {
            let design = PairedDesign { deviation: 2.0, significance_level };
            let found = design.detectable_difference(pairs).unwrap();
            assert!((found / (2.0 * expected) - 1.0).abs() < 2e-3, "{pairs} pairs: {found}");
            assert_eq!(design.pairs_needed(found * 1.001), Some(pairs));
        }
    }

    #[test]
    fn extreme_designs_have_an_answer_or_none() {
        let design = |deviation| PairedDesign { deviation, significance_level: 0.05 };
        assert_eq!([design(1.0).detectable_difference(1), design(0.0).detectable_difference(3)], [None, Some(0.0)]);
        assert_eq!([design(1.0).pairs_needed(1e-4), design(0.0).pairs_needed(1e-4)], [None, Some(2)]);
    }
}
