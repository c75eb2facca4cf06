//! `lungaug._native`: contiguous arrays in, owned arrays out. Other dtypes, strides and axis orders are the Python
//! package's job. Structs cross as dicts, whose types `_native.pyi` declares.
//!
//! The GIL is released for all work. A process may fork at any time between calls: no thread outlives a call, except
//! after Ctrl-C, and a fork waits for those (see `interrupt.rs`).

mod arrays;
mod batch;
mod errors;
mod files;
mod interrupt;
mod inverse;
mod item;
mod keywords;
mod metrics;
mod outcome;
mod pipeline;
mod progress;
mod registry;
mod remedies;
mod scans;
mod workflow_keywords;
mod workflows;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    use std::ffi::OsString;

    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::files::{holds_structure_set, lung_structures, phantom, read, write, write_segmentation};
    #[pymodule_export]
    use crate::interrupt::join_abandoned_threads;
    #[pymodule_export]
    use crate::inverse::Inverse;
    #[pymodule_export]
    use crate::metrics::score;
    #[pymodule_export]
    use crate::pipeline::Pipeline;
    #[pymodule_export]
    use crate::registry::augmentations;
    #[pymodule_export]
    use crate::scans::{Run, lungs, quantify};
    #[pymodule_export]
    use crate::workflows::{compare, evaluate, export, train};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn name_check_program(module: &Bound<PyModule>) -> PyResult<()> {
        // An embedded interpreter may not know its executable.
        if let Ok(python) = module.py().import("sys")?.getattr("executable")?.extract::<String>() {
            lungaug::models::set_check_program(vec![python, "-m".into(), "lungaug".into()]);
        }
        Ok(())
    }

    /// Runs the command line, and gives its exit status.
    #[pyfunction]
    fn main(py: Python, arguments: Vec<OsString>, program: Vec<String>) -> u8 {
        py.detach(|| lungaug_cli::run(arguments, program))
    }
}
