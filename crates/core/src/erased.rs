//! Type-erased steps, whose draws are JSON so that a pipeline can hold any of them. A fresh draw passes through JSON
//! just as a recorded one does.

use serde::Deserialize;
use serde_json::Value;

use crate::warp::{Mapping, WarpInput};
use crate::{Draws, Error, Frame, Group, Intensity, Mix, Partners, Prepared, Result, Sample, Warp};

/// A step of any kind, with its parameters set.
#[allow(missing_docs)]
pub enum Action {
    Intensity(Box<dyn AnyIntensity>),
    Warp(Box<dyn AnyWarp>),
    Mix(Box<dyn AnyMix>),
    Group(Box<dyn Group>),
}

impl Action {
    /// Runs the step's check of its parameters against each other.
    pub(crate) fn validate(&self) -> Result<()> {
        match self {
            Self::Intensity(step) => step.validate(),
            Self::Warp(step) => step.validate(),
            Self::Mix(step) => step.validate(),
            Self::Group(step) => step.validate(),
        }
    }
}

/// [`Intensity`] with its draw as JSON.
pub trait AnyIntensity: Send + Sync {
    fn validate(&self) -> Result<()>;
    fn draw(&self, sample: &Sample, draws: &mut Draws) -> Result<Value>;
    fn apply(&self, draw: &Value, sample: &mut Sample) -> Result<()>;
    fn prepare<'a>(&'a self, sample: &Sample) -> Option<Prepared<'a, Value>>;
}

/// [`Warp`] with its draw as JSON.
pub trait AnyWarp: Send + Sync {
    fn validate(&self) -> Result<()>;
    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Value>;
    fn mapping(&self, draw: &Value, frame: Frame) -> Result<Mapping>;
}

/// [`Mix`] with its draw as JSON.
pub trait AnyMix: Send + Sync {
    fn validate(&self) -> Result<()>;
    fn choose(&self, partners: &dyn Partners, draws: &mut Draws) -> usize;
    fn draw(&self, sample: &Sample, partner: &Sample, draws: &mut Draws) -> Result<Value>;
    fn apply(&self, draw: &Value, sample: &mut Sample, partner: &Sample) -> Result<()>;
}

fn encode(draw: impl serde::Serialize) -> Result<Value> {
    serde_json::to_value(draw).map_err(|error| Error::invalid(format!("its draw cannot be recorded: {error}")))
}

pub(crate) fn decode<'a, D: Deserialize<'a>>(draw: &'a Value) -> Result<D> {
    D::deserialize(draw).map_err(|error| Error::Record(error.to_string()))
}

impl<T: Intensity> AnyIntensity for T {
    fn validate(&self) -> Result<()> {
        Intensity::validate(self)
    }

    fn draw(&self, sample: &Sample, draws: &mut Draws) -> Result<Value> {
        encode(Intensity::draw(self, sample, draws)?)
    }

    fn apply(&self, draw: &Value, sample: &mut Sample) -> Result<()> {
        Intensity::apply(self, &decode(draw)?, sample)
    }

    fn prepare<'a>(&'a self, sample: &Sample) -> Option<Prepared<'a, Value>> {
        let prepared = Intensity::prepare(self, sample)?;
        Some(Box::new(move |draw, sample| prepared(&decode(draw)?, sample)))
    }
}

impl<T: Warp> AnyWarp for T {
    fn validate(&self) -> Result<()> {
        Warp::validate(self)
    }

    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Value> {
        encode(Warp::draw(self, input, draws)?)
    }

    fn mapping(&self, draw: &Value, frame: Frame) -> Result<Mapping> {
        Warp::mapping(self, &decode(draw)?, frame)
    }
}

impl<T: Mix> AnyMix for T {
    fn validate(&self) -> Result<()> {
        Mix::validate(self)
    }

    fn choose(&self, partners: &dyn Partners, draws: &mut Draws) -> usize {
        Mix::choose(self, partners, draws)
    }

    fn draw(&self, sample: &Sample, partner: &Sample, draws: &mut Draws) -> Result<Value> {
        encode(Mix::draw(self, sample, partner, draws)?)
    }

    fn apply(&self, draw: &Value, sample: &mut Sample, partner: &Sample) -> Result<()> {
        Mix::apply(self, &decode(draw)?, sample, partner)
    }
}
