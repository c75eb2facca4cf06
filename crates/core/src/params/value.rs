//! A parameter's value as the parser reads it, before it has a Rust type.

use std::fmt;

use super::{Range, Unit};
use crate::Pipeline;

/// A value as it is written in a pipeline.
#[derive(Clone, Debug)]
pub enum Value {
    /// `0.5` or `2mm`.
    Number(f64, Unit),
    /// `0.8..1.2` or `1..4mm`.
    Range(Range, Unit),
    /// `haar`, `true` or `none`.
    Word(String),
    /// `[64, 96]`.
    List(Vec<Value>),
    /// The pipelines inside a step such as `one_of`.
    Pipelines(Vec<Pipeline>),
}

impl Value {
    /// The word, if the value is one.
    pub fn word(&self) -> Option<&str> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }

    pub(super) fn lies_within(&self, min: f64, max: f64) -> bool {
        match self {
            Self::Number(number, _) => (min..=max).contains(number),
            Self::Range(range, _) => range.low >= min && range.high <= max,
            Self::List(items) => items.iter().all(|item| item.lies_within(min, max)),
            Self::Word(_) | Self::Pipelines(_) => true,
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn joined(items: &[impl ToString]) -> String {
            items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
        }
        let suffix = |unit: &Unit| if *unit == Unit::Millimetres { "mm" } else { "" };
        match self {
            Self::Number(number, unit) => write!(f, "{number}{}", suffix(unit)),
            Self::Range(Range { low, high }, unit) => write!(f, "{low}..{high}{}", suffix(unit)),
            Self::Word(word) => f.write_str(word),
            Self::List(items) => write!(f, "[{}]", joined(items)),
            Self::Pipelines(pipelines) => f.write_str(&joined(pipelines)),
        }
    }
}
