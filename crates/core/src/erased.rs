//! Steps with their draws as JSON, so that a pipeline can hold any of them. A fresh draw takes the same road as a
//! recorded one.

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

pub trait AnyIntensity: Send + Sync {
    fn draw(&self, sample: &Sample, draws: &mut Draws) -> Result<Value>;
    fn apply(&self, draw: &Value, sample: &mut Sample) -> Result<()>;
    fn prepare<'a>(&'a self, sample: &Sample) -> Option<Prepared<'a, Value>>;
}

pub trait AnyWarp: Send + Sync {
    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Value>;
    fn mapping(&self, draw: &Value, frame: Frame) -> Result<Mapping>;
}

pub trait AnyMix: Send + Sync {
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
    fn draw(&self, input: &WarpInput, draws: &mut Draws) -> Result<Value> {
        encode(Warp::draw(self, input, draws)?)
    }

    fn mapping(&self, draw: &Value, frame: Frame) -> Result<Mapping> {
        Warp::mapping(self, &decode(draw)?, frame)
    }
}

impl<T: Mix> AnyMix for T {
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
