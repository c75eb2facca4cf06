//! Compares the arms of a finished study.

use std::collections::BTreeMap;

use lungaug_metrics::{Estimate, PairedTest, holm, paired_t_test, t_estimate};
use serde::Serialize;

use crate::{
    Arm, ByMeasure, Cell, Contrast, Error, FORMAT, Grid, Measure, Result, RunScores, SplitScores, Study, Unit,
};

/// A corrected p below this tells two arms apart.
pub(crate) const ALPHA: f64 = 0.05;

/// All that a study has found.
#[derive(Clone, Debug, Serialize)]
pub struct Results {
    /// The version of this layout.
    pub format: u32,
    /// The study's title.
    pub title: String,
    /// The study's notes.
    pub notes: Vec<String>,
    /// Its arms. The first is the baseline.
    pub arms: Vec<Arm>,
    /// The sizes of the training set.
    pub sizes: Vec<usize>,
    /// What they count.
    pub size_unit: &'static str,
    /// How many seeds.
    pub seeds: u32,
    /// How many folds, or 0.
    pub folds: usize,
    /// The arm with the highest validation score at the largest size.
    pub best: Arm,
    /// What can be said, in sentences.
    pub conclusions: Vec<String>,
    /// The mean of the runs' [trivial](SplitScores::trivial) test scores.
    pub trivial: ByMeasure,
    /// The study's score, then the other scores, then those of each class.
    pub comparisons: Vec<Comparison>,
    /// The planned contrasts.
    pub contrasts: Vec<ContrastResult>,
}

/// Each arm at each size, by one score. Holm's correction runs over all its rows.
#[derive(Clone, Debug, Serialize)]
pub struct Comparison {
    /// The score.
    pub score: Measure,
    /// The one class that it is taken on.
    pub class: Option<String>,
    /// What is paired.
    pub unit: Unit,
    /// By size, then by arm.
    pub rows: Vec<Row>,
}

/// One arm at one size.
#[derive(Clone, Debug, Serialize)]
pub struct Row {
    /// The arm's name.
    pub arm: String,
    /// The size.
    pub size: usize,
    /// The mean validation score.
    pub validation: Option<f64>,
    /// The mean test score over the units, with its 95% interval.
    pub test: Option<Estimate>,
    /// The test score of each unit.
    pub values: BTreeMap<String, f64>,
    /// The paired difference from the baseline at the same size.
    pub versus_baseline: Option<Difference>,
}

/// A paired difference.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Difference {
    /// Its mean and its two-sided t-test.
    #[serde(flatten)]
    pub test: PairedTest,
    /// The p after Holm's correction.
    pub holm_p: Option<f64>,
    /// What that allows to be said.
    pub verdict: Verdict,
}

/// How one arm scores against another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[allow(missing_docs)]
pub enum Verdict {
    Higher,
    Lower,
    CannotTell,
}

/// A planned contrast. Holm's correction runs over all of them.
#[derive(Clone, Debug, Serialize)]
pub struct ContrastResult {
    /// What was asked.
    #[serde(flatten)]
    pub contrast: Contrast,
    /// What is paired.
    pub unit: Unit,
    /// The answer, unless the data has no such class or the study one size.
    pub difference: Option<Difference>,
}

/// What is measured, and what a pair is.
#[derive(Clone, Copy)]
struct Question<'a> {
    score: Measure,
    class: Option<&'a str>,
    unit: Unit,
}

impl<'a> Question<'a> {
    /// Of classes and of ROIs only pooled scores are kept, so those are paired by seeds.
    fn new(score: Measure, class: Option<&'a str>, unit: Unit) -> Self {
        Self { score, class, unit: if class.is_some() || score == Measure::RoiAccuracy { Unit::Seeds } else { unit } }
    }
}

/// The runs of each arm and size.
struct Runs<'a>(BTreeMap<(usize, usize), Vec<(Cell, &'a RunScores)>>);

impl Runs<'_> {
    /// Each unit's mean over the runs that score it.
    fn values(
        &self,
        arm: usize,
        size: usize,
        question: Question,
        split: fn(&RunScores) -> &SplitScores,
    ) -> BTreeMap<String, f64> {
        let mut by_unit = BTreeMap::<String, Vec<f64>>::new();
        for &(cell, run) in &self.0[&(arm, size)] {
            let (scores, seed) = (split(run), format!("seed {}", cell.seed));
            let units: Vec<_> = match question.unit {
                Unit::Seeds => scores.of(question.class).map(|scores| (&seed, scores)).into_iter().collect(),
                Unit::Patients => scores.patients.iter().collect(),
                Unit::Cases => scores.cases.iter().collect(),
            };
            for (unit, scores) in units {
                by_unit.entry(unit.clone()).or_default().extend(scores.get(&question.score));
            }
        }
        by_unit.into_iter().filter_map(|(unit, values)| Some((unit, t_estimate(&values)?.mean))).collect()
    }

    fn comparison(&self, study: &Study, grid: &Grid, question: Question) -> Comparison {
        let estimate = |values: &BTreeMap<String, f64>| t_estimate(&values.values().copied().collect::<Vec<_>>());
        let row = |size: usize, (index, arm): (usize, &Arm)| {
            let [values, baseline] = [index, 0].map(|arm| self.values(arm, size, question, |run| &run.test));
            let validation =
                estimate(&self.values(index, size, question, |run| &run.validation)).map(|found| found.mean);
            let versus_baseline = difference(&values, &baseline).filter(|_| index > 0);
            Row { arm: arm.name.clone(), size, validation, test: estimate(&values), values, versus_baseline }
        };
        let mut rows: Vec<Row> =
            grid.sizes.iter().flat_map(|&size| study.arms.iter().enumerate().map(move |arm| row(size, arm))).collect();
        correct(rows.iter_mut().filter_map(|row| row.versus_baseline.as_mut()));
        Comparison { score: question.score, class: question.class.map(String::from), unit: question.unit, rows }
    }
}

