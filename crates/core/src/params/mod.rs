//! Parameters: how they are declared, written in a pipeline and converted to Rust types.

mod argument;
mod types;
mod value;

pub use argument::{Argument, Mm};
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
    /// The minimum of its numbers.
    pub min: f64,
    /// The maximum of its numbers.
    pub max: f64,
    /// The unit of its numbers, if they have one.
    pub unit: Option<&'static str>,
    /// Whether it takes evenly spaced values when several copies are made.
    pub spread: bool,
    /// Whether a pipeline's text leaves it out while it has its default.
    pub implicit: bool,
    help: &'static str,
}

impl Param {
    /// The `p` that every step takes.
    pub const PROBABILITY: Self =
        Self::new::<f64>("p", "1", "The probability that the step runs.").min(0.0).max(1.0).implicit(true);

    #[doc(hidden)]
    pub const fn new<T: Parameter>(name: &'static str, default: &'static str, help: &'static str) -> Self {
        Self {
            name,
            kind: T::TYPE,
            default,
            min: f64::NEG_INFINITY,
            max: f64::INFINITY,
            unit: None,
            spread: false,
            implicit: false,
            help,
        }
    }

    /// Sets the minimum.
    pub const fn min(self, min: f64) -> Self {
        Self { min, ..self }
    }

    /// Sets the maximum.
    pub const fn max(self, max: f64) -> Self {
        Self { max, ..self }
    }

    /// Sets the unit that help shows.
    pub const fn unit(self, unit: &'static str) -> Self {
        Self { unit: Some(unit), ..self }
    }

    /// Marks the parameter as one that the step draws through [`Draws::spread`](crate::Draws::spread).
    pub const fn spread(self, spread: bool) -> Self {
        Self { spread, ..self }
    }

    /// Leaves the parameter out of a pipeline's text while it has its default. Set it on any that is added to a released
    /// step, since a study names its runs by that text.
    pub const fn implicit(self, implicit: bool) -> Self {
        Self { implicit, ..self }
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
        match self.unit {
            Some(unit) => format!("{}{bounds} {unit}", self.kind),
            None => format!("{}{bounds}", self.kind),
        }
    }
}

/// The values of one step's parameters, defaults included.
#[doc(hidden)]
pub struct Arguments(pub(crate) Vec<ParamValue>);

/// A parameter with the value that one step gives it.
pub(crate) struct ParamValue {
    pub param: &'static Param,
    pub value: Value,
    /// Whether the value is the default, written or not.
    pub is_default: bool,
}

/// A value that its parameter does not take.
#[doc(hidden)]
pub struct BadArgument {
    pub(crate) name: &'static str,
    pub(crate) message: String,
}

impl Arguments {
    pub fn parse<T: Parameter>(&self, name: &'static str) -> Result<T, BadArgument> {
        let argument = self.0.iter().find(|argument| argument.param.name == name);
        let ParamValue { param, value, .. } = argument.expect("each field is a parameter");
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
