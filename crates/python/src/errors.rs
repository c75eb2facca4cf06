//! The Python exception for each error of the library.

use std::fmt::Display;

use lungaug::core::HasRemedy;
use lungaug::io::Fault;
use pyo3::PyErr;
use pyo3::exceptions::{PyFileExistsError, PyFileNotFoundError, PyOSError, PyValueError};

use crate::remedies::{with_data_set_help, with_help};

/// A `ValueError` for a message that has no remedy.
pub fn value_error(message: impl Display) -> PyErr {
    PyValueError::new_err(message.to_string())
}

/// The exception for a library error, with the keyword that resolves it.
pub fn exception(error: impl Into<lungaug::Error>) -> PyErr {
    let error = error.into();
    let message = with_help(&error, error.remedy().as_ref());
    typed_exception(error, message)
}

/// The exception for an error of a function that takes a data set.
pub fn data_set_exception(error: impl Into<lungaug::Error>) -> PyErr {
    let error = error.into();
    let message = with_data_set_help(&error, error.remedy().as_ref());
    typed_exception(error, message)
}

fn typed_exception(error: lungaug::Error, message: String) -> PyErr {
    let lungaug::Error::File(file_error) = error else { return PyValueError::new_err(message) };
    match file_error.fault {
        Fault::Missing => PyFileNotFoundError::new_err(message),
        Fault::Exists => PyFileExistsError::new_err(message),
        Fault::System(_) => PyOSError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}
