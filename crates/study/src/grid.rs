//! The runs of a study, and their division into shards.

use std::str::FromStr;

use lungaug_core::counted;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Study, TrainingSize};

const MAX_RUNS: usize = 100_000;

/// One run of a study: a combination of arm, training set size, fold and seed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct RunSpec {
    /// The index of the arm in the study.
    pub arm: usize,
    /// The size of the training set.
    pub size: usize,
    /// The test fold, from 0.
    pub fold: usize,
    /// The training seed.
    pub seed: u32,
}

/// All the runs of a study.
#[derive(Clone, Debug)]
pub struct RunGrid {
    /// The training set sizes, in ascending order.
    pub sizes: Vec<usize>,
    /// What a size counts, in the plural, such as "patients".
    pub size_unit: &'static str,
    /// The runs, ordered by seed, then fold, then size, then arm.
    pub runs: Vec<RunSpec>,
}

impl RunGrid {
    /// Lists the runs of `study`. `full_size` is the size of the whole training set.
    pub fn new(study: &Study, full_size: usize, size_unit: &'static str) -> Result<Self> {
        let sizes = training_sizes(&study.sizes, full_size);
        if let Some(size) = sizes.iter().find(|&&size| size > full_size) {
            let available = counted(full_size, size_unit);
            return Err(Error::Design(format!(
                "a training set size of {size} is more than the {available} available; use a smaller size"
            )));
        }
        let folds = study.folds.unwrap_or(1);
        let count = study.seeds as usize * folds * sizes.len() * study.arms.len();
        if count > MAX_RUNS {
            return Err(Error::Design(format!(
                "the study has {count} runs, and the limit is {MAX_RUNS}; split it into smaller studies"
            )));
        }

        let mut runs = Vec::with_capacity(count);
        for seed in 0..study.seeds {
            for fold in 0..folds {
                for &size in &sizes {
                    runs.extend((0..study.arms.len()).map(|arm| RunSpec { arm, size, fold, seed }));
                }
            }
        }
        Ok(Self { sizes, size_unit, runs })
    }
}

/// The distinct sizes as counts, in ascending order. With none requested, the whole training set.
fn training_sizes(requested: &[TrainingSize], full_size: usize) -> Vec<usize> {
    if requested.is_empty() {
        return vec![full_size];
    }
    let count = |size: &TrainingSize| match *size {
        TrainingSize::Count(count) => count,
        TrainingSize::Percent(percent) => ((full_size as f64 * percent / 100.0).round() as usize).max(1),
    };
    let mut sizes: Vec<usize> = requested.iter().map(count).collect();
    sizes.sort();
    sizes.dedup();
    sizes
}

/// One worker's part of some runs, folds or scans. `I/N` is every Nth of them, starting with the Ith, and I counts from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    /// Whether the one with this index belongs to the shard.
    pub fn contains(self, index: usize) -> bool {
        index % self.count + 1 == self.number
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "write I/N with I from 1 to N, such as 2/4";
        let (number, count) = text.split_once('/').ok_or(EXPECTED)?;
        let number = number.parse().map_err(|_| EXPECTED)?;
        let count = count.parse().map_err(|_| EXPECTED)?;
        if (1..=count).contains(&number) { Ok(Self { number, count }) } else { Err(EXPECTED) }
    }
}
