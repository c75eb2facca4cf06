mod copies;
mod parse;
mod record;
mod run;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use copies::Copies;
pub use record::{PartnerRecord, Record, StepRecord};
use run::{Run, Source};

use crate::erased::Action;
use crate::params::{Arguments, Value};
use crate::registry::Descriptor;
use crate::{Error, Partners, Result, Sample, Seed};

/// Steps that run in order, parsed from text such as `dwt(eta=0.005) + flip + elastic(p=0.5)`.
///
/// It prints with every parameter spelt out, holds no random state, and is cheap to clone and safe to share.
#[derive(Clone)]
pub struct Pipeline {
    steps: Arc<[Step]>,
    text: Arc<str>,
}

struct Step {
    descriptor: &'static Descriptor,
    arguments: Arguments,
    probability: f64,
    action: Action,
}

/// A pipeline's result.
#[derive(Clone, Debug)]
pub struct Augmented<'a> {
    /// The new sample. It still borrows whatever no step changed.
    pub sample: Sample<'a>,
    /// What was drawn.
    pub record: Record,
}

impl Pipeline {
    fn new(steps: Vec<Step>) -> Self {
        let text = steps.iter().map(Step::to_string).collect::<Vec<_>>().join(" + ");
        Self { steps: steps.into(), text: text.into() }
    }

    /// Runs the steps on one thread. Mixes take their partners from `partners`.
    pub fn apply<'a>(&self, sample: Sample<'a>, partners: Option<&dyn Partners>, seed: Seed) -> Result<Augmented<'a>> {
        self.run(Run::new(sample, partners), Source::Fresh(seed))
    }

    /// Repeats what a record of this pipeline drew, on a sample of the same size.
    pub fn replay<'a>(
        &self,
        record: &Record,
        mut sample: Sample<'a>,
        partners: Option<&dyn Partners>,
    ) -> Result<Augmented<'a>> {
        record.check(self, &sample)?;
        sample.laterality.clone_from(&record.laterality);
        self.run(Run::new(sample, partners), Source::Recorded(&record.steps))
    }

    fn run<'a, 'p>(&'p self, run: Run<'a, 'p>, source: Source) -> Result<Augmented<'a>> {
        let shape = run.frame().shape;
        let (sample, steps) = run.finish(self.steps.iter(), source)?;
        let record = Record::new(self, shape, sample.laterality.clone(), steps);
        Ok(Augmented { sample, record })
    }

    /// Whether any step, at any depth, needs a partner.
    pub fn mixes(&self) -> bool {
        self.mix_count() > 0
    }

    /// Where its steps were published, at any depth and in order.
    pub fn citations(&self) -> Vec<&'static str> {
        let of_step = |step: &Step| {
            let branches = if let Action::Group(group) = &step.action { group.branches() } else { &[] };
            step.descriptor.citation.into_iter().chain(branches.iter().flat_map(Self::citations)).collect::<Vec<_>>()
        };
        self.steps.iter().flat_map(of_step).collect()
    }

    /// The most mixes that one run can meet.
    fn mix_count(&self) -> usize {
        let count = |step: &Step| match &step.action {
            Action::Mix(_) => 1,
            Action::Group(group) => group.branches().iter().map(Self::mix_count).max().unwrap_or(0),
            _ => 0,
        };
        self.steps.iter().map(count).sum()
    }
}

impl FromStr for Pipeline {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        parse::pipeline(text)
    }
}

impl fmt::Display for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl fmt::Debug for Pipeline {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pipeline").field(&self.text).finish()
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.arguments.0.iter().filter(|(param, _)| param.name != "p" || self.probability != 1.0);
        let arguments: Vec<_> = shown
            .map(|(param, value)| match value {
                Value::Pipelines(_) => value.to_string(),
                _ => format!("{}={value}", param.name),
            })
            .collect();
        f.write_str(self.descriptor.name)?;
        if arguments.is_empty() { Ok(()) } else { write!(f, "({})", arguments.join(", ")) }
    }
}
