//! What a workflow over one scan or a cohort returns.

use std::path::PathBuf;

use lungaug_io::Warning;
use serde::Serialize;

use crate::Remaining;

/// The results of a workflow, and the files that it wrote.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome<T> {
    /// The results.
    #[serde(flatten)]
    pub results: Results<T>,
    /// The paths of the output files.
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub files: Vec<PathBuf>,
}

/// The result of one scan, or those of a cohort.
#[derive(Clone, Debug, Serialize)]
#[serde(untagged)]
pub enum Results<T> {
    /// The input was one scan.
    One(T),
    /// The input was a cohort.
    Cohort(CohortResults<T>),
    /// The call did a part of a cohort, and another writes the results.
    Remaining(Remaining),
}

/// The results of a cohort.
#[derive(Clone, Debug, Serialize)]
pub struct CohortResults<T> {
    /// The format version of this JSON.
    pub format: u32,
    /// The results of the scans that succeeded.
    pub scans: Vec<Named<T>>,
    /// The scans that failed.
    pub failed: Vec<Failure>,
    /// Each failure, and the first of each kind of the scans' warnings.
    pub warnings: Vec<Warning>,
}

/// The result of one scan of a cohort.
#[derive(Clone, Debug, Serialize)]
pub struct Named<T> {
    /// The name of its outputs, which no other scan of the cohort has.
    pub name: String,
    /// Its result.
    #[serde(flatten)]
    pub result: T,
}

/// A scan that has no result.
#[derive(Clone, Debug, Serialize)]
pub struct Failure {
    /// The scan, or the file in which listing it failed.
    pub name: String,
    /// The file, by its path within the cohort's folder, then the cause and the remedy.
    pub error: String,
}

impl<T: AsRef<[Warning]>> Results<T> {
    /// The warnings of the scan, or of the cohort.
    pub fn warnings(&self) -> &[Warning] {
        match self {
            Self::One(result) => result.as_ref(),
            Self::Cohort(cohort) => &cohort.warnings,
            Self::Remaining(_) => &[],
        }
    }
}
