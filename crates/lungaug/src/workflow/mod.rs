mod augment;
mod augment_dataset;
mod cohort;
mod compare;
mod convert;
mod copy_writer;
mod demo;
mod doctor;
mod evaluate;
mod inputs;
mod inspect;
mod inspect_dataset;
mod lungs;
mod path_text;
mod phantoms;
mod predict;
mod preview;
mod preview_dataset;
mod quantify;
mod stale;
mod train;

use std::path::PathBuf;

pub use augment::{AugmentOptions, Augmentation, augment};
pub use augment_dataset::augment_dataset;
pub use cohort::{CohortResults, Failure, Named, Outcome, Results, Subjects};
pub use compare::{Compared, Part, compare, study_settings};
pub use convert::{ConvertOptions, convert};
pub use demo::{Demo, demo};
pub use doctor::{Diagnosis, ExecutorChecks, doctor};
pub use evaluate::*;
pub use inputs::Inputs;
pub use inspect::{Axes, Inspection, inspect};
pub use inspect_dataset::{DataSetInspection, LabelShare, SplitSize, draft, inspect_dataset};
use lungaug_io::Warning;
pub use lungs::{LungSummary, find_lungs, lungs};
pub use phantoms::{Phantoms, phantoms};
pub use predict::*;
pub use preview::preview;
pub use preview_dataset::preview_dataset;
pub use quantify::{
    Background, Basis, LungSource, MaskQuality, Provenance, Quantified, QuantifySummary, quantify, quantify_scan,
};
use serde::Serialize;
pub use train::*;

/// The bytes that a workflow over a data set gives to the scans that it works on side by side, unless told otherwise.
pub const USUAL_MEMORY: usize = 4 << 30;

/// Where a workflow writes.
#[derive(Clone, Debug)]
pub struct Destination {
    /// The file or folder.
    pub path: PathBuf,
    /// Whether files that are already there may be replaced. An input never is.
    pub replace: bool,
}

impl<P: Into<PathBuf>> From<P> for Destination {
    fn from(path: P) -> Self {
        Self { path: path.into(), replace: false }
    }
}

/// What a workflow wrote.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Written {
    /// The files.
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub files: Vec<PathBuf>,
    /// The seed that repeats them, if anything was drawn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// What a user should know about them.
    pub warnings: Vec<Warning>,
}

/// The first warning of each kind, with how many more there were.
fn condensed(warnings: Vec<Warning>) -> Vec<Warning> {
    let mut kinds: Vec<(Warning, usize)> = Vec::new();
    for warning in warnings {
        match kinds.iter_mut().find(|(first, _)| first.code == warning.code) {
            Some((_, more)) => *more += 1,
            None => kinds.push((warning, 0)),
        }
    }
    let counted = |(first, more): (Warning, usize)| match more {
        0 => first,
        _ => Warning { message: format!("{} (and {more} more like it)", first.message), ..first },
    };
    kinds.into_iter().map(counted).collect()
}
