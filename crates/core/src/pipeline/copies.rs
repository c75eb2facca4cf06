//! Offline augmentation: a fixed number of copies of one sample.

use serde_json::Value;

use super::run::{Run, Source, Spread};
use super::{Augmented, Pipeline, Step};
use crate::erased::Action;
use crate::seed::CopyNumber;
use crate::{Partners, Prepared, Result, Sample, Seed};

/// A numbered set of augmented copies of one sample: Algorithm 1 of Kayal et al.
///
/// The first step with a parameter that the paper spreads (eta, gamma, the elastic shift) takes evenly spaced values
/// over the copies, and the other steps stay random. Copies are made on demand, in any order and on any thread.
pub struct Copies<'a> {
    pipeline: &'a Pipeline,
    sample: &'a Sample<'a>,
    partners: Option<&'a dyn Partners>,
    count: usize,
    seed: Seed,
    /// The first step's work that all copies share.
    shared: Option<Prepared<'a, Value>>,
}

impl Pipeline {
    /// Sets up `count` copies of `sample`. If the first step is spectral, they share its forward transform.
    pub fn copies<'a>(
        &'a self,
        sample: &'a Sample<'a>,
        partners: Option<&'a dyn Partners>,
        count: usize,
        seed: Seed,
    ) -> Copies<'a> {
        let shared = match &self.steps[0].action {
            Action::Intensity(step) if count > 1 => step.prepare(sample),
            _ => None,
        };
        Copies { pipeline: self, sample, partners, count, seed, shared }
    }
}

impl<'a> Copies<'a> {
    /// The copy with this number, from 0.
    ///
    /// # Panics
    /// If there are not that many.
    pub fn get(&self, number: usize) -> Result<Augmented<'a>> {
        assert!(number < self.count, "there are only {} copies", self.count);
        let is_spread = |step: &Step| step.descriptor.params.iter().any(|param| param.spread);
        let spread_step = self.pipeline.steps.iter().position(is_spread);
        let mut run = Run::new(self.sample.borrowed(), self.partners);
        run.spread = spread_step.map(|step| Spread { step, copy: CopyNumber { number, count: self.count } });
        run.shared = self.shared.as_ref();
        self.pipeline.run(run, Source::Fresh(self.seed.child(number as u64)))
    }

    /// Every copy, in order.
    pub fn iter(&self) -> impl Iterator<Item = Result<Augmented<'a>>> {
        (0..self.count).map(|number| self.get(number))
    }
}
