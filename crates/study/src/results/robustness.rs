//! How the arms hold up on other scanners: under perturbations, and on pairs of real reconstructions.

use std::collections::BTreeMap;

use super::analysis::{
    Analysis, Outcome, ScoreByUnit, apply_holm_correction, distinct_names, estimate, means, paired_difference,
};
use super::{AgreementResult, ArmResult, PerturbedResult, Robustness};
use crate::{AgreementScores, Perturbation, RunScores};

impl Analysis<'_> {
    /// The arms without a perturbation and then under each, unless there is none.
    pub(super) fn robustness(&self, perturbations: Vec<Perturbation>) -> Vec<Robustness> {
        if perturbations.is_empty() {
            return Vec::new();
        }
        let mut all = vec![self.under(None)];
        all.extend(perturbations.into_iter().map(|perturbation| self.under(Some(perturbation))));
        let rows = all.iter_mut().flat_map(|entry| &mut entry.rows);
        apply_holm_correction(rows.filter_map(|row| row.result.versus_baseline.as_mut()));
        all
    }

    fn under(&self, perturbation: Option<Perturbation>) -> Robustness {
        let size = self.largest_size();
        let clean = self.outcome(self.primary, None);
        let key = perturbation.as_ref().map(Perturbation::key);
        let under = key.as_deref();
        let row = |(arm, result): (usize, ArmResult)| {
            let change = under.and_then(|_| paired_difference(&result.values, &self.test_scores(arm, size, clean)));
            let volumes = self.by_seed(arm, |run| run.test.perturbed(under)?.volume_percent);
            PerturbedResult {
                result,
                change: change.map(|change| change.test.difference),
                volume_percent: estimate(&volumes),
            }
        };
        let rows = self.arm_results(size, Outcome { under, ..clean }).into_iter().enumerate().map(row).collect();
        Robustness { perturbation, rows }
    }

    pub(super) fn agreement(&self) -> Vec<AgreementResult> {
        if self.study.reconstructions.is_empty() {
            return Vec::new();
        }
        let classes = self.runs.values().flatten().flat_map(|(_, run)| agreement_of(run));
        let names = distinct_names(classes.map(|class| &class.name));
        let mut rows: Vec<_> = names.into_iter().flat_map(|name| self.agreement_in(name)).collect();
        apply_holm_correction(rows.iter_mut().filter_map(|row| row.versus_baseline.as_mut()));
        rows
    }

    fn agreement_in(&self, class: &str) -> Vec<AgreementResult> {
        let figure = |arm: usize, value: fn(&AgreementScores) -> f64| {
            self.by_seed(arm, |run| agreement_of(run).iter().find(|found| found.name == class).map(value))
        };
        let baseline = figure(0, |class| class.dice);
        let row = |arm: usize| {
            let dice = figure(arm, |class| class.dice);
            AgreementResult {
                class: class.into(),
                arm: self.study.arms[arm].name.clone(),
                dice: estimate(&dice),
                absolute_volume_difference_percent: estimate(&figure(arm, |class| {
                    class.absolute_volume_difference_percent
                })),
                versus_baseline: if arm == 0 { None } else { paired_difference(&dice, &baseline) },
            }
        };
        (0..self.study.arms.len()).map(row).collect()
    }

    /// A figure of an arm's runs at the largest size, as the mean over each seed's folds.
    fn by_seed(&self, arm: usize, figure: impl Fn(&RunScores) -> Option<f64>) -> ScoreByUnit {
        let mut by_seed = BTreeMap::<String, Vec<f64>>::new();
        for (spec, run) in &self.runs[&(arm, self.largest_size())] {
            by_seed.entry(spec.seed.to_string()).or_default().extend(figure(run));
        }
        means(by_seed)
    }
}

fn agreement_of(run: &RunScores) -> &[AgreementScores] {
    run.agreement.as_ref().map_or(&[], |agreement| &agreement.classes)
}
