use lungaug::core::params::ParamType;
use lungaug::core::registry::{self, Descriptor};
use pyo3::prelude::*;

use crate::errors::value_error;

/// A parameter's name, its default as text, whether a tuple is a range to it, and whether it takes the unnamed arguments.
type Parameter = (&'static str, &'static str, bool, bool);

/// An augmentation's name, class name, docstring and parameters.
type Description = (&'static str, String, String, Vec<Parameter>);

#[pyfunction]
pub fn augmentations() -> PyResult<Vec<Description>> {
    let describe = |step: &&Descriptor| {
        let takes_range =
            |kind| matches!(kind, ParamType::Range | ParamType::LengthRange | ParamType::Optional(ParamType::Range));
        let params = step
            .all_params()
            .map(|param| (param.name, param.default, takes_range(param.kind), param.kind == ParamType::Pipelines));
        (step.name, step.type_name(), step.help(), params.collect())
    };
    Ok(registry::all().map_err(value_error)?.iter().map(describe).collect())
}
