//! Training, validation and test splits, always by patient.

mod draw;
mod folds;
mod record;

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::path::Path;
use std::str::FromStr;

pub use draw::draw;
pub use folds::Folds;
use lungaug_io::Fault;
pub use record::SplitRecord;
use serde::Serialize;

use crate::file_names::{SEPARATORS, below_common_folder, folder_names, stem};
use crate::{Case, PatientSource};

/// What a case is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Fitting the weights.
    Train,
    /// Choosing settings and when to stop.
    Val,
    /// Reporting.
    Test,
}

impl Split {
    /// Training, validation and test, in that order.
    pub const ALL: [Self; 3] = [Self::Train, Self::Val, Self::Test];
}

impl FromStr for Split {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "train" | "training" => Ok(Self::Train),
            "val" | "valid" | "validate" | "validation" | "dev" => Ok(Self::Val),
            "test" | "testing" | "holdout" => Ok(Self::Test),
            _ => Err(format!("`{text}` is not a split; write train, val or test")),
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Train => "train",
            Self::Val => "val",
            Self::Test => "test",
        })
    }
}

/// Takes the splits from paths such as `test/a.png` or `test_a.png`. Says whether the paths state them.
pub fn take_from_paths(cases: &mut [Case]) -> Result<bool, Fault> {
    let paths: Vec<&Path> = cases.iter().map(|case| case.image.as_path()).collect();
    let paths = below_common_folder(&paths);
    let by_folder = |path: &&Path| folder_names(path).find_map(|folder| folder.parse().ok());
    let by_first_word = |path: &&Path| stem(path).split(SEPARATORS).next()?.parse().ok();
    let from_folders: Vec<Option<Split>> = paths.iter().map(by_folder).collect();
    let from_names: Vec<Option<Split>> = paths.iter().map(by_first_word).collect();

    for splits in [&from_folders, &from_names] {
        let stated: Option<Vec<Split>> = splits.iter().copied().collect();
        if let Some(stated) = stated.filter(|stated| stated.iter().any(|split| *split != stated[0])) {
            for (case, split) in cases.iter_mut().zip(stated) {
                case.split = split;
            }
            return Ok(true);
        }
    }
    match from_folders.iter().position(|split| *split == Some(Split::Test)) {
        Some(index) if from_folders.contains(&None) => Err(Fault::content(format!(
            "{} lies in a folder for testing, but not every image lies in a split's folder; add a `split` column",
            paths[index].display()
        ))),
        _ => Ok(false),
    }
}

/// A fault for each patient or image that is in two splits.
pub fn find_leaks(cases: &[Case], patient_source: PatientSource) -> Vec<Fault> {
    let mut first_of_patient = HashMap::new();
    let mut first_of_image = HashMap::new();
    let mut reported = BTreeSet::new();
    let mut faults = Vec::new();
    for case in cases {
        let same_patient: &Case = first_of_patient.entry(&case.patient).or_insert(case);
        let image = case.image.canonicalize().unwrap_or_else(|_| case.image.clone());
        let same_image: &Case = first_of_image.entry((image, &case.series)).or_insert(case);
        let patient_leaks = same_patient.split != case.split;
        let first = if patient_leaks { same_patient } else { same_image };
        if first.split == case.split || !reported.insert(first.place()) {
            continue;
        }
        let what = if patient_leaks { "patient" } else { "image" };
        let advice = if patient_leaks && patient_source == PatientSource::Paths {
            ", or add a `patient` column if these paths do not name one patient"
        } else {
            ""
        };
        faults.push(Fault::content(format!(
            "one {what} is in two splits, {} ({}) and {} ({}), which would inflate the scores; keep each patient in one \
             split{advice}",
            first.split,
            first.place(),
            case.split,
            case.place()
        )));
    }
    faults
}
