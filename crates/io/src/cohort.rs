use std::path::{Path, PathBuf};

use lungaug_core::{Frame, Voxels};

use crate::{Error, Fault, Reading, Result, Scan, labels};

/// Scans to be measured one by one. Unlike those of a [`DataSet`](crate::DataSet), they need no labels and no splits.
#[derive(Debug)]
pub struct Cohort {
    /// The scans, in the order they are listed.
    pub members: Vec<Member>,
    /// How their files are read, with the names that the cohort gives its labels.
    pub reading: Reading,
    /// The rows and folders that could not be listed.
    pub problems: Vec<Error>,
}

/// The files of one scan.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// The image: a file, or a folder of DICOM files.
    pub image: PathBuf,
    /// Which series of that folder.
    pub series: Option<String>,
    /// Its label map.
    pub label: Option<PathBuf>,
    /// Its lung mask.
    pub lungs: Option<PathBuf>,
}

impl Member {
    /// An image alone.
    pub fn new(image: PathBuf) -> Self {
        Self { image, series: None, label: None, lungs: None }
    }

    /// The image and its masks.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.label, &self.lungs].into_iter().flatten().chain([&self.image]).map(PathBuf::as_path)
    }

    /// Reads them.
    pub fn read(&self, reading: &Reading) -> Result<Scan> {
        let reading = Reading { series: self.series.clone().or(reading.series.clone()), ..reading.clone() };
        Scan::read(&self.image, self.label.as_deref(), self.lungs.as_deref(), &reading)
    }
}

impl Reading {
    /// Marks the slices that nobody drew as [`UNLABELLED`](crate::UNLABELLED), as a data set does with its masks.
    pub fn settle_empty_slices(&self, labels: &mut Voxels<u8>, frame: Frame) -> Result<(), Fault> {
        labels::settle_empty_slices(labels, frame, self.unlabelled)
    }

    /// Turns labels into those of cells if that is asked for, as a data set does with its masks.
    pub fn cut_into_cells(&self, labels: &mut Voxels<u8>, lungs: &Voxels<u8>, frame: Frame) -> Result<(), Fault> {
        if self.cells == 0 { Ok(()) } else { labels::cells(labels, Some(lungs), frame, self) }
    }
}
