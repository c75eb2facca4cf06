use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::str::FromStr;

use lungaug_core::Seed;
use rayon::prelude::*;
use serde::Serialize;

use crate::{Case, DataSet, Target};
use lungaug_io::{Fault, Format, ReadOptions, read};

/// The share of patients that a drawn split holds out for validation, and again for testing.
const HELD_OUT: f64 = 0.15;
/// Splits are tried until they have moved about this many patients in all.
const EFFORT: usize = 200_000;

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

/// Names each case's patient after its file. Slices such as `anna_z012.png` and `anna_z013.png` share one, if that leaves
/// at least three patients. Merging two patients is the safe mistake.
pub fn name_patients(cases: &mut [Case]) {
    let name = |case: &Case| match Format::split(&case.image) {
        Some((stem, format)) if !format.holds_geometry() || format == Format::Dicom => {
            let rest = stem.trim_end_matches(|c: char| c.is_ascii_digit());
            let rest = rest.strip_suffix("slice").or(rest.strip_suffix("_z")).unwrap_or(rest);
            Some(rest.trim_end_matches(['_', '-', ' ', '.']).to_owned())
                .filter(|rest| !rest.is_empty() && *rest != stem)
        }
        _ => None,
    };
    let shares_names = cases.iter().filter_map(name).collect::<BTreeSet<_>>().len() >= 3;
    // The path below what all have in common, so that the name does not depend on where the data set lies.
    let root = cases.iter().map(|case| case.image.parent().map(std::path::Path::to_owned).unwrap_or_default());
    let root = root
        .reduce(|a, b| a.iter().zip(&b).take_while(|(a, b)| a == b).map(|pair| pair.0).collect())
        .unwrap_or_default();
    for case in cases {
        let own = || case.image.strip_prefix(&root).unwrap_or(&case.image).to_string_lossy().into_owned();
        case.patient = name(case).filter(|_| shares_names).unwrap_or_else(own);
    }
}

/// Splits by patient, so that each label has about the same share in each split. Cases that are set aside for testing
/// stay there. The seed is fixed, so that every run and every evaluation of a data set sees the same split.
pub fn draw(data: &mut DataSet) {
    let has_test = data.cases.iter().any(|case| case.split == Split::Test);
    let open: Vec<&Case> = data.cases.iter().filter(|case| case.split != Split::Test).collect();
    let mut patients = BTreeMap::<String, BTreeMap<u8, f64>>::new();
    for (case, counts) in
        open.iter().zip(open.par_iter().map(|case| label_counts(case, &data.read_options)).collect::<Vec<_>>())
    {
        let totals = patients.entry(case.patient.to_lowercase()).or_default();
        counts.into_iter().for_each(|(label, count)| *totals.entry(label).or_default() += count);
    }
    let labels: BTreeSet<u8> = patients.values().flat_map(|counts| counts.keys().copied()).collect();
    let counts: Vec<Vec<f64>> = patients
        .values()
        .map(|counts| labels.iter().map(|label| counts.get(label).copied().unwrap_or(0.0)).collect())
        .collect();

    let held_out = ((counts.len() as f64 * HELD_OUT).round() as usize).max(1);
    let (val, test) =
        (held_out * usize::from(counts.len() >= 2), held_out * usize::from(counts.len() >= 3 && !has_test));
    let mut order: Vec<usize> = (0..counts.len()).collect();
    let (mut draws, overall, mut best) =
        (Seed::new(0).draws(), shares(&counts, &order), (f64::INFINITY, order.clone()));
    for _ in 0..(EFFORT / counts.len().max(1)).clamp(10, 2000) {
        (0..val + test).for_each(|place| order.swap(place, place + draws.below(counts.len() - place)));
        let parts =
            [&order[..val], &order[val..val + test], &order[val + test..]].into_iter().filter(|part| !part.is_empty());
        let imbalance = parts
            .flat_map(|part| shares(&counts, part).into_iter().zip(&overall))
            .map(|(share, all)| (share / all - 1.0).powi(2))
            .sum();
        if imbalance < best.0 {
            best = (imbalance, order.clone());
        }
    }
    let names: Vec<&String> = patients.keys().collect();
    let held: HashMap<_, _> = (0..val + test)
        .map(|place| (names[best.1[place]], if place < val { Split::Val } else { Split::Test }))
        .collect();
    for case in data.cases.iter_mut().filter(|case| case.split != Split::Test) {
        case.split = held.get(&case.patient.to_lowercase()).copied().unwrap_or(Split::Train);
    }
}

/// A mask that cannot be read counts nothing here, and is reported when it is loaded.
fn label_counts(case: &Case, read_options: &ReadOptions) -> Vec<(u8, f64)> {
    match (&case.target, case.roi) {
        (Target::Class(label), _) => vec![(*label, 1.0)],
        (Target::Mask(_), Some(_)) => Vec::new(),
        (Target::Mask(path), None) => {
            let unmapped = ReadOptions { map: Vec::new(), ..read_options.clone() };
            let labels = read(path, &ReadOptions::default())
                .ok()
                .and_then(|mask| mask.labels(&unmapped).or_else(|_| mask.labels(read_options)).ok());
            let counts = (0..=u8::MAX).zip(labels.map_or([0; 256], |labels| labels.histogram()));
            counts.filter(|(_, count)| *count > 0).map(|(label, count)| (label, count as f64)).collect()
        }
    }
}

fn shares(counts: &[Vec<f64>], patients: &[usize]) -> Vec<f64> {
    let mut totals = vec![0.0; counts.first().map_or(0, Vec::len)];
    patients
        .iter()
        .for_each(|&patient| totals.iter_mut().zip(&counts[patient]).for_each(|(total, count)| *total += count));
    let all = totals.iter().sum::<f64>().max(1.0);
    totals.into_iter().map(|total| total / all).collect()
}

/// Each patient or image that is in two splits. Letter case is a slip of the keyboard more often than another patient.
pub fn leaks(cases: &[Case]) -> Vec<Fault> {
    let (mut patients, mut images, mut reported, mut faults) =
        (HashMap::new(), HashMap::new(), BTreeSet::new(), Vec::new());
    for case in cases {
        let same_patient = (!case.patient.is_empty())
            .then(|| ("patient", *patients.entry(case.patient.to_lowercase()).or_insert(case)));
        let same_image =
            case.image.canonicalize().ok().map(|image| ("image", *images.entry((image, &case.series)).or_insert(case)));
        let leak = same_patient.into_iter().chain(same_image).find(|(_, first)| first.split != case.split);
        if let Some((what, first)) = leak.filter(|(_, first)| reported.insert(first.place())) {
            faults.push(Fault::content(format!(
                "one {what} is in two splits, {} ({}) and {} ({}), which would flatter the scores; keep each patient in one split",
                first.split, first.place(), case.split, case.place()
            )));
        }
    }
    faults
}
