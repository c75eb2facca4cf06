//! Combines measured cases into the scores of a data set, with bootstrap intervals over patients.

use std::collections::{BTreeSet, HashMap};

use lungaug_core::Class;

use super::group::{Findings, Group};
use super::measure::{Measured, tally};
use super::results::{Breakdown, CellClass, CellScores, ClassResult, Scores};
use super::rules::{LABEL_COUNT, ScoringRules};
use crate::bootstrap::Resamples;
use crate::tally::Tally;
use crate::{Bootstrap, ClassScores, Confusion, Estimate, LesionCounts, VolumeAgreement, Volumes};

impl ScoringRules {
    /// The scores of cases that were measured with these rules.
    pub fn summarise(&self, measured: &[Measured], bootstrap: Bootstrap) -> Scores {
        let table = ClassTable::new(self, measured);
        let classes = &table.classes;
        // Millimetres and pixels cannot be averaged. If any HD95 is in millimetres, those in pixels are dropped.
        let with_hd95: Vec<&Measured> = measured.iter().filter(|case| !case.hd95.is_empty()).collect();
        let in_millimetres = with_hd95.iter().any(|case| case.has_spacing);
        let hd95_unit = if in_millimetres { "mm" } else { "px" };
        let cohort = Cohort::new(measured, &table, in_millimetres, bootstrap);

        let pixels = &cohort.all.pixels;
        let interval = |score: &dyn Fn(&Tally) -> Option<f64>| cohort.resamples.interval(|group| score(&group.pixels));
        let left_out: BTreeSet<u8> = measured.iter().flat_map(|case| case.left_out.iter().copied()).collect();
        let patients = cohort.cases_of_patients.iter().zip(&cohort.patients);
        let by_patient: Vec<Breakdown> = patients.map(|(cases, group)| table.breakdown(group, cases, None)).collect();
        let cases = measured.iter().zip(&cohort.cases);
        let class_result = |(index, class)| cohort.class_result(index, class, &table, &by_patient);
        let lacks_volumes = |cases: &&Vec<&Measured>| cases.iter().any(|case| case.volumes.is_none());
        Scores {
            cases: measured.len(),
            inside_lung: self.inside_lung,
            left_out_labels: left_out.into_iter().collect(),
            mean_dice: cohort.estimate(|group| group.mean_dice),
            accuracy: pixels.accuracy(),
            accuracy_interval: interval(&Tally::accuracy),
            majority_accuracy: pixels.majority_accuracy(),
            mean_recall: pixels.mean_recall(&table.not_background),
            mean_recall_interval: interval(&|pixels| pixels.mean_recall(&table.not_background)),
            kappa: pixels.kappa(),
            kappa_interval: interval(&Tally::kappa),
            classes: classes.iter().enumerate().map(class_result).collect(),
            confusion: table.confusion(measured).rows().map(<[u64]>::to_vec).collect(),
            hd95_unit: (!with_hd95.is_empty()).then_some(hd95_unit),
            cases_without_spacing: with_hd95.iter().filter(|case| case.has_spacing != in_millimetres).count(),
            patients_without_volumes: cohort.cases_of_patients.iter().filter(lacks_volumes).count(),
            volumes_are_estimates: measured.iter().any(|case| case.is_volume_estimate),
            cells: measured.iter().any(|case| case.cells.is_some()).then(|| cohort.cell_scores(classes)),
            bootstrap,
            by_patient,
            by_case: cases.map(|(case, group)| table.breakdown(group, &[case], Some(&case.name))).collect(),
            collapsed_to: pixels.collapsed_to().map(|class| classes[class].label),
        }
    }
}

/// The classes that get scores: the known ones, then one for each other label that occurs.
struct ClassTable {
    classes: Vec<Class>,
    /// For each label, the index of its class.
    indices: [u8; LABEL_COUNT],
    /// The indices of the classes that enter a mean Dice, and whose lesions are counted.
    foreground: Vec<usize>,
    /// The indices of the classes that enter the mean recall, and whose volumes are given.
    not_background: Vec<usize>,
}

impl ClassTable {
    fn new(rules: &ScoringRules, measured: &[Measured]) -> Self {
        let pairs = measured.iter().flat_map(|case| case.pixels.iter().chain(case.cells.iter().flatten()));
        let occurring: BTreeSet<u8> = pairs.flat_map(|pair| [pair.truth, pair.predicted]).collect();
        let foreground_labels = rules.foreground(occurring.iter().copied());
        let classes = rules.classes_with(occurring);
        let mut indices = [0; LABEL_COUNT];
        for (index, class) in (0..=u8::MAX).zip(&classes) {
            for &label in &class.members {
                indices[usize::from(label)] = index;
            }
        }
        let foreground =
            (0..classes.len()).filter(|&index| foreground_labels.contains(&classes[index].label)).collect();
        let not_background = (0..classes.len()).filter(|&index| !rules.is_background(&classes[index])).collect();
        Self { classes, indices, foreground, not_background }
    }

    /// The scores of the case with this `name`, or else of the patient of all `cases`. `group` holds their counts.
    fn breakdown(&self, group: &Group, cases: &[&Measured], name: Option<&str>) -> Breakdown {
        let findings = |(index, class): (usize, &Class)| {
            let volumes_in =
                |case: &&Measured| Some(case.volumes.as_ref()?.get(&class.label).copied().unwrap_or_default());
            let lesions_in =
                |case: &&Measured| Some(case.lesions.as_ref()?.get(&class.label).copied().unwrap_or_default());
            // One case of unknown volume leaves the sum unknown.
            let volumes: Option<Volumes> = cases.iter().map(volumes_in).sum();
            Findings {
                volumes: volumes.filter(|_| self.not_background.contains(&index)),
                lesions: total(cases.iter().map(lesions_in)).filter(|_| self.foreground.contains(&index)),
            }
        };
        let findings: Vec<Findings> = self.classes.iter().enumerate().map(findings).collect();
        group.breakdown(&cases[0].patient, name, &self.classes, &findings)
    }

