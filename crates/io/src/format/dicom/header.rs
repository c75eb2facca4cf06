use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Read;
use std::path::{Path, PathBuf};

use dicom_core::Tag;
use dicom_dictionary_std::tags;

use super::elements::{Elements, File, is_dicom};
use super::pixels::Storage;
use crate::{Fault, Segment};

/// Most headers end within this many bytes.
const USUAL_BYTES: u64 = 16 << 10;
const MOST_FRAMES: f64 = 200_000.0;

/// What choosing, ordering and decoding need to know of a file.
#[derive(Clone)]
pub struct Header {
    pub path: PathBuf,
    pub storage: Storage,
    pub frames: Vec<Frame>,
    pub series_uid: String,
    pub instance_uid: String,
    /// A hash, which tells patients apart and is never shown.
    pub patient: u64,
    /// Of the series, the acquisition and the instance.
    pub numbers: [Option<i64>; 3],
    pub description: String,
    pub kernel: String,
    pub modality: Option<String>,
    pub is_scout: bool,
    pub segments: Vec<Segment>,
}

#[derive(Clone, Copy)]
pub struct Frame {
    /// The directions of a row and of a column.
    pub orientation: Option<[f64; 6]>,
    pub position: Option<[f64; 3]>,
    /// Between rows, then between columns.
    pub pixel_mm: Option<[f64; 2]>,
    /// The stated distance to the next slice, or else the thickness.
    pub slice_mm: Option<f64>,
    /// Slope and intercept.
    pub rescale: [f64; 2],
    pub is_hu: Option<bool>,
    pub segment: u16,
}

impl Header {
    /// The inner error says why a sound file is not an image that can be read.
    pub fn read(path: &Path) -> Result<Result<Self, Fault>, Fault> {
        let (mut file, mut bytes) = (std::fs::File::open(path)?, Vec::new());
        file.by_ref().take(USUAL_BYTES).read_to_end(&mut bytes)?;
        if !is_dicom(&bytes) {
            let known = crate::format::endings(|_| true);
            return Ok(Err(Fault::content(format!(
                "it is not an image in a known format; give DICOM, or one of {known}"
            ))));
        }
        let parse =
            |bytes: &[u8]| File::open(bytes).and_then(|file| Self::parse(path, &file.elements(false)?, &file.syntax));
        match parse(&bytes) {
            Ok(Ok(header)) => Ok(Ok(header)),
            _ => file.read_to_end(&mut bytes).map_err(Fault::from).and_then(|_| parse(&bytes)),
        }
    }

    fn parse(path: &Path, elements: &Elements, syntax: &str) -> Result<Result<Self, Fault>, Fault> {
        let text = |tag| elements.text(tag).unwrap_or_default();
        let modality = elements.text(tags::MODALITY);
        if elements.bytes(tags::PIXEL_DATA).is_none() {
            let is_cut = text(tags::SOP_CLASS_UID) == dicom_dictionary_std::uids::CT_IMAGE_STORAGE;
            return if is_cut {
                Err(Fault::Truncated)
            } else {
                Ok(Err(Fault::content("it has no pixel data; give an image, or a binary SEG")))
            };
        }
        if elements.word(tags::SAMPLES_PER_PIXEL).unwrap_or(1) != 1
            || text(tags::PHOTOMETRIC_INTERPRETATION).starts_with("PALETTE")
        {
            return Ok(Err(Fault::content("it is a colour picture; give the CT images themselves")));
        }
        if text(tags::SEGMENTATION_TYPE) == "FRACTIONAL" || modality.as_deref() == Some("RTDOSE") {
            return Ok(Err(Fault::content("it holds fractions or doses; give an image, or a binary SEG")));
        }
        if !elements.items(tags::MODALITY_LUT_SEQUENCE)?.is_empty() {
            return Ok(Err(Fault::content(
                "its values pass through a lookup table, which CT never uses; give CT images",
            )));
        }

        let count = elements.decimals(tags::NUMBER_OF_FRAMES)?.map_or(1.0, |[count]| count.max(1.0));
        let (shared, own) = (
            elements.items(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE)?,
            elements.items(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE)?,
        );
        if count > MOST_FRAMES || !own.is_empty() && own.len() != count as usize {
            return Err(Fault::damaged(format!("it claims {count} frames and describes {}", own.len())));
        }
        let frame = |groups: &[Option<&Elements>]| Frame::parse(elements, groups, modality.as_deref());
        let frames = match own.len() {
            0 if count > 1.0 => vec![Frame { position: None, ..frame(&[shared.first()])? }; count as usize],
            0 => vec![frame(&[shared.first()])?],
            _ => own.iter().map(|own| frame(&[Some(own), shared.first()])).collect::<Result<_, _>>()?,
        };
        let mut patient = DefaultHasher::new();
        elements.bytes(tags::PATIENT_ID).hash(&mut patient);
        Ok(Ok(Self {
            path: path.to_owned(),
            storage: Storage::parse(elements, syntax)?,
            frames,
            series_uid: text(tags::SERIES_INSTANCE_UID),
            instance_uid: text(tags::SOP_INSTANCE_UID),
            patient: patient.finish(),
            numbers: [tags::SERIES_NUMBER, tags::ACQUISITION_NUMBER, tags::INSTANCE_NUMBER]
                .map(|tag| text(tag).parse().ok()),
            description: text(tags::SERIES_DESCRIPTION),
            kernel: text(tags::CONVOLUTION_KERNEL),
            is_scout: ["LOCALIZER", "SCOUT", "TOPOGRAM"].iter().any(|word| text(tags::IMAGE_TYPE).contains(word)),
            segments: elements.items(tags::SEGMENT_SEQUENCE)?.iter().map(segment).collect::<Result<_, _>>()?,
            modality,
        }))
    }
}

