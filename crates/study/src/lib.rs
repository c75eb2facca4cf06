//! Which augmentation helps: grids of training runs, and their comparison. It trains nothing itself.
//!
//! A [`Study`] names the arms, and its [`RunGrid`] lists the runs. Each finished run gives a [`RunScores`], and
//! [`StudyResults`] compares them.
//!
//! ```
//! use lungaug_study::{Arm, RunGrid, Metric, StudyResults, RunScores, SplitScores, Study};
//!
//! let arms = vec![Arm::new("identity"), Arm::new("flip")];
//! let study = Study { dataset: "index.csv".into(), arms, seeds: 3, ..Study::default() }.completed()?;
//! let grid = RunGrid::new(&study, 10, "patients")?;
//!
//! let mut scores = Vec::new();
//! for run in &grid.runs {
//!     // A real study trains and evaluates a model here.
//!     let f1 = [[0.70, 0.72, 0.71], [0.80, 0.81, 0.82]][run.arm][run.seed as usize];
//!     let test = SplitScores { overall: [(Metric::F1, f1)].into(), ..SplitScores::default() };
//!     scores.push(RunScores::new(1000, Metric::F1, test.clone(), test));
//! }
//! let results = StudyResults::new(&study, &grid, &scores)?;
//! assert_eq!(results.best.name, "flip");
//! println!("{}", results.table(0).aligned());
//! # Ok::<(), lungaug_study::Error>(())
//! ```

mod conclusions;
mod error;
mod grid;
mod perturbation;
mod power;
mod results;
mod scores;
pub mod slurm;
mod study;
mod tables;

pub use error::{Error, Result};
pub use grid::{RunGrid, RunSpec, Shard};
pub use perturbation::{Perturbation, PerturbedScores, SweepLevel};
pub use power::{Power, PowerAtSize};
pub use results::{
    AgreementResult, ArmResult, ClaimStatus, Comparison, ContrastResult, Difference, PatientResult, PerturbedResult,
    Robustness, StudyResults, Verdict,
};
pub use scores::{Agreement, AgreementScores, ByMetric, Metric, RunScores, SplitScores};
pub use study::{Arm, Contrast, PairingUnit, Selection, Study, TrainingSize};
pub use tables::TextTable;

/// The version of the layout of studies and of their results.
pub const FORMAT: u32 = 1;
