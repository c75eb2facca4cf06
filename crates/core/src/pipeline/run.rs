use serde_json::Value;

use super::{PartnerRecord, Step, StepRecord};
use crate::erased::{Action, AnyMix, decode};
use crate::seed::CopyNumber;
use crate::warp::{Chain, WarpInput};
use crate::{Draws, Error, Frame, Partners, Prepared, Result, Sample, Seed, Shape};

/// Where a list of steps gets its draws.
#[derive(Clone, Copy)]
pub(super) enum Source<'r> {
    Fresh(Seed),
    Recorded(&'r [StepRecord]),
}

/// Where one step gets its draw.
enum StepSource<'r> {
    Fresh(Draws, Seed),
    Recorded(&'r StepRecord),
}

impl<'r> StepSource<'r> {
    fn drawn(&mut self, draw: impl FnOnce(&mut Draws) -> Result<Value>) -> Result<Value> {
        match self {
            Self::Fresh(draws, _) => draw(draws),
            Self::Recorded(record) => Ok(record.drawn.clone()),
        }
    }
}

/// One sample on its way through a pipeline.
pub(super) struct Run<'a, 'p> {
    sample: Sample<'a>,
    /// Warps that are drawn but not yet resampled.
    pending: Chain,
    /// The steps so far, which a mix runs on its partner.
    earlier: Vec<&'p Step>,
    partners: Option<&'p dyn Partners>,
    /// The top-level step that is spread over copies.
    pub spread: Option<(usize, CopyNumber)>,
    /// The first step's work that copies share.
    pub shared: Option<&'p Prepared<'p, Value>>,
}

impl<'a, 'p> Run<'a, 'p> {
    pub fn new(sample: Sample<'a>, partners: Option<&'p dyn Partners>) -> Self {
        Self { sample, pending: Chain::default(), earlier: Vec::new(), partners, spread: None, shared: None }
    }

    pub fn frame(&self) -> Frame {
        self.pending.frame(&self.sample)
    }

    pub fn finish(
        mut self,
        steps: impl ExactSizeIterator<Item = &'p Step>,
        source: Source,
    ) -> Result<(Sample<'a>, Vec<StepRecord>)> {
        let records = self.steps(steps, source)?;
        self.pending.flush(&mut self.sample);
        Ok((self.sample, records))
    }

    fn steps(&mut self, steps: impl ExactSizeIterator<Item = &'p Step>, source: Source) -> Result<Vec<StepRecord>> {
        if matches!(source, Source::Recorded(records) if records.len() != steps.len()) {
            return Err(Error::Record("its steps are not those of its pipeline".into()));
        }
        // Taken, so that nested steps see neither.
        let (spread, mut shared) = (self.spread.take(), self.shared.take());
        let mut records = Vec::with_capacity(steps.len());
        for (index, step) in steps.enumerate() {
            let (applied, source) = match source {
                Source::Recorded(records) => (records[index].applied, StepSource::Recorded(&records[index])),
                Source::Fresh(seed) => {
                    let seed = seed.child(index as u64);
                    let mut draws = seed.draws();
                    draws.copy = spread.filter(|(step, _)| *step == index).map(|(_, copy)| copy);
                    (draws.chance(step.probability), StepSource::Fresh(draws, seed))
                }
            };
            let mut record = StepRecord { name: step.descriptor.name.into(), applied, ..StepRecord::default() };
            let shared = shared.take();
            if applied {
                self.step(step, source, shared, &mut record).map_err(|error| match error {
                    Error::Step { .. } => error,
                    _ => Error::Step { step: step.descriptor.name, source: Box::new(error) },
                })?;
            }
            self.earlier.push(step);
            records.push(record);
        }
        Ok(records)
    }

    fn step(
        &mut self,
        step: &'p Step,
        mut source: StepSource,
        shared: Option<&Prepared<Value>>,
        record: &mut StepRecord,
    ) -> Result<()> {
        match &step.action {
            Action::Warp(warp) => {
                record.drawn = source.drawn(|draws| warp.draw(&WarpInput::new(&self.sample, &self.pending), draws))?;
                let mapping = warp.mapping(&record.drawn, self.frame())?;
                self.pending.push(mapping, &mut self.sample)
            }
            Action::Intensity(intensity) => {
                self.pending.flush(&mut self.sample);
                record.drawn = source.drawn(|draws| intensity.draw(&self.sample, draws))?;
                match shared {
                    Some(prepared) => prepared(&record.drawn, &mut self.sample),
                    None => intensity.apply(&record.drawn, &mut self.sample),
                }
            }
            Action::Mix(mix) => {
                self.pending.flush(&mut self.sample);
                let (partner, partner_record) = self.partner(mix.as_ref(), &mut source)?;
                record.partner = Some(partner_record);
                record.drawn = source.drawn(|draws| mix.draw(&self.sample, &partner, draws))?;
                mix.apply(&record.drawn, &mut self.sample, &partner)
            }
            Action::Group(group) => {
                record.drawn = source.drawn(|draws| group.choose(self.frame(), draws).map(Value::from))?;
                let branch = group.branches().get(decode::<usize>(&record.drawn)?);
                let branch = branch.ok_or_else(|| Error::Record("it names a branch that does not exist".into()))?;
                let source = match source {
                    StepSource::Fresh(_, seed) => Source::Fresh(seed),
                    StepSource::Recorded(record) => Source::Recorded(&record.steps),
                };
                let outer = self.earlier.len();
                record.steps = self.steps(branch.steps.iter(), source)?;
                self.earlier.truncate(outer);
                Ok(())
            }
        }
    }

    fn partner(&self, mix: &dyn AnyMix, source: &mut StepSource) -> Result<(Sample<'p>, PartnerRecord)> {
        let partners = self.partners.filter(|partners| partners.count() > 0);
        let partners = partners.ok_or_else(|| Error::invalid("it mixes two samples; give a partner"))?;
        let (index, source) = match source {
            StepSource::Fresh(draws, seed) => (mix.choose(partners, draws), Source::Fresh(*seed)),
            StepSource::Recorded(StepRecord { partner: Some(partner), .. }) if partner.index < partners.count() => {
                (partner.index, Source::Recorded(&partner.steps))
            }
            StepSource::Recorded(_) => return Err(Error::Record("its partner is not among those given".into())),
        };
        let (partner, steps) =
            Run::new(partners.get(index)?, self.partners).finish(self.earlier.iter().copied(), source)?;
        check_pair(&self.sample, &partner)?;
        Ok((partner, PartnerRecord { index, steps }))
    }
}

fn check_pair(sample: &Sample, partner: &Sample) -> Result<()> {
    let (own, theirs) = (Shape(sample.frame().shape), Shape(partner.frame().shape));
    let fault = if own != theirs {
        format!("the image is {own} but its partner is {theirs}; put a crop or a resize before the mix")
    } else if sample.labels().is_some() && partner.labels().is_none() {
        "the image has a mask but its partner has none, so the mixed mask would be wrong; give the partner's".into()
    } else if sample.lungs().is_some() && partner.lungs().is_none() {
        "the image has a lung mask but its partner has none; give the partner's".into()
    } else {
        return Ok(());
    };
    Err(Error::Invalid(fault))
}
