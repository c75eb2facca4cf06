//! The parser of pipeline text, by recursive descent over this grammar.
//!
//! ```text
//! pipeline = step { "+" step }
//! step     = name [ "(" [ argument { "," argument } ] ")" ]
//! argument = name "=" value | pipeline
//! value    = number [ ".." number ] | word | "[" [ value { "," value } ] "]"
//! number   = decimal [ "mm" ]
//! ```

use super::{Pipeline, Step};
use crate::params::{Arguments, BadArgument, Param, ParamType, ParamValue, Unit, Value};
use crate::registry::{self, Descriptor};
use crate::{Error, Result, nearest_match};

const MAX_TEXT: usize = 20_000;
const MAX_DEPTH: usize = 16;
/// Each mix runs the steps before it on its partner, so each one doubles the work.
const MAX_MIXES: usize = 6;

pub(super) fn pipeline(text: &str) -> Result<Pipeline> {
    if text.len() > MAX_TEXT {
        return Err(Error::invalid(format!("the pipeline is over {MAX_TEXT} characters long; shorten it")));
    }
    let mut parser = Parser::new(text);
    let pipeline = parser.pipeline()?;
    if !parser.rest().is_empty() {
        return Err(parser.error("expected `+` between steps"));
    }
    if pipeline.mix_count() > MAX_MIXES {
        return Err(parser.error_at(0, format!("the pipeline has over {MAX_MIXES} mixes in a row; use fewer")));
    }
    Ok(pipeline)
}

struct Parser<'t> {
    text: &'t str,
    /// The byte offset of the next character.
    at: usize,
    /// The number of brackets that are open.
    depth: usize,
}

/// An argument that the text gives.
struct Given {
    name: &'static str,
    value: Value,
    /// The byte offset at which the value starts, for errors.
    position: usize,
}

fn default_value(param: &Param) -> Result<Value> {
    if param.kind == ParamType::Pipelines {
        return Ok(Value::Pipelines(vec![pipeline(param.default)?]));
    }
    Parser::new(param.default).value()
}

fn is_default(param: &Param, value: &Value) -> bool {
    match value {
        // A group's default is not parsed unless it is used, since it may name a step that is not linked.
        Value::Pipelines(branches) => matches!(&branches[..], [only] if only.concise() == param.default),
        _ => default_value(param).is_ok_and(|default| default.to_string() == value.to_string()),
    }
}

/// A value for every parameter of the step: the one that is given, or else the default.
fn with_defaults(step: &Descriptor, given: &[Given]) -> Result<Arguments> {
    let mut arguments = Vec::new();
    for param in step.all_params() {
        arguments.push(match given.iter().find(|given| given.name == param.name) {
            Some(Given { value, .. }) => {
                ParamValue { param, value: value.clone(), is_default: is_default(param, value) }
            }
            None => ParamValue { param, value: default_value(param)?, is_default: true },
        });
    }
    Ok(Arguments(arguments))
}

impl<'t> Parser<'t> {
    fn new(text: &'t str) -> Self {
        Self { text, at: 0, depth: 0 }
    }

    fn pipeline(&mut self) -> Result<Pipeline> {
        let mut steps = vec![self.step()?];
        while self.eat("+") {
            steps.push(self.step()?);
        }
        Ok(Pipeline::new(steps))
    }

    fn step(&mut self) -> Result<Step> {
        let start = self.position();
        let name = self.word().ok_or_else(|| self.error("expected the name of an augmentation"))?;
        let descriptor = registry::find(name).map_err(|error| self.error_at(start, error.to_string()))?;
        let mut given = Vec::new();
        if self.eat("(") {
            self.separated(")", |parser| parser.argument(descriptor, &mut given))?;
        }

        let arguments = with_defaults(descriptor, &given)?;
        let locate = |bad: BadArgument| {
            let position = given.iter().find(|given| given.name == bad.name).map_or(start, |given| given.position);
            self.error_at(position, bad.message)
        };
        let action = (descriptor.build)(&arguments).map_err(locate)?;
        let probability = arguments.parse(Param::PROBABILITY.name).map_err(locate)?;
        action.validate().map_err(|error| Error::Step { step: descriptor.name, source: Box::new(error) })?;
        Ok(Step { descriptor, arguments, probability, action })
    }

