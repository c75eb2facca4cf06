//! Pipelines built from typed steps: `Flip::new() + Affine::new().degrees(-15.0..15.0).p(0.5)`.
//!
//! A builder writes pipeline text and hands it to the parser. A built pipeline therefore has the same checks, the same
//! text and the same records as a parsed one.

use std::ops::Add;

use crate::params::{Argument, ParamType, Parameter};
use crate::{Pipeline, Result};

/// A step's type, such as `Affine`. [`augmentation!`](crate::augmentation) implements it.
pub trait TypedStep {
    /// Has one method for each parameter of the step, with the parameter's name.
    type Builder: StepBuilder;

    /// Starts a step with its default parameters.
    // A trait method, so that the step's own type stays free to have a `new`.
    #[allow(clippy::new_ret_no_self)]
    fn new() -> Self::Builder;
}

/// What every step's builder has besides the methods for its own parameters. Builders are joined by `+`.
pub trait StepBuilder: Into<PipelineBuilder> {
    #[doc(hidden)]
    fn text_mut(&mut self) -> &mut StepText;

    /// Sets the probability that the step runs.
    #[must_use]
    fn p(mut self, probability: f64) -> Self {
        self.text_mut().set::<f64>("p", probability);
        self
    }

    /// Checks the parameters, and gives a pipeline of this one step.
    fn build(self) -> Result<Pipeline> {
        self.into().build()
    }
}

/// Steps joined by `+`, whose parameters are not checked yet. A parsed [`Pipeline`] can be joined too.
#[derive(Clone, Debug)]
#[must_use]
pub struct PipelineBuilder {
    text: String,
}

impl PipelineBuilder {
    /// Checks every step's parameters, and gives the pipeline.
    pub fn build(self) -> Result<Pipeline> {
        self.text.parse()
    }
}

impl From<Pipeline> for PipelineBuilder {
    fn from(pipeline: Pipeline) -> Self {
        Self { text: pipeline.concise() }
    }
}

impl<Next: Into<PipelineBuilder>> Add<Next> for PipelineBuilder {
    type Output = Self;

    fn add(self, next: Next) -> Self {
        Self { text: format!("{} + {}", self.text, next.into().text) }
    }
}

impl<Next: Into<PipelineBuilder>> Add<Next> for Pipeline {
    type Output = PipelineBuilder;

    fn add(self, next: Next) -> PipelineBuilder {
        PipelineBuilder::from(self) + next
    }
}

impl Argument<Box<[Pipeline]>> for Vec<PipelineBuilder> {
    fn into_text(self) -> String {
        let branches: Vec<String> = self.into_iter().map(|branch| branch.text).collect();
        branches.join(", ")
    }
}

impl<const N: usize> Argument<Box<[Pipeline]>> for [PipelineBuilder; N] {
    fn into_text(self) -> String {
        Argument::<Box<[Pipeline]>>::into_text(Vec::from(self))
    }
}

/// One step's name and the arguments that were set, as pipeline text.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct StepText {
    name: &'static str,
    /// Each parameter's name with its whole argument, such as `p=0.5`.
    arguments: Vec<(&'static str, String)>,
}

impl StepText {
    pub fn new(name: &'static str) -> Self {
        Self { name, arguments: Vec::new() }
    }

    /// Sets a parameter of type `T`, in place of any earlier value.
    pub fn set<T: Parameter>(&mut self, parameter: &'static str, value: impl Argument<T>) {
        self.arguments.retain(|(name, _)| *name != parameter);
        let value = value.into_text();
        if T::TYPE != ParamType::Pipelines {
            self.arguments.push((parameter, format!("{parameter}={value}")));
        } else if !value.is_empty() {
            // The pipelines of a group are written without a name.
            self.arguments.push((parameter, value));
        }
    }
}

impl From<StepText> for PipelineBuilder {
    fn from(step: StepText) -> Self {
        let arguments: Vec<String> = step.arguments.into_iter().map(|(_, argument)| argument).collect();
        if arguments.is_empty() {
            return Self { text: step.name.to_owned() };
        }
        Self { text: format!("{}({})", step.name, arguments.join(", ")) }
    }
}
