//! Computes a study's results from the scores of its runs: means, paired t-tests and Holm's correction.

use std::collections::BTreeMap;

use lungaug_metrics::{Estimate, holm, paired_t_test, t_estimate};

use super::{
    ArmResult, ClaimStatus, Comparison, ContrastResult, Difference, PatientResult, Robustness, SIGNIFICANCE_LEVEL,
    StudyResults, Verdict,
};
use crate::{
    Arm, ByMetric, Contrast, Error, FORMAT, Metric, PairingUnit, Perturbation, Result, RunGrid, RunScores, RunSpec,
    Selection, SplitScores, Study,
};

/// A score for each seed, patient or case, under its name.
pub(crate) type ScoreByUnit = BTreeMap<String, f64>;

impl StudyResults {
    /// Compares the arms of a finished study. `scores` has one entry for each run of `grid`, in the same order.
    pub fn new(study: &Study, grid: &RunGrid, scores: &[RunScores]) -> Result<Self> {
        let analysis = Analysis::new(study, grid, scores);
        let classes = scores.iter().flat_map(|run| &run.test.classes);
        let comparisons = analysis.comparisons(&distinct_names(classes.map(|(name, _)| name)));
        let is_applied = |perturbation: &Perturbation| {
            let mut runs = grid.runs.iter().zip(scores).filter(|(spec, _)| spec.size == analysis.largest_size());
            runs.all(|(_, run)| run.test.perturbed(Some(&perturbation.key())).is_some())
        };
        let (applied, skipped): (Vec<_>, Vec<_>) = study.perturbations()?.into_iter().partition(is_applied);
        let under = analysis.robustness(applied);
        let best = analysis.best_arm(&comparisons, &under).ok_or_else(|| {
            let metric = analysis.primary.name();
            Error::Design(format!("{metric} is undefined on the validation or test cases; choose another score"))
        })?;

        let mut results = Self {
            format: FORMAT,
            title: study.title.clone(),
            notes: study.notes.clone(),
            arms: study.arms.clone(),
            sizes: grid.sizes.clone(),
            size_unit: grid.size_unit,
            seeds: study.seeds,
            folds: study.folds,
            best: best.clone(),
            select: if under.is_empty() { Selection::Clean } else { study.select },
            conclusions: Vec::new(),
            trivial: mean_trivial_scores(scores),
            comparisons,
            contrasts: analysis.contrasts(),
            patients: analysis.patients(),
            under,
            agreement: analysis.agreement(),
            trained_with: runs_by_hardware(scores),
            caveats: Vec::new(),
        };
        if scores.iter().any(|run| run.format == 1) {
            let caveat = "Mean recall includes any background here, as in the release that began the study.";
            results.caveats.push(caveat.into());
        }
        if !skipped.is_empty() {
            let names: Vec<String> = skipped.iter().map(Perturbation::name).collect();
            let names = names.join(", ");
            results.caveats.push(format!(
                "These perturbations are left out, since some scans lack the HU, spacing or slices that they need: {names}."
            ));
        }
        let collapsed_runs = scores.iter().filter(|run| run.test.collapsed).count();
        results.conclusions = results.conclude(collapsed_runs);
        Ok(results)
    }
}

/// The distinct names among `all`, in the order of their first appearance.
pub(super) fn distinct_names<'a>(all: impl Iterator<Item = &'a String>) -> Vec<&'a str> {
    let mut names = Vec::new();
    for name in all {
        if !names.contains(&name.as_str()) {
            names.push(name.as_str());
        }
    }
    names
}

fn runs_by_hardware(scores: &[RunScores]) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for description in scores.iter().filter_map(|run| run.trained_with.clone()) {
        *counts.entry(description).or_default() += 1;
    }
    counts
}

fn mean_trivial_scores(scores: &[RunScores]) -> ByMetric {
    let mean = |metric| {
        let values: Vec<f64> = scores.iter().filter_map(|run| run.test.trivial.get(&metric).copied()).collect();
        Some((metric, t_estimate(&values)?.mean))
    };
    Metric::ALL.into_iter().filter_map(mean).collect()
}

/// What a comparison measures, and the unit of its paired tests.
#[derive(Clone, Copy)]
pub(crate) struct Outcome<'a> {
    pub metric: Metric,
    pub class: Option<&'a str>,
    /// The key of the perturbation that it is measured under.
    pub under: Option<&'a str>,
    pub unit: PairingUnit,
}

/// A study with the scores of its runs.
pub(crate) struct Analysis<'a> {
    pub study: &'a Study,
    /// The training set sizes, in ascending order.
    sizes: &'a [usize],
    pub primary: Metric,
    /// The runs of each arm index and size.
    pub runs: BTreeMap<(usize, usize), Vec<(RunSpec, &'a RunScores)>>,
}

