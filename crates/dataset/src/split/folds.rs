//! Cross-validation folds and nested training subsets, by patient.

use std::collections::{BTreeMap, HashMap, HashSet};

use lungaug_core::Seed;

use super::draw::held_out_count;
use crate::{Case, Split};

/// The folds of a list of cases. Each fold is the test set once, with the next fold as the validation set.
pub struct Folds<'a> {
    cases: &'a [Case],
    count: usize,
    /// The patients are dealt to the folds in this order. It is empty where the cases keep their own split.
    place_of_patient: HashMap<&'a str, usize>,
    /// The most patients of the next fold that validate, if not all do. The others train.
    max_validation: Option<usize>,
}

impl<'a> Folds<'a> {
    /// Assigns the patients to `count` folds, in place of their own split. `None` if there are fewer patients than
    /// folds.
    pub fn new(cases: &'a [Case], count: usize) -> Option<Self> {
        let patients = shuffled_patients(cases.iter(), Seed::new(0));
        let has_enough = (1..=patients.len()).contains(&count);
        has_enough.then(|| Self {
            cases,
            count,
            place_of_patient: patients.into_iter().zip(0..).collect(),
            max_validation: None,
        })
    }

    /// One fold, which is the cases' own split.
    pub fn own_split(cases: &'a [Case]) -> Self {
        Self { cases, count: 1, place_of_patient: HashMap::new(), max_validation: None }
    }

    /// The same test sets, with no more validation patients than a drawn split of the other patients would have. The
    /// rest of the next fold trains, which gives better models, and allows two folds.
    pub fn with_small_validation_sets(self) -> Self {
        let patients = self.place_of_patient.len();
        Self { max_validation: Some(held_out_count(patients - patients / self.count)), ..self }
    }

    /// The fold that a patient is tested in.
    pub fn fold_of(&self, patient: &str) -> Option<usize> {
        self.place_of_patient.get(patient).map(|place| place % self.count)
    }

    /// The smallest number of training patients in any fold.
    pub fn training_size(&self) -> usize {
        (0..self.count).map(|fold| self.training_patients(fold, 0).len()).min().unwrap_or(0)
    }

    /// The split of each case in a fold, for [`DataSet::with_split`](crate::DataSet::with_split). A `subset` keeps only
    /// that many training patients: the seed chooses them, and each subset lies within the larger ones.
    pub fn splits(&self, fold: usize, subset: Option<usize>, seed: u32) -> Vec<Option<Split>> {
        let kept: HashSet<&str> =
            self.training_patients(fold, seed).into_iter().take(subset.unwrap_or(usize::MAX)).collect();
        let split = |case: &Case| {
            let split = self.split(case, fold);
            (split != Split::Train || kept.contains(case.patient.as_str())).then_some(split)
        };
        self.cases.iter().map(split).collect()
    }

    fn split(&self, case: &Case, fold: usize) -> Split {
        let Some(&place) = self.place_of_patient.get(case.patient.as_str()) else { return case.split };
        let place_in_fold = place / self.count;
        match (place + self.count - fold) % self.count {
            0 => Split::Test,
            1 if self.max_validation.is_none_or(|max| place_in_fold < max) => Split::Val,
            _ => Split::Train,
        }
    }

    fn training_patients(&self, fold: usize, seed: u32) -> Vec<&'a str> {
        let training = self.cases.iter().filter(|case| self.split(case, fold) == Split::Train);
        shuffled_patients(training, Seed::new(seed.into()).child(fold as u64))
    }
}

/// The patients in a random order. For ROIs it is stratified: any prefix holds the classes in about their proportion.
fn shuffled_patients<'a>(cases: impl Iterator<Item = &'a Case>, seed: Seed) -> Vec<&'a str> {
    let class_of_patient: BTreeMap<&str, _> = cases.map(|case| (case.patient.as_str(), case.class())).collect();
    let mut draws = seed.draws();
    let mut by_class = BTreeMap::<_, Vec<_>>::new();
    for (patient, class) in class_of_patient {
        by_class.entry(class).or_default().push((draws.key(), patient));
    }
    let mut ranked = Vec::new();
    for mut members in by_class.into_values() {
        members.sort();
        for (rank, &(_, patient)) in members.iter().enumerate() {
            ranked.push((rank as f64 / members.len() as f64, patient));
        }
    }
    ranked.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranked.into_iter().map(|(_, patient)| patient).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Target;

    /// Two cases for each of 20 patients, of whom four are of a rare class.
    fn cases() -> Vec<Case> {
        let case = |index: usize| Case {
            patient: format!("p{}", index % 20),
            ..Case::new(index.to_string().into(), Target::Class(u8::from(index % 20 < 4)))
        };
        (0..40).map(case).collect()
    }

    #[test]
    fn each_patient_is_tested_once_and_never_in_two_splits() {
        let cases = cases();
        let folds = Folds::new(&cases, 5).unwrap();
        assert_eq!(folds.training_size(), 12);
        let by_fold: Vec<_> = (0..5).map(|fold| folds.splits(fold, Some(12), 1)).collect();
        for index in 0..20 {
            let count = |split| by_fold.iter().filter(|splits| splits[index] == Some(split)).count();
            assert_eq!([Split::Train, Split::Val, Split::Test].map(count), [3, 1, 1]);
            assert!(by_fold.iter().all(|splits| splits[index] == splits[index + 20]));
        }
    }

    #[test]
    fn small_validation_sets_keep_the_test_sets_and_train_on_the_rest() {
        let cases = cases();
        for (count, expected) in [(2, [8, 2, 10]), (4, [13, 2, 5]), (20, [18, 1, 1])] {
            let whole = Folds::new(&cases, count).unwrap();
            let small = Folds::new(&cases, count).unwrap().with_small_validation_sets();
            for fold in 0..count {
                let splits = small.splits(fold, None, 0);
                let patients = |split| splits[..20].iter().filter(|&&own| own == Some(split)).count();
                assert_eq!([Split::Train, Split::Val, Split::Test].map(patients), expected);
                let is_tested =
                    |splits: &[Option<Split>]| Vec::from_iter(splits.iter().map(|&own| own == Some(Split::Test)));
                assert_eq!(is_tested(&splits), is_tested(&whole.splits(fold, None, 0)));
            }
        }
    }

    #[test]
    fn subsets_are_nested_and_hold_each_class() {
        let cases = cases();
        let kept = |size, seed| -> Vec<usize> {
            let splits = Folds::own_split(&cases).splits(0, Some(size), seed);
            (0..20).filter(|&index| splits[index].is_some()).collect()
        };
        for seed in 0..10 {
            let small = kept(2, seed);
            let large = kept(9, seed);
            assert!(small.len() == 2 && large.len() == 9 && small.iter().all(|patient| large.contains(patient)));
            assert!(small[0] < 4 && small[1] >= 4 && large != kept(9, seed + 1));
        }
    }
}
