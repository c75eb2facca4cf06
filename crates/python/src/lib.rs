//! `lungaug._native`: contiguous arrays in, owned arrays out. Other dtypes, strides and axis orders are the Python
//! package's job.
//!
//! The GIL is released for all work. No thread outlives a call, so a process may fork at any time between calls.

mod arrays;
mod batch;
mod errors;
mod files;
mod item;
mod pipeline;
mod registry;
mod scans;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use numpy::{PyArray2, PyReadonlyArray1};
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::files::{phantom, read, write};
    #[pymodule_export]
    use crate::pipeline::Pipeline;
    #[pymodule_export]
    use crate::registry::augmentations;
    #[pymodule_export]
    use crate::scans::{Run, lungs, quantify};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// Runs the command line, and gives its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>, program: Vec<String>) -> u8 {
        py.detach(|| lungaug_cli::run(arguments, program))
    }

    /// The confusion matrix of class indices, the accuracy, and each class's F1, precision and recall.
    #[pyfunction]
    #[expect(clippy::type_complexity, reason = "Python unpacks the tuple at once")]
    fn score<'py>(
        py: Python<'py>,
        truth: PyReadonlyArray1<u8>,
        predicted: PyReadonlyArray1<u8>,
        classes: usize,
    ) -> PyResult<(Bound<'py, PyArray2<u64>>, Option<f64>, Vec<[Option<f64>; 3]>)> {
        let (truth, predicted, mut confusion) =
            (truth.as_slice()?, predicted.as_slice()?, lungaug::metrics::Confusion::new(classes));
        py.detach(|| confusion.add(truth, predicted));
        let scores =
            (0..classes).map(|class| confusion.class(class)).map(|scores| [scores.f1, scores.precision, scores.recall]);
        let rows: Vec<_> = confusion.rows().map(<[u64]>::to_vec).collect();
        Ok((PyArray2::from_vec2(py, &rows)?, confusion.accuracy(), scores.collect()))
    }
}
