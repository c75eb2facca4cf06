//! What the header of one DICOM file says about its frames, or why the file is no image that can be read.

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use dicom_core::Tag;
use dicom_dictionary_std::{tags, uids};

use super::elements::{Elements, File, has_magic, is_dicom};
use super::segmentation;
use super::storage::Storage;
use crate::error::Fault;
use crate::segments::Segment;
use crate::source::SeriesUids;

/// Most headers end within this many bytes.
const USUAL_BYTES: u64 = 16 << 10;
const MAX_FRAMES: f64 = 200_000.0;
/// The SOP classes of slices. Such a file without pixel data has been cut off.
const SLICE_CLASSES: [&str; 5] = [
    uids::CT_IMAGE_STORAGE,
    uids::ENHANCED_CT_IMAGE_STORAGE,
    uids::LEGACY_CONVERTED_ENHANCED_CT_IMAGE_STORAGE,
    uids::MR_IMAGE_STORAGE,
    uids::SECONDARY_CAPTURE_IMAGE_STORAGE,
];
/// The start of the SOP classes of radiotherapy: doses, structure sets, plans and records.
const RADIOTHERAPY_CLASSES: &str = "1.2.840.10008.5.1.4.1.1.481.";
const NON_IMAGE_MODALITIES: [&str; 7] = ["RTDOSE", "RTPLAN", "RTRECORD", "REG", "PR", "KO", "SR"];

