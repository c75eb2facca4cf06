mod nifti;
mod npy;
mod png;

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use lungaug_core::Geometry;

use crate::error::At;
use crate::{Fault, Image, Result, Values};

/// A kind of image file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Format {
    Nifti,
    NiftiGz,
    /// A NIfTI header beside its data, which is read but not written.
    NiftiPair,
    Npy,
    Png,
}

/// The first of each format is the one that is written.
const ENDINGS: &[(&str, Format)] = &[
    ("nii.gz", Format::NiftiGz),
    ("nii", Format::Nifti),
    ("hdr", Format::NiftiPair),
    ("img", Format::NiftiPair),
    ("hdr.gz", Format::NiftiPair),
    ("img.gz", Format::NiftiPair),
    ("npy", Format::Npy),
    ("png", Format::Png),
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
            || (input.file_stem().map_or("image".into(), |stem| stem.to_string_lossy().into_owned()), Self::NiftiGz);
        let (stem, format) = Self::split(input).unwrap_or_else(unknown);
        (stem, if format.is_writable() { format } else { Self::NiftiGz })
    }

    /// Whether it stores a spacing and a position.
    pub fn holds_geometry(self) -> bool {
        !matches!(self, Self::Npy | Self::Png)
    }

    /// Whether [`write()`] takes it.
    pub fn is_writable(self) -> bool {
        self != Self::NiftiPair
    }

    /// Its usual ending, without the dot.
    pub fn ending(self) -> &'static str {
        ENDINGS.iter().find(|(_, format)| *format == self).map_or("", |found| found.0)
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

/// Reads an image or a mask.
pub fn read(path: &Path) -> Result<Image> {
    path.metadata().at(path)?;
    match Format::split(path).map(|(_, format)| format) {
        Some(Format::Nifti | Format::NiftiGz | Format::NiftiPair) => nifti::read(path),
        Some(Format::Npy) => npy::read(path),
        Some(Format::Png) => png::read(path),
        None => Err(Fault::content(format!("not an image in a known format; give one of {}", endings(|_| true)))),
    }
    .at(path)
}

/// Writes the format that `path` ends in, and replaces any file there. [`Outputs`](crate::Outputs) makes that safe.
///
/// Values that the format cannot hold are refused. PNG and .npy hold no geometry.
pub fn write(path: &Path, values: &Values, geometry: &Geometry) -> Result<()> {
    let format = Format::for_output(path)?;
    let mut out = BufWriter::new(File::create(path).at(path)?);
    match format {
        Format::Nifti | Format::NiftiGz | Format::NiftiPair => {
            nifti::write(&mut out, values, geometry, format == Format::NiftiGz)
        }
        Format::Npy => npy::write(&mut out, values),
        Format::Png => png::write(&mut out, values),
    }
    .at(path)?;
    out.flush().at(path)
}
