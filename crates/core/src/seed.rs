//! Seeds and random draws. There is no global generator: each step gets one derived from the seed.

use rand::rngs::{SysRng, Xoshiro256PlusPlus};
use rand::{RngExt, SeedableRng, TryRng};

use crate::params::Range;

/// A base seed with an epoch and a sample index. Together they determine every random draw of one call.
///
/// ```
/// let seed = lungaug_core::Seed::new(7).epoch(2).index(31);
/// assert_eq!(seed.draws().key(), seed.draws().key());
/// assert_ne!(seed.draws().key(), seed.index(32).draws().key());
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Seed {
    root: u64,
    epoch: u64,
    index: u64,
}

impl Seed {
    /// The seed for epoch 0 and index 0.
    pub fn new(seed: u64) -> Self {
        Self { root: seed, epoch: 0, index: 0 }
    }

    /// A number to seed with, from the operating system. No state is kept, so forked processes never repeat each other.
    pub fn entropy() -> u64 {
        json_safe(SysRng.try_next_u64().expect("the operating system provides random numbers"))
    }

    /// The seed for another pass over the data.
    pub fn epoch(self, epoch: u64) -> Self {
        Self { epoch, ..self }
    }

    /// The seed for another sample.
    pub fn index(self, index: u64) -> Self {
        Self { index, ..self }
    }

    /// An independent seed for the part of a job with this number.
    pub fn child(self, number: u64) -> Self {
        Self::new(mix(self.digest() ^ mix(!number)))
    }

    /// A random number generator that starts from this seed.
    pub fn draws(self) -> Draws {
        Draws { rng: Xoshiro256PlusPlus::seed_from_u64(self.digest()), copy: None }
    }

    fn digest(self) -> u64 {
        mix(mix(mix(self.root) ^ self.epoch) ^ self.index)
    }
}

/// SplitMix64's step: a bijection in which each input bit affects every output bit.
pub(crate) fn mix(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

/// Keeps 53 bits, which every JSON reader holds exactly.
fn json_safe(value: u64) -> u64 {
    value >> 11
}

/// Which of several copies is being made, from 0.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CopyNumber {
    pub number: usize,
    pub count: usize,
}

/// The random number generator of one step.
#[derive(Clone, Debug)]
pub struct Draws {
    rng: Xoshiro256PlusPlus,
    pub(crate) copy: Option<CopyNumber>,
}

impl Draws {
    /// The generator, for distributions from `rand_distr`.
    pub fn rng(&mut self) -> &mut impl rand::Rng {
        &mut self.rng
    }

    /// Uniform in [0, 1).
    pub fn unit(&mut self) -> f64 {
        self.rng.random()
    }

    /// Uniform in `range`.
    pub fn within(&mut self, range: impl Into<Range>) -> f64 {
        range.into().at(self.unit())
    }

    /// Uniform among 0 to `count - 1`.
    ///
    /// # Panics
    /// If `count` is 0.
    pub fn below(&mut self, count: usize) -> usize {
        self.rng.random_range(0..count)
    }

    /// True with this probability.
    pub fn chance(&mut self, probability: f64) -> bool {
        self.unit() < probability
    }

    /// A key for [`Normals`](crate::Normals) or other bulk noise: record the key, not the noise.
    pub fn key(&mut self) -> u64 {
        json_safe(self.rng.random())
    }

    /// Uniform in `range`, or evenly spaced from end to end where this step is the one spread over several copies.
    pub fn spread(&mut self, range: Range) -> f64 {
        match self.copy {
            Some(CopyNumber { number, count }) if count > 1 => range.at(number as f64 / (count - 1) as f64),
            _ => self.within(range),
        }
    }

    /// Uniform in (0, `max`], or `max * k / R` for copy k of R where this step is the one spread over copies.
    pub fn spread_up_to(&mut self, max: f64) -> f64 {
        match self.copy {
            Some(CopyNumber { number, count }) => max * (number + 1) as f64 / count as f64,
            None => max * (1.0 - self.unit()),
        }
    }
}
