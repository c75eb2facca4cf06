//! Runs a pipeline's steps on one sample, with fresh draws or with those of a record.

use serde_json::Value;

use super::{PartnerRecord, Stage, Step, StepRecord};
use crate::erased::{Action, AnyMix};
use crate::seed::CopyNumber;
use crate::warp::{Chain, Mapping, WarpInput};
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
    /// Calls `draw`, or gives what the record holds.
    fn drawn(&mut self, draw: impl FnOnce(&mut Draws) -> Result<Value>) -> Result<Value> {
        match self {
            Self::Fresh(draws, _) => draw(draws),
            Self::Recorded(record) => Ok(record.drawn.clone()),
        }
    }
}

/// The top-level step whose parameter is evenly spaced over several copies, and the copy that is being made.
#[derive(Clone, Copy)]
pub(super) struct Spread {
    pub step: usize,
    pub copy: CopyNumber,
}

/// One sample on its way through a pipeline.
pub(super) struct Run<'a, 'p> {
    sample: Sample<'a>,
    /// Warps that are drawn but not yet resampled.
    pending: Chain,
    /// The steps so far, which a mix runs on its partner.
    earlier: Vec<&'p Step>,
    partners: Option<&'p dyn Partners>,
    /// The steps that run, or `None` for all.
    pub stage: Option<Stage>,
    pub spread: Option<Spread>,
    /// The first step's work that copies share.
    pub shared: Option<&'p Prepared<'p, Value>>,
}

impl<'a, 'p> Run<'a, 'p> {
    pub fn new(sample: Sample<'a>, partners: Option<&'p dyn Partners>) -> Self {
        Self {
            sample,
            pending: Chain::default(),
            earlier: Vec::new(),
            partners,
            stage: None,
            spread: None,
            shared: None,
        }
    }

    /// Starts with a warp that is not one of the steps.
    pub fn after(mut self, first: Mapping) -> Result<Self> {
        self.pending.push(first, &mut self.sample)?;
        Ok(self)
    }

    pub fn frame(&self) -> Frame {
        self.pending.frame(self.sample.frame())
    }

    /// Runs `steps`, and then resamples the warps that are still pending.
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
        if let Source::Recorded(records) = source {
            StepRecord::check_count(records, steps.len())?;
        }
        // Taken, so that nested steps see neither.
        let spread = self.spread.take();
        let mut shared = self.shared.take();
        let mut records = Vec::with_capacity(steps.len());
        for (index, step) in steps.enumerate() {
            let (applied, source) = match source {
                Source::Recorded(records) => (records[index].applied, StepSource::Recorded(&records[index])),
                Source::Fresh(seed) => {
                    let seed = seed.child(index as u64);
                    let mut draws = seed.draws();
                    draws.copy = spread.filter(|spread| spread.step == index).map(|spread| spread.copy);
                    (draws.chance(step.probability), StepSource::Fresh(draws, seed))
                }
            };
            let applied = applied && self.stage.is_none_or(|stage| stage.includes(step));
            let mut record = StepRecord { name: step.descriptor.name.into(), applied, ..StepRecord::default() };
            let shared = shared.take();
            if applied {
                self.step(step, source, shared, &mut record).map_err(|error| error.in_step(step.descriptor.name))?;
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
        if step.descriptor.needs_volume && self.frame().shape[self.frame().slice_axis()] == 1 {
            return Err(Error::NeedsVolume);
        }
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
                let branch = record.branch_of(group.as_ref())?;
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

    /// Chooses the partner of a mix, and runs the earlier steps on it.
    fn partner(&self, mix: &dyn AnyMix, source: &mut StepSource) -> Result<(Sample<'p>, PartnerRecord)> {
        let partners = self.partners.filter(|partners| partners.count() > 0);
        let partners = partners.ok_or(Error::MissingPartner)?;
        let (index, source) = match source {
            StepSource::Fresh(draws, seed) => (mix.choose(partners, draws), Source::Fresh(*seed)),
            StepSource::Recorded(StepRecord { partner: Some(partner), .. }) if partner.index < partners.count() => {
                (partner.index, Source::Recorded(&partner.steps))
            }
            StepSource::Recorded(_) => return Err(Error::Record("its partner is not among those given".into())),
        };
        let run = Run { stage: self.stage, ..Run::new(partners.get(index)?, self.partners) };
        let (partner, steps) = run.finish(self.earlier.iter().copied(), source)?;
        check_pair(&self.sample, &partner)?;
        Ok((partner, PartnerRecord { index, steps }))
    }
}

/// Fails unless the partner has the sample's size and each mask that the sample has.
fn check_pair(sample: &Sample, partner: &Sample) -> Result<()> {
    let shape = Shape(sample.frame().shape);
    let partner_shape = Shape(partner.frame().shape);
    if shape != partner_shape {
        return Err(Error::invalid(format!(
            "the image is {shape} but its partner is {partner_shape}; put a crop or a resize before the mix"
        )));
    }
    if sample.labels().is_some() && partner.labels().is_none() {
        return Err(Error::MissingPartnerMask);
    }
    if sample.lungs().is_some() && partner.lungs().is_none() {
        return Err(Error::invalid("the image has a lung mask but its partner has none; give the partner's"));
    }
    if let Some(name) = sample.named_masks.iter().map(|mask| &mask.name).find(|name| partner.named_mask(name).is_none())
    {
        return Err(Error::invalid(format!(
            "the image has a mask {name:?} but its partner has none; give the partner's"
        )));
    }
    Ok(())
}
