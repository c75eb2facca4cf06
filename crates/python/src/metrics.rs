//! Segmentation scores.

use lungaug::metrics::Confusion;
use numpy::{PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;

/// Becomes a dict. The lists have an entry for each class, and an undefined score is `None`.
#[derive(IntoPyObject)]
pub struct Scores<'py> {
    confusion: Bound<'py, PyArray2<u64>>,
    accuracy: Option<f64>,
    f1: Vec<Option<f64>>,
    precision: Vec<Option<f64>>,
    recall: Vec<Option<f64>>,
}

/// The confusion matrix of two arrays of class indices, with the scores of each class.
#[pyfunction]
pub fn score<'py>(
    py: Python<'py>,
    truth: PyReadonlyArray1<u8>,
    predicted: PyReadonlyArray1<u8>,
    classes: usize,
) -> PyResult<Scores<'py>> {
    let truth = truth.as_slice()?;
    let predicted = predicted.as_slice()?;
    let mut confusion = Confusion::new(classes);
    py.detach(|| confusion.add(truth, predicted));

    let by_class: Vec<_> = (0..classes).map(|class| confusion.class(class)).collect();
    let rows: Vec<_> = confusion.rows().map(<[u64]>::to_vec).collect();
    Ok(Scores {
        confusion: PyArray2::from_vec2(py, &rows)?,
        accuracy: confusion.accuracy(),
        f1: by_class.iter().map(|scores| scores.f1).collect(),
        precision: by_class.iter().map(|scores| scores.precision).collect(),
        recall: by_class.iter().map(|scores| scores.recall).collect(),
    })
}