    fn confusion(&self, measured: &[Measured]) -> Confusion {
        let index_of = |label: u8| self.indices[usize::from(label)];
        let mut confusion = Confusion::new(self.classes.len());
        for pair in measured.iter().flat_map(|case| &case.pixels) {
            confusion.add_pixels(index_of(pair.truth), index_of(pair.predicted), pair.count);
        }
        confusion
    }

    /// A case's counts by class. Its HD95 is kept only if it is in the data set's unit.
    fn group(&self, case: &Measured, in_millimetres: bool) -> Group {
        let pixels = tally(&case.pixels, self.classes.len(), &self.indices);
        let cells = tally(case.cells.as_deref().unwrap_or_default(), self.classes.len(), &self.indices);
        let has_same_unit = case.has_spacing == in_millimetres;
        let hd95 = |class: &Class| case.hd95.get(&class.label).copied().filter(|_| has_same_unit);
        Group::new(pixels, cells, self.classes.iter().map(hd95).collect(), &self.foreground)
    }
}

/// The sum of the lesions that were counted, if any were.
fn total(counts: impl Iterator<Item = Option<LesionCounts>>) -> Option<LesionCounts> {
    let mut counted = counts.flatten().peekable();
    counted.peek().is_some().then(|| counted.sum())
}

/// The counts at each level of aggregation.
struct Cohort<'a> {
    cases: Vec<Group>,
    /// In the order of their first cases.
    patients: Vec<Group>,
    cases_of_patients: Vec<Vec<&'a Measured>>,
    /// All patients together.
    all: Group,
    /// All patients together, in each bootstrap resample.
    resamples: Resamples<Group>,
}

impl<'a> Cohort<'a> {
    fn new(measured: &'a [Measured], table: &ClassTable, in_millimetres: bool, bootstrap: Bootstrap) -> Self {
        let class_count = table.classes.len();
        let cases: Vec<Group> = measured.iter().map(|case| table.group(case, in_millimetres)).collect();

        let mut cases_of_patients: Vec<Vec<&Measured>> = Vec::new();
        let mut groups_of_patients: Vec<Vec<&Group>> = Vec::new();
        let mut patient_indices = HashMap::new();
        for (case, group) in measured.iter().zip(&cases) {
            let index = *patient_indices.entry(case.patient.as_str()).or_insert(cases_of_patients.len());
            if index == cases_of_patients.len() {
                cases_of_patients.push(Vec::new());
                groups_of_patients.push(Vec::new());
            }
            cases_of_patients[index].push(case);
            groups_of_patients[index].push(group);
        }
        let patient = |groups: &Vec<&Group>| Group::of_cases(groups, class_count, &table.foreground);
        let patients: Vec<Group> = groups_of_patients.iter().map(patient).collect();

        let all = Group::of_patients(&patients.iter().collect::<Vec<_>>(), class_count);
        let resamples = bootstrap.resample(&patients, |drawn| Group::of_patients(drawn, class_count));
        Self { cases, patients, cases_of_patients, all, resamples }
    }

    /// A score of all patients. If only one patient has it, resampling shows no variance, so it gets no interval.
    fn estimate(&self, score: impl Fn(&Group) -> Option<f64>) -> Option<Estimate> {
        let mean = score(&self.all)?;
        let count = self.patients.iter().filter_map(&score).count();
        let interval = self.resamples.interval(score).filter(|_| count > 1);
        Some(Estimate { mean, interval, count })
    }

    fn interval(&self, score: impl Fn(&Group) -> Option<f64>) -> Option<[f64; 2]> {
        self.estimate(score)?.interval
    }

    fn class_result(&self, index: usize, class: &Class, table: &ClassTable, by_patient: &[Breakdown]) -> ClassResult {
        let counts = |group: &Group| group.pixels.classes[index];
        let by_case = || self.cases.iter().map(counts);
        let scores = counts(&self.all).scores();
        ClassResult {
            label: class.label,
            name: class.name.clone(),
            background: !table.not_background.contains(&index),
            scores,
            f1_interval: self.interval(|group| counts(group).dice()),
            accuracy: scores.recall,
            accuracy_interval: self.interval(|group| counts(group).scores().recall),
            dice: self.estimate(|group| group.dice[index]),
            hd95: self.estimate(|group| group.hd95[index]),
            missed: by_case().filter(|case| case.truth > 0 && case.predicted == 0).count(),
            false_alarms: by_case().filter(|case| case.truth == 0 && case.predicted > 0).count(),
            volume: VolumeAgreement::of(by_patient.iter().filter_map(|patient| patient.classes[index].volumes())),
            lesions: total(by_patient.iter().map(|patient| patient.classes[index].lesions)),
        }
    }

    fn cell_scores(&self, classes: &[Class]) -> CellScores {
        let cells = &self.all.cells;
        let cell_class = |(index, class): (usize, &Class)| {
            let ClassScores { f1, precision, recall, pixels } = cells.classes[index].scores();
            let f1_interval = self.interval(|group| group.cells.classes[index].dice());
            CellClass { label: class.label, f1, f1_interval, precision, recall, cells: pixels }
        };
        CellScores {
            accuracy: cells.accuracy(),
            majority_accuracy: cells.majority_accuracy(),
            kappa: cells.kappa(),
            classes: classes.iter().enumerate().map(cell_class).collect(),
        }
    }
}
