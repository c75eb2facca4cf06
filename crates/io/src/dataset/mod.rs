mod split;
mod table;

use std::path::{Path, PathBuf};

use lungaug_core::Voxels;
use lungaug_core::warp::Border;
pub use split::Split;

use crate::error::At;
use crate::{Error, Fault, Result, Scan};

/// A list of labelled images.
#[derive(Clone, Debug)]
pub struct DataSet {
    /// The file that lists them.
    pub path: PathBuf,
    /// The images, in the file's order.
    pub cases: Vec<Case>,
    /// The names that the data set gives its labels.
    pub names: Vec<(u8, String)>,
    /// Whether the split was drawn here, since the data set has none.
    pub drawn_split: bool,
}

/// One image of a data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// Where it is listed, from 1.
    pub line: u64,
    /// The image.
    pub image: PathBuf,
    /// What it is labelled with.
    pub target: Target,
    /// Its lung mask.
    pub lungs: Option<PathBuf>,
    /// Whose it is. A case without one is a patient of its own.
    pub patient: Option<String>,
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
    /// Reads a CSV, and checks that its files exist and that no patient or image is in two splits.
    pub fn open(path: &Path) -> Result<Self> {
        let mut data = table::read(path).at(path)?;
        for case in &data.cases {
            if let Some(missing) = case.files().find(|file| !file.exists()) {
                return Err(data.blame(case, Fault::Missing.at(missing)));
            }
        }
        if data.drawn_split {
            split::draw(&mut data.cases);
        }
        split::check(&data.cases).at(path)?;
        Ok(data)
    }

    /// The cases of one split, or an error if it has none.
    pub fn split(&self, split: Split) -> Result<Vec<&Case>> {
        let cases: Vec<_> = self.cases.iter().filter(|case| case.split == split).collect();
        let remedy = match self.drawn_split {
            true => "there are too few patients to draw one: add more".to_owned(),
            false => format!("put `{split}` in the split column of some patients' rows"),
        };
        if cases.is_empty() {
            Err(Fault::content(format!("the {split} split is empty; {remedy}")).at(&self.path))
        } else {
            Ok(cases)
        }
    }

    /// Reads a case with its labels.
    pub fn load(&self, case: &Case) -> Result<Scan> {
        case.load().map_err(|error| self.blame(case, error))
    }

    /// An error of one of a case's files, with where the case is listed.
    pub fn blame(&self, case: &Case, error: Error) -> Error {
        Fault::Listed { line: case.line, error: Box::new(error) }.at(&self.path)
    }

    /// The list and every file in it.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.cases.iter().flat_map(Case::files).chain([self.path.as_path()])
    }
}

impl Case {
    fn mask(&self) -> Option<&Path> {
        if let Target::Mask(path) = &self.target { Some(path) } else { None }
    }

    fn files(&self) -> impl Iterator<Item = &Path> {
        [Some(self.image.as_path()), self.mask(), self.lungs.as_deref()].into_iter().flatten()
    }

    fn load(&self) -> Result<Scan> {
        let mut scan = Scan::read(&self.image, self.mask(), self.lungs.as_deref())?;
        if let Target::Class(label) = self.target {
            let labels = Voxels::filled(scan.sample.frame().shape, label);
            scan.sample = scan.sample.with_labels(labels).at(&self.image)?;
            scan.sample.border = Border::Reflect;
        }
        Ok(scan)
    }
}