fn segment(item: &Elements) -> Result<Segment, Fault> {
    let label = item.word(tags::SEGMENT_NUMBER).and_then(|number| u8::try_from(number).ok());
    let label =
        label.ok_or_else(|| Fault::content("a segment's number is missing or over 255; export fewer segments"))?;
    Ok(Segment { name: item.text(tags::SEGMENT_LABEL).unwrap_or(format!("segment {label}")), label, layer: 0 })
}

impl Frame {
    /// An enhanced file keeps each attribute in a functional group, the frame's own or the shared one.
    fn parse(top: &Elements, groups: &[Option<&Elements>], modality: Option<&str>) -> Result<Self, Fault> {
        let holder = |sequence: Tag| {
            let items = groups.iter().flatten().map(|group| group.items(sequence)).collect::<Result<Vec<_>, _>>()?;
            Ok::<_, Fault>(
                items.into_iter().flatten().next().map_or(std::borrow::Cow::Borrowed(top), std::borrow::Cow::Owned),
            )
        };
        let (measures, rescale) =
            (holder(tags::PIXEL_MEASURES_SEQUENCE)?, holder(tags::PIXEL_VALUE_TRANSFORMATION_SEQUENCE)?);
        let positive = |tag| {
            measures.decimals(tag).ok().flatten().map(|[mm]: [f64; 1]| mm.abs()).filter(|mm| (1e-6..1e6).contains(mm))
        };
        let [slope] = rescale.decimals(tags::RESCALE_SLOPE)?.filter(|[slope]| *slope != 0.0).unwrap_or([1.0]);
        let intercept = rescale.decimals(tags::RESCALE_INTERCEPT)?;
        let states_hu = modality == Some("CT")
            && intercept.is_some()
            && rescale.text(tags::RESCALE_TYPE).is_none_or(|unit| unit == "HU");
        Ok(Self {
            orientation: holder(tags::PLANE_ORIENTATION_SEQUENCE)?.decimals(tags::IMAGE_ORIENTATION_PATIENT)?,
            position: holder(tags::PLANE_POSITION_SEQUENCE)?.decimals(tags::IMAGE_POSITION_PATIENT)?,
            pixel_mm: measures.decimals(tags::PIXEL_SPACING)?.filter(|mm: &[f64; 2]| mm.iter().all(|&mm| mm > 0.0)),
            slice_mm: positive(tags::SPACING_BETWEEN_SLICES).or(positive(tags::SLICE_THICKNESS)),
            rescale: [slope, intercept.unwrap_or([0.0])[0]],
            is_hu: if states_hu {
                Some(true)
            } else {
                modality.filter(|modality| !["CT", "OT", "SC"].contains(modality)).map(|_| false)
            },
            segment: holder(tags::SEGMENT_IDENTIFICATION_SEQUENCE)?.word(tags::REFERENCED_SEGMENT_NUMBER).unwrap_or(0),
        })
    }
}
