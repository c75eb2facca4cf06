//! The workflows, one for each command, and the types that they share.

mod augment;
mod augment_dataset;
mod cohort;
mod compare;
mod convert;
mod copy_writer;
mod cross_validation;
mod demo;
mod doctor;
mod evaluate;
mod export;
mod fingerprints;
mod inputs;
mod inspect;
mod inspect_dataset;
mod inspect_structures;
mod lungs;
mod part;
mod path_text;
mod phantoms;
mod predict;
mod preview;
mod preview_dataset;
mod quantify;
mod segmentation;
mod stale;
mod train;
mod train_with;

use std::path::PathBuf;

pub use augment::{AugmentOptions, Augmentation, augment};
pub use augment_dataset::augment_dataset;
pub use cohort::{CohortResults, Failure, Named, Outcome, Results, Subjects};
pub use compare::{Compared, Workers, compare, estimate_study, study_settings};
pub use convert::{ConvertOptions, convert};
pub use cross_validation::{
    CrossValidation, Fold, FoldPatients, cross_validate, fold_table, holds_cross_validation, resume_cross_validation,
};
pub use demo::{Demo, demo};
pub use doctor::{Diagnosis, ExecutorChecks, doctor};
pub use evaluate::*;
pub use export::export;
pub use inputs::Inputs;
pub use inspect::{Axes, Inspection, inspect};
pub use inspect_dataset::{DataSetInspection, LabelFrequency, SplitSize, draft, inspect_dataset};
pub use inspect_structures::{StructureSetInspection, inspect_structure_set};
use lungaug_io::Warning;
pub use lungs::{LungSummary, find_lungs, lungs};
pub use part::{Part, Remaining};
pub use phantoms::{PhantomFinding, Phantoms, phantoms};
pub use predict::*;
pub use preview::preview;
pub use preview_dataset::preview_dataset;
pub use quantify::{
    Background, Basis, LungSource, MaskQuality, Provenance, Quantified, QuantifySummary, quantify, quantify_scan,
};
pub use segmentation::segmentation;
use serde::Serialize;
pub use train::*;
pub use train_with::{TrainOptions, Trained, train_with};

/// The default memory budget, in bytes, for the scans that a workflow processes in parallel.
pub const DEFAULT_MEMORY: usize = 4 << 30;

/// Where a workflow writes.
#[derive(Clone, Debug)]
pub struct Destination {
    /// The output file or folder.
    pub path: PathBuf,
    /// Whether existing files may be overwritten. An input is never overwritten.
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
    /// The paths of the output files.
    #[serde(serialize_with = "crate::workflow::path_text::each")]
    pub files: Vec<PathBuf>,
    /// The seed that reproduces them, if anything was random.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seed: Option<u64>,
    /// Warnings about the inputs or the outputs.
    pub warnings: Vec<Warning>,
}

/// Keeps the first warning with each code, and adds to its message how many others had that code.
fn condense_warnings(warnings: Vec<Warning>) -> Vec<Warning> {
    let mut with_repeats: Vec<(Warning, usize)> = Vec::new();
    for warning in warnings {
        match with_repeats.iter_mut().find(|(first, _)| first.code == warning.code) {
            Some((_, repeats)) => *repeats += 1,
            None => with_repeats.push((warning, 0)),
        }
    }
    for (warning, repeats) in &mut with_repeats {
        if *repeats > 0 {
            warning.message += &format!(" (and {repeats} more like it)");
        }
    }
    with_repeats.into_iter().map(|(warning, _)| warning).collect()
}