fn difference(first: &BTreeMap<String, f64>, second: &BTreeMap<String, f64>) -> Option<Difference> {
    let test = paired_t_test(first.iter().filter_map(|(unit, &value)| Some((value, *second.get(unit)?))))?;
    Some(Difference { test, holm_p: None, verdict: Verdict::CannotTell })
}

fn correct<'a>(family: impl Iterator<Item = &'a mut Difference>) {
    let (family, p_values): (Vec<_>, Vec<f64>) = family.filter_map(|found| found.test.p.map(|p| (found, p))).unzip();
    for (found, p) in family.into_iter().zip(holm(&p_values)) {
        found.holm_p = Some(p);
        if p < ALPHA {
            found.verdict = if found.test.difference.mean > 0.0 { Verdict::Higher } else { Verdict::Lower };
        }
    }
}

impl Results {
    /// `scores` are those of the grid's cells, in order.
    pub fn new(study: &Study, grid: &Grid, scores: &[RunScores]) -> Result<Self> {
        let (mut runs, mut classes) = (Runs(BTreeMap::new()), Vec::new());
        for (&cell, run) in grid.cells.iter().zip(scores) {
            runs.0.entry((cell.arm, cell.size)).or_default().push((cell, run));
            for (name, _) in &run.test.classes {
                classes.extend(Some(name.as_str()).filter(|name| !classes.contains(name)));
            }
        }
        let main = study.score.unwrap_or(scores[0].usual);

        let question = |score, class| Question::new(score, class, study.pair);
        let measures = [main].into_iter().chain(Measure::ALL.into_iter().filter(|&other| other != main));
        let by_class =
            measures.clone().flat_map(|score| classes.iter().map(move |&class| question(score, Some(class))));
        let comparisons: Vec<Comparison> = (measures.clone().map(|score| question(score, None)).chain(by_class))
            .map(|question| runs.comparison(study, grid, question))
            .filter(|comparison| comparison.rows.iter().any(|row| row.test.is_some()))
            .collect();

        let (smallest, largest) = (grid.sizes[0], grid.sizes[grid.sizes.len() - 1]);
        let answer = |contrast: &Contrast| {
            let question = Question::new(contrast.score.unwrap_or(main), contrast.class.as_deref(), study.pair);
            let values = |name: &str, size| {
                Some(runs.values(study.arms.iter().position(|arm| arm.name == name)?, size, question, |run| &run.test))
            };
            let other = match &contrast.against {
                Some(against) => values(against, largest),
                None => values(&contrast.arm, smallest).filter(|_| smallest < largest),
            };
            let difference =
                values(&contrast.arm, largest).zip(other).and_then(|(own, other)| difference(&own, &other));
            ContrastResult { contrast: contrast.clone(), unit: question.unit, difference }
        };
        let mut contrasts: Vec<_> = study.contrasts.iter().map(answer).collect();
        correct(contrasts.iter_mut().filter_map(|contrast| contrast.difference.as_mut()));

        let at_largest = comparisons.first().filter(|first| first.score == main && first.class.is_none());
        let at_largest = at_largest.into_iter().flat_map(|first| &first.rows).filter(|row| row.size == largest);
        // Of equal arms, the earliest.
        let ranked = study.arms.iter().zip(at_largest).filter_map(|(arm, row)| Some((arm, row.validation?)));
        let (best, _) = ranked.min_by(|a, b| b.1.total_cmp(&a.1)).ok_or_else(|| {
            Error::Design(format!("the validation and test cases give no {}; choose another with --score", main.name()))
        })?;
        let trivial = |measure| {
            let values: Vec<f64> = scores.iter().filter_map(|run| run.test.trivial.get(&measure).copied()).collect();
            Some((measure, t_estimate(&values)?.mean))
        };
        let Study { title, notes, arms, seeds, folds, .. } = study.clone();
        let mut results = Self {
            format: FORMAT,
            title,
            notes,
            arms,
            sizes: grid.sizes.clone(),
            size_unit: grid.size_unit,
            seeds,
            folds,
            best: best.clone(),
            conclusions: Vec::new(),
            trivial: Measure::ALL.into_iter().filter_map(trivial).collect(),
            comparisons,
            contrasts,
        };
        results.conclusions = results.conclude(scores.iter().filter(|run| run.test.collapsed).count());
        Ok(results)
    }
}
