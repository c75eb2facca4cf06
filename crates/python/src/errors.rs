use lungaug::io::Fault;
use pyo3::PyErr;
use pyo3::exceptions::{PyFileExistsError, PyFileNotFoundError, PyOSError, PyValueError};

pub fn value_error(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

pub fn workflow_error(error: lungaug::Error) -> PyErr {
    match error {
        lungaug::Error::File(error) => file_error(error),
        _ => value_error(error),
    }
}

pub fn file_error(error: lungaug::io::Error) -> PyErr {
    match error.fault {
        Fault::Missing => PyFileNotFoundError::new_err(error.to_string()),
        Fault::Exists => PyFileExistsError::new_err(error.to_string().replace("--force", "replace=True")),
        Fault::System(_) => PyOSError::new_err(error.to_string()),
        _ => value_error(error),
    }
}
