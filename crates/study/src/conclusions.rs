//! What the results allow to be said, in sentences.

use lungaug_core::counted;

use crate::results::ALPHA;
use crate::{Comparison, Results, Unit, Verdict};

impl Results {
    pub(crate) fn conclude(&self, collapsed_runs: usize) -> Vec<String> {
        let (Comparison { score, rows, .. }, baseline) = (&self.comparisons[0], &self.arms[0].name);
        let mut sentences = Vec::new();
        for &size in self.sizes.iter().rev() {
            let named = |verdict: Verdict| {
                let has_it = |row: &&crate::Row| {
                    row.size == size && row.versus_baseline.is_some_and(|found| found.verdict == verdict)
                };
                let names: Vec<_> = rows.iter().filter(has_it).map(|row| format!("\"{}\"", row.arm)).collect();
                (!names.is_empty()).then(|| names.join(", "))
            };
            let told = [(Verdict::Higher, "higher"), (Verdict::Lower, "lower")];
            let told: Vec<String> = told
                .into_iter()
                .filter_map(|(verdict, word)| Some(format!("{word} for {}", named(verdict)?)))
                .collect();
            let at = format!("With {}", counted(size, &format!("training {}", self.size_unit)));
            sentences.push(match (&told[..], named(Verdict::CannotTell)) {
                ([], _) => format!(
                    "{at}, the data cannot tell any arm from the baseline \"{baseline}\" by test {}.",
                    score.name()
                ),
                (_, rest) => format!(
                    "{at}, test {} is {} than for the baseline \"{baseline}\".{}",
                    score.name(),
                    told.join(", and "),
                    rest.map_or(String::new(), |rest| format!(" The data cannot tell {rest} from it."))
                ),
            });
        }
        let best = rows.iter().rfind(|row| row.arm == self.best.name).and_then(|row| row.versus_baseline);
        let doubt = match best.map(|found| found.verdict) {
            None | Some(Verdict::Higher) => "",
            Some(Verdict::CannotTell) => " Its lead may be chance.",
            Some(Verdict::Lower) => " The test split contradicts that.",
        };

        if rows.iter().all(|row| row.values.len() < 2) {
            sentences.push("One pair allows no interval and no test; use more seeds.".into());
        }
        if collapsed_runs > 0 {
            sentences
                .push(format!("In {collapsed_runs} of the runs the model collapsed to one class; train for longer."));
        }
        sentences.push(format!(
            "\"{}\" has the highest validation {} at the largest size.{doubt}",
            self.best.name,
            score.name()
        ));
        sentences
    }

    /// How the figures were made, and what they speak of.
    pub fn method(&self) -> String {
        let Comparison { unit, .. } = self.comparisons[0];
        let meaning = match unit {
            Unit::Seeds => {
                "They say whether a difference would recur in other training runs, on these same test patients."
            }
            Unit::Patients => "They say whether a difference would recur in other patients, for these same models.",
            Unit::Cases => "Cases of one patient are not independent, so pair by patients where a patient has several.",
        };
        let split = match self.folds {
            0 => "Scores are on the test split".into(),
            folds => format!("Scores are over {folds} folds by patient, each of which tests once and validates once"),
        };
        format!(
            "The arms share their splits, nested training subsets, initial weights and limit of steps, seed by seed, over {}. \
             {split}. Intervals are 95% t intervals, and tests are two-sided and paired by {}. {meaning} Two arms are told \
             apart where p is below {ALPHA} after Holm's correction over all the tests of one score. Arms that cannot be \
             told apart may still differ by as much as the interval allows.",
            counted(self.seeds as usize, "seeds"),
            unit.word()
        )
    }
}
