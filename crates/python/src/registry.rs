//! Describes the registered augmentations, from which `augmentations.py` makes its classes.

use lungaug::core::params::ParamType;
use lungaug::core::registry::{self, Descriptor};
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
            ParamType::Range | ParamType::LengthRange | ParamType::Optional(ParamType::Range)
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

#[pyfunction]
pub fn augmentations() -> PyResult<Vec<AugmentationDescription>> {
    Ok(registry::all().map_err(value_error)?.iter().map(|step| describe(step)).collect())
}
