//! The Rust types that a parameter can have, and how each is read from a pipeline value.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::Value;
use crate::Pipeline;

/// A Rust type that a parameter can have.
pub trait Parameter: Sized {
    /// Its description for help and type stubs.
    const TYPE: ParamType;

    /// The value as this type, if it is one.
    fn from_value(value: &Value) -> Option<Self>;
}

/// The values that a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ParamType {
    /// `f64`.
    Number,
    /// `usize` or `u8`.
    Integer,
    /// `bool`.
    Flag,
    /// [`Range`].
    Range,
    /// [`Length`].
    Length,
    /// [`LengthRange`].
    LengthRange,
    /// One of these words: see [`choice!`](crate::choice).
    Choice(&'static [&'static str]),
    /// `Option`, where `none` is `None`.
    Optional(&'static ParamType),
    /// `Vec`. One value without brackets is a list of one.
    List(&'static ParamType),
    /// `[T; 2]`.
    Pair(&'static ParamType),
    /// `Box<[Pipeline]>`: the arguments that have no name.
    Pipelines,
}

impl ParamType {
    /// The words of a choice, also inside an option or a list. Other types have none.
    pub(super) fn words(&self) -> &'static [&'static str] {
        match self {
            Self::Choice(words) => words,
            Self::Optional(inner) | Self::List(inner) => inner.words(),
            _ => &[],
        }
    }
}

impl fmt::Display for ParamType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number => f.write_str("a number"),
            Self::Integer => f.write_str("a whole number"),
            Self::Flag => f.write_str("true or false"),
            Self::Range => f.write_str("a number or a range"),
            Self::Length => f.write_str("a length in pixels or mm"),
            Self::LengthRange => f.write_str("a length or a range in pixels or mm"),
            Self::Choice(words) => write!(f, "one of {}", words.join(", ")),
            Self::Optional(inner) => write!(f, "none or {inner}"),
            Self::List(inner) => write!(f, "a list, each item {inner}"),
            Self::Pair(inner) => write!(f, "[a, b], each {inner}"),
            Self::Pipelines => f.write_str("pipelines, separated by commas"),
        }
    }
}

/// The numbers from `low` to `high`. A single number is a range with equal ends.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

impl Range {
    /// The number at `fraction` of the way from `low` to `high`.
    pub fn at(self, fraction: f64) -> f64 {
        self.low + fraction * (self.high - self.low)
    }
}

impl From<std::ops::Range<f64>> for Range {
    fn from(range: std::ops::Range<f64>) -> Self {
        Self { low: range.start, high: range.end }
    }
}

/// The unit of a length. A plain number means pixels, whether or not the image has a spacing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Unit {
    /// A plain number.
    #[serde(rename = "px")]
    Pixels,
    /// A number followed by `mm`.
    #[serde(rename = "mm")]
    Millimetres,
}

/// A length, which [`Frame::voxels`](crate::Frame::voxels) converts to voxels.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Length {
    /// The length, in `unit`.
    pub value: f64,
    /// Pixels or millimetres.
    pub unit: Unit,
}

/// A range of lengths.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct LengthRange {
    /// The shortest and the longest length, in `unit`.
    pub range: Range,
    /// Pixels or millimetres.
    pub unit: Unit,
}

impl LengthRange {
    /// A number drawn from the range, with the range's unit.
    pub fn length(self, value: f64) -> Length {
        Length { value, unit: self.unit }
    }
}

impl Parameter for LengthRange {
    const TYPE: ParamType = ParamType::LengthRange;

    fn from_value(value: &Value) -> Option<Self> {
        match *value {
            Value::Number(number, unit) => Some(Self { range: (number..number).into(), unit }),
            Value::Range(range, unit) => Some(Self { range, unit }),
            _ => None,
        }
    }
}

impl Parameter for Range {
    const TYPE: ParamType = ParamType::Range;

    fn from_value(value: &Value) -> Option<Self> {
        LengthRange::from_value(value).filter(|lengths| lengths.unit == Unit::Pixels).map(|lengths| lengths.range)
    }
}

impl Parameter for Length {
    const TYPE: ParamType = ParamType::Length;

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Number(value, unit) = *value { Some(Self { value, unit }) } else { None }
    }
}

impl Parameter for f64 {
    const TYPE: ParamType = ParamType::Number;

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Number(number, Unit::Pixels) = *value { Some(number) } else { None }
    }
}

impl Parameter for usize {
    const TYPE: ParamType = ParamType::Integer;

    fn from_value(value: &Value) -> Option<Self> {
        f64::from_value(value).filter(|number| number.fract() == 0.0 && *number >= 0.0).map(|number| number as usize)
    }
}

impl Parameter for u8 {
    const TYPE: ParamType = ParamType::Integer;

    fn from_value(value: &Value) -> Option<Self> {
        usize::from_value(value)?.try_into().ok()
    }
}

impl Parameter for bool {
    const TYPE: ParamType = ParamType::Flag;

    fn from_value(value: &Value) -> Option<Self> {
        value.word()?.parse().ok()
    }
}

impl<T: Parameter> Parameter for Option<T> {
    const TYPE: ParamType = ParamType::Optional(&T::TYPE);

    fn from_value(value: &Value) -> Option<Self> {
        if value.word() == Some("none") { Some(None) } else { T::from_value(value).map(Some) }
    }
}

impl<T: Parameter> Parameter for Vec<T> {
    const TYPE: ParamType = ParamType::List(&T::TYPE);

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::List(items) = value
            && let Some(items) = items.iter().map(T::from_value).collect()
        {
            return Some(items);
        }
        // One item without brackets around it, which may itself be a list: `[1, 2]` for a list of pairs.
        Some(vec![T::from_value(value)?])
    }
}

impl<T: Parameter> Parameter for [T; 2] {
    const TYPE: ParamType = ParamType::Pair(&T::TYPE);

    fn from_value(value: &Value) -> Option<Self> {
        Vec::from_value(value)?.try_into().ok()
    }
}

impl Parameter for Box<[Pipeline]> {
    const TYPE: ParamType = ParamType::Pipelines;

    fn from_value(value: &Value) -> Option<Self> {
        if let Value::Pipelines(pipelines) = value { Some(pipelines[..].into()) } else { None }
    }
}
