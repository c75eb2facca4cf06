//! Augmented copies in a data set: which they are, whose pixels they hold, and keeping them out of every score.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use lungaug_core::{StepRecord, Warning, counted};
use lungaug_io::{At, Fault, Result};
use serde::Deserialize;

use crate::file_names::{SEPARATORS, pairing_stem, without_channel};
use crate::{AugmentedCopy, Case, Split};

/// The file, in the folder of an augmented data set, that says how its copies were made.
pub const AUGMENTATION_RECORD: &str = "record.json";

/// For a lower-case name such as `ct_aug2` or `ct-augmented`, the name of what it would be a copy of.
fn source_name(name: &str) -> Option<&str> {
    name.match_indices("aug").find_map(|(start, word)| {
        let source = name[..start].strip_suffix(SEPARATORS)?;
        let rest = &name[start + word.len()..];
        let rest = rest.strip_prefix("mented").unwrap_or(rest);
        (!rest.starts_with(char::is_alphabetic)).then_some(source)
    })
}

/// The lower-case stem that identifies an image, without nnU-Net's channel suffix.
fn name_of(image: &Path) -> String {
    without_channel(&pairing_stem(image)).to_owned()
}

/// For each case that is a copy, the index of its source. A source in the same folder wins over one of the same name.
pub fn find_sources(cases: &[Case]) -> Vec<Option<usize>> {
    let names: Vec<String> = cases.iter().map(|case| name_of(&case.image)).collect();
    let mut by_name = HashMap::new();
    let mut by_folder_and_name = HashMap::new();
    for (index, (case, name)) in cases.iter().zip(&names).enumerate() {
        by_name.entry(name.as_str()).or_insert(index);
        by_folder_and_name.entry((case.image.parent(), name.as_str())).or_insert(index);
    }
    let source = |(case, name): (&Case, &String)| {
        let source = source_name(name)?;
        by_folder_and_name.get(&(case.image.parent(), source)).or(by_name.get(source)).copied()
    };
    cases.iter().zip(&names).map(source).collect()
}

/// The parts of an augmented data set's record that say what was mixed. Its paths are relative to its folder.
#[derive(Default, Deserialize)]
struct AugmentationRecord {
    copies: Vec<RecordedCopy>,
    /// For each copy that holds other patients' pixels, an image of each of them. Format 1 may lack it.
    mixed_with: Option<BTreeMap<PathBuf, Vec<PathBuf>>>,
}

#[derive(Deserialize)]
struct RecordedCopy {
    image: PathBuf,
    source: PathBuf,
    record: RecordedSteps,
}

#[derive(Deserialize)]
struct RecordedSteps {
    steps: Vec<StepRecord>,
}

impl AugmentationRecord {
    fn read(folder: &Path) -> Result<Self> {
        let path = folder.join(AUGMENTATION_RECORD);
        if !path.exists() {
            return Ok(Self::default());
        }
        let damaged = |error| Fault::content(format!("it is damaged ({error}); augment the data set again"));
        serde_json::from_slice(&std::fs::read(&path).at(&path)?).map_err(damaged).at(&path)
    }

    /// By the name of each copy, the names of the images that it may be mixed with.
    fn partners(self) -> HashMap<String, Vec<String>> {
        fn has_partner(step: &StepRecord) -> bool {
            step.partner.is_some() || step.steps.iter().any(has_partner)
        }
        let mut partners: HashMap<_, _> = self.copies.iter().map(|copy| (name_of(&copy.image), Vec::new())).collect();
        if let Some(mixed_with) = self.mixed_with {
            let names = |images: Vec<PathBuf>| images.iter().map(|image| name_of(image)).collect();
            partners.extend(mixed_with.into_iter().map(|(copy, images)| (name_of(&copy), names(images))));
            return partners;
        }
        // Without that list, a partner may have been any training case.
        let all_sources: BTreeSet<String> = self.copies.iter().map(|copy| name_of(&copy.source)).collect();
        for copy in self.copies.iter().filter(|copy| copy.record.steps.iter().any(has_partner)) {
            partners.insert(name_of(&copy.image), all_sources.iter().cloned().collect());
        }
        partners
    }
}

/// Marks the copies: those that have a source among the cases, and those that a record beside them lists.
pub fn mark(cases: &mut [Case], sources: &[Option<usize>]) -> Result<()> {
    let patient_of: HashMap<String, String> =
        cases.iter().map(|case| (name_of(&case.image), case.patient.clone())).collect();
    let mut records = HashMap::new();
    for (case, source) in cases.iter_mut().zip(sources) {
        let name = name_of(&case.image);
        if source_name(&name).is_none() {
            continue;
        }
        // The record lies beside the folder of images.
        let folder = case.image.ancestors().nth(2).unwrap_or(Path::new("")).to_owned();
        if !records.contains_key(&folder) {
            records.insert(folder.clone(), AugmentationRecord::read(&folder)?.partners());
        }
        let partners = records[&folder].get(&name);
        if source.is_some() || partners.is_some() {
            // A partner that the data set no longer lists gets an id that no patient has, so the copy is left out.
            let patient = |partner: &String| patient_of.get(partner).cloned().unwrap_or_else(|| format!("/{partner}"));
            let mixed_with: BTreeSet<String> = partners.into_iter().flatten().map(patient).collect();
            case.copy = Some(AugmentedCopy { mixed_with: mixed_with.into_iter().collect() });
        }
    }
    Ok(())
}

/// Keeps only the copies that are trained on and hold nothing but training patients. Warns if there were others.
pub fn drop_leaking(cases: &mut Vec<Case>) -> Option<Warning> {
    let patients = |is_training: bool| -> HashSet<String> {
        let originals = cases.iter().filter(|case| case.copy.is_none() && (case.split == Split::Train) == is_training);
        originals.map(|case| case.patient.clone()).collect()
    };
    let training = patients(true);
    let held_out = patients(false);
    let before = cases.len();
    cases.retain(|case| {
        case.copy.as_ref().is_none_or(|copy| {
            let is_trained_on = case.split == Split::Train && !held_out.contains(&case.patient);
            is_trained_on && copy.mixed_with.iter().all(|patient| training.contains(patient))
        })
    });
    let dropped = counted(before - cases.len(), "augmented copies");
    let message = format!("{dropped} left out, since they hold the pixels of patients who are not trained on");
    (cases.len() < before).then(|| Warning::new("copies_left_out", message))
}
