//! Supplies the second image of a mixing step, such as mixup, from the cases of a data set.

use std::borrow::Cow;
use std::sync::OnceLock;

use lungaug_core::{Error, HasRemedy, Message, Partners, Record, Result, Sample, StepRecord};
use lungaug_dataset::{Case, DataSet};

use crate::error::in_file;

/// Cases of a data set as the partners of a mix. Each is read when it is drawn.
pub struct CasePartners<'a> {
    data: &'a DataSet,
    cases: Vec<&'a Case>,
    /// For each label that occurs, the indices of the cases that have it.
    by_class: OnceLock<Vec<Vec<usize>>>,
    /// The first error from reading a partner. The pipeline's own error has only its text, and not its remedy.
    read_error: OnceLock<Message>,
}

impl<'a> CasePartners<'a> {
    pub fn new(data: &'a DataSet, cases: Vec<&'a Case>) -> Self {
        Self { data, cases, by_class: OnceLock::new(), read_error: OnceLock::new() }
    }

    /// The error to report when a pipeline with these partners has failed on `case`.
    pub fn pipeline_error(&self, case: &Case, error: &Error) -> lungaug_io::Error {
        let message = match self.read_error.get() {
            Some(Message { text, remedy }) => {
                Message { text: format!("a partner for the mix cannot be read: {text}"), remedy: remedy.clone() }
            }
            None => error.to_message(),
        };
        self.data.locate_error(case, in_file(&case.image, message))
    }

    /// The labels that a case has, or none if it cannot be read.
    fn labels_of(&self, case: &Case) -> Vec<u8> {
        if let Some(label) = case.class() {
            return vec![label];
        }
        let Ok(scan) = self.data.load(case) else { return Vec::new() };
        scan.sample.labels().map(|labels| labels.hard().distinct()).unwrap_or_default()
    }

    /// The patients whose pixels were mixed into the copy with this record.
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
        match self.data.load(self.cases[index]) {
            Ok(scan) => Ok(scan.sample),
            Err(error) => {
                let _ = self.read_error.set(error.to_message());
                Err(Error::invalid(error.to_string()))
            }
        }
    }

    fn by_class(&self) -> Cow<'_, [Vec<usize>]> {
        // `get_or_init` could deadlock: while it reads, this thread may steal a job that asks for the same value.
        if self.by_class.get().is_none() {
            let mut cases_by_label = vec![Vec::new(); 256];
            for (index, case) in self.cases.iter().enumerate() {
                for label in self.labels_of(case) {
                    cases_by_label[usize::from(label)].push(index);
                }
            }
            cases_by_label.retain(|indices| !indices.is_empty());
            let _ = self.by_class.set(cases_by_label);
        }
        self.by_class.get().map_or(Cow::default(), |cases_by_label| cases_by_label.into())
    }
}
