//! Checks keyword arguments that several functions share.

use lungaug::core::params::{Parameter, Value};
use lungaug::io::ToHu;
use pyo3::PyResult;

use crate::errors::value_error;

/// The choice that `word` names, for the argument `keyword`.
pub fn choice<T: Parameter>(keyword: &str, word: &str) -> PyResult<T> {
    T::from_value(&Value::Word(word.to_owned()))
        .ok_or_else(|| value_error(format!("`{keyword}` is {word:?}; give {}", T::TYPE)))
}

/// The rule that the keywords `{prefix}_offset` and `{prefix}_window` state.
pub fn to_hu(prefix: &str, offset: Option<f32>, window: Option<[f32; 2]>) -> PyResult<Option<ToHu>> {
    match (offset, window) {
        (None, None) => Ok(None),
        (Some(_), Some(_)) => Err(value_error(format!("give `{prefix}_offset` or `{prefix}_window`, not both"))),
        (Some(offset), None) if offset.is_finite() => Ok(Some(ToHu::Offset(offset))),
        (Some(offset), None) => Err(value_error(format!("`{prefix}_offset` is {offset}; give a finite number"))),
        (None, Some([level, width])) if level.is_finite() && width.is_finite() && width > 0.0 => {
            Ok(Some(ToHu::Window([level, width])))
        }
        (None, Some(_)) => Err(value_error(format!("`{prefix}_window` is a level and a width above 0"))),
    }
}
