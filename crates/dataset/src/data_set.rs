//! Opens a data set: lists its cases, then resolves its label scheme, its patients and its split, in that order.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use lungaug_core::{LabelScheme, Warning};
use lungaug_io::{At, Error, Fault, ReadOptions, Result};

use crate::layout::{self, Layout, Listing};
use crate::patients::{self, PatientSource};
use crate::{Case, Split, SplitRecord, copies, file_names, labels, split};

/// A list of labelled images, with their patients, their split and their label scheme.
#[derive(Debug)]
pub struct DataSet {
    /// The file or folder that lists them.
    pub path: PathBuf,
    /// The layout of that file or folder.
    pub layout: Layout,
    /// The images, in the order they are listed.
    pub cases: Vec<Case>,
    /// How its files are read, with the completed label scheme.
    pub read_options: ReadOptions,
    /// Where the patients were taken from.
    pub patient_source: PatientSource,
    /// Where the split was taken from.
    pub split_source: SplitSource,
    /// The errors that [`list`](Self::list) collected. It is empty after [`open`](Self::open).
    pub problems: Vec<Error>,
    /// The warnings from resolving its labels, patients and split.
    pub warnings: Vec<Warning>,
    /// A hash of the split that its files state, if they state one. [`with_split`](Self::with_split) keeps it.
    pub(crate) stated_split: Option<u64>,
    /// The cases that [`with_split`](Self::with_split) has left out.
    pub(crate) unused: Vec<Case>,
    /// What was inferred from all its masks together.
    pub(crate) conventions: labels::Conventions,
}

/// Where a data set's split comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SplitSource {
    /// A column, or the names of folders.
    Stated,
    /// The test patients are stated, and the validation patients were drawn from the others.
    ValidationDrawn,
    /// A seeded draw.
    Drawn,
}

impl DataSet {
    /// Whether `path` is laid out as a data set, and not as one image or series.
    pub fn is_one(path: &Path) -> bool {
        file_names::is_table(path) || layout::recognise(path).is_some()
    }

    /// Lists the cases, and checks that their files exist and that no patient or image is in two splits.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut data = Self::list(path, options)?;
        if data.problems.is_empty() { Ok(data) } else { Err(data.problems.swap_remove(0)) }
    }

    /// Like [`open`](Self::open), but it continues past faulty entries and keeps them as [`problems`](Self::problems).
    pub fn list(path: &Path, options: &ReadOptions) -> Result<Self> {
        let mut listing = layout::read(path, options)?;
        let states_split = listing.states_split || split::take_from_paths(&mut listing.cases).at(&listing.path)?;
        let other_columns = std::mem::take(&mut listing.other_columns);
        let mut data = Self::from_listing(listing);
        data.drop_missing_files();
        if data.cases.is_empty() && data.problems.is_empty() {
            return Err(Fault::content("it lists no images; add some").at(path));
        }
        data.resolve_labels()?;
        data.resolve_patients(&other_columns)?;
        data.resolve_split(states_split);
        Ok(data)
    }

    pub(crate) fn from_listing(listing: Listing) -> Self {
        Self {
            path: listing.path,
            layout: listing.layout,
            cases: listing.cases,
            read_options: listing.options,
            patient_source: PatientSource::Column,
            split_source: SplitSource::Stated,
            problems: listing.problems,
            warnings: Vec::new(),
            stated_split: None,
            unused: Vec::new(),
            conventions: labels::Conventions::default(),
        }
    }

    fn drop_missing_files(&mut self) {
        let mut reported = BTreeSet::new();
        for case in std::mem::take(&mut self.cases) {
            let missing = case.files().find(|file| !file.exists()).map(Path::to_owned);
            match missing {
                Some(file) if reported.insert(file.clone()) => {
                    self.problems.push(self.locate_error(&case, Fault::Missing.at(file)));
                }
                Some(_) => {}
                None => self.cases.push(case),
            }
        }
    }

    pub(crate) fn resolve_labels(&mut self) -> Result<()> {
        labels::name_segments(&self.cases, &mut self.read_options).at(&self.path)?;
        labels::summarise_masks(&mut self.cases, &self.read_options);
        self.conventions = labels::resolve_scheme(&self.cases, &mut self.read_options, &mut self.warnings);
        Ok(())
    }

    pub(crate) fn resolve_patients(&mut self, other_columns: &[layout::OtherColumn]) -> Result<()> {
        let sources = copies::find_sources(&self.cases);
        self.patient_source = patients::resolve(&mut self.cases, &sources, other_columns).at(&self.path)?;
        copies::mark(&mut self.cases, &sources)?;
        self.warnings.extend(self.patient_source.warning());
        Ok(())
    }

    fn resolve_split(&mut self, is_stated: bool) {
        self.stated_split = is_stated.then(|| SplitRecord::digest_of_split(&self.cases));
        let has_validation = self.cases.iter().any(|case| case.split == Split::Val);
        self.split_source = match (is_stated, has_validation) {
            (true, true) => SplitSource::Stated,
            (true, false) => SplitSource::ValidationDrawn,
            (false, _) => SplitSource::Drawn,
        };
        if self.split_source != SplitSource::Stated {
            split::draw(&mut self.cases, self.split_source == SplitSource::Drawn);
        }
        self.warnings.extend(copies::drop_leaking(&mut self.cases));
        let leaks = split::find_leaks(&self.cases, self.patient_source);
        self.problems.extend(leaks.into_iter().map(|fault| fault.at(&self.path)));
    }

    /// The same data set under another split: one for each case, or `None` to leave the case out. Augmented copies
    /// that would carry a held-out patient into training, or be scored themselves, are left out too.
    pub fn with_split(&self, splits: &[Option<Split>]) -> Self {
        let mut cases = Vec::new();
        let mut unused = Vec::new();
        for (case, split) in self.cases.iter().zip(splits) {
            match *split {
                Some(split) => cases.push(Case { split, ..case.clone() }),
                None => unused.push(case.clone()),
            }
        }
        copies::drop_leaking(&mut cases);
        Self {
            path: self.path.clone(),
            cases,
            read_options: self.read_options.clone(),
            split_source: SplitSource::Stated,
            problems: Vec::new(),
            warnings: self.warnings.clone(),
            unused,
            ..*self
        }
    }

    /// The cases of one split, or an error if it has none.
    pub fn split(&self, split: Split) -> Result<Vec<&Case>> {
        let cases: Vec<_> = self.cases.iter().filter(|case| case.split == split).collect();
        if !cases.is_empty() {
            return Ok(cases);
        }
        let was_drawn = match self.split_source {
            SplitSource::Stated => false,
            SplitSource::ValidationDrawn => split == Split::Val,
            SplitSource::Drawn => true,
        };
        let advice = if was_drawn {
            "there are too few patients to draw one: add more".to_owned()
        } else {
            format!("put some patients in `{split}`")
        };
        Err(Fault::content(format!("the {split} split is empty; {advice}")).at(&self.path))
    }

    /// What its labels mean.
    pub fn scheme(&self) -> &LabelScheme {
        &self.read_options.scheme
    }

    /// Adds the case's line in the CSV, if it has one, to an error about one of its files.
    pub fn locate_error(&self, case: &Case, error: Error) -> Error {
        match case.line {
            Some(line) => Fault::Listed { line, error: Box::new(error) }.at(&self.path),
            None => error,
        }
    }

    /// The files of every case, and the data set's own path.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.cases.iter().flat_map(Case::files).chain([self.path.as_path()])
    }
}
