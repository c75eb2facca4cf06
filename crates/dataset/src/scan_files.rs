//! The files of one scan, and reading them onto one grid.

use std::path::{Path, PathBuf};

use lungaug_core::LabelScheme;
use lungaug_io::{At, Mask, PlacedMask, ReadOptions, Result, Scan, Space};

use crate::Structure;
use crate::labels::{merge_structures, structures_in};

/// The files of one scan.
#[derive(Clone, Debug, PartialEq)]
pub struct ScanFiles {
    /// The image: a file, or a folder of DICOM files.
    pub image: PathBuf,
    /// Which series of that folder.
    pub series: Option<String>,
    /// Its label map, or a folder that holds a binary mask for each structure.
    pub label: Option<PathBuf>,
    /// Binary masks that are listed one by one, in place of `label`.
    pub structures: Vec<Structure>,
    /// Its lung mask.
    pub lungs: Option<PathBuf>,
    /// A map of its regions, such as lobes, or a folder with a binary mask for each.
    pub regions: Option<PathBuf>,
}

impl ScanFiles {
    /// An image alone.
    pub fn new(image: PathBuf) -> Self {
        Self { image, series: None, label: None, structures: Vec::new(), lungs: None, regions: None }
    }

    /// Whether it has a label map or masks of structures.
    pub fn has_labels(&self) -> bool {
        self.label.is_some() || !self.structures.is_empty()
    }

    /// Leaves those out, so that they are not read.
    pub fn drop_labels(&mut self) {
        self.label = None;
        self.structures.clear();
    }

    /// The masks, then the image.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        let structures = self.structures.iter().map(|structure| &structure.path);
        self.label
            .iter()
            .chain(structures)
            .chain(&self.lungs)
            .chain(&self.regions)
            .chain([&self.image])
            .map(PathBuf::as_path)
    }

    /// Reads the image, and places its masks on it.
    pub fn read(&self, options: &ReadOptions) -> Result<Scan> {
        let options = ReadOptions { series: self.series.clone().or(options.series.clone()), ..options.clone() };
        let structures = self.all_structures();
        if structures.is_empty() {
            return Scan::read(&self.image, self.label.as_deref(), self.lungs.as_deref(), &options);
        }
        let mut scan = Scan::read(&self.image, None, self.lungs.as_deref(), &options)?;
        let (labels, names) = merge_structures(&structures, scan.sample.frame().shape, &scan.space, &options)?;
        scan.sample = scan.sample.with_labels(labels).at(&self.image)?;
        scan.names = names.into_iter().collect();
        Ok(scan)
    }

    /// Its regions on the grid of `scan`, with the names that their files give.
    pub fn read_regions(&self, scan: &Scan, options: &ReadOptions) -> Result<Option<PlacedMask>> {
        // What is stated of the label map's values and names is not about the regions.
        let options = ReadOptions { map: Vec::new(), scheme: LabelScheme::default(), ..options.clone() };
        let read = |path: &PathBuf| read_mask_on_grid(path, scan.sample.frame().shape, &scan.space, &options);
        self.regions.as_ref().map(read).transpose()
    }

    /// The structures that are listed, or else those of the folder that `label` names.
    pub(crate) fn all_structures(&self) -> Vec<Structure> {
        match &self.label {
            Some(label) => structures_in(label),
            None => self.structures.clone(),
        }
    }
}

/// A mask, or a folder with a binary mask for each structure, on the grid of an image in memory.
pub fn read_mask_on_grid(path: &Path, shape: [usize; 3], space: &Space, options: &ReadOptions) -> Result<PlacedMask> {
    let structures = structures_in(path);
    if structures.is_empty() {
        return Mask::read(path)?.on_grid(shape, space, options);
    }
    let (labels, names) = merge_structures(&structures, shape, space, options)?;
    Ok(PlacedMask { labels, names: names.into_iter().collect(), warnings: Vec::new() })
}
