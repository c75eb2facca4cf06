use std::path::Path;

use lungaug_core::{Geometry, Sample, Voxels};

use crate::error::At;
use crate::placement::place;
use crate::{Element, Image, Result, Warning, read};

/// An image and its masks on one grid, checked and ready for a pipeline.
#[derive(Clone, Debug)]
pub struct Scan {
    /// The arrays.
    pub sample: Sample<'static>,
    /// Where the image lies.
    pub geometry: Geometry,
    /// The type that the image was stored in.
    pub element: Element,
    /// What a user should know about the files, each message led by its path.
    pub warnings: Vec<Warning>,
}

impl Scan {
    /// Reads an image, and places on it the masks that are given.
    pub fn read(path: &Path, mask: Option<&Path>, lungs: Option<&Path>) -> Result<Self> {
        let read_mask = |path: Option<&Path>| path.map(read).transpose();
        let (image, (mask_file, lungs_file)) = rayon::join(|| read(path), || (read_mask(mask), read_mask(lungs)));
        let Image { voxels, geometry, element, warnings } = image?;
        let sample = Sample::new(voxels).and_then(|sample| sample.with_spacing(geometry.spacing)).at(path)?;
        let mut scan = Self { sample, geometry, element, warnings: Vec::new() };
        scan.note(path, warnings);
        if let Some((path, file)) = mask.zip(mask_file?) {
            let labels = scan.place(path, file)?;
            scan.sample = scan.sample.with_labels(labels).at(path)?;
        }
        if let Some((path, file)) = lungs.zip(lungs_file?) {
            let lungs = scan.place(path, file)?;
            scan.sample = scan.sample.with_lungs(lungs).at(path)?;
        }
        Ok(scan)
    }

    fn place(&mut self, path: &Path, mask: Image) -> Result<Voxels<'static, u8>> {
        let labels = place(&mask, self.sample.frame().shape, &self.geometry).at(path)?;
        self.note(path, mask.warnings);
        Ok(labels)
    }

    fn note(&mut self, path: &Path, warnings: Vec<Warning>) {
        let located = |warning: Warning| Warning::new(warning.code, format!("{}: {}", path.display(), warning.message));
        self.warnings.extend(warnings.into_iter().map(located));
    }

    /// Where a sample lies that a pipeline made from this scan.
    pub fn geometry_of(&self, sample: &Sample) -> Geometry {
        Geometry { spacing: sample.frame().spacing, ..self.geometry.shifted(sample.origin_shift()) }
    }
}
