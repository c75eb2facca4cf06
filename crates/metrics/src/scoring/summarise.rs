use lungaug_core::Class;
use std::collections::{BTreeSet, HashMap};

use super::group::Group;
use super::{CellClass, CellScores, ClassResult, Measured, Scores, ScoringRules};
use crate::bootstrap::Resamples;
use crate::tally::{Counts, Tally};
use crate::{Bootstrap, ClassScores, Confusion, Estimate};

impl ScoringRules {
    /// The scores of cases that this scheme measured.
    pub fn summarise(&self, measured: &[Measured], bootstrap: Bootstrap) -> Scores {
        let (classes, class_of) = self.classes_of(measured);
        let with_distances = || measured.iter().filter(|case| !case.hd95.is_empty());
        let in_millimetres = with_distances().any(|case| case.has_spacing);
        let group = |case: &Measured| {
            let tally = |pairs| Tally::of(pairs, classes.len(), &class_of);
            let hd95 = |class: &Class| case.hd95.iter().find(|found| found.0 == class.label).map(|found| found.1);
            let hd95 = classes.iter().map(|class| hd95(class).filter(|_| case.has_spacing == in_millimetres));
            Group::new(tally(&case.pixels), tally(case.cells.as_deref().unwrap_or_default()), hd95.collect())
        };
        let cases: Vec<Group> = measured.iter().map(group).collect();
        let (names, patients): (Vec<&str>, Vec<Group>) = by_patient(measured, &cases)
            .into_iter()
            .map(|(name, cases)| (name, Group::of_cases(&cases, classes.len())))
            .unzip();
        let cohort = Cohort {
            all: Group::of_patients(&patients.iter().collect::<Vec<_>>(), classes.len()),
            resamples: bootstrap.resample(&patients, |drawn| Group::of_patients(drawn, classes.len())),
            patients: &patients,
            cases: &cases,
        };

        let (mut confusion, index) = (Confusion::new(classes.len()), |label: u8| class_of[usize::from(label)]);
        for pair in measured.iter().flat_map(|case| &case.pixels) {
            confusion.count(index(pair.truth), index(pair.predicted), pair.count);
        }
        let left_out: BTreeSet<u8> = measured.iter().flat_map(|case| case.left_out.iter().copied()).collect();
        let (pixels, mean_recall) = (&cohort.all.pixels, |tally: &Tally| tally.mean(|scores| scores.recall));
        let interval = |score: fn(&Tally) -> Option<f64>| cohort.resamples.interval(|group| score(&group.pixels));
        let of_case = |(case, group): (&Measured, &Group)| group.breakdown(&case.patient, Some(&case.name), &classes);
        Scores {
            cases: cases.len(),
            inside_lung: self.inside_lung,
            left_out_labels: left_out.into_iter().collect(),
            accuracy: pixels.accuracy(),
            accuracy_interval: interval(Tally::accuracy),
            majority_accuracy: pixels.majority_accuracy(),
            mean_recall: mean_recall(pixels),
            mean_recall_interval: interval(mean_recall),
            kappa: pixels.kappa(),
            kappa_interval: interval(Tally::kappa),
            classes: classes.iter().enumerate().map(|(index, class)| cohort.class(index, class)).collect(),
            confusion: confusion.rows().map(<[u64]>::to_vec).collect(),
            hd95_unit: with_distances().next().map(|_| if in_millimetres { "mm" } else { "px" }),
            cases_without_spacing: with_distances().filter(|case| case.has_spacing != in_millimetres).count(),
            cells: measured.iter().any(|case| case.cells.is_some()).then(|| cohort.cells(&classes)),
            bootstrap,
            by_patient: names
                .iter()
                .zip(&patients)
                .map(|(name, group)| group.breakdown(name, None, &classes))
                .collect(),
            by_case: measured.iter().zip(&cases).map(of_case).collect(),
            collapsed_to: pixels.collapsed_to().map(|class| classes[class].label),
        }
    }

    /// The known classes and one for each other label that occurs, and the index of each label's class.
    fn classes_of(&self, measured: &[Measured]) -> (Vec<Class>, [u8; 256]) {
        let pairs = measured.iter().flat_map(|case| case.pixels.iter().chain(case.cells.iter().flatten()));
        let mut others: BTreeSet<u8> = pairs.flat_map(|pair| [pair.truth, pair.predicted]).collect();
        others.retain(|label| !self.classes.iter().any(|class| class.members.contains(label)));
        let other = |label: u8| {
            let name = self.names.get(&label).cloned().unwrap_or_else(|| format!("label {label}"));
            Class { label, name, role: None, members: vec![label] }
        };
        let classes: Vec<_> = self.classes.iter().cloned().chain(others.into_iter().map(other)).collect();
        let mut class_of = [0; 256];
        for (index, class) in (0..=u8::MAX).zip(&classes) {
            class.members.iter().for_each(|&label| class_of[usize::from(label)] = index);
        }
        (classes, class_of)
    }
}

fn by_patient<'a>(measured: &'a [Measured], cases: &'a [Group]) -> Vec<(&'a str, Vec<&'a Group>)> {
    let (mut patients, mut numbers) = (Vec::new(), HashMap::new());
    for (case, group) in measured.iter().zip(cases) {
        let number = *numbers.entry(case.patient.to_lowercase()).or_insert_with(|| {
            patients.push((case.patient.as_str(), Vec::new()));
            patients.len() - 1
        });
        patients[number].1.push(group);
    }
    patients
}

struct Cohort<'a> {
    all: Group,
    resamples: Resamples<Group>,
    patients: &'a [Group],
    cases: &'a [Group],
}

impl Cohort<'_> {
    /// Of a class that one patient alone has, resampling would show no spread at all, so it gets no interval.
    fn estimate(&self, score: impl Fn(&Group) -> Option<f64>) -> Option<Estimate> {
        let count = self.patients.iter().filter_map(&score).count();
        Some(Estimate {
            mean: score(&self.all)?,
            interval: self.resamples.interval(score).filter(|_| count > 1),
            count,
        })
    }

    fn interval(&self, score: impl Fn(&Group) -> Option<f64>) -> Option<[f64; 2]> {
        self.estimate(score)?.interval
    }

    fn class(&self, index: usize, class: &Class) -> ClassResult {
        let counts = |group: &Group| group.pixels.0[index];
        let cases_where = |test: fn(Counts) -> bool| self.cases.iter().filter(|case| test(counts(case))).count();
        let scores = counts(&self.all).scores();
        ClassResult {
            label: class.label,
            name: class.name.clone(),
            scores,
            f1_interval: self.interval(|group| counts(group).dice()),
            accuracy: scores.recall,
            accuracy_interval: self.interval(|group| counts(group).scores().recall),
            dice: self.estimate(|group| group.dice[index]),
            hd95: self.estimate(|group| group.hd95[index]),
            missed: cases_where(|counts| counts.truth > 0 && counts.predicted == 0),
            false_alarms: cases_where(|counts| counts.truth == 0 && counts.predicted > 0),
        }
    }

    fn cells(&self, classes: &[Class]) -> CellScores {
        let cells = &self.all.cells;
        let class = |(index, class): (usize, &Class)| {
            let ClassScores { f1, precision, recall, pixels } = cells.0[index].scores();
            let f1_interval = self.interval(|group| group.cells.0[index].dice());
            CellClass { label: class.label, f1, f1_interval, precision, recall, cells: pixels }
        };
        CellScores {
            accuracy: cells.accuracy(),
            majority_accuracy: cells.majority_accuracy(),
            kappa: cells.kappa(),
            classes: classes.iter().enumerate().map(class).collect(),
        }
    }
}
