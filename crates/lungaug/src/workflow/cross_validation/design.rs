//! A cross-validation whose data has been read and checked, and whose patients are assigned to folds.

use std::collections::BTreeSet;
use std::path::Path;

use lungaug_core::{HasRemedy, Message, Warning, counted};
use lungaug_dataset::{Case, DataSet, Folds, ScanFiles, Split, SplitSource};
use lungaug_models::{CaseFingerprint, Plan, Settings};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::FoldPatients;
use crate::error::in_file;
use crate::workflow::cohort::CohortFolder;
use crate::workflow::fingerprints::Fingerprints;
use crate::{Error, Listener, Result};

const MAX_FOLDS: usize = 100;

pub struct Design {
    pub data: DataSet,
    pub settings: Settings,
    /// For each fold, the split of each case.
    splits: Vec<Vec<Option<Split>>>,
    /// The cases that get an out-of-fold mask, which are all but the augmented copies.
    pub tested: Vec<TestedCase>,
    /// A hash of the images, the masks and the folds.
    data_digest: String,
}

/// A case with the fold that tests it.
pub struct TestedCase {
    /// Its index in the data set.
    index: usize,
    pub fold: usize,
    /// The name of its mask, without an extension.
    pub mask_stem: String,
}

/// What a folder keeps of the design, so that nothing else is resumed in it.
#[derive(Serialize, Deserialize)]
pub struct SavedDesign {
    pub format: u32,
    pub folds: usize,
    data: String,
    pub settings: Settings,
}

impl SavedDesign {
    pub const FORMAT: u32 = 1;
}

impl Design {
    /// Reads every case and plans every fold, so that no error in the data or the settings waits for a late fold.
    pub fn new(dataset: &Path, fold_count: usize, settings: &Settings, listener: Listener) -> Result<Self> {
        if !(2..=MAX_FOLDS).contains(&fold_count) {
            return Err(Error::usage(format!("`folds` is {fold_count}; set it from 2 to {MAX_FOLDS}")));
        }
        let recipe = settings.draft()?;
        let data = DataSet::open(dataset, &recipe.full_read_options())?;
        let folds = Folds::new(&data.cases, fold_count).map(Folds::with_small_validation_sets);
        let folds =
            folds.filter(|folds| folds.training_size() > 0).ok_or_else(|| too_few_patients(&data, fold_count))?;
        let splits: Vec<_> = (0..fold_count).map(|fold| folds.splits(fold, None, 0)).collect();
        let tested = tested_cases(&data, &folds);

        let fingerprints = Fingerprints::read(&data, &recipe, listener)?;
        for (fold, splits) in splits.iter().enumerate() {
            fingerprints.check_leaks(&data, splits)?;
            let plan = fingerprints.plan(&data, splits, settings).map_err(|error| in_fold(fold, error))?;
            check_test_cases_are_new(&data, &fingerprints, splits, &plan)?;
        }
        let identity = (CaseFingerprint::digest(&fingerprints.0), &splits);
        let data_digest = format!("{:016x}", xxh3_64(&serde_json::to_vec(&identity).expect("it is plain data")));
        Ok(Self { data, settings: settings.clone(), splits, tested, data_digest })
    }

    pub fn fold_count(&self) -> usize {
        self.splits.len()
    }

    pub fn case(&self, tested: &TestedCase) -> &Case {
        &self.data.cases[tested.index]
    }

    pub fn tested_in(&self, fold: usize) -> impl Iterator<Item = &TestedCase> {
        self.tested.iter().filter(move |tested| tested.fold == fold)
    }

    /// The data set as one fold sees it.
    pub fn data_of(&self, fold: usize) -> DataSet {
        self.data.with_split(&self.splits[fold])
    }