    fn argument(&mut self, step: &'static Descriptor, given: &mut Vec<Given>) -> Result<()> {
        let start = self.position();
        let Some(name) = self.word().filter(|_| self.eat("=")) else {
            self.at = start;
            return self.branch(step, given);
        };
        let names = step.all_params().filter(|param| param.kind != ParamType::Pipelines).map(|param| param.name);
        let Some(param) = step.all_params().find(|param| param.name == name) else {
            let remedy = match nearest_match(name, names.clone()) {
                Some(nearest) => format!("did you mean `{nearest}`?"),
                None => format!("it takes {}", names.collect::<Vec<_>>().join(", ")),
            };
            return Err(self.error_at(start, format!("`{}` has no parameter `{name}`; {remedy}", step.name)));
        };
        if given.iter().any(|given| given.name == name) {
            return Err(self.error_at(start, format!("`{name}` is given twice; remove one")));
        }
        let position = self.position();
        given.push(Given { name: param.name, value: self.value()?, position });
        Ok(())
    }

    /// An argument without a name, which only a step that holds pipelines takes.
    fn branch(&mut self, step: &'static Descriptor, given: &mut Vec<Given>) -> Result<()> {
        let Some(param) = step.params.iter().find(|param| param.kind == ParamType::Pipelines) else {
            let first = step.params.first().unwrap_or(&Param::PROBABILITY);
            return Err(self.error(format!("expected a name and a value, as in `{}={}`", first.name, first.default)));
        };
        let position = self.position();
        let branch = self.pipeline()?;
        match given.iter_mut().find(|given| given.name == param.name) {
            Some(Given { value: Value::Pipelines(branches), .. }) => branches.push(branch),
            _ => given.push(Given { name: param.name, value: Value::Pipelines(vec![branch]), position }),
        }
        Ok(())
    }

    fn value(&mut self) -> Result<Value> {
        if self.eat("[") {
            let mut items = Vec::new();
            self.separated("]", |parser| parser.value().map(|item| items.push(item)))?;
            return Ok(Value::List(items));
        }
        if let Some(word) = self.word() {
            return Ok(Value::Word(word.to_ascii_lowercase()));
        }
        let start = self.position();
        let (low, low_unit) = self.number()?;
        if !self.eat("..") {
            return Ok(Value::Number(low, low_unit));
        }
        let (high, high_unit) = self.number()?;
        if low > high {
            return Err(self.error_at(start, format!("the range runs backwards; write `{high}..{low}`")));
        }
        Ok(Value::Range((low..high).into(), if low_unit == Unit::Pixels { high_unit } else { low_unit }))
    }

    fn number(&mut self) -> Result<(f64, Unit)> {
        let rest = self.rest();
        let is_numeric = |c: char| matches!(c, '0'..='9' | '.' | '-' | '+' | 'e' | 'E');
        let numeric = &rest[..rest.find(|c| !is_numeric(c)).unwrap_or(rest.len())];
        let digits = numeric.split("..").next().unwrap_or(numeric);
        let number = digits.parse::<f64>().ok().filter(|number| number.is_finite());
        let number =
            number.ok_or_else(|| self.error("expected a value, such as `0.5`, `0.8..1.2`, `2mm` or `[1, 2]`"))?;
        self.at += digits.len();
        Ok((number, if self.eat("mm") { Unit::Millimetres } else { Unit::Pixels }))
    }

    /// Items separated by commas, up to and including `close`.
    fn separated(&mut self, close: &str, mut item: impl FnMut(&mut Self) -> Result<()>) -> Result<()> {
        self.depth += 1;
        if self.depth > MAX_DEPTH {
            return Err(self.error(format!("brackets are nested over {MAX_DEPTH} deep; flatten them")));
        }
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") && !self.rest().starts_with(close) {
                return Err(self.error(format!("expected `,` or `{close}`")));
            }
        }
        self.depth -= 1;
        Ok(())
    }

    fn word(&mut self) -> Option<&'t str> {
        let rest = self.rest();
        let len = rest.find(|c: char| !(c.is_ascii_alphanumeric() || c == '_' || c == '.')).unwrap_or(rest.len());
        if !rest.starts_with(|c: char| c.is_ascii_alphabetic()) {
            return None;
        }
        self.at += len;
        Some(&rest[..len])
    }

    /// Consumes `token` if it comes next.
    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        if found {
            self.at += token.len();
        }
        found
    }

    /// Skips white space, and gives what follows.
    fn rest(&mut self) -> &'t str {
        let rest = self.text[self.at..].trim_start();
        self.at = self.text.len() - rest.len();
        rest
    }

    fn position(&mut self) -> usize {
        self.rest();
        self.at
    }

    fn error(&self, message: impl Into<String>) -> Error {
        self.error_at(self.at, message)
    }

    fn error_at(&self, at: usize, message: impl Into<String>) -> Error {
        let text = self.text.replace(char::is_control, " ");
        let column = self.text[..at].chars().count() + 1;
        Error::Syntax { text, column, message: message.into() }
    }
}
