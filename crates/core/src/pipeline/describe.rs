//! A pipeline as prose, from each step's declaration alone.

use super::{Pipeline, Step};
use crate::params::{Param, ParamType, ParamValue, Unit, Value};

impl Pipeline {
    /// The pipeline as a phrase for a paper's methods, with no capital and no full stop:
    /// `random flips; random rotation, scaling and translation (degrees -20 to 20; probability 0.5)`.
    ///
    /// Each step is the first line of its doc comment, followed by the parameters that differ from their defaults.
    pub fn describe(&self) -> String {
        let steps: Vec<String> = self.steps.iter().map(describe_step).collect();
        steps.join("; ")
    }
}

fn describe_step(step: &Step) -> String {
    let mut settings = Vec::new();
    let mut branches = Vec::new();
    for ParamValue { param, value, is_default } in &step.arguments.0 {
        if let Value::Pipelines(pipelines) = value {
            branches.extend(pipelines.iter().map(|pipeline| format!("[{}]", pipeline.describe())));
        } else if !is_default && param.name != Param::PROBABILITY.name {
            settings.push(describe_setting(param, value));
        }
    }

    let mut details = Vec::new();
    if !settings.is_empty() {
        details.push(settings.join(", "));
    }
    if step.probability != 1.0 {
        details.push(format!("probability {}", step.probability));
    }

    let mut phrase = as_phrase(&step.descriptor.paragraphs()[0]);
    if !details.is_empty() {
        phrase += &format!(" ({})", details.join("; "));
    }
    if !branches.is_empty() {
        phrase += &format!(": {}", branches.join(" or "));
    }
    phrase
}

/// A summary's first clause, fit for the middle of a sentence.
fn as_phrase(summary: &str) -> String {
    let end = [". ", ": "].iter().filter_map(|stop| summary.find(stop)).min().unwrap_or(summary.len());
    let clause = summary[..end].trim_end_matches('.');
    let first_word = clause.split(' ').next().unwrap_or_default();
    // A capital further into the word marks a name or an acronym, such as CutMix or DCT.
    if first_word.chars().skip(1).any(char::is_uppercase) {
        return clause.to_owned();
    }
    first_word.to_lowercase() + &clause[first_word.len()..]
}

fn describe_setting(param: &Param, value: &Value) -> String {
    let name = param.name.replace('_', " ");
    if param.kind == ParamType::Flag {
        return format!("{name} {}", if value.word() == Some("true") { "on" } else { "off" });
    }
    let unit = match param.kind {
        ParamType::Length | ParamType::LengthRange => Some("px"),
        _ => param.unit.filter(|unit| *unit != name),
    };
    format!("{name} {}", describe_value(value, unit))
}

/// `plain_unit` is the unit of numbers that are not in millimetres.
fn describe_value(value: &Value, plain_unit: Option<&str>) -> String {
    let with_unit = |amount: String, unit: Unit| match (unit, plain_unit) {
        (Unit::Millimetres, _) => format!("{amount} mm"),
        (Unit::Pixels, Some(unit)) => format!("{amount} {unit}"),
        (Unit::Pixels, None) => amount,
    };
    match value {
        Value::Number(number, unit) => with_unit(number.to_string(), *unit),
        Value::Range(range, unit) => with_unit(format!("{} to {}", range.low, range.high), *unit),
        Value::List(items) => {
            let items: Vec<String> = items.iter().map(|item| describe_value(item, plain_unit)).collect();
            format!("[{}]", items.join(", "))
        }
        Value::Word(_) | Value::Pipelines(_) => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::as_phrase;

    #[test]
    fn a_summary_loses_its_capital_and_its_formula_but_a_name_stays() {
        assert_eq!(as_phrase("Random flips."), "random flips");
        assert_eq!(as_phrase("A gain: `image * 1.5`. Nothing is clipped."), "a gain");
        assert_eq!(as_phrase("CutMix with a second sample."), "CutMix with a second sample");
    }
}
