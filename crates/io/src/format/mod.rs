#[cfg(feature = "dicom")]
pub(crate) mod dicom;
#[cfg(any(feature = "metaimage", feature = "nrrd"))]
mod fields;
#[cfg(feature = "metaimage")]
mod metaimage;
#[cfg(feature = "nifti")]
mod nifti;
#[cfg(feature = "npy")]
mod npy;
#[cfg(feature = "nrrd")]
mod nrrd;
#[cfg(feature = "png")]
mod png;
#[cfg(feature = "tiff")]
mod tiff;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use lungaug_core::Geometry;

use crate::error::At;
use crate::{Fault, Image, ReadOptions, Result, Segment, Values};

/// A kind of image file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    /// Read only. A file with an unknown ending, and a folder, are taken for it too.
    Dicom,
    MetaImage,
    /// A header beside a .raw file.
    MetaImagePair,
    Nifti,
    NiftiGz,
    /// A header beside its data. Read only.
    NiftiPair,
    Npy,
    Nrrd,
    /// A header beside its data. Read only.
    NrrdPair,
    Png,
    Tiff,
}

/// The first of each format is the one that is written.
const ENDINGS: &[(&str, Format)] = &[
    ("nii.gz", Format::NiftiGz),
    ("nii", Format::Nifti),
    ("hdr", Format::NiftiPair),
    ("img", Format::NiftiPair),
    ("hdr.gz", Format::NiftiPair),
    ("img.gz", Format::NiftiPair),
    ("nrrd", Format::Nrrd),
    ("nhdr", Format::NrrdPair),
    ("mha", Format::MetaImage),
    ("mhd", Format::MetaImagePair),
    ("png", Format::Png),
    ("tif", Format::Tiff),
    ("tiff", Format::Tiff),
    ("npy", Format::Npy),
    ("dcm", Format::Dicom),
];

impl Format {
    /// The format that a file's name ends in, in any letter case, with the name before that ending.
    pub fn split(path: &Path) -> Option<(String, Self)> {
        let name = path.file_name()?.to_string_lossy();
        ENDINGS.iter().find_map(|&(ending, format)| {
            let (stem, found) = name.split_at_checked(name.len().checked_sub(ending.len() + 1)?)?;
            found.strip_prefix('.')?.eq_ignore_ascii_case(ending).then(|| (stem.to_owned(), format))
        })
    }

    /// The format to read `path` in.
    pub fn of(path: &Path) -> Self {
        Self::split(path).filter(|_| !path.is_dir()).map_or(Self::Dicom, |(_, format)| format)
    }

    /// The format to write `path` in.
    pub fn for_output(path: &Path) -> Result<Self> {
        let format = Self::split(path).map(|(_, format)| format).filter(|format| format.is_writable());
        format.ok_or_else(|| {
            Fault::content(format!("unknown output format; end the name in {}", endings(Self::is_writable))).at(path)
        })
    }

    /// The stem and the format for files that are made from `input`: its own, or .nii.gz if that is not written.
    pub fn for_result_of(input: &Path) -> (String, Self) {
        let unknown =
            || (input.file_name().map_or("image".into(), |name| name.to_string_lossy().into_owned()), Self::Dicom);
        let (stem, format) = Self::split(input).unwrap_or_else(unknown);
        (stem, if format.is_writable() { format } else { Self::NiftiGz })
    }

    /// Whether it stores a spacing and a position.
    pub fn holds_geometry(self) -> bool {
        !matches!(self, Self::Npy | Self::Png | Self::Tiff)
    }

    fn is_writable(self) -> bool {
        !matches!(self, Self::Dicom | Self::NiftiPair | Self::NrrdPair)
    }

    /// Its usual ending, without the dot.
    pub fn ending(self) -> &'static str {
        ENDINGS.iter().find(|(_, format)| *format == self).map_or("", |found| found.0)
    }

    fn not_built(self) -> Fault {
        Fault::content(format!("this build lacks .{} files; build it with that format's cargo feature", self.ending()))
    }
}

