//! Reads a file in the format that its name ends in, and applies what the user stated about it.

use std::path::{Path, PathBuf};

use lungaug_core::{Extremes, LabelScheme, Voxels, Warning};

use crate::codecs;
use crate::data_type::{DataType, Float};
use crate::error::{At, Fault, Result};
use crate::format::{Format, folder_if_dicomdir};
use crate::image::Image;
use crate::read_options::ReadOptions;
use crate::segments::Segment;
use crate::source::SeriesUids;
use crate::space::Space;
use crate::structure_set::StructureSet;

/// The code of the warning that an image holds integers too large for `f32`.
pub const VALUES_ROUNDED: &str = "values_rounded";

/// Reads an image or a mask. A folder is searched for a DICOM series, and an RT structure set is
/// rasterised on the series beside it.
///
/// Its units and geometry are resolved here, once: what `read_options` state beats what the file does.
pub fn read(path: &Path, read_options: &ReadOptions) -> Result<Image> {
    let mut image = decode::<f32>(path, read_options)?;
    image.warnings.extend(rounding_warning(&image));
    if let Some(rule) = read_options.to_hu
        && image.segments.is_empty()
    {
        image.convert_to_hu(rule).at(path)?;
    }
    image.resolve_space(read_options).at(path)?;
    Ok(image)
}

/// The file's own values as `f64`, which holds every 32-bit integer. A 64-bit integer that it may not hold is an error.
pub fn read_exact(path: &Path, read_options: &ReadOptions) -> Result<Voxels<'static, f64>> {
    const FIRST_INEXACT: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;
    let image = decode::<f64>(path, read_options)?;
    if image.element.is_integer() && image.voxels.values().iter().any(|value| value.abs() >= FIRST_INEXACT) {
        return Err(Fault::content("it holds integers of 2^53 or more, which would be rounded; renumber them").at(path));
    }
    Ok(image.voxels)
}

#[allow(unreachable_patterns, reason = "a build may lack formats")]
fn decode<T: Float>(path: &Path, read_options: &ReadOptions) -> Result<Image<T>> {
    let file_type = path.metadata().at(path)?.file_type();
    if !file_type.is_file() && !file_type.is_dir() {
        return Err(Fault::content("it is not a regular file; save the image to one").at(path));
    }
    match Format::of(path) {
        #[cfg(feature = "dicom")]
        Format::Dicom => codecs::dicom::read(path, read_options),
        #[cfg(feature = "metaimage")]
        Format::MetaImage | Format::MetaImagePair => codecs::metaimage::read(path).at(path),
        #[cfg(feature = "nifti")]
        Format::Nifti | Format::NiftiGz | Format::NiftiPair => codecs::nifti::read(path).at(path),
        #[cfg(feature = "npy")]
        Format::Npy => codecs::npy::read(path).at(path),
        #[cfg(feature = "nrrd")]
        Format::Nrrd | Format::NrrdPair => codecs::nrrd::read(path).at(path),
        #[cfg(feature = "png")]
        Format::Png => codecs::png::read(path).at(path),
        #[cfg(feature = "tiff")]
        Format::Tiff => codecs::tiff::read(path).at(path),
        other => Err(other.not_built().at(path)),
    }
}

fn rounding_warning(image: &Image) -> Option<Warning> {
    const FIRST_INEXACT: f32 = (1u32 << f32::MANTISSA_DIGITS) as f32;
    if !matches!(image.element, DataType::U32 | DataType::I32 | DataType::U64 | DataType::I64) {
        return None;
    }
    let Extremes { min, max } = Extremes::of(image.voxels.values())?;
    let message = "it holds integers of 2^24 or more, which are rounded to 32-bit floats";
    (max.max(-min) >= FIRST_INEXACT).then(|| Warning::new(VALUES_ROUNDED, message))
}

/// An image's shape, and the space that its header gives. Of a DICOM series no pixel is decoded.
pub fn read_grid(path: &Path, read_options: &ReadOptions) -> Result<([usize; 3], Space)> {
    let path = folder_if_dicomdir(path);
    #[cfg(feature = "dicom")]
    if path.is_dir() {
        return codecs::dicom::grid(path, read_options.series.as_deref());
    }
    let image = decode::<f32>(path, read_options)?;
    Ok((image.voxels.shape(), image.header_space))
}

/// Whether a folder's DICOM images are all segmentations.
pub fn holds_segmentation(path: &Path) -> bool {
    cfg_select! {
        feature = "dicom" => codecs::dicom::holds_segmentation(path),
        _ => false,
    }
}

/// The named segments of a mask, from its header alone. A file that cannot be read has none. Those of an RT structure
/// set are the structures that `scheme` chooses.
pub fn read_segments(path: &Path, scheme: &LabelScheme) -> Vec<Segment> {
    let sets: Vec<_> = StructureSet::files(path).iter().filter_map(|file| StructureSet::read(file).ok()).collect();
    if !sets.is_empty() {
        return sets.iter().flat_map(|set| set.segments(scheme)).collect();
    }
    match Format::of(path) {
        #[cfg(feature = "dicom")]
        Format::Dicom => codecs::dicom::segments(path).unwrap_or_default(),
        #[cfg(feature = "nrrd")]
        Format::Nrrd | Format::NrrdPair => codecs::nrrd::segments(path).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// A DICOM series that a folder holds.
#[derive(Clone, Debug)]
pub struct ListedSeries {
    /// Its number for [`ReadOptions::series`], where the folder holds several.
    pub number: Option<usize>,
    /// A hash that is the same for all series of one patient.
    pub patient: u64,
    /// What a structure set refers to it by.
    pub uids: SeriesUids,
}

/// The series among the `files` that lie directly in `folder`. A build without DICOM finds none.
pub fn list_series(folder: &Path, files: &[PathBuf]) -> Result<Vec<ListedSeries>> {
    let mut listed = Vec::new();
    #[cfg(feature = "dicom")]
    if !codecs::dicom::survey(files)?.series.is_empty() {
        // Numbers count the series of subfolders too, as they do when the folder is read.
        let all = codecs::dicom::survey(&codecs::dicom::files_under(folder)?)?.series;
        for (number, series) in (1..).zip(&all) {
            let header = series.header();
            if header.path.parent() == Some(folder) {
                let number = (all.len() > 1).then_some(number);
                listed.push(ListedSeries { number, patient: header.patient, uids: header.uids() });
            }
        }
    }
    Ok(listed)
}

/// The file that a header names as holding its voxels. The .raw of an output could replace it.
pub fn data_file(path: &Path) -> Option<PathBuf> {
    match Format::split(path)?.1 {
        #[cfg(feature = "metaimage")]
        Format::MetaImagePair => {
            Some(path.with_file_name(codecs::metaimage::header(path).ok()?.text("elementdatafile")?))
        }
        #[cfg(feature = "nrrd")]
        Format::NrrdPair => Some(path.with_file_name(codecs::nrrd::header(path).ok()?.text("datafile")?)),
        _ => None,
    }
}
