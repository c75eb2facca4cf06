//! The input files of `augment` and `preview` on one image.

use std::path::{Path, PathBuf};

use lungaug_core::{Pipeline, Sample};
use lungaug_dataset::{ScanFiles, mark_sided_labels};
use lungaug_io::{ReadOptions, Scan};

use crate::{Error, Result};

/// An image to augment, with the files that go with it.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The image file, or a folder of DICOM files.
    pub image: PathBuf,
    /// The image's label map.
    pub mask: Option<PathBuf>,
    /// The second image of a mixing step, such as mixup or CutMix.
    pub partner: Option<PathBuf>,
    /// The partner's label map.
    pub partner_mask: Option<PathBuf>,
    /// How the files are read.
    pub read_options: ReadOptions,
}

impl Inputs {
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        [&self.mask, &self.partner, &self.partner_mask].into_iter().flatten().chain([&self.image]).map(PathBuf::as_path)
    }

    /// Checks that a partner is given exactly if the pipeline mixes, with a label map if the image has one.
    fn check_partner(&self, pipeline: &Pipeline) -> Result<()> {
        if self.partner.is_none() {
            return if pipeline.mixes() { Err(Error::MissingPartner) } else { Ok(()) };
        }
        if !pipeline.mixes() {
            return Err(Error::UnusedPartner);
        }
        if self.mask.is_some() && self.partner_mask.is_none() {
            return Err(Error::MissingPartnerMask);
        }
        Ok(())
    }

    /// Reads the scan, and its partner if the pipeline mixes.
    pub(super) fn read(&self, pipeline: &Pipeline) -> Result<(Scan, Option<Sample<'static>>)> {
        self.check_partner(pipeline)?;
        let mut scan = read_with_sides(&self.image, self.mask.as_deref(), &self.read_options)?;
        let Some(path) = &self.partner else { return Ok((scan, None)) };
        let mut read_options = ReadOptions { series: None, ..self.read_options.clone() };
        read_options.scheme.names = scan.names.iter().cloned().collect();
        let partner = read_with_sides(path, self.partner_mask.as_deref(), &read_options)?;
        scan.warnings.extend(partner.warnings);
        Ok((scan, Some(partner.sample)))
    }
}

/// Reads a scan, and finds the left and right labels that a flip must swap.
fn read_with_sides(image: &Path, mask: Option<&Path>, options: &ReadOptions) -> Result<Scan> {
    let mut scan = ScanFiles { label: mask.map(Path::to_owned), ..ScanFiles::new(image.to_owned()) }.read(options)?;
    let warning = mark_sided_labels(&mut scan, &options.scheme);
    scan.warnings.extend(warning);
    Ok(scan)
}

/// Returns a user's slice index, if a scan of `depth` slices has it.
pub(super) fn checked_slice(index: usize, depth: usize) -> Result<usize> {
    if index < depth { Ok(index) } else { Err(Error::NoSuchSlice { index, depth }) }
}
