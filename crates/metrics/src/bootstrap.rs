use lungaug_core::Seed;
use rayon::prelude::*;
use serde::Serialize;

use crate::statistics::{TAIL, quantile};

/// How 95% percentile intervals are drawn. They depend on nothing else, and so not on threads.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bootstrap {
    /// How many times the patients are drawn anew. With 0 there are no intervals.
    pub resamples: usize,
    /// The seed of the draws.
    pub seed: u64,
}

impl Default for Bootstrap {
    fn default() -> Self {
        Self { resamples: 2000, seed: 0 }
    }
}

impl Bootstrap {
    /// No intervals.
    pub const NONE: Self = Self { resamples: 0, seed: 0 };

    /// What `summarise` makes of each draw, with replacement, of as many units as there are.
    pub(crate) fn resample<T: Sync, R: Send>(self, units: &[T], summarise: impl Fn(&[&T]) -> R + Sync) -> Resamples<R> {
        let resample = |number: usize| {
            let mut draws = Seed::new(self.seed).index(number as u64).draws();
            summarise(&units.iter().map(|_| &units[draws.below(units.len())]).collect::<Vec<_>>())
        };
        Resamples((0..if units.len() > 1 { self.resamples } else { 0 }).into_par_iter().map(resample).collect())
    }
}

pub(crate) struct Resamples<R>(Vec<R>);

impl<R> Resamples<R> {
    /// The interval of a statistic, over the resamples in which it has a value.
    pub fn interval(&self, statistic: impl Fn(&R) -> Option<f64>) -> Option<[f64; 2]> {
        let mut values: Vec<f64> = self.0.iter().filter_map(statistic).collect();
        Some([quantile(&mut values, TAIL)?, quantile(&mut values, 1.0 - TAIL)?])
    }
}