impl<'a> Analysis<'a> {
    /// `scores` are those of the first runs of `grid`, and of at least one whole seed.
    pub fn new(study: &'a Study, grid: &'a RunGrid, scores: &'a [RunScores]) -> Self {
        let primary = study.score.unwrap_or(scores[0].usual);
        let mut runs = BTreeMap::<_, Vec<_>>::new();
        for (&cell, run) in grid.runs.iter().zip(scores) {
            runs.entry((cell.arm, cell.size)).or_default().push((cell, run));
        }
        Self { study, sizes: &grid.sizes, primary, runs }
    }

    pub fn largest_size(&self) -> usize {
        self.sizes[self.sizes.len() - 1]
    }

    pub fn outcome<'c>(&self, metric: Metric, class: Option<&'c str>) -> Outcome<'c> {
        // Scores of a class and of ROIs are not kept by patient or case, so they can only be paired by seed.
        let is_pooled = class.is_some() || metric == Metric::RoiAccuracy;
        Outcome { metric, class, under: None, unit: if is_pooled { PairingUnit::Seeds } else { self.study.pair } }
    }

    /// Each unit's mean score, over the runs of one arm and size that score it.
    fn scores(&self, arm: usize, size: usize, outcome: Outcome, split: fn(&RunScores) -> &SplitScores) -> ScoreByUnit {
        let mut by_unit = BTreeMap::<String, Vec<f64>>::new();
        for &(cell, run) in &self.runs[&(arm, size)] {
            let Some(scores) = split(run).perturbed(outcome.under) else { continue };
            let seed_name = format!("seed {}", cell.seed);
            let units: Vec<_> = match outcome.unit {
                PairingUnit::Seeds => {
                    scores.pooled(outcome.class).map(|scores| (&seed_name, scores)).into_iter().collect()
                }
                PairingUnit::Patients => scores.patients.iter().collect(),
                PairingUnit::Cases => scores.cases.iter().collect(),
            };
            for (unit, scores) in units {
                by_unit.entry(unit.clone()).or_default().extend(scores.get(&outcome.metric));
            }
        }
        means(by_unit)
    }

    pub fn test_scores(&self, arm: usize, size: usize, outcome: Outcome) -> ScoreByUnit {
        self.scores(arm, size, outcome, |run| &run.test)
    }

    /// The comparisons that have a test score: by each metric with the primary one first, then the same for each class.
    fn comparisons(&self, classes: &[&str]) -> Vec<Comparison> {
        let mut measures = vec![self.primary];
        measures.extend(Metric::ALL.into_iter().filter(|&metric| metric != self.primary));
        let mut outcomes: Vec<Outcome> = measures.iter().map(|&metric| self.outcome(metric, None)).collect();
        for &metric in &measures {
            outcomes.extend(classes.iter().map(|&class| self.outcome(metric, Some(class))));
        }
        let comparisons = outcomes.into_iter().map(|outcome| self.comparison(outcome));
        comparisons.filter(|comparison| comparison.rows.iter().any(|row| row.test.is_some())).collect()
    }

    fn comparison(&self, outcome: Outcome) -> Comparison {
        let mut rows: Vec<ArmResult> = self.sizes.iter().flat_map(|&size| self.arm_results(size, outcome)).collect();
        apply_holm_correction(rows.iter_mut().filter_map(|row| row.versus_baseline.as_mut()));
        Comparison { score: outcome.metric, class: outcome.class.map(String::from), unit: outcome.unit, rows }
    }

    /// Each arm at one size. The differences have no verdict yet.
    pub fn arm_results(&self, size: usize, outcome: Outcome) -> Vec<ArmResult> {
        let baseline = self.test_scores(0, size, outcome);
        let result = |(index, arm): (usize, &Arm)| {
            let test = self.test_scores(index, size, outcome);
            let validation = self.scores(index, size, outcome, |run| &run.validation);
            ArmResult {
                arm: arm.name.clone(),
                size,
                validation: estimate(&validation).map(|estimate| estimate.mean),
                test: estimate(&test),
                versus_baseline: if index == 0 { None } else { paired_difference(&test, &baseline) },
                values: test,
            }
        };
        self.study.arms.iter().enumerate().map(result).collect()
    }

    /// The test patients who have a score in the primary metric, in the order of their ids.
    fn patients(&self) -> Vec<PatientResult> {
        let size = self.largest_size();
        let outcome = Outcome { unit: PairingUnit::Patients, ..self.outcome(self.primary, None) };
        let by_arm: Vec<ScoreByUnit> =
            (0..self.study.arms.len()).map(|arm| self.test_scores(arm, size, outcome)).collect();
        let mut fold_of_patient = BTreeMap::new();
        for (spec, run) in &self.runs[&(0, size)] {
            fold_of_patient.extend(run.test.patients.keys().map(|patient| (patient, spec.fold)));
        }
        let result = |(patient, fold): (&String, usize)| PatientResult {
            patient: patient.clone(),
            fold: self.study.folds.map(|_| fold),
            scores: by_arm.iter().map(|scores| scores.get(patient).copied()).collect(),
        };
        fold_of_patient.into_iter().map(result).filter(|result| result.scores.iter().any(Option::is_some)).collect()
    }

    fn contrasts(&self) -> Vec<ContrastResult> {
        let mut results = Vec::new();
        for contrast in &self.study.contrasts {
            let outcome = self.outcome(contrast.score.unwrap_or(self.primary), contrast.class.as_deref());
            let key = contrast.perturbation_key();
            let difference = self.contrast_difference(contrast, Outcome { under: key.as_deref(), ..outcome });
            let interval = difference.and_then(|difference| difference.test.difference.interval);
            let status = contrast.claimed_range().map(|claimed| ClaimStatus::of(interval, claimed));
            results.push(ContrastResult { contrast: contrast.clone(), unit: outcome.unit, difference, status });
        }
        apply_holm_correction(results.iter_mut().filter_map(|result| result.difference.as_mut()));
        results
    }

    /// The contrast's arm at the largest size, minus the other arm, or else minus itself at the smallest size.
    fn contrast_difference(&self, contrast: &Contrast, outcome: Outcome) -> Option<Difference> {
        let index_of = |name: &str| self.study.arms.iter().position(|arm| arm.name == name);
        let arm = index_of(&contrast.arm)?;
        let reference = match &contrast.against {
            Some(other) => self.test_scores(index_of(other)?, self.largest_size(), outcome),
            None if self.sizes.len() > 1 => self.test_scores(arm, self.sizes[0], outcome),
            None => return None,
        };
        paired_difference(&self.test_scores(arm, self.largest_size(), outcome), &reference)
    }

    /// The arm with the highest validation score in the primary metric, at the largest size. The first wins a tie.
    fn best_arm(&self, comparisons: &[Comparison], under: &[Robustness]) -> Option<&'a Arm> {
        let primary = comparisons.first().filter(|first| first.score == self.primary && first.class.is_none())?;
        let rows = primary.rows.iter().filter(|row| row.size == self.largest_size());
        let considered = if self.study.select == Selection::Worst { under } else { &[] };
        let scored = self.study.arms.iter().zip(rows).enumerate().filter_map(|(index, (arm, row))| {
            let perturbed = considered.iter().filter_map(|entry| entry.rows[index].result.validation);
            Some((arm, perturbed.fold(row.validation?, f64::min)))
        });
        // `max_by` would return the last of equal arms.
        scored.min_by(|(_, a), (_, b)| b.total_cmp(a)).map(|(arm, _)| arm)
    }
}

