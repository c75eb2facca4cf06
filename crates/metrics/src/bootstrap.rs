//! Percentile bootstrap confidence intervals.

use lungaug_core::Seed;
use rayon::prelude::*;
use serde::Serialize;

use crate::statistics::{TAIL_PROBABILITY, quantile};

/// The settings of a 95% percentile bootstrap over patients. The intervals do not depend on the number of threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bootstrap {
    /// The number of bootstrap resamples. With 0 there are no intervals.
    pub resamples: usize,
    /// The random seed.
    pub seed: u64,
}

impl Default for Bootstrap {
    fn default() -> Self {
        Self { resamples: 2000, seed: 0 }
    }
}

impl Bootstrap {
    /// Computes no intervals.
    pub const NONE: Self = Self { resamples: 0, seed: 0 };

    /// Resamples `items` with replacement, and keeps what `summarise` returns for each resample.
    pub(crate) fn resample<T: Sync, R: Send>(self, items: &[T], summarise: impl Fn(&[&T]) -> R + Sync) -> Resamples<R> {
        // Every resample of a single item is the same, which would give an interval of no width.
        if items.len() < 2 {
            return Resamples(Vec::new());
        }
        let resample = |number: usize| {
            let mut draws = Seed::new(self.seed).index(number as u64).draws();
            let drawn: Vec<&T> = items.iter().map(|_| &items[draws.below(items.len())]).collect();
            summarise(&drawn)
        };
        Resamples((0..self.resamples).into_par_iter().map(resample).collect())
    }
}

/// The summary of each bootstrap resample.
pub(crate) struct Resamples<R>(Vec<R>);

impl<R> Resamples<R> {
    /// The 95% interval of a statistic, over the resamples in which it is defined.
    pub fn interval(&self, statistic: impl Fn(&R) -> Option<f64>) -> Option<[f64; 2]> {
        let mut values: Vec<f64> = self.0.iter().filter_map(statistic).collect();
        let low = quantile(&mut values, TAIL_PROBABILITY)?;
        let high = quantile(&mut values, 1.0 - TAIL_PROBABILITY)?;
        Some([low, high])
    }
}
