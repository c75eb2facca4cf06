//! CT data sets.

mod cells;
mod challenge;
mod cohort;
mod drafting;
mod folders;
mod load;
mod maps;
mod roi;
mod scheme;
mod sparse;
mod split;
mod table;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

pub use cells::{cell_pairs, label_cells};
pub use cohort::{Cohort, ScanFiles};
pub use drafting::draft;
use rayon::prelude::*;
pub use roi::Roi;
pub use scheme::resolve_labels;
pub use split::Split;

use lungaug_io::{At, Error, Fault, ReadOptions, Result, Segment};

/// A list of labelled images.
#[derive(Debug)]
pub struct DataSet {
    /// The file or folder that lists them.
    pub path: PathBuf,
    /// How it does so.
    pub layout: Layout,
    /// The images, in the order they are listed.
    pub cases: Vec<Case>,
    /// How its files are read, with the names that it gives its labels.
    pub read_options: ReadOptions,
    ignored: Vec<u8>,
    /// Whether the split was drawn here, since the data set has none.
    pub drawn_split: bool,
    /// What is wrong with the list. [`open`](Self::open) leaves none.
    pub problems: Vec<Error>,
}

/// The ways to lay out a data set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Layout {
    /// A CSV.
    Table,
    /// `images/` beside `labels/`.
    Paired,
    /// A folder of ROIs for each class.
    Classes,
    /// nnU-Net v2's.
    Nnunet,
    /// The Medical Segmentation Decathlon's.
    Decathlon,
}

/// One image of a data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// Its line in a CSV, from 1.
    pub line: Option<u64>,
    /// The image: a file, or a folder of DICOM files.
    pub image: PathBuf,
    /// Which series of that folder.
    pub series: Option<String>,
    /// The part of the image that is the case, if not all of it.
    pub roi: Option<Roi>,
    /// What it is labelled with.
    pub target: Target,
    /// Its lung mask.
    pub lungs: Option<PathBuf>,
    /// Whose it is: as listed, or else from its file's name.
    pub patient: String,
    /// Its split.
    pub split: Split,
}

/// How a case is labelled.
#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    /// By a label map.
    Mask(PathBuf),
    /// As a whole: it is an ROI of this class.
    Class(u8),
}

impl DataSet {
    /// Whether `path` is laid out as a data set, and not as one image or series.
    pub fn is_one(path: &Path) -> bool {
        folders::is_table(path) || folders::recognise(path).is_some()
    }

    /// Reads the list, and checks that its files exist and that no patient or image is in two splits.
    pub fn open(path: &Path, read_options: &ReadOptions) -> Result<Self> {
        let mut data = Self::list(path, read_options)?;
        if data.problems.is_empty() { Ok(data) } else { Err(data.problems.swap_remove(0)) }
    }

    /// Like [`open`](Self::open), but it goes on past faulty entries and keeps them as [`problems`](Self::problems).
    pub fn list(path: &Path, read_options: &ReadOptions) -> Result<Self> {
        let (read_options, (cases, ignored, problems)) = (read_options.clone(), Default::default());
        let mut data = Self {
            path: path.to_owned(),
            layout: Layout::Table,
            cases,
            read_options,
            ignored,
            drawn_split: true,
            problems,
        };
        if path.metadata().at(path)?.is_dir() { folders::read(&mut data) } else { table::read(&mut data).at(path) }?;

        if data.layout == Layout::Table {
            let description = data.path.with_file_name("dataset.json");
            challenge::read_names(&mut data, &description).at(&description)?;
        }

        let (cases, mut absent) = (std::mem::take(&mut data.cases), BTreeSet::new());
        for case in cases {
            let missing = case.files().find(|file| !file.exists()).map(Path::to_owned);
            match missing {
                Some(file) if absent.insert(file.clone()) => {
                    data.problems.push(data.blame(&case, Fault::Missing.at(file)))
                }
                Some(_) => {}
                None => data.cases.push(case),
            }
        }
        if data.cases.is_empty() && data.problems.is_empty() {
            return Err(Fault::content("it lists no images; add some").at(path));
        }
        data.name_segments().at(path)?;
        if data.drawn_split {
            split::draw(&mut data);
        }
        let leaks = split::leaks(&data.cases);
        data.problems.extend(leaks.into_iter().map(|fault| fault.at(&data.path)));
        Ok(data)
    }

    /// Gives each name of a segment one label in all masks: its own if they agree on it, and else by the alphabet.
    fn name_segments(&mut self) -> Result<(), Fault> {
        let masks: BTreeSet<&Path> = self.cases.iter().filter_map(Case::mask).collect();
        let mut segments: Vec<Segment> =
            masks.par_iter().flat_map_iter(|mask| lungaug_io::read_segments(mask)).collect();
        segments.sort_by_cached_key(|segment| segment.name.to_lowercase());
        let own = ReadOptions::default().naming(&segments)?;
        let agree = segments.iter().all(|segment| own.scheme.label_of(&segment.name) == Some(segment.label));
        self.read_options.adopt(segments.iter().map(|segment| (agree.then_some(segment.label), segment.name.as_str())))
    }

    /// The same data set with other cases, such as a subset or another split of its own.
    pub fn with_cases(&self, cases: Vec<Case>) -> Self {
        let (path, read_options, ignored) = (self.path.clone(), self.read_options.clone(), self.ignored.clone());
        Self { path, layout: self.layout, cases, read_options, ignored, drawn_split: false, problems: Vec::new() }
    }

    /// The cases of one split, or an error if it has none.
    pub fn split(&self, split: Split) -> Result<Vec<&Case>> {
        let cases: Vec<_> = self.cases.iter().filter(|case| case.split == split).collect();
        let remedy = match self.drawn_split {
            true => "there are too few patients to draw one: add more".to_owned(),
            false => format!("put some patients in `{split}`"),
        };
        if cases.is_empty() {
            Err(Fault::content(format!("the {split} split is empty; {remedy}")).at(&self.path))
        } else {
            Ok(cases)
        }
    }

    /// An error of one of a case's files, with the line that lists it if there is one.
    pub fn blame(&self, case: &Case, error: Error) -> Error {
        match case.line {
            Some(line) => Fault::Listed { line, error: Box::new(error) }.at(&self.path),
            None => error,
        }
    }

    /// The labels that mean "not labelled": those that the data set names so, and the one that reading gives.
    pub fn never_counted(&self) -> Vec<u8> {
        let marks_unlabelled =
            self.read_options.cells > 0 || self.read_options.unlabelled == Some(lungaug_io::Unlabelled::Ignore);
        self.ignored
            .iter()
            .copied()
            .chain(marks_unlabelled.then_some(self.read_options.scheme.unlabelled_marker()))
            .collect()
    }

    /// The list and every file in it.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.cases.iter().flat_map(Case::files).chain([self.path.as_path()])
    }
}

impl Case {
    fn new(image: PathBuf, target: Target) -> Self {
        Self {
            line: None,
            patient: String::new(),
            image,
            series: None,
            roi: None,
            target,
            lungs: None,
            split: Split::Train,
        }
    }

    /// Its label map, if it has one.
    pub fn mask(&self) -> Option<&Path> {
        if let Target::Mask(path) = &self.target { Some(path) } else { None }
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        [Some(self.image.as_path()), self.mask(), self.lungs.as_deref()].into_iter().flatten()
    }

    /// Where it is listed, in words.
    pub fn place(&self) -> String {
        self.line.map_or_else(|| self.image.display().to_string(), |line| format!("line {line}"))
    }
}
