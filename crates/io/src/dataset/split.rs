use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::str::FromStr;

use lungaug_core::Seed;
use serde::Serialize;

use super::Case;
use crate::Fault;

/// The share of patients that a drawn split holds out for validation, and again for testing.
const HELD_OUT: f64 = 0.15;

/// What a case is used for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// Fitting the weights.
    Train,
    /// Choosing settings and when to stop.
    Val,
    /// Reporting.
    Test,
}

impl FromStr for Split {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.to_lowercase().as_str() {
            "train" | "training" => Ok(Self::Train),
            "val" | "valid" | "validation" | "dev" => Ok(Self::Val),
            "test" | "testing" => Ok(Self::Test),
            _ => Err(format!("`{text}` is not a split; write train, val or test")),
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["train", "val", "test"][*self as usize])
    }
}

/// Letter case is a slip of the keyboard more often than another patient, and merging two is the safe mistake.
fn patient(case: &Case) -> Option<String> {
    case.patient.as_ref().map(|patient| patient.to_lowercase())
}

/// Splits by patient. The seed is fixed, so that every run and every evaluation of a data set sees the same split.
pub fn draw(cases: &mut [Case]) {
    let group = |case: &Case| patient(case).unwrap_or_else(|| case.image.to_string_lossy().into_owned());
    let mut groups: Vec<String> = cases.iter().map(group).collect::<BTreeSet<_>>().into_iter().collect();
    let (count, mut draws) = (groups.len(), Seed::new(0).draws());
    let held_out = ((count as f64 * HELD_OUT).round() as usize).max(1);
    let sizes = [(Split::Val, held_out * usize::from(count >= 2)), (Split::Test, held_out * usize::from(count >= 3))];
    let chosen = sizes.into_iter().flat_map(|(split, size)| std::iter::repeat_n(split, size));
    let splits: HashMap<_, _> = chosen.map(|split| (groups.swap_remove(draws.below(groups.len())), split)).collect();
    cases.iter_mut().for_each(|case| case.split = splits.get(&group(case)).copied().unwrap_or(Split::Train));
}

pub fn check(cases: &[Case]) -> Result<(), Fault> {
    let (mut patients, mut images) = (HashMap::new(), HashMap::new());
    for case in cases {
        let same_patient = patient(case).map(|patient| ("patient", *patients.entry(patient).or_insert(case)));
        let same_image = case.image.canonicalize().ok().map(|image| ("image", *images.entry(image).or_insert(case)));
        if let Some((what, first)) =
            same_patient.into_iter().chain(same_image).find(|(_, first)| first.split != case.split)
        {
            return Err(Fault::content(format!(
                "one {what} is in two splits, {} on line {} and {} on line {}, which would flatter the scores; \
                 keep all of a patient's rows in one split",
                first.split, first.line, case.split, case.line
            )));
        }
    }
    Ok(())
}
