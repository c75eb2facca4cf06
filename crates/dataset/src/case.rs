//! One labelled image of a data set.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::{MaskSummary, Roi, ScanFiles, Split, Structure};

/// One image of a data set, with its labels, its patient and its split.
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
    /// Its patient. All cases of one patient have the same spelling, so ids can be compared with `==`.
    pub patient: String,
    /// Its split.
    pub split: Split,
    /// Set if it is an augmented copy of another case. A copy is only ever trained on.
    pub copy: Option<AugmentedCopy>,
    /// What its mask holds. It is `None` for a class, and for a mask that cannot be read.
    pub mask_summary: Option<Arc<MaskSummary>>,
}

/// How a case is labelled.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// By a label map, or by a folder that holds a binary mask for each structure.
    Mask(PathBuf),
    /// By binary masks that are listed one by one.
    Structures(Vec<Structure>),
    /// As a whole: it is an ROI of this class.
    Class(u8),
}

/// What is known of an augmented copy, which belongs to the patient of its source.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct AugmentedCopy {
    /// The other patients whose pixels a mix may have brought into it.
    pub mixed_with: Vec<String>,
}

impl Case {
    /// A training case of an unnamed patient.
    pub fn new(image: PathBuf, target: Target) -> Self {
        Self {
            line: None,
            image,
            series: None,
            roi: None,
            target,
            lungs: None,
            patient: String::new(),
            split: Split::Train,
            copy: None,
            mask_summary: None,
        }
    }

    /// Its class, if it is labelled as a whole.
    pub fn class(&self) -> Option<u8> {
        match self.target {
            Target::Class(label) => Some(label),
            Target::Mask(_) | Target::Structures(_) => None,
        }
    }

    /// Its image and its masks.
    pub fn scan_files(&self) -> ScanFiles {
        let mut files = ScanFiles::new(self.image.clone());
        files.series.clone_from(&self.series);
        files.lungs.clone_from(&self.lungs);
        match &self.target {
            Target::Mask(path) => files.label = Some(path.clone()),
            Target::Structures(structures) => files.structures.clone_from(structures),
            Target::Class(_) => {}
        }
        files
    }

    /// Its line in the CSV, or else its image's path, for messages.
    pub fn place(&self) -> String {
        self.line.map_or_else(|| self.image.display().to_string(), |line| format!("line {line}"))
    }

    pub(crate) fn mask_files(&self) -> Vec<&Path> {
        match &self.target {
            Target::Mask(path) => vec![path],
            Target::Structures(structures) => structures.iter().map(|structure| structure.path.as_path()).collect(),
            Target::Class(_) => Vec::new(),
        }
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &Path> {
        [self.image.as_path()].into_iter().chain(self.mask_files()).chain(self.lungs.as_deref())
    }
}