    pub fn patients(&self, fold: usize) -> FoldPatients {
        let [training_patients, validation_patients, test_patients] = Split::ALL.map(|split| {
            let cases = self.data.cases.iter().zip(&self.splits[fold]).filter(|(_, own)| **own == Some(split));
            let patients: BTreeSet<&String> = cases.map(|(case, _)| &case.patient).collect();
            patients.into_iter().cloned().collect()
        });
        FoldPatients { training_patients, validation_patients, test_patients }
    }

    /// What a user should know about the data set.
    pub fn warnings(&self) -> Vec<Warning> {
        let mut warnings = self.data.warnings.clone();
        let states_test_set = self.data.split_source != SplitSource::Drawn && self.data.split(Split::Test).is_ok();
        if states_test_set {
            let message = "the folds replace the data set's split, so the ensemble has seen its test patients too; \
                           to keep them for a final test, list only the others";
            warnings.push(Warning::new("split_replaced", message));
        }
        warnings
    }

    pub fn to_saved(&self) -> SavedDesign {
        SavedDesign {
            format: SavedDesign::FORMAT,
            folds: self.fold_count(),
            data: self.data_digest.clone(),
            settings: self.settings.clone(),
        }
    }

    /// Whether `saved` is this same design.
    pub fn matches(&self, saved: &SavedDesign) -> bool {
        saved.data == self.data_digest && saved.settings.chosen() == self.settings.chosen()
    }

    pub fn check_same_data(&self, saved: &SavedDesign) -> Result<()> {
        if saved.data == self.data_digest {
            return Ok(());
        }
        let text = "its scans, masks or patients are not those that the folds began with; give those, or start again";
        Err(in_file(&self.data.path, text).into())
    }
}

fn too_few_patients(data: &DataSet, folds: usize) -> Error {
    let patients: BTreeSet<&String> = data.cases.iter().map(|case| &case.patient).collect();
    let cause = format!("it has {}, too few for {folds} folds", counted(patients.len(), "patients"));
    let advice = match patients.len() {
        ..3 => "add patients".to_owned(),
        3 => "use 3 folds".to_owned(),
        count => format!("use at most {count} folds"),
    };
    in_file(&data.path, format!("{cause} that each train, validate and test; {advice}")).into()
}

fn tested_cases(data: &DataSet, folds: &Folds) -> Vec<TestedCase> {
    let originals = || data.cases.iter().enumerate().filter(|(_, case)| case.copy.is_none());
    let files: Vec<ScanFiles> = originals().map(|(_, case)| case.scan_files()).collect();
    let names = CohortFolder::of(&data.path).output_names(&files);
    let tested = |((index, case), name): ((usize, &Case), String)| TestedCase {
        index,
        fold: folds.fold_of(&case.patient).expect("every patient has a fold"),
        mask_stem: format!("{name}_labels"),
    };
    originals().zip(names).map(tested).collect()
}

/// Names the fold, if its own cases are the cause of an error.
fn in_fold(fold: usize, error: Error) -> Error {
    match error {
        Error::Model(error @ lungaug_models::Error::Data(_)) => {
            let message = Message { text: format!("in fold {fold}, {error}"), remedy: error.remedy() };
            lungaug_models::Error::Data(message).into()
        }
        _ => error,
    }
}

/// Fails if the run that is fine-tuned was trained on a fold's test image, which the plan then inherits.
fn check_test_cases_are_new(
    data: &DataSet,
    fingerprints: &Fingerprints,
    splits: &[Option<Split>],
    plan: &Plan,
) -> Result<()> {
    for ((case, fingerprint), split) in data.cases.iter().zip(&fingerprints.0).zip(splits) {
        let is_known = fingerprint.image_hash.is_some_and(|hash| plan.trained_on.binary_search(&hash).is_ok());
        if *split == Some(Split::Test) && is_known {
            let text = "the run to fine-tune was trained on this image, so no fold can test it; leave it out";
            return Err(data.locate_error(case, in_file(&case.image, text)).into());
        }
    }
    Ok(())
}