fn endings(keep: fn(Format) -> bool) -> String {
    ENDINGS
        .iter()
        .filter(|(_, format)| keep(*format))
        .map(|(ending, _)| format!(".{ending}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Reads an image or a mask. A folder is searched for a DICOM series.
#[allow(unreachable_patterns, reason = "a build may lack formats")]
pub fn read(path: &Path, read_options: &ReadOptions) -> Result<Image> {
    let kind = path.metadata().at(path)?.file_type();
    let mut image = match Format::of(path) {
        _ if !kind.is_file() && !kind.is_dir() => {
            Err(Fault::content("it is not a regular file; save the image to one"))
        }
        #[cfg(feature = "dicom")]
        Format::Dicom => Ok(dicom::read(path, read_options.series.as_deref())?),
        #[cfg(feature = "metaimage")]
        Format::MetaImage | Format::MetaImagePair => metaimage::read(path),
        #[cfg(feature = "nifti")]
        Format::Nifti | Format::NiftiGz | Format::NiftiPair => nifti::read(path),
        #[cfg(feature = "npy")]
        Format::Npy => npy::read(path),
        #[cfg(feature = "nrrd")]
        Format::Nrrd | Format::NrrdPair => nrrd::read(path),
        #[cfg(feature = "png")]
        Format::Png => png::read(path),
        #[cfg(feature = "tiff")]
        Format::Tiff => tiff::read(path),
        other => Err::<Image, _>(other.not_built()),
    }
    .at(path)?;
    read_options.to_hu.map_or(Ok(()), |rule| image.convert_to_hu(rule)).at(path)?;
    Ok(image)
}

/// The named segments of a mask, from its header alone. A file that cannot be read has none.
pub fn read_segments(path: &Path) -> Vec<Segment> {
    match Format::of(path) {
        #[cfg(feature = "dicom")]
        Format::Dicom => dicom::segments(path).unwrap_or_default(),
        #[cfg(feature = "nrrd")]
        Format::Nrrd | Format::NrrdPair => nrrd::segments(path).unwrap_or_default(),
        _ => Vec::new(),
    }
}

/// Whether a file or folder is one that the system hides, and so is never an image.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX")
}

/// A DICOM series that a folder holds.
#[derive(Clone, Debug)]
pub struct ListedSeries {
    /// Its number for [`ReadOptions::series`], where the folder holds several.
    pub number: Option<usize>,
    /// A hash that is the same for all series of one patient.
    pub patient: u64,
}

/// The series among the `files` that lie directly in `folder`. A build without DICOM finds none.
pub fn list_series(folder: &Path, files: &[PathBuf]) -> Result<Vec<ListedSeries>> {
    #[cfg(feature = "dicom")]
    return dicom::list_series(folder, files);
    #[cfg(not(feature = "dicom"))]
    Ok(Vec::new())
}

/// The file that a header names as holding its voxels. The .raw of an output could replace it.
pub(crate) fn data_file(path: &Path) -> Option<PathBuf> {
    match Format::split(path)?.1 {
        #[cfg(feature = "metaimage")]
        Format::MetaImagePair => Some(path.with_file_name(metaimage::header(path).ok()?.text("elementdatafile")?)),
        #[cfg(feature = "nrrd")]
        Format::NrrdPair => Some(path.with_file_name(nrrd::header(path).ok()?.text("datafile")?)),
        _ => None,
    }
}

/// Writes the format that `path` ends in, and replaces any file there. [`Outputs`](crate::Outputs) makes that safe.
///
/// Values that the format cannot hold are refused. PNG, TIFF and .npy hold no geometry.
pub fn write(path: &Path, values: &Values, geometry: &Geometry) -> Result<()> {
    let format = Format::for_output(path)?;
    let mut out = BufWriter::new(File::create(path).at(path)?);
    match format {
        #[cfg(feature = "metaimage")]
        Format::MetaImage | Format::MetaImagePair => metaimage::write(
            &mut out,
            values,
            geometry,
            (format == Format::MetaImagePair).then(|| path.with_extension("raw")),
        ),
        #[cfg(feature = "nifti")]
        Format::Nifti | Format::NiftiGz => nifti::write(&mut out, values, geometry, format == Format::NiftiGz),
        #[cfg(feature = "npy")]
        Format::Npy => npy::write(&mut out, values),
        #[cfg(feature = "nrrd")]
        Format::Nrrd => nrrd::write(&mut out, values, geometry),
        #[cfg(feature = "png")]
        Format::Png => png::write(&mut out, values),
        #[cfg(feature = "tiff")]
        Format::Tiff => tiff::write(&mut out, values),
        other => Err::<(), _>(other.not_built()),
    }
    .at(path)?;
    out.flush().at(path)
}
