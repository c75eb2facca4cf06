//! What each column of a CSV holds.

use lungaug_core::is_typo;
use lungaug_io::Fault;

use crate::Split;

#[derive(Clone, Copy, PartialEq)]
pub enum Column {
    Image,
    Label,
    Class,
    Lungs,
    Regions,
    Patient,
    Split,
    Series,
    Points,
    Size,
    X,
    Y,
    Z,
    XMillimetres,
    YMillimetres,
    ZMillimetres,
}

/// The headings of each column, in the form that [`plain`] gives. Messages use the first. The order is [`Column`]'s.
const HEADINGS: [(Column, &[&str]); 16] = [
    (Column::Image, &["image", "images", "imagepath"]),
    (Column::Label, &["label", "labels", "mask", "masks", "labelpath", "maskpath"]),
    (Column::Class, &["class"]),
    (Column::Lungs, &["lungs", "lung", "lungmask"]),
    (Column::Regions, &["regions", "lobes"]),
    (Column::Patient, &["patient", "patients", "patientid", "subject", "subjectid"]),
    (Column::Split, &["split", "splits"]),
    (Column::Series, &["series"]),
    (Column::Points, &["points", "pointlist", "markups", "fiducials"]),
    (Column::Size, &["size"]),
    (Column::X, &["x"]),
    (Column::Y, &["y"]),
    (Column::Z, &["z"]),
    (Column::XMillimetres, &["xmm"]),
    (Column::YMillimetres, &["ymm"]),
    (Column::ZMillimetres, &["zmm"]),
];

/// Headings that name the patient where none of the above does, the likeliest first.
const OTHER_PATIENT_HEADINGS: &[&str] = &[
    "mrn",
    "medicalrecordnumber",
    "hospitalnumber",
    "hospitalno",
    "nhsnumber",
    "pid",
    "patid",
    "ptid",
    "patientno",
    "patientnr",
    "patientnumber",
    "patientcode",
    "patientuid",
    "patientname",
    "subj",
    "subjid",
    "subjectno",
    "subjectnumber",
    "participant",
    "participantid",
    "person",
    "personid",
];
/// Headings that name the patient if a value comes twice. Otherwise they may only number the rows.
const CASE_HEADINGS: &[&str] = &["caseid", "case", "caseno", "casenumber", "casename", "id"];
/// Headings that suggest a split, whatever their values are.
const SPLIT_LIKE_HEADINGS: &[&str] =
    &["subset", "set", "partition", "fold", "train", "test", "val", "istrain", "istest", "isval", "isvalid", "holdout"];

impl Column {
    pub fn of(heading: &str) -> Option<Self> {
        let heading = plain(heading);
        HEADINGS.iter().find(|(_, names)| names.contains(&heading.as_str())).map(|(column, _)| *column)
    }

    pub fn heading(self) -> &'static str {
        HEADINGS[self as usize].1[0]
    }
}

/// A heading's letters and digits, in lower case.
pub fn plain(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// The meaning of each column that has a known heading.
pub fn by_heading(header: &[String]) -> Result<Vec<Option<Column>>, Fault> {
    let columns: Vec<_> = header.iter().map(|heading| Column::of(heading)).collect();
    for (column, _) in HEADINGS {
        let name = column.heading();
        let count = columns.iter().filter(|found| **found == Some(column)).count();
        if count > 1 {
            return Err(Fault::content(format!("two columns both stand for `{name}`; rename or remove one")));
        }
        // Ignoring a misspelt `patient` or `split` would silently leak patients between splits.
        let is_checked = name.len() > 4 && column != Column::Points;
        let is_misspelt =
            |heading: &&String| is_checked && Column::of(heading).is_none() && is_typo(&plain(heading), name);
        if let Some(heading) = header.iter().find(is_misspelt).filter(|_| count == 0) {
            return Err(Fault::content(format!(
                "the column `{heading}` looks like `{name}`; spell it so, or rename it"
            )));
        }
    }
    Ok(columns)
}

/// A column whose heading has no known meaning.
pub struct OtherColumn {
    /// Its place in the header.
    pub index: usize,
    pub heading: String,
    /// Each row's line and cell, in the order of the lines.
    pub cells: Vec<(u64, String)>,
}

impl OtherColumn {
    pub fn plain_heading(&self) -> String {
        plain(&self.heading)
    }

    pub fn cell(&self, line: u64) -> &str {
        self.cells.binary_search_by_key(&line, |(line, _)| *line).map_or("", |row| &self.cells[row].1)
    }

    fn has_repeats(&self) -> bool {
        let mut seen = std::collections::HashSet::new();
        self.cells.iter().any(|(_, cell)| !cell.is_empty() && !seen.insert(cell))
    }

    fn is_empty(&self) -> bool {
        self.cells.iter().all(|(_, cell)| cell.is_empty())
    }
}

/// The column that holds the patients under a less usual heading, such as `MRN` or `source_patient`.
pub fn find_patient_column(others: &[OtherColumn]) -> Option<usize> {
    let filled = || others.iter().filter(|column| !column.is_empty());
    let headed = |name: &&str| filled().find(|column| column.plain_heading() == *name);
    let ends_in_patient = |column: &&OtherColumn| {
        let heading = column.plain_heading();
        let is_care_setting = ["inpatient", "outpatient"].iter().any(|word| heading.ends_with(word));
        !is_care_setting && ["patient", "patientid", "subject", "subjectid"].iter().any(|word| heading.ends_with(word))
    };
    OTHER_PATIENT_HEADINGS.iter().find_map(headed).or_else(|| filled().find(ends_in_patient)).map(|column| column.index)
}

/// The column that numbers cases of several rows each, which are then taken as the patients.
pub fn find_case_column(others: &[OtherColumn]) -> Option<usize> {
    let headed = |name: &&str| others.iter().find(|column| column.plain_heading() == *name);
    CASE_HEADINGS.iter().filter_map(headed).find(|column| column.has_repeats()).map(|column| column.index)
}

/// The column that holds the split under another heading. One that only suggests a split is an error.
pub fn find_split_column(others: &[OtherColumn]) -> Result<Option<usize>, Fault> {
    let holds_splits = |column: &&OtherColumn| {
        let filled = column.cells.iter().filter(|(_, cell)| !cell.is_empty());
        2 * filled.clone().filter(|(_, cell)| cell.parse::<Split>().is_ok()).count() > filled.count()
    };
    let is_split_like = |column: &&OtherColumn| {
        let heading = column.plain_heading();
        !column.is_empty() && (SPLIT_LIKE_HEADINGS.contains(&heading.as_str()) || heading.contains("split"))
    };
    match others.iter().filter(holds_splits).collect::<Vec<_>>()[..] {
        [only] => Ok(Some(only.index)),
        [first, second, ..] => Err(Fault::content(format!(
            "the columns `{}` and `{}` both hold splits; rename the one to use to `split`",
            first.heading, second.heading
        ))),
        [] => match others.iter().find(is_split_like) {
            Some(column) => Err(Fault::content(format!(
                "the column `{}` may hold the split, but not as train, val and test; add a `split` column with those \
                 words, or remove this one to have a split drawn",
                column.heading
            ))),
            None => Ok(None),
        },
    }
}
