//! The file formats, and how a file's name tells which one it is in.

use std::path::Path;

use crate::error::{Fault, Result};

/// A kind of image file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    /// Written only as a [segmentation](crate::SegmentationFormat). A file with an unknown ending, and a folder, are taken for it too.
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

/// File name endings. Where a format has several, outputs get the first.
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
        let whole_name = || input.file_name().map_or("image".into(), |name| name.to_string_lossy().into_owned());
        let (stem, format) = Self::split(input).unwrap_or_else(|| (whole_name(), Self::Dicom));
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

    pub(crate) fn not_built(self) -> Fault {
        Fault::content(format!("this build lacks .{} files; build it with that format's cargo feature", self.ending()))
    }
}

/// The file name endings of some formats, as a list for a message.
pub fn endings(keep: fn(Format) -> bool) -> String {
    ENDINGS
        .iter()
        .filter(|(_, format)| keep(*format))
        .map(|(ending, _)| format!(".{ending}"))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Whether a file or folder is one that the system hides, and so is never an image.
pub fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".") || name == "__MACOSX")
}

/// The folder that a DICOMDIR indexes, which is its own. Any other path is returned as it is.
pub fn folder_if_dicomdir(path: &Path) -> &Path {
    if !path.file_name().is_some_and(|name| name.eq_ignore_ascii_case("DICOMDIR")) || !path.is_file() {
        return path;
    }
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
