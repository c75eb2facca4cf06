//! A pipeline of steps: applying it, replaying its records, and its text.

mod copies;
mod describe;
mod invert;
mod parse;
mod record;
mod run;
mod stages;

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

pub use copies::Copies;
pub use invert::Inverse;
pub use record::{PartnerRecord, Record, StepRecord};
use run::{Run, Source};
use stages::Stage;

use crate::erased::Action;
use crate::params::{Arguments, ParamValue, Value};
use crate::registry::Descriptor;
use crate::warp::Mapping;
use crate::{Error, Partners, Result, Sample, Seed};

/// A sequence of augmentation steps, like MONAI's `Compose`.
///
/// Parse it from text such as `dwt(eta=0.005) + flip + elastic(p=0.5)`, or build it from [typed
/// steps](crate::TypedStep). It prints with every parameter spelt out, holds no random state, and is cheap to clone and
/// safe to share.
#[derive(Clone)]
pub struct Pipeline {
    steps: Arc<[Step]>,
    text: Arc<str>,
    /// The steps that run, or `None` for all.
    stage: Option<Stage>,
}

/// One step, with its parameters set and checked.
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
    /// The random parameters that each step drew.
    pub record: Record,
}

impl Pipeline {
    fn new(steps: Vec<Step>) -> Self {
        let text = text_of(&steps, Defaults::Shown);
        Self { steps: steps.into(), text: text.into(), stage: None }
    }

    /// Runs the steps on one thread. Mixes take their partners from `partners`.
    pub fn apply<'a>(&self, sample: Sample<'a>, partners: Option<&dyn Partners>, seed: Seed) -> Result<Augmented<'a>> {
        self.run(Run::new(sample, partners), Source::Fresh(seed))
    }

    /// Like [`apply`](Self::apply), on the result of `first`, such as a crop. It is composed with the warps that lead
    /// the pipeline, so they draw on the whole sample and compute only its result.
    pub fn apply_after<'a>(
        &self,
        first: Mapping,
        sample: Sample<'a>,
        partners: Option<&dyn Partners>,
        seed: Seed,
    ) -> Result<Augmented<'a>> {
        self.run(Run::new(sample, partners).after(first)?, Source::Fresh(seed))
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

    fn run<'a, 'p>(&'p self, mut run: Run<'a, 'p>, source: Source) -> Result<Augmented<'a>> {
        run.stage = self.stage;
        let input = run.frame();
        let (sample, steps) = run.finish(self.steps.iter(), source)?;
        let record = Record::new(self, input, sample.laterality.clone(), steps);
        Ok(Augmented { sample, record })
    }

    /// The pipeline's text without the parameters that have their default values. It parses back to this pipeline.
    pub fn concise(&self) -> String {
        text_of(&self.steps, Defaults::Omitted)
    }

    /// The name and the value of each parameter of the step at this index, with its defaults and `p`.
    pub fn parameters(&self, step: usize) -> impl Iterator<Item = (&'static str, &Value)> {
        let arguments = self.steps.get(step).into_iter().flat_map(|step| &step.arguments.0);
        arguments.map(|argument| (argument.param.name, &argument.value))
    }

    /// Whether any step, at any depth, needs a partner.
    pub fn mixes(&self) -> bool {
        self.mix_count() > 0
    }

    /// Where its steps were published, at any depth and in order.
    pub fn citations(&self) -> Vec<&'static str> {
        self.steps_at_any_depth().iter().filter_map(|step| step.descriptor.citation).collect()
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

/// Whether a pipeline's text holds the parameters that have their default values.
#[derive(Clone, Copy, PartialEq)]
enum Defaults {
    Shown,
    Omitted,
}

fn text_of(steps: &[Step], defaults: Defaults) -> String {
    let steps: Vec<String> = steps.iter().map(|step| step.text(defaults)).collect();
    steps.join(" + ")
}

impl Step {
    fn text(&self, defaults: Defaults) -> String {
        let mut arguments = Vec::new();
        for ParamValue { param, value, is_default } in &self.arguments.0 {
            if *is_default && (defaults == Defaults::Omitted || param.implicit) {
                continue;
            }
            match value {
                Value::Pipelines(branches) => {
                    arguments.extend(branches.iter().map(|branch| text_of(&branch.steps, defaults)));
                }
                _ => arguments.push(format!("{}={value}", param.name)),
            }
        }
        let name = self.descriptor.name;
        if arguments.is_empty() { name.to_owned() } else { format!("{name}({})", arguments.join(", ")) }
    }
}