/// The mean of each unit that has any values.
pub(super) fn means(by_unit: BTreeMap<String, Vec<f64>>) -> ScoreByUnit {
    by_unit.into_iter().filter_map(|(unit, values)| Some((unit, t_estimate(&values)?.mean))).collect()
}

pub(super) fn estimate(scores: &ScoreByUnit) -> Option<Estimate> {
    let values: Vec<f64> = scores.values().copied().collect();
    t_estimate(&values)
}

/// The difference over the units that both have. It has no verdict until [`apply_holm_correction`] gives it one.
pub(super) fn paired_difference(first: &ScoreByUnit, second: &ScoreByUnit) -> Option<Difference> {
    let pairs = first.iter().filter_map(|(unit, &score)| Some((score, *second.get(unit)?)));
    Some(Difference { test: paired_t_test(pairs)?, holm_p: None, verdict: Verdict::CannotTell })
}

/// Sets the adjusted p-value and the verdict of each test in a family.
pub(super) fn apply_holm_correction<'a>(family: impl Iterator<Item = &'a mut Difference>) {
    let tested: Vec<&mut Difference> = family.filter(|difference| difference.test.p.is_some()).collect();
    let p_values: Vec<f64> = tested.iter().filter_map(|difference| difference.test.p).collect();
    for (difference, adjusted_p) in tested.into_iter().zip(holm(&p_values)) {
        difference.holm_p = Some(adjusted_p);
        if adjusted_p < SIGNIFICANCE_LEVEL {
            difference.verdict = if difference.test.difference.mean > 0.0 { Verdict::Higher } else { Verdict::Lower };
        }
    }
}
