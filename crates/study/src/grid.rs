use std::str::FromStr;

use lungaug_core::counted;
use serde::{Deserialize, Serialize};

use crate::{Error, Result, Size, Study};

const MOST_RUNS: usize = 100_000;

/// One run of a study.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cell {
    /// The index of its arm.
    pub arm: usize,
    /// The size of its training set.
    pub size: usize,
    /// The fold that it is tested on, from 0.
    pub fold: usize,
    /// Its seed.
    pub seed: u32,
}

/// All the runs of a study.
#[derive(Clone, Debug)]
pub struct Grid {
    /// The sizes, in ascending order.
    pub sizes: Vec<usize>,
    /// What a size counts, in the plural.
    pub size_unit: &'static str,
    /// The runs, a whole seed at a time.
    pub cells: Vec<Cell>,
}

impl Grid {
    /// `full` is the size of the whole training set.
    pub fn new(study: &Study, full: usize, size_unit: &'static str) -> Result<Self> {
        let count = |size: &Size| match *size {
            Size::Count(count) => count,
            Size::Percent(percent) => ((full as f64 * percent / 100.0).round() as usize).max(1),
        };
        let mut sizes: Vec<usize> =
            study.sizes.iter().map(count).chain(study.sizes.is_empty().then_some(full)).collect();
        sizes.sort();
        sizes.dedup();
        if let Some(size) = sizes.iter().find(|&&size| size > full) {
            return Err(Error::Design(format!(
                "a size is {size}, and training has {}; give none above that",
                counted(full, size_unit)
            )));
        }
        let (arms, folds) = (study.arms.len(), study.folds.max(1));
        let runs = study.seeds as usize * folds * sizes.len() * arms;
        if runs > MOST_RUNS {
            return Err(Error::Design(format!("the study has {runs} runs, and the limit is {MOST_RUNS}; split it")));
        }
        let cell = |index: usize| Cell {
            arm: index % arms,
            size: sizes[index / arms % sizes.len()],
            fold: index / (arms * sizes.len()) % folds,
            seed: (index / (arms * sizes.len() * folds)) as u32,
        };
        let cells = (0..runs).map(cell).collect();
        Ok(Self { sizes, size_unit, cells })
    }
}

/// One worker's share of the runs, written `I/N` with I from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shard {
    number: usize,
    count: usize,
}

impl Shard {
    /// Whether the run with this index in the grid is its own.
    pub fn holds(self, index: usize) -> bool {
        index % self.count + 1 == self.number
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text.split_once('/').and_then(|(number, count)| number.parse().ok().zip(count.parse().ok()));
        let parts = parts.filter(|(number, count)| (1..=*count).contains(number));
        parts.map(|(number, count)| Self { number, count }).ok_or("write I/N with I from 1 to N, such as 2/4")
    }
}