/// What a file turns out to be.
pub enum Contents {
    Image(Box<Header>),
    /// A DICOM image of a kind that is not read. It holds the cause and the remedy.
    Unsupported(&'static str),
    StructureSet,
    /// A DICOM object such as a plan, a dose or a report.
    NoImage,
    /// No bytes, zeros, or too few bytes to reach the magic. It holds which, in words.
    Blank(&'static str),
    NotDicom,
}

/// What choosing, ordering and decoding need to know of a file.
pub struct Header {
    pub path: PathBuf,
    pub storage: Storage,
    pub frames: Vec<Frame>,
    pub class_uid: String,
    pub series_uid: String,
    pub instance_uid: String,
    pub frame_of_reference: String,
    /// A hash, which tells patients apart and is never shown.
    pub patient: u64,
    pub series_number: Option<i64>,
    pub acquisition_number: Option<i64>,
    pub instance_number: Option<i64>,
    pub description: String,
    pub kernel: String,
    pub modality: Option<String>,
    /// Words such as ORIGINAL, DERIVED, SECONDARY and LOCALIZER.
    pub image_type: String,
    pub segments: Vec<Segment>,
    /// The number by which frames refer to each of the segments.
    pub segment_numbers: Vec<u8>,
}

/// The geometry and the units of one frame.
#[derive(Clone, Copy)]
pub struct Frame {
    /// The directions of a row and of a column.
    pub orientation: Option<[f64; 6]>,
    pub position: Option<[f64; 3]>,
    /// SliceLocation: millimetres along the stack, from an unstated point and in an unstated direction.
    pub location: Option<f64>,
    /// Between rows, then between columns.
    pub pixel_mm: Option<[f64; 2]>,
    /// SpacingBetweenSlices, which stays as it was when slices are left out of a series.
    pub stated_gap_mm: Option<f64>,
    pub thickness_mm: Option<f64>,
    pub slope: f64,
    pub intercept: f64,
    pub is_hu: Option<bool>,
    /// In a segmentation, the number of the segment that it draws.
    pub segment: Option<u16>,
}

impl Contents {
    /// Reads as much of a file as its header takes. A damaged DICOM file is an error.
    pub fn read(path: &Path) -> Result<Self, Fault> {
        let mut file = std::fs::File::open(path)?;
        let mut bytes = Vec::new();
        file.by_ref().take(USUAL_BYTES).read_to_end(&mut bytes)?;
        if !is_dicom(&bytes) {
            return Ok(Self::of_other_file(&bytes));
        }
        if let Ok(known @ (Self::Image(_) | Self::StructureSet)) = Self::parse(path, &bytes) {
            return Ok(known);
        }
        file.read_to_end(&mut bytes)?;
        Self::parse(path, &bytes)
    }

    fn of_other_file(first_bytes: &[u8]) -> Self {
        const END_OF_MAGIC: usize = 132;
        if first_bytes.is_empty() {
            Self::Blank("is empty")
        } else if first_bytes.len() < END_OF_MAGIC && first_bytes.contains(&0) {
            Self::Blank("is truncated")
        } else if first_bytes.len() >= END_OF_MAGIC && first_bytes.iter().take(512).all(|&byte| byte == 0) {
            Self::Blank("is zero-filled")
        } else {
            Self::NotDicom
        }
    }

    fn parse(path: &Path, bytes: &[u8]) -> Result<Self, Fault> {
        let file = File::open(bytes)?;
        if file.class.as_deref() == Some(uids::RT_STRUCTURE_SET_STORAGE) {
            return Ok(Self::StructureSet);
        }
        let is_radiotherapy = |class: &str| class.starts_with(RADIOTHERAPY_CLASSES) && class != uids::RT_IMAGE_STORAGE;
        let elements = match file.elements(false) {
            Err(_) if file.class.as_deref().is_some_and(is_radiotherapy) => return Ok(Self::NoImage),
            elements => elements?,
        };
        let class = elements.text(tags::SOP_CLASS_UID).or(file.class.clone());
        let text = |tag| elements.text(tag).unwrap_or_default();
        if class.as_deref() == Some(uids::RT_STRUCTURE_SET_STORAGE) || text(tags::MODALITY) == "RTSTRUCT" {
            return Ok(Self::StructureSet);
        }
        if class.as_deref().is_some_and(is_radiotherapy) || NON_IMAGE_MODALITIES.contains(&&*text(tags::MODALITY)) {
            return Ok(Self::NoImage);
        }
        let is_slice = class.as_deref().map_or(has_magic(bytes), |class| SLICE_CLASSES.contains(&class));
        let has_pixel_data = elements.bytes(tags::PIXEL_DATA).is_some();
        if is_slice && !has_pixel_data {
            return Err(Fault::Truncated);
        }
        if !has_pixel_data || !is_slice && elements.word(tags::ROWS).unwrap_or(0) == 0 {
            return Ok(Self::NoImage);
        }
        let is_colour = elements.word(tags::SAMPLES_PER_PIXEL).unwrap_or(1) != 1
            || text(tags::PHOTOMETRIC_INTERPRETATION).starts_with("PALETTE");
        Ok(if is_colour {
            Self::Unsupported("it is a colour picture; give the CT images themselves")
        } else if text(tags::SEGMENTATION_TYPE) == "FRACTIONAL" {
            Self::Unsupported("it is a fractional segmentation; give an image, or a binary SEG")
        } else if !elements.items(tags::MODALITY_LUT_SEQUENCE)?.is_empty() {
            Self::Unsupported("its values pass through a lookup table, which CT never uses; give CT images")
        } else {
            Self::Image(Box::new(Header::parse(path, &elements, &file.syntax)?))
        })
    }
}

impl Header {
    /// Whether it is a projection image that the scan was planned on.
    pub fn is_scout(&self) -> bool {
        ["LOCALIZER", "SCOUT", "TOPOGRAM"].iter().any(|word| self.image_type.contains(word))
    }

    pub fn uids(&self) -> SeriesUids {
        SeriesUids { series: self.series_uid.clone(), frame_of_reference: self.frame_of_reference.clone() }
    }

    fn parse(path: &Path, elements: &Elements, syntax: &str) -> Result<Self, Fault> {
        let text = |tag| elements.text(tag).unwrap_or_default();
        let modality = elements.text(tags::MODALITY);
        let count = elements.decimals(tags::NUMBER_OF_FRAMES)?.map_or(1.0, |[count]| count.max(1.0));
        let shared = elements.items(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE)?;
        let per_frame = elements.items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE)?;
        if count > MAX_FRAMES || !per_frame.is_empty() && per_frame.len() != count as usize {
            return Err(Fault::damaged(format!("it claims {count} frames and describes {}", per_frame.len())));
        }
        let frame = |groups: &[Option<&Elements>]| Frame::parse(elements, groups, modality.as_deref());
        let frames = match per_frame.len() {
            0 if count > 1.0 => {
                vec![Frame { position: None, location: None, ..frame(&[shared.first()])? }; count as usize]
            }
            0 => vec![frame(&[shared.first()])?],
            _ => per_frame.iter().map(|own| frame(&[Some(own), shared.first()])).collect::<Result<_, _>>()?,
        };
        let (segments, segment_numbers) = segmentation::segments(elements)?;
        let mut patient = DefaultHasher::new();
        elements.bytes(tags::PATIENT_ID).hash(&mut patient);
        Ok(Self {
            path: path.to_owned(),
            storage: Storage::parse(elements, syntax)?,
            frames,
            class_uid: text(tags::SOP_CLASS_UID),
            series_uid: text(tags::SERIES_INSTANCE_UID),
            instance_uid: text(tags::SOP_INSTANCE_UID),
            frame_of_reference: text(tags::FRAME_OF_REFERENCE_UID),
            patient: patient.finish(),
            series_number: text(tags::SERIES_NUMBER).parse().ok(),
            acquisition_number: text(tags::ACQUISITION_NUMBER).parse().ok(),
            instance_number: text(tags::INSTANCE_NUMBER).parse().ok(),
            description: text(tags::SERIES_DESCRIPTION),
            kernel: text(tags::CONVOLUTION_KERNEL),
            image_type: text(tags::IMAGE_TYPE),
            segments,
            segment_numbers,
            modality,
        })
    }
}

impl Frame {
    /// An enhanced file keeps each attribute in a functional group, the frame's own or the shared one.
    fn parse(top: &Elements, groups: &[Option<&Elements>], modality: Option<&str>) -> Result<Self, Fault> {
        let holder = |sequence: Tag| {
            let items = groups.iter().flatten().map(|group| group.items(sequence)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, Fault>(items.into_iter().flatten().next().map_or(Cow::Borrowed(top), Cow::Owned))
        };
        let measures = holder(tags::PIXEL_MEASURES_SEQUENCE)?;
        let rescale = holder(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE)?;
        let distance = |tag| {
            measures.decimals(tag).ok().flatten().map(|[mm]: [f64; 1]| mm.abs()).filter(|mm| (1e-6..1e6).contains(mm))
        };
        let [slope] = rescale.decimals(tags::RESCALE_SLOPE)?.filter(|[slope]| *slope != 0.0).unwrap_or([1.0]);
        let intercept = rescale.decimals(tags::RESCALE_INTERCEPT)?;
        let states_hu = intercept.is_some() && rescale.text(tags::RESCALE_TYPE).is_none_or(|unit| unit == "HU");
        let is_hu = match modality {
            Some("CT") if states_hu => Some(true),
            None | Some("CT" | "OT" | "SC") => None,
            Some(_) => Some(false),
        };
        let segment = holder(tags::SEGMENT_IDENTIFICATION_SEQUENCE)?.word(tags::REFERENCED_SEGMENT_NUMBER);
        Ok(Self {
            orientation: holder(tags::PLANE_ORIENTATION_SEQUENCE)?.decimals(tags::IMAGE_ORIENTATION_PATIENT)?,
            position: holder(tags::PLANE_POSITION_SEQUENCE)?.decimals(tags::IMAGE_POSITION_PATIENT)?,
            location: top.decimals(tags::SLICE_LOCATION).ok().flatten().map(|[mm]| mm),
            pixel_mm: measures.decimals(tags::PIXEL_SPACING)?.filter(|mm: &[f64; 2]| mm.iter().all(|&mm| mm > 0.0)),
            stated_gap_mm: distance(tags::SPACING_BETWEEN_SLICES),
            thickness_mm: distance(tags::SLICE_THICKNESS),
            slope,
            intercept: intercept.map_or(0.0, |[intercept]| intercept),
            is_hu,
            segment: segment.filter(|&number| number > 0),
        })
    }
}
