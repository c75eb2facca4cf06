use std::path::{Path, PathBuf};

use lungaug_io::{Error, ReadOptions, Result, Scan};

/// Scans to be measured one by one. Unlike those of a [`DataSet`](crate::DataSet), they need no labels and no splits.
#[derive(Debug)]
pub struct Cohort {
    /// The scans, in the order they are listed.
    pub members: Vec<ScanFiles>,
    /// How their files are read, with the names that the cohort gives its labels.
    pub read_options: ReadOptions,
    /// The rows and folders that could not be listed.
    pub problems: Vec<Error>,
}

/// The files of one scan.
#[derive(Clone, Debug, PartialEq)]
pub struct ScanFiles {
    /// The image: a file, or a folder of DICOM files.
    pub image: PathBuf,
    /// Which series of that folder.
    pub series: Option<String>,
    /// Its label map.
    pub label: Option<PathBuf>,
    /// Its lung mask.
    pub lungs: Option<PathBuf>,
}

impl ScanFiles {
    /// An image alone.
    pub fn new(image: PathBuf) -> Self {
        Self { image, series: None, label: None, lungs: None }
    }

    /// The image and its masks.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.label, &self.lungs].into_iter().flatten().chain([&self.image]).map(PathBuf::as_path)
    }

    /// Reads them.
    pub fn read(&self, read_options: &ReadOptions) -> Result<Scan> {
        let read_options =
            ReadOptions { series: self.series.clone().or(read_options.series.clone()), ..read_options.clone() };
        Scan::read(&self.image, self.label.as_deref(), self.lungs.as_deref(), &read_options)
    }
}
