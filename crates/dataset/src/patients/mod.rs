//! The patient of each case: as a column states, or else as the names of files and folders show.

mod from_paths;
mod id;

use std::collections::{HashMap, HashSet};

pub use id::{check_id, comparison_key};
use lungaug_core::Warning;
use lungaug_io::Fault;
use serde::Serialize;

use crate::Case;
use crate::layout::OtherColumn;

/// A column whose heading starts or ends with one of these holds metadata, and is never suspected of holding patient
/// ids.
const ATTRIBUTES: &[&str] = &[
    "age",
    "annotator",
    "center",
    "centre",
    "city",
    "cohort",
    "comment",
    "contrast",
    "country",
    "dataset",
    "date",
    "diagnosis",
    "disease",
    "dose",
    "finding",
    "gender",
    "grade",
    "height",
    "hospital",
    "institution",
    "kernel",
    "kvp",
    "manufacturer",
    "modality",
    "model",
    "note",
    "quality",
    "rater",
    "reader",
    "scanner",
    "score",
    "severity",
    "sex",
    "site",
    "slice",
    "smok",
    "source",
    "spacing",
    "stage",
    "thickness",
    "type",
    "vendor",
    "weight",
    "width",
    "year",
];
/// A column with fewer values than this holds categories, and not patient ids.
const MIN_PATIENTS_IN_COLUMN: usize = 3;
/// A grouping with more scans than this in each group, on average, is by category and not by patient.
const MAX_SCANS_PER_PATIENT: usize = 6;

/// Where the patients of a data set come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum PatientSource {
    /// A column of its CSV.
    Column,
    /// The names of its files or folders, which several images share.
    Paths,
    /// Each image is a whole scan, and is taken as a patient.
    Scans,
    /// Nothing says which slices share a patient, so each is taken as one.
    Unknown,
}

impl PatientSource {
    pub(crate) fn warning(self) -> Option<Warning> {
        let message = "nothing says which slices share a patient, so each counts as one; if some do share one, scores \
                       are too high until you add a `patient` column";
        (self == Self::Unknown).then(|| Warning::new("unknown_patients", message))
    }
}

/// Gives every case its patient, in one spelling. `copy_sources` holds the case that each augmented copy was made from.
pub fn resolve(
    cases: &mut [Case],
    copy_sources: &[Option<usize>],
    other_columns: &[OtherColumn],
) -> Result<PatientSource, Fault> {
    let is_original = |(case, source): (_, &Option<usize>)| source.is_none().then_some(case);
    let mut originals: Vec<&mut Case> = cases.iter_mut().zip(copy_sources).filter_map(is_original).collect();
    let are_stated = originals.iter().any(|case| !case.patient.is_empty());
    let source = if are_stated { PatientSource::Column } else { from_paths::name_patients(&mut originals)? };
    if let Some(column) = other_columns.iter().find(|column| may_hold_patients(column, &originals, source)) {
        return Err(Fault::content(format!(
            "it has no `patient` column, and the column `{}` may hold the patients; rename it to `patient` if it does, \
             and otherwise add a `patient` column or remove this one",
            column.heading
        )));
    }
    for (copy, original) in copy_sources.iter().enumerate() {
        if let Some(original) = *original {
            cases[copy].patient = cases[original].patient.clone();
        }
    }
    let mut first_spellings = HashMap::new();
    for case in cases {
        case.patient = first_spellings.entry(comparison_key(&case.patient)).or_insert(case.patient.clone()).clone();
    }
    Ok(source)
}

/// Whether a column joins cases that would otherwise be apart, in the way that patient ids would.
fn may_hold_patients(column: &OtherColumn, cases: &[&mut Case], source: PatientSource) -> bool {
    let heading = column.plain_heading();
    if ATTRIBUTES.iter().any(|attribute| heading.starts_with(attribute) || heading.ends_with(attribute)) {
        return false;
    }
    let mut value_by_patient = HashMap::new();
    for case in cases {
        let value = column.cell(case.line.unwrap_or_default());
        if !value.is_empty() && *value_by_patient.entry(&case.patient).or_insert(value) != value {
            return false;
        }
    }
    let values = value_by_patient.values().collect::<HashSet<_>>().len();
    let has_plausible_size =
        source == PatientSource::Unknown || value_by_patient.len() <= MAX_SCANS_PER_PATIENT * values;
    let is_mostly_filled =
        2 * value_by_patient.len() > cases.iter().map(|case| &case.patient).collect::<HashSet<_>>().len();
    is_mostly_filled && (MIN_PATIENTS_IN_COLUMN..value_by_patient.len()).contains(&values) && has_plausible_size
}
