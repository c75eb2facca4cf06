//! ```text
//! pipeline = step { "+" step }
//! step     = name [ "(" [ argument { "," argument } ] ")" ]
//! argument = name "=" value | pipeline
//! value    = number [ ".." number ] | word | "[" [ value { "," value } ] "]"
//! number   = decimal [ "mm" ]
//! ```

use super::{Pipeline, Step};
use crate::params::{Arguments, BadArgument, Param, ParamType, Unit, Value};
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
    at: usize,
    depth: usize,
}

/// An argument that was written, with where its value starts.
type Given = (&'static Param, Value, usize);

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

        let value_of = |param: &'static Param| match given.iter().find(|(known, ..)| known.name == param.name) {
            Some((_, value, _)) => Ok((param, value.clone())),
            None if param.kind == ParamType::Pipelines => Ok((param, Value::Pipelines(vec![pipeline(param.default)?]))),
            None => Ok((param, Parser::new(param.default).value()?)),
        };
        let arguments = Arguments(descriptor.all_params().map(value_of).collect::<Result<_>>()?);
        let locate = |bad: BadArgument| {
            let position = given.iter().find(|(param, ..)| param.name == bad.name).map_or(start, |given| given.2);
            self.error_at(position, bad.message)
        };
        let action = (descriptor.build)(&arguments).map_err(locate)?;
        Ok(Step { descriptor, probability: arguments.parse("p").map_err(locate)?, arguments, action })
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
        if given.iter().any(|(known, ..)| known.name == name) {
            return Err(self.error_at(start, format!("`{name}` is given twice; remove one")));
        }
        let position = self.position();
        given.push((param, self.value()?, position));
        Ok(())
    }

    /// An argument without a name, which only a step that holds pipelines takes.
    fn branch(&mut self, step: &'static Descriptor, given: &mut Vec<Given>) -> Result<()> {
        let Some(param) = step.params.iter().find(|param| param.kind == ParamType::Pipelines) else {
            let first = step.params.first().unwrap_or(&Param::PROBABILITY);
            return Err(self.error(format!("expected a name and a value, as in `{}={}`", first.name, first.default)));
        };
        let (start, branch) = (self.position(), self.pipeline()?);
        match given.iter_mut().find(|(known, ..)| known.name == param.name) {
            Some((_, Value::Pipelines(branches), _)) => branches.push(branch),
            _ => given.push((param, Value::Pipelines(vec![branch]), start)),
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
        let rest =
            &rest[..rest.find(|c: char| !matches!(c, '0'..='9' | '.' | '-' | '+' | 'e' | 'E')).unwrap_or(rest.len())];
        let digits = rest.split("..").next().unwrap_or(rest);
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
        rest.starts_with(|c: char| c.is_ascii_alphabetic()).then(|| {
            self.at += len;
            &rest[..len]
        })
    }

    fn eat(&mut self, token: &str) -> bool {
        let found = self.rest().starts_with(token);
        self.at += if found { token.len() } else { 0 };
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
        let (text, column) = (self.text.replace(char::is_control, " "), self.text[..at].chars().count() + 1);
        Error::Syntax { text, column, message: message.into() }
    }
}
