//! Which patients each run trains, validates and tests on.

use std::collections::{BTreeMap, HashMap};

use lungaug_core::{Seed, counted};
use lungaug_dataset::{Case, Split, Target};

use crate::{Cell, Error, Result};

/// The cases of a study, by patient.
pub struct Cohort<'a> {
    cases: &'a [Case],
    folds: usize,
    fold_of: HashMap<&'a str, usize>,
}

impl<'a> Cohort<'a> {
    /// Every case must have a patient. With `folds` above 0, the cases' own splits are set aside.
    pub fn new(cases: &'a [Case], folds: usize) -> Result<Self> {
        let patients = shuffled(cases.iter(), Seed::new(0));
        if patients.len() < folds {
            return Err(Error::Design(format!(
                "the data set has {} for {folds} folds; use fewer folds",
                counted(patients.len(), "patients")
            )));
        }
        Ok(Self { cases, folds, fold_of: patients.into_iter().zip((0..folds).cycle()).collect() })
    }

    /// The next fold validates the one that tests.
    fn split(&self, case: &Case, fold: usize) -> Split {
        match self.fold_of.get(case.patient.as_str()).map(|own| (own + self.folds - fold) % self.folds) {
            None => case.split,
            Some(0) => Split::Test,
            Some(1) => Split::Val,
            Some(_) => Split::Train,
        }
    }

    fn training_patients(&self, fold: usize, seed: u32) -> Vec<&'a str> {
        let training = self.cases.iter().filter(|case| self.split(case, fold) == Split::Train);
        shuffled(training, Seed::new(seed.into()).child(fold as u64))
    }

    /// The training patients that every fold has.
    pub fn full_size(&self) -> usize {
        (0..self.folds.max(1)).map(|fold| self.training_patients(fold, 0).len()).min().unwrap_or(0)
    }

    /// The split of each case in a run, or `None` where it is left out. `patients` of the training patients are kept:
    /// the same for each arm, and among those of each larger size.
    pub fn splits(&self, Cell { fold, seed, .. }: Cell, patients: usize) -> Vec<Option<Split>> {
        let mut kept = self.training_patients(fold, seed);
        kept.truncate(patients);
        kept.sort();
        let is_kept = |case: &Case| kept.binary_search(&case.patient.as_str()).is_ok();
        self.cases
            .iter()
            .map(|case| Some(self.split(case, fold)).filter(|&split| split != Split::Train || is_kept(case)))
            .collect()
    }
}

/// The patients in a random order. Where they are ROIs of a class, the classes take turns in proportion.
fn shuffled<'a>(cases: impl Iterator<Item = &'a Case>, seed: Seed) -> Vec<&'a str> {
    let class = |case: &Case| if let Target::Class(class) = case.target { Some(class) } else { None };
    let patients: BTreeMap<&str, _> = cases.map(|case| (case.patient.as_str(), class(case))).collect();
    let (mut by_class, mut draws) = (BTreeMap::<_, Vec<_>>::new(), seed.draws());
    patients.into_iter().for_each(|(patient, class)| by_class.entry(class).or_default().push((draws.key(), patient)));
    let mut ranked = Vec::new();
    for mut members in by_class.into_values() {
        members.sort();
        ranked.extend(
            members.iter().enumerate().map(|(rank, &(_, patient))| (rank as f64 / members.len() as f64, patient)),
        );
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, patient)| patient).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Two cases for each of 20 patients, of whom four are of a rare class.
    fn cases() -> Vec<Case> {
        let case = |index: usize| Case {
            line: None,
            image: index.to_string().into(),
            series: None,
            roi: None,
            target: Target::Class(u8::from(index % 20 < 4)),
            lungs: None,
            patient: format!("p{}", index % 20),
            split: Split::Train,
        };
        (0..40).map(case).collect()
    }

    #[test]
    fn each_patient_is_tested_once_and_never_in_two_splits() {
        let cases = cases();
        let cohort = Cohort::new(&cases, 5).unwrap();
        let folds: Vec<_> = (0..5).map(|fold| cohort.splits(Cell { arm: 0, size: 12, fold, seed: 1 }, 12)).collect();
        assert_eq!(cohort.full_size(), 12);
        for index in 0..20 {
            let count = |split| folds.iter().filter(|splits| splits[index] == Some(split)).count();
            assert_eq!([Split::Train, Split::Val, Split::Test].map(count), [3, 1, 1]);
            assert!(folds.iter().all(|splits| splits[index] == splits[index + 20]));
        }
    }

    #[test]
    fn subsets_are_nested_shared_by_arms_and_hold_each_class() {
        let cases = cases();
        let cohort = Cohort::new(&cases, 0).unwrap();
        let kept = |arm, size, seed| -> Vec<usize> {
            let splits = cohort.splits(Cell { arm, size, fold: 0, seed }, size);
            (0..20).filter(|&index| splits[index].is_some()).collect()
        };
        for seed in 0..10 {
            let (small, large) = (kept(0, 2, seed), kept(0, 9, seed));
            assert!(small.len() == 2 && large.len() == 9 && small.iter().all(|patient| large.contains(patient)));
            assert!(small[0] < 4 && small[1] >= 4 && large == kept(3, 9, seed) && large != kept(0, 9, seed + 1));
        }
    }
}
