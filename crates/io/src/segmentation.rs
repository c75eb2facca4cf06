//! Writes label maps with the names and colours of their labels: 3D Slicer's .seg.nrrd, and DICOM SEG.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use lungaug_core::{Geometry, Shape, Voxels};

use crate::codecs;
use crate::error::{At, Fault, Result};
use crate::format::Format;
use crate::source::SourceSeries;
use crate::space::Space;

/// What a DICOM long string holds.
const MAX_DICOM_NAME_CHARACTERS: usize = 64;

lungaug_core::choice! {
    /// A format that stores the names and colours of labels. Its word is its file name ending.
    pub enum SegmentationFormat {
        /// 3D Slicer's segmentation.
        Nrrd = "seg.nrrd",
        /// DICOM SEG, which refers to a DICOM series and carries its patient's and its study's tags.
        Dicom = "dcm",
    }
}

impl SegmentationFormat {
    /// The format that a file's name ends in, in any letter case, with the name before that ending.
    pub fn split(path: &Path) -> Option<(String, Self)> {
        match Format::split(path)? {
            (stem, Format::Dicom) => Some((stem, Self::Dicom)),
            (stem, Format::Nrrd) => {
                let (rest, ending) = stem.rsplit_once('.')?;
                ending.eq_ignore_ascii_case("seg").then(|| (rest.to_owned(), Self::Nrrd))
            }
            _ => None,
        }
    }

    /// The format that a file's name ends in.
    pub fn of(path: &Path) -> Option<Self> {
        Self::split(path).map(|(_, format)| format)
    }

    /// Checks, before the labels are computed, that the format can hold a mask of the image with this space.
    pub fn check(self, space: &Space, assume_even: bool) -> Result<(), Fault> {
        match self {
            Self::Nrrd => space.to_write(assume_even).map(drop),
            Self::Dicom => source_of(space).map(drop),
        }
    }
}

/// A label of a [`Segmentation`].
#[derive(Clone, Debug)]
pub struct NamedLabel {
    /// Its value in the label map.
    pub label: u8,
    /// Its name.
    pub name: String,
    /// Its colour in sRGB.
    pub colour: [u8; 3],
}

/// A label map with the names and colours of its labels.
#[derive(Clone, Debug)]
pub struct Segmentation<'a> {
    pub(crate) labels: Voxels<'a, u8>,
    /// In the order of their labels. There is at least one.
    pub(crate) segments: Vec<NamedLabel>,
    pub(crate) is_automatic: bool,
}

impl<'a> Segmentation<'a> {
    /// A segment for each label above 0 that has a name or occurs. `colour` gives each its colour.
    pub fn new(labels: Voxels<'a, u8>, names: &[(u8, String)], colour: impl Fn(u8) -> [u8; 3]) -> Self {
        let counts = labels.histogram();
        let name_of = |label: u8| names.iter().find(|(named, name)| *named == label && !name.trim().is_empty());
        let mut listed: Vec<u8> =
            (1..=u8::MAX).filter(|&label| counts[usize::from(label)] > 0 || name_of(label).is_some()).collect();
        if listed.is_empty() {
            listed.push(1);
        }
        let segment = |label: u8| {
            let name = name_of(label).map_or(format!("label {label}"), |(_, name)| name.clone());
            NamedLabel { label, name, colour: colour(label) }
        };
        Self { segments: listed.into_iter().map(segment).collect(), labels, is_automatic: false }
    }

    /// The same, marked in a DICOM SEG as the work of an algorithm and not of a person.
    pub fn automatic(self) -> Self {
        Self { is_automatic: true, ..self }
    }

    /// Writes the format that `path` ends in. A .seg.nrrd takes `geometry`, and a DICOM SEG the series of `space`.
    #[allow(unreachable_patterns, reason = "a build may lack formats")]
    pub(crate) fn write(&self, path: &Path, geometry: &Geometry, space: &Space) -> Result<()> {
        let format = SegmentationFormat::of(path).ok_or_else(|| {
            Fault::content("its format holds no names; end the name in .seg.nrrd, or in .dcm for a DICOM SEG").at(path)
        })?;
        self.check_names(format).at(path)?;
        let mut out = BufWriter::new(File::create(path).at(path)?);
        match format {
            #[cfg(feature = "nrrd")]
            SegmentationFormat::Nrrd => codecs::nrrd::write_segmentation(&mut out, self, geometry).at(path)?,
            #[cfg(feature = "dicom")]
            SegmentationFormat::Dicom => {
                use codecs::dicom::segmentation_writer::{patient_and_study, write};
                let source = source_of(space).and_then(|source| self.check_shape(source).map(|()| source)).at(path)?;
                let copied = patient_and_study(source, self)?;
                write(&mut out, self, space.in_header(), source, copied).at(path)?;
            }
            _ => return Err(Format::of(path).not_built().at(path)),
        }
        out.flush().at(path)
    }

    fn check_shape(&self, source: &SourceSeries) -> Result<(), Fault> {
        if self.labels.shape() == source.shape {
            return Ok(());
        }
        Err(Fault::content(format!(
            "a DICOM SEG lies on the whole grid of its series, which is {}, but the mask is {}; write a .seg.nrrd",
            Shape(source.shape),
            Shape(self.labels.shape())
        )))
    }

    fn check_names(&self, format: SegmentationFormat) -> Result<(), Fault> {
        for NamedLabel { name, .. } in &self.segments {
            // Both formats give a backslash a meaning of its own.
            let cause = if name.contains(|letter: char| letter.is_control() || letter == '\\') {
                "holds a backslash or a control character".to_owned()
            } else if format == SegmentationFormat::Dicom && name.chars().count() > MAX_DICOM_NAME_CHARACTERS {
                format!("is over the {MAX_DICOM_NAME_CHARACTERS} characters that DICOM allows")
            } else {
                continue;
            };
            return Err(Fault::content(format!("the name {name:?} {cause}; rename the label")));
        }
        Ok(())
    }
}

/// The series that a DICOM SEG on this space refers to.
fn source_of(space: &Space) -> Result<&SourceSeries, Fault> {
    let Some(source) = space.in_header().source.as_deref() else {
        return Err(Fault::content(
            "a DICOM SEG refers to the DICOM series of its image, and there is none with slice positions; give that \
             series as the image, or write a .seg.nrrd",
        ));
    };
    let lacks_instance = source.slices.iter().any(|slice| slice.instance_uid.is_empty() || slice.class_uid.is_empty());
    if lacks_instance || source.uids.series.is_empty() || source.uids.frame_of_reference.is_empty() {
        return Err(Fault::content(
            "a DICOM SEG refers to its image by the UIDs of the series, its slices and its frame of reference, and one \
             of them is empty; write a .seg.nrrd",
        ));
    }
    Ok(source)
}
