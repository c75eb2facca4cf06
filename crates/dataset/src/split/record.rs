//! The split that a run was trained with, so that it is scored on its own held-out patients.

use std::collections::HashMap;

use lungaug_io::{Fault, Result};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::file_names::file_name;
use crate::patients::comparison_key;
use crate::{Case, DataSet, Split};

/// The cases of each split, as hashes that name no patient.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SplitRecord {
    train: Vec<u64>,
    val: Vec<u64>,
    test: Vec<u64>,
    /// Cases that the run left out, as a smaller training set does.
    unused: Vec<u64>,
    /// A hash of the split that the data set's files stated, if they stated one.
    stated: Option<u64>,
}

/// A hash of 53 bits, which every JSON reader holds exactly.
fn hash(value: &impl Serialize) -> u64 {
    xxh3_64(&serde_json::to_vec(value).expect("it is plain data")) >> 11
}

/// Identifies a case. Ids and file names such as `case_001` recur in unrelated data sets, so the voxel count of each
/// label is hashed too, or else the size of the image's file.
fn case_hash(case: &Case) -> u64 {
    let mut sizes: Vec<u64> = match &case.mask_summary {
        Some(mask) => mask.stored_counts.iter().map(|&(_, count)| count as u64).collect(),
        None => case.image.metadata().iter().filter(|file| file.is_file()).map(|file| file.len()).collect(),
    };
    sizes.sort();
    hash(&(comparison_key(&case.patient), file_name(&case.image), sizes))
}

impl SplitRecord {
    /// The split that a data set has now.
    pub fn of(data: &DataSet) -> Self {
        let hashes = |cases: &[Case], split: Option<Split>| {
            let chosen =
                cases.iter().filter(|case| case.copy.is_none() && split.is_none_or(|split| case.split == split));
            let mut hashes: Vec<u64> = chosen.map(case_hash).collect();
            hashes.sort();
            hashes.dedup();
            hashes
        };
        Self {
            train: hashes(&data.cases, Some(Split::Train)),
            val: hashes(&data.cases, Some(Split::Val)),
            test: hashes(&data.cases, Some(Split::Test)),
            unused: hashes(&data.unused, None),
            stated: data.stated_split,
        }
    }

    /// Identifies who is in which split, whatever the order of the cases.
    pub(crate) fn digest_of_split(cases: &[Case]) -> u64 {
        let mut entries: Vec<u64> =
            cases.iter().map(|case| hash(&(comparison_key(&case.patient), case.split))).collect();
        entries.sort();
        entries.dedup();
        hash(&entries)
    }

    /// Whether any of a data set's cases is one of those recorded.
    pub fn knows(&self, data: &DataSet) -> bool {
        !self.recorded_splits(data).is_empty()
    }

    /// The patients of a data set who were trained or validated on.
    pub fn seen_patients<'a>(&self, data: &'a DataSet) -> impl Iterator<Item = &'a str> + use<'a> {
        let recorded = self.recorded_splits(data).into_iter();
        recorded.filter(|(_, split)| matches!(split, Some(Split::Train | Split::Val))).map(|(patient, _)| patient)
    }

    /// The data set with the recorded patients in their recorded splits, and any others in their own.
    ///
    /// If the data set's stated split has changed since training, the user meant that, and the new one is kept. It is
    /// an error if that puts a training patient in `scored`.
    pub fn apply(&self, data: DataSet, scored: Split) -> Result<DataSet> {
        let recorded = self.recorded_splits(&data);
        if recorded.is_empty() {
            return Ok(data);
        }
        if data.stated_split.is_none() || data.stated_split == self.stated {
            let split = |case: &Case| recorded.get(case.patient.as_str()).copied().unwrap_or(Some(case.split));
            return Ok(data.with_split(&data.cases.iter().map(split).collect::<Vec<_>>()));
        }
        let was_trained_on = |case: &&Case| recorded.get(case.patient.as_str()) == Some(&Some(Split::Train));
        if let Some(case) =
            data.cases.iter().filter(|case| case.split == scored && scored != Split::Train).find(was_trained_on)
        {
            let text = format!(
                "the model was trained on this patient, so it cannot be scored as {scored}; move it to the train split"
            );
            return Err(data.locate_error(case, Fault::content(text).at(&case.image)));
        }
        Ok(data)
    }

    /// The recorded split of each patient with a recorded case. `None` stands for unused.
    fn recorded_splits<'a>(&self, data: &'a DataSet) -> HashMap<&'a str, Option<Split>> {
        let parts = [
            (&self.train, Some(Split::Train)),
            (&self.val, Some(Split::Val)),
            (&self.test, Some(Split::Test)),
            (&self.unused, None),
        ];
        let recorded = |case: &'a Case| {
            let hash = case_hash(case);
            let (_, split) = parts.iter().find(|(hashes, _)| hashes.binary_search(&hash).is_ok())?;
            Some((case.patient.as_str(), *split))
        };
        data.cases.iter().filter_map(recorded).collect()
    }
}
