//! Describes the registered augmentations, from which `augmentations.py` makes its classes.

use lungaug::core::params::{ParamType, Unit, Value};
use lungaug::core::registry::{self, Descriptor};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;

use crate::errors::value_error;

#[derive(IntoPyObject)]
struct ParameterDescription {
    name: &'static str,
    /// The default, as a pipeline's text has it.
    default: &'static str,
    /// Whether a tuple of two stands for a range.
    is_range: bool,
    /// Whether it takes the positional arguments.
    is_positional: bool,
}

#[derive(IntoPyObject)]
pub struct AugmentationDescription {
    name: &'static str,
    class_name: String,
    doc: String,
    parameters: Vec<ParameterDescription>,
}

fn describe(step: &Descriptor) -> AugmentationDescription {
    let parameters = step.all_params().map(|param| ParameterDescription {
        name: param.name,
        default: param.default,
        is_range: matches!(
            param.kind,
            ParamType::Range
                | ParamType::LengthRange
                | ParamType::Optional(ParamType::Range)
                | ParamType::List(ParamType::Range)
        ),
        is_positional: param.kind == ParamType::Pipelines,
    });
    AugmentationDescription {
        name: step.name,
        class_name: step.type_name(),
        doc: step.help(),
        parameters: parameters.collect(),
    }
}

/// A value as the step's class takes it. Pipelines are their texts.
pub fn parameter_value<'py>(py: Python<'py>, value: &Value) -> PyResult<Bound<'py, PyAny>> {
    match value {
        Value::Number(number, Unit::Pixels) if number.fract() == 0.0 => (*number as i64).into_bound_py_any(py),
        Value::Number(number, Unit::Pixels) => number.into_bound_py_any(py),
        Value::Range(range, Unit::Pixels) => (range.low, range.high).into_bound_py_any(py),
        Value::Word(word) if word == "none" => Ok(py.None().into_bound(py)),
        Value::Word(word) if word == "true" || word == "false" => (word == "true").into_bound_py_any(py),
        Value::List(items) => {
            items.iter().map(|item| parameter_value(py, item)).collect::<PyResult<Vec<_>>>()?.into_bound_py_any(py)
        }
        Value::Pipelines(pipelines) => {
            pipelines.iter().map(ToString::to_string).collect::<Vec<_>>().into_bound_py_any(py)
        }
        Value::Number(..) | Value::Range(..) | Value::Word(_) => value.to_string().into_bound_py_any(py),
    }
}

#[pyfunction]
pub fn augmentations() -> PyResult<Vec<AugmentationDescription>> {
    Ok(registry::all().map_err(value_error)?.iter().map(|step| describe(step)).collect())
}
