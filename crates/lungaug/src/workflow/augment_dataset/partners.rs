use std::borrow::Cow;
use std::sync::OnceLock;

use lungaug_core::{Error, Partners, Record, Result, Sample, StepRecord};
use lungaug_dataset::{Case, DataSet};

/// Cases of a data set as the partners of a mix. Each is read when it is drawn.
pub struct CasePartners<'a> {
    data: &'a DataSet,
    cases: Vec<&'a Case>,
    by_class: OnceLock<Vec<Vec<usize>>>,
}

impl<'a> CasePartners<'a> {
    pub fn new(data: &'a DataSet, cases: Vec<&'a Case>) -> Self {
        Self { data, cases, by_class: OnceLock::new() }
    }

    /// The patients whose pixels the mixes of a record took.
    pub fn patients_in(&self, record: &Record) -> Vec<String> {
        let mut patients = Vec::new();
        let mut steps: Vec<&StepRecord> = record.steps.iter().collect();
        while let Some(step) = steps.pop() {
            steps.extend(&step.steps);
            if let Some(partner) = &step.partner {
                let case = self.cases[partner.index];
                patients.push(case.patient.clone());
                patients.extend(case.copy.iter().flat_map(|copy| copy.mixed_with.clone()));
                steps.extend(&partner.steps);
            }
        }
        patients
    }
}

impl Partners for CasePartners<'_> {
    fn count(&self) -> usize {
        self.cases.len()
    }

    fn get(&self, index: usize) -> Result<Sample<'_>> {
        self.data.load(self.cases[index]).map(|scan| scan.sample).map_err(|error| Error::invalid(error.to_string()))
    }

    fn by_class(&self) -> Cow<'_, [Vec<usize>]> {
        // Not `get_or_init`: reading lets this thread take on other jobs, which may ask again and would wait for ever.
        if self.by_class.get().is_none() {
            let mut holders = vec![Vec::new(); 256];
            for (index, case) in self.cases.iter().enumerate() {
                let from_mask = || {
                    self.get(index).ok().and_then(|sample| Some(sample.labels()?.hard().distinct())).unwrap_or_default()
                };
                let labels = case.class().map_or_else(from_mask, |label| vec![label]);
                labels.into_iter().for_each(|label| holders[usize::from(label)].push(index));
            }
            holders.retain(|indices| !indices.is_empty());
            let _ = self.by_class.set(holders);
        }
        self.by_class.get().map_or(Cow::default(), |holders| holders.into())
    }
}
