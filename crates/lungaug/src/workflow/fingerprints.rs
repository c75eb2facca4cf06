//! The fingerprints of a whole data set, from which the many runs of a study or a cross-validation are checked before
//! the first one trains.

use lungaug_dataset::{Case, DataSet, Split};
use lungaug_models::{CaseFingerprint, LeakCheck, Plan, Recipe, Settings};

use super::train::oriented;
use crate::{Listener, Progress, Result};

/// The fingerprint of each case of a data set.
pub struct Fingerprints(pub Vec<CaseFingerprint>);

impl Fingerprints {
    /// Reads every case, the test cases too, so that no error waits for the end of a run.
    pub fn read(data: &DataSet, recipe: &Recipe, listener: Listener) -> Result<Self> {
        let cases: Vec<&Case> = data.cases.iter().collect();
        let memory = (recipe.memory_gb * 1e9) as usize;
        listener(Progress::Stage("reading", cases.len()));
        let mut fingerprints = vec![None; cases.len()];
        for (index, loaded) in
            data.load_each(&cases, memory, |_, scan| CaseFingerprint::of(&oriented(scan).0, cases.len()))
        {
            fingerprints[index] = Some(loaded??);
            listener(Progress::Advanced);
        }
        Ok(Self(fingerprints.into_iter().flatten().collect()))
    }

    /// Fails if these splits, one for each case, put the same image in two of them.
    pub fn check_leaks(&self, data: &DataSet, splits: &[Option<Split>]) -> Result<()> {
        let in_split = |(case, split): (&Case, &Option<Split>)| Some(Case { split: (*split)?, ..case.clone() });
        let cases: Vec<Option<Case>> = data.cases.iter().zip(splits).map(in_split).collect();
        let mut leaks = LeakCheck::default();
        for (case, fingerprint) in cases.iter().zip(&self.0) {
            if let Some(case) = case {
                leaks.check(data, case, fingerprint.image_hash)?;
            }
        }
        Ok(())
    }

    /// Those of the training, the validation and the test cases.
    pub fn by_split(&self, splits: &[Option<Split>]) -> [Vec<CaseFingerprint>; 3] {
        Split::ALL.map(|split| {
            let cases = self.0.iter().zip(splits).filter(|(_, own)| **own == Some(split));
            cases.map(|(fingerprint, _)| fingerprint.clone()).collect()
        })
    }

    /// Plans a training on these splits, which finds the errors in its settings.
    pub fn plan(&self, data: &DataSet, splits: &[Option<Split>], settings: &Settings) -> Result<Plan> {
        let [training, validation, _] = self.by_split(splits);
        let mut settings = settings.clone();
        settings.set("ignore", data.scheme().ignored.clone())?;
        Ok(settings.plan(&training, &validation)?)
    }
}
