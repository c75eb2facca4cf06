//! Parameters: how they are declared, written in a pipeline and turned into Rust types.

mod types;
mod value;

pub use types::{Length, LengthRange, ParamType, Parameter, Range, Unit};
pub use value::Value;

use crate::nearest_match;

/// The declaration of one parameter.
#[derive(Clone, Copy, Debug)]
pub struct Param {
    /// Its name in a pipeline.
    pub name: &'static str,
    /// The values it takes.
    pub kind: ParamType,
    /// Its default, as it is written in a pipeline.
    pub default: &'static str,
    /// The least number allowed.
    pub min: f64,
    /// The greatest number allowed.
    pub max: f64,
    /// The unit of its numbers, or nothing.
    pub unit: &'static str,
    /// Whether it is spread evenly when several copies are made.
    pub spread: bool,
    help: &'static str,
}

impl Param {
    /// The `p` that every step takes.
    pub const PROBABILITY: Self = Self::new::<f64>("p", "1", "The probability that the step runs.").min(0.0).max(1.0);

    #[doc(hidden)]
    pub const fn new<T: Parameter>(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self { name, kind: T::TYPE, default, min: f64::NEG_INFINITY, max: f64::INFINITY, unit: "", spread: false, help }
    }

    /// Sets the least number allowed.
    pub const fn min(self, min: f64) -> Self {
        Self { min, ..self }
    }

    /// Sets the greatest number allowed.
    pub const fn max(self, max: f64) -> Self {
        Self { max, ..self }
    }

    /// Sets the unit that help shows.
    pub const fn unit(self, unit: &'static str) -> Self {
        Self { unit, ..self }
    }

    /// Marks the parameter as one that the step draws through [`Draws::spread`](crate::Draws::spread).
    pub const fn spread(self, spread: bool) -> Self {
        Self { spread, ..self }
    }

    /// One line of help.
    pub fn help(&self) -> &'static str {
        self.help.trim()
    }

    /// The values it takes, with their bounds and unit, in words.
    pub fn accepts(&self) -> String {
        let bounds = match (self.min.is_finite(), self.max.is_finite()) {
            (true, true) => format!(", from {} to {}", self.min, self.max),
            (true, false) => format!(", at least {}", self.min),
            (false, true) => format!(", at most {}", self.max),
            (false, false) => String::new(),
        };
        format!("{}{bounds} {}", self.kind, self.unit).trim_end().to_owned()
    }
}

/// The values of one step's parameters, defaults included.
#[doc(hidden)]
pub struct Arguments(pub(crate) Vec<(&'static Param, Value)>);

/// A value that its parameter does not take.
#[doc(hidden)]
pub struct BadArgument {
    pub(crate) name: &'static str,
    pub(crate) message: String,
}

impl Arguments {
    pub fn parse<T: Parameter>(&self, name: &'static str) -> Result<T, BadArgument> {
        let (param, value) = self.0.iter().find(|(param, _)| param.name == name).expect("each field is a parameter");
        T::from_value(value).filter(|_| value.lies_within(param.min, param.max)).ok_or_else(|| {
            let nearest = value.word().and_then(|word| nearest_match(word, param.kind.words().iter().copied()));
            let message = match nearest {
                Some(nearest) => format!("`{name}` cannot be `{value}`; did you mean `{nearest}`?"),
                None => format!("`{name}` cannot be `{value}`; it takes {}", param.accepts()),
            };
            BadArgument { name, message }
        })
    }
}
