use std::borrow::Cow;
use std::sync::OnceLock;

use lungaug_core::{Error, Partners, Result, Sample};
use lungaug_dataset::{Case, DataSet, Target};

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
                let labels = if let Target::Class(label) = case.target { vec![label] } else { from_mask() };
                labels.into_iter().for_each(|label| holders[usize::from(label)].push(index));
            }
            holders.retain(|indices| !indices.is_empty());
            let _ = self.by_class.set(holders);
        }
        self.by_class.get().map_or(Cow::default(), |holders| holders.into())
    }
}
