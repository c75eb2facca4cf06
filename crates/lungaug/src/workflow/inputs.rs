use std::path::{Path, PathBuf};

use lungaug_core::{Pipeline, Sample};
use lungaug_dataset::{ScanFiles, mark_sided_labels};
use lungaug_io::{ReadOptions, Scan};

use crate::{Error, Result};

/// An image to augment, with the files that go with it.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The image.
    pub image: PathBuf,
    /// Its labels.
    pub mask: Option<PathBuf>,
    /// The image that a mix takes as its partner.
    pub partner: Option<PathBuf>,
    /// The partner's labels.
    pub partner_mask: Option<PathBuf>,
    /// How they are read.
    pub read_options: ReadOptions,
}

impl Inputs {
    pub(super) fn paths(&self) -> impl Iterator<Item = &Path> {
        [&self.mask, &self.partner, &self.partner_mask].into_iter().flatten().chain([&self.image]).map(PathBuf::as_path)
    }

    /// The scan, and its partner if the pipeline mixes.
    pub(super) fn read(&self, pipeline: &Pipeline) -> Result<(Scan, Option<Sample<'static>>)> {
        let missing = match (&self.partner, &self.mask, &self.partner_mask) {
            (None, ..) if pipeline.mixes() => Some("the pipeline mixes two images; give the second with --partner"),
            (Some(_), ..) if !pipeline.mixes() => {
                Some("no step uses the partner; add a mix such as perlin_mix, or drop --partner")
            }
            (Some(_), Some(_), None) => {
                Some("a mix needs the labels of both images; give the partner's with --partner-mask")
            }
            _ => None,
        };
        if let Some(message) = missing {
            return Err(Error::usage(message));
        }
        let mut scan = read_with_sides(&self.image, self.mask.as_deref(), &self.read_options)?;
        let Some(path) = &self.partner else { return Ok((scan, None)) };
        let mut read_options = ReadOptions { series: None, ..self.read_options.clone() };
        read_options.scheme.names = scan.names.iter().cloned().collect();
        let partner = read_with_sides(path, self.partner_mask.as_deref(), &read_options)?;
        scan.warnings.extend(partner.warnings);
        Ok((scan, Some(partner.sample)))
    }
}

/// Reads a scan, and finds the labels that a flip must swap.
fn read_with_sides(image: &Path, mask: Option<&Path>, options: &ReadOptions) -> Result<Scan> {
    let mut scan = ScanFiles { label: mask.map(Path::to_owned), ..ScanFiles::new(image.to_owned()) }.read(options)?;
    let warning = mark_sided_labels(&mut scan, &options.scheme);
    scan.warnings.extend(warning);
    Ok(scan)
}

/// Checks a slice number that a user gave.
pub(super) fn checked_slice(slice: usize, depth: usize) -> Result<usize> {
    let fault = || Error::usage(format!("there is no slice {slice}; choose one from 0 to {}", depth - 1));
    Some(slice).filter(|&slice| slice < depth).ok_or_else(fault)
}
