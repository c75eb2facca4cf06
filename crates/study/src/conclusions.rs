//! A study's findings and its statistical methods, as sentences.

use lungaug_core::counted;

use crate::results::SIGNIFICANCE_LEVEL;
use crate::{Arm, Metric, PairingUnit, Selection, StudyResults, Verdict};

impl StudyResults {
    /// The findings in the primary metric. The last sentence names the best arm.
    pub(crate) fn conclude(&self, collapsed_runs: usize) -> Vec<String> {
        let primary = &self.comparisons[0];
        let mut sentences: Vec<String> = self.sizes.iter().rev().map(|&size| self.finding_at(size)).collect();
        sentences.extend(self.perturbation_findings());
        if primary.rows.iter().all(|row| row.values.len() < 2) {
            let unit = primary.unit.word();
            sentences.push(format!("Confidence intervals and tests need at least two {unit}; use more {unit}."));
        }
        if collapsed_runs > 0 {
            sentences
                .push(format!("In {collapsed_runs} of the runs the model collapsed to one class; train for longer."));
        }
        sentences.push(self.best_arm_finding());
        sentences
    }

    /// What the runs were trained with, in words.
    pub fn hardware_text(&self) -> String {
        let runs = self.seeds as usize * self.folds.unwrap_or(1) * self.sizes.len() * self.arms.len();
        let unknown = runs - self.trained_with.values().sum::<usize>();
        let known = self.trained_with.iter().map(|(description, &count)| (description.as_str(), count));
        let groups = known.chain([("not recorded", unknown)]).filter(|(_, count)| *count > 0);
        let groups: Vec<String> = groups.map(|(text, count)| format!("{text} ({})", counted(count, "runs"))).collect();
        groups.join("; ")
    }

    /// How the arms compare with the baseline at one training set size.
    fn finding_at(&self, size: usize) -> String {
        let metric = self.comparisons[0].score.name();
        let baseline = &self.arms[0].name;
        let training_set = counted(size, &format!("training {}", self.size_unit));

        let mut significant = Vec::new();
        for verdict in [Verdict::Higher, Verdict::Lower] {
            if let Some(arms) = self.arms_with(verdict, size) {
                significant.push(format!("{} for {arms}", verdict.words()));
            }
        }
        if significant.is_empty() {
            return format!(
                "With {training_set}, no arm differs significantly from the baseline \"{baseline}\" in test {metric}: \
                 the data cannot tell them apart."
            );
        }
        let significant = significant.join(" and ");
        let mut finding = format!(
            "With {training_set}, test {metric} is significantly {significant} than for the baseline \"{baseline}\"."
        );
        if let Some(arms) = self.arms_with(Verdict::CannotTell, size) {
            finding += &format!(" The difference is not significant for {arms}.");
        }
        finding
    }

    /// For each arm, how often it differs significantly from the baseline under a perturbation.
    fn perturbation_findings(&self) -> Vec<String> {
        let Some((_, perturbed)) = self.under.split_first() else { return Vec::new() };
        let total = counted(perturbed.len(), "perturbations");
        let finding = |(index, arm): (usize, &Arm)| {
            let differences = perturbed.iter().filter_map(|entry| entry.rows[index].result.versus_baseline);
            let [higher, lower] = [Verdict::Higher, Verdict::Lower]
                .map(|verdict| differences.clone().filter(|difference| difference.verdict == verdict).count());
            let name = &arm.name;
            (higher + lower > 0).then(|| {
                format!(
                    "\"{name}\" scores significantly higher than the baseline under {higher} of the {total}, and lower \
                     under {lower}."
                )
            })
        };
        let findings: Vec<String> = self.arms.iter().enumerate().filter_map(finding).collect();
        if findings.is_empty() {
            return vec!["Under no perturbation does an arm differ significantly from the baseline.".into()];
        }
        findings
    }

    /// The quoted names of the arms with this verdict at one size, if there are any.
    fn arms_with(&self, verdict: Verdict, size: usize) -> Option<String> {
        let names: Vec<String> = self.comparisons[0]
            .rows
            .iter()
            .filter(|row| row.size == size)
            .filter(|row| row.versus_baseline.is_some_and(|difference| difference.verdict == verdict))
            .map(|row| format!("\"{}\"", row.arm))
            .collect();
        (!names.is_empty()).then(|| names.join(", "))
    }

    fn best_arm_finding(&self) -> String {
        let primary = &self.comparisons[0];
        let name = &self.best.name;
        let metric = primary.score.name();
        if self.select == Selection::Worst {
            return format!(
                "\"{name}\" has the highest validation {metric} in its worst case, at the largest training set size."
            );
        }
        let at_largest_size = primary.rows.iter().rfind(|row| row.arm == *name);
        let verdict = at_largest_size.and_then(|row| row.versus_baseline).map(|difference| difference.verdict);
        let caveat = match verdict {
            None | Some(Verdict::Higher) => "",
            Some(Verdict::CannotTell) => " Its lead may be due to chance.",
            Some(Verdict::Lower) => " On the test set, however, it is significantly worse than the baseline.",
        };
        format!("\"{name}\" has the highest validation {metric} at the largest training set size.{caveat}")
    }

    /// A paragraph on the design and the statistics, and on what the tests do and do not show.
    pub fn method(&self) -> String {
        let unit = self.comparisons[0].unit;
        let seeds = counted(self.seeds as usize, "seeds");
        let evaluation = match self.folds {
            None => "Scores were computed on the test set.".into(),
            Some(folds) => format!(
                "Scores come from {folds}-fold cross-validation by patient, in which each fold served once as the test \
                 set and once as the validation set."
            ),
        };
        let scope = match unit {
            PairingUnit::Seeds => "The tests reflect variation between training runs, for these same test patients.",
            PairingUnit::Patients => "The tests reflect variation between patients, for these same trained models.",
            PairingUnit::Cases => {
                "Cases of one patient are not independent, so pair by patients if a patient has several."
            }
        };
        let definition = match self.comparisons[0].score {
            Metric::F1 => "F1 is the Dice coefficient, averaged over the foreground classes.",
            Metric::Accuracy => "Accuracy is the fraction of pixels that were classified correctly.",
            Metric::MeanRecall => "Mean recall is the recall averaged over the classes other than the background.",
            Metric::RoiAccuracy => "ROI accuracy is the pixel accuracy on sampled regions that hold a single class.",
        };
        let unit = unit.word();
        let planned = if self.arms.iter().any(Arm::is_planned) {
            " The pipeline \"auto\" is the one that lungaug planned from each run's training data."
        } else {
            ""
        };
        let perturbed = if self.under.is_empty() {
            ""
        } else {
            " Perturbations were applied to the scans at their acquired resolution, with the same random draws for every \
             run, and their tests were corrected together."
        };
        let claims = if self.contrasts.iter().any(|result| result.status.is_some()) {
            " A claim is held if it is true of its whole uncorrected interval, and refuted if it is true of none of it."
        } else {
            ""
        };
        format!(
            "Each augmentation pipeline (arm) was trained with {seeds}.{planned} For a given seed, all arms had the \
             same data split, nested training subsets, initial weights and maximum number of steps. {evaluation} \
             {definition} Brackets give 95% confidence intervals from Student's t distribution. Arms were compared by \
             two-sided t-tests, paired by {unit}. {scope} A difference counts as significant if p is below \
             {SIGNIFICANCE_LEVEL} after Holm's correction over all tests of one metric. Otherwise the verdict is \
             \"cannot tell\", and the arms may still differ by as much as the interval allows.{perturbed}{claims}"
        )
    }
}
