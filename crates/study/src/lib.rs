//! Which augmentation helps: grids of training runs, and their comparison. It trains nothing itself.
//!
//! A [`Study`] names the arms, and its [`Grid`] lists the runs. Each finished run gives a [`RunScores`], and
//! [`Results`] compares them.

mod conclusions;
mod error;
mod grid;
mod results;
mod scores;
pub mod slurm;
mod study;
mod tables;

pub use error::{Error, Result};
pub use grid::{Cell, Grid, Shard};
pub use results::{Comparison, ContrastResult, Difference, Results, Row, Verdict};
pub use scores::{ByMeasure, Measure, RunScores, SplitScores};
pub use study::{Arm, Contrast, Size, Study, Unit};
pub use tables::TextTable;

/// The version of the layout of studies and of their results.
pub const FORMAT: u32 = 1;
