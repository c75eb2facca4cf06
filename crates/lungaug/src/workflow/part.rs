//! Work that several workers share: the runs of a study, the folds of a cross-validation, or the scans of a cohort.

use std::path::Path;

use lungaug_core::counted;
use lungaug_study::Shard;
use lungaug_study::slurm::{Jobs, Submission, queued_jobs};
use serde::Serialize;

use crate::error::in_file;
use crate::{Error, Result};

/// Which part of the work a call does. Whichever call finds all of it finished writes the results.
#[derive(Clone, Debug, Default)]
pub enum Part {
    /// All that is not finished.
    #[default]
    All,
    /// One shard of that.
    Shard(Shard),
    /// None: that is submitted to Slurm.
    Slurm(Submission),
    /// Only the results. It is an error if anything is unfinished.
    Merge,
}

/// The state of shared work after a call that wrote no results.
#[derive(Clone, Debug, Serialize)]
pub struct Remaining {
    /// The number of runs, folds or scans in all.
    pub total: usize,
    /// The number that are unfinished. With 0, another worker has written the results.
    pub pending: usize,
    /// The jobs that were submitted.
    pub slurm: Option<Jobs>,
}

impl Part {
    /// The jobs that are still queued for `folder`, if this part would submit more.
    pub(super) fn already_queued(&self, folder: &Path) -> Result<Option<Jobs>> {
        if matches!(self, Self::Slurm(_)) { Ok(queued_jobs(folder)?) } else { Ok(None) }
    }

    /// The indices of those among `count` units that this part covers, finished or not.
    pub(super) fn covered(&self, count: usize) -> impl Iterator<Item = usize> {
        (0..count).filter(move |&index| match self {
            Self::All | Self::Slurm(_) => true,
            Self::Shard(shard) => shard.contains(index),
            Self::Merge => false,
        })
    }
}

/// The error of a merge in `folder`, where some of `total` units are `pending`. `first` describes one of those.
pub(super) fn unfinished(folder: &Path, pending: usize, total: usize, units: &str, first: &str) -> Error {
    let all = counted(total, units);
    let cause = match pending {
        1 => format!("1 of its {all} is not finished: {first}"),
        _ => format!("{pending} of its {all} are not finished, such as {first}"),
    };
    in_file(folder, format!("{cause}; repeat the command that began the work")).into()
}
