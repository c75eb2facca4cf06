//! Writes a binary DICOM SEG (PS3.3 A.51) that refers to its source series.

use std::collections::HashSet;
use std::io::{self, Write};

use dicom_core::Tag;
use dicom_core::chrono::Local;
use dicom_dictionary_std::{tags, uids};
use lungaug_core::Seed;
use rayon::prelude::*;

use super::elements::{Elements, File};
use super::encoder::Item;
use super::segmentation::LABEL_DESCRIPTION;
use crate::error::{At, Fault, Result};
use crate::segmentation::{NamedLabel, Segmentation};
use crate::source::{SourceSeries, SourceSlice};
use crate::space::Space;

const PRODUCT: &str = "lungaug";
const IMPLEMENTATION_UID: &str = "2.25.162412853091417603527731958405218477309";
/// High, so that viewers list it after the scanner's series.
const SERIES_NUMBER: &str = "300";
/// A segment's name is free text, so each gets the code that 3D Slicer gives a segment of unknown kind.
const TISSUE: [&str; 3] = ["85756007", "SCT", "Tissue"];
/// The attributes of the patient and the study that must be there, if only empty.
const REQUIRED_TAGS: [Tag; 10] = [
    tags::PATIENT_NAME,
    tags::PATIENT_ID,
    tags::PATIENT_BIRTH_DATE,
    tags::PATIENT_SEX,
    tags::STUDY_DATE,
    tags::STUDY_TIME,
    tags::STUDY_ID,
    tags::ACCESSION_NUMBER,
    tags::REFERRING_PHYSICIAN_NAME,
    tags::POSITION_REFERENCE_INDICATOR,
];
const OPTIONAL_TAGS: [Tag; 6] = [
    tags::ISSUER_OF_PATIENT_ID,
    tags::STUDY_DESCRIPTION,
    tags::PATIENT_IDENTITY_REMOVED,
    tags::DEIDENTIFICATION_METHOD,
    tags::LOSSY_IMAGE_COMPRESSION,
    tags::SPECIFIC_CHARACTER_SET,
];

/// One segment on one slice.
struct Frame {
    /// Its index among the segments.
    segment: usize,
    slice: usize,
}

/// The attributes that a SEG takes over from its source series, by which an archive files it.
pub fn patient_and_study(source: &SourceSeries, segmentation: &Segmentation) -> Result<Item> {
    let path = &source.slices[0].path;
    let needs_utf8 = segmentation.segments.iter().any(|segment| !segment.name.is_ascii());
    copy_tags(&std::fs::read(path).at(path)?, needs_utf8).at(path)
}

fn copy_tags(bytes: &[u8], as_utf8: bool) -> Result<Item, Fault> {
    let file = File::open(bytes)?;
    let top = file.elements(false)?;
    let study = top.text(tags::STUDY_INSTANCE_UID).ok_or_else(|| {
        Fault::content("it has no StudyInstanceUID, which a DICOM SEG must refer to; write a .seg.nrrd instead")
    })?;
    let mut item = Item::default().with(tags::STUDY_INSTANCE_UID, study).with(tags::LOSSY_IMAGE_COMPRESSION, "00");
    let present = OPTIONAL_TAGS.into_iter().filter(|&tag| top.text(tag).is_some());
    for tag in REQUIRED_TAGS.into_iter().chain(present) {
        let value = if as_utf8 { utf8(&top, tag)? } else { top.bytes(tag).unwrap_or_default().to_vec() };
        item = item.with(tag, value);
    }
    Ok(if as_utf8 { item.with(tags::SPECIFIC_CHARACTER_SET, "ISO_IR 192") } else { item })
}

fn utf8(top: &Elements, tag: Tag) -> Result<Vec<u8>, Fault> {
    let text = top.decoded(tag, top).unwrap_or_default();
    if text.contains(['\u{1b}', char::REPLACEMENT_CHARACTER]) {
        return Err(Fault::content("its character set cannot be converted to UTF-8; name the segments in ASCII"));
    }
    Ok(text.into())
}

/// `space` is that of `source`, and `copied` holds its [`patient_and_study`].
pub fn write(
    mut out: impl Write,
    segmentation: &Segmentation,
    space: &Space,
    source: &SourceSeries,
    copied: Item,
) -> io::Result<()> {
    let instance_uid = new_uid();
    let meta = Item::default()
        .with(tags::FILE_META_INFORMATION_VERSION, [0, 1])
        .with(tags::MEDIA_STORAGE_SOP_CLASS_UID, uids::SEGMENTATION_STORAGE)
        .with(tags::MEDIA_STORAGE_SOP_INSTANCE_UID, instance_uid.as_str())
        .with(tags::TRANSFER_SYNTAX_UID, uids::EXPLICIT_VR_LITTLE_ENDIAN)
        .with(tags::IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_UID);
    let meta_length = meta.to_bytes()?.len() as u32;
    out.write_all(&[0; 128])?;
    out.write_all(b"DICM")?;
    meta.longs(tags::FILE_META_INFORMATION_GROUP_LENGTH, &[meta_length]).write(&mut out)?;

    let frames = frames(segmentation);
    let segments = (1..).zip(&segmentation.segments).map(|(number, named)| segment(number, named, segmentation));
    let per_frame = frames.par_iter().map(|frame| frame_groups(frame, space, source));
    let item = with_instance(copied, &instance_uid);
    let item = with_dimensions(item)?;
    with_pixels(item, segmentation, &frames)
        .with(tags::FRAME_OF_REFERENCE_UID, source.uids.frame_of_reference.as_str())
        .sequence(tags::REFERENCED_SERIES_SEQUENCE, [referenced_series(source)?])?
        .sequence(tags::SEGMENT_SEQUENCE, segments.collect::<io::Result<Vec<_>>>()?)?
        .sequence(tags::SHARED_FUNCTIONAL_GROUPS_SEQUENCE, [shared_groups(space, source)?])?
        .sequence(tags::PER_FRAME_FUNCTIONAL_GROUPS_SEQUENCE, per_frame.collect::<io::Result<Vec<_>>>()?)?
        .write(out)
}

/// A UID from a random UUID (PS3.5 B.2).
fn new_uid() -> String {
    const VERSION_AND_VARIANT_BITS: u128 = 0xf << 76 | 0b11 << 62;
    const VERSION_4: u128 = 4 << 76 | 0b10 << 62;
    // Each draw has at least 48 random bits.
    let random = (0..3).fold(0u128, |bits, _| bits << 48 ^ u128::from(Seed::entropy()));
    format!("2.25.{}", random & !VERSION_AND_VARIANT_BITS | VERSION_4)
}

/// A frame for each segment on each slice that it touches. An empty slice gets an empty frame of the first segment, so
/// that a reader without the source series still finds its whole grid.
fn frames(segmentation: &Segmentation) -> Vec<Frame> {
    let Segmentation { labels, segments, .. } = segmentation;
    let frames_of_slice = |slice: usize| {
        let counts = labels.slice(slice).histogram();
        let is_drawn = |segment: &usize| counts[usize::from(segments[*segment].label)] > 0;
        let drawn: Vec<usize> = (0..segments.len()).filter(is_drawn).collect();
        (if drawn.is_empty() { vec![0] } else { drawn }).into_iter().map(move |segment| Frame { segment, slice })
    };
    let mut frames: Vec<Frame> = (0..labels.shape()[0]).into_par_iter().flat_map_iter(frames_of_slice).collect();
    frames.sort_by_key(|frame| frame.segment);
    frames
}

fn with_instance(item: Item, instance_uid: &str) -> Item {
    let now = Local::now();
    item.with(tags::SOP_CLASS_UID, uids::SEGMENTATION_STORAGE)
        .with(tags::SOP_INSTANCE_UID, instance_uid)
        .with(tags::SERIES_INSTANCE_UID, new_uid())
        .with(tags::MODALITY, "SEG")
        .with(tags::SERIES_NUMBER, SERIES_NUMBER)
        .with(tags::SERIES_DESCRIPTION, "Segmentation (research use only)")
        .with(tags::INSTANCE_NUMBER, "1")
        .with(tags::IMAGE_TYPE, "DERIVED\\PRIMARY")
        .with(tags::CONTENT_DATE, now.format("%Y%m%d").to_string())
        .with(tags::CONTENT_TIME, now.format("%H%M%S").to_string())
        .with(tags::CONTENT_LABEL, "SEGMENTATION")
        .with(tags::CONTENT_DESCRIPTION, "")
        .with(tags::CONTENT_CREATOR_NAME, "")
        .with(tags::MANUFACTURER, PRODUCT)
        .with(tags::MANUFACTURER_MODEL_NAME, PRODUCT)
        .with(tags::DEVICE_SERIAL_NUMBER, "0")
        .with(tags::SOFTWARE_VERSIONS, env!("CARGO_PKG_VERSION"))
}

/// Frames are indexed by their segment, and then by their position.
fn with_dimensions(item: Item) -> io::Result<Item> {
    let organisation = Item::default().with(tags::DIMENSION_ORGANIZATION_UID, new_uid());
    let dimension = |attribute: Tag, group: Tag| {
        organisation
            .clone()
            .words(tags::DIMENSION_INDEX_POINTER, &[attribute.0, attribute.1])
            .words(tags::FUNCTIONAL_GROUP_POINTER, &[group.0, group.1])
    };
    let dimensions = [
        dimension(tags::REFERENCED_SEGMENT_NUMBER, tags::SEGMENT_IDENTIFICATION_SEQUENCE),
        dimension(tags::IMAGE_POSITION_PATIENT, tags::PLANE_POSITION_SEQUENCE),
    ];
    item.sequence(tags::DIMENSION_INDEX_SEQUENCE, dimensions)?
        .sequence(tags::DIMENSION_ORGANIZATION_SEQUENCE, [organisation])
}

fn with_pixels(item: Item, segmentation: &Segmentation, frames: &[Frame]) -> Item {
    let [_, rows, columns] = segmentation.labels.shape();
    item.with(tags::SEGMENTATION_TYPE, "BINARY")
        .with(tags::SEGMENTS_OVERLAP, "NO")
        .with(tags::NUMBER_OF_FRAMES, frames.len().to_string())
        .with(tags::PHOTOMETRIC_INTERPRETATION, "MONOCHROME2")
        .words(tags::SAMPLES_PER_PIXEL, &[1])
        .words(tags::ROWS, &[rows as u16])
        .words(tags::COLUMNS, &[columns as u16])
        .words(tags::BITS_ALLOCATED, &[1])
        .words(tags::BITS_STORED, &[1])
        .words(tags::HIGH_BIT, &[0])
        .words(tags::PIXEL_REPRESENTATION, &[0])
        .with(tags::PIXEL_DATA, pixel_data(segmentation, frames))
}

/// One bit a pixel, the lowest first, with no padding between frames.
fn pixel_data(segmentation: &Segmentation, frames: &[Frame]) -> Vec<u8> {
    /// Multiplying by this gathers the lowest bit of each of eight bytes in the highest byte.
    const GATHER: u64 = 0x0102_0408_1020_4080;
    let [_, rows, columns] = segmentation.labels.shape();
    let mut data = vec![0; (frames.len() * rows * columns).div_ceil(8)];
    // Eight frames end on a whole byte, whatever their size.
    data.par_chunks_mut(rows * columns).zip(frames.par_chunks(8)).for_each(|(bytes, frames)| {
        let mut flags = Vec::with_capacity(8 * bytes.len());
        for frame in frames {
            let label = segmentation.segments[frame.segment].label;
            flags.extend(segmentation.labels.slice(frame.slice).values().iter().map(|&value| u8::from(value == label)));
        }
        flags.resize(8 * bytes.len(), 0);
        for (byte, flags) in bytes.iter_mut().zip(flags.as_chunks().0) {
            *byte = (u64::from_le_bytes(*flags).wrapping_mul(GATHER) >> 56) as u8;
        }
    });
    data
}

fn segment(number: u16, named: &NamedLabel, segmentation: &Segmentation) -> io::Result<Item> {
    let item = Item::default()
        .words(tags::SEGMENT_NUMBER, &[number])
        .with(tags::SEGMENT_LABEL, named.name.as_str())
        .with(tags::SEGMENT_DESCRIPTION, format!("{LABEL_DESCRIPTION}{}", named.label))
        .words(tags::RECOMMENDED_DISPLAY_CIE_LAB_VALUE, &cielab(named.colour))
        .code(tags::SEGMENTED_PROPERTY_CATEGORY_CODE_SEQUENCE, TISSUE)?
        .code(tags::SEGMENTED_PROPERTY_TYPE_CODE_SEQUENCE, TISSUE)?;
    Ok(if segmentation.is_automatic {
        item.with(tags::SEGMENT_ALGORITHM_TYPE, "AUTOMATIC").with(tags::SEGMENT_ALGORITHM_NAME, PRODUCT)
    } else {
        item.with(tags::SEGMENT_ALGORITHM_TYPE, "MANUAL")
    })
}

/// An sRGB colour as DICOM's 16-bit CIELab, whose white point is the D50 of ICC profiles.
fn cielab(colour: [u8; 3]) -> [u16; 3] {
    const TO_XYZ: [[f64; 3]; 3] =
        [[0.436066, 0.385152, 0.143078], [0.222493, 0.716887, 0.060620], [0.013924, 0.097081, 0.714099]];
    let linear = colour.map(|byte| match f64::from(byte) / 255.0 {
        dark @ ..=0.04045 => dark / 12.92,
        light => ((light + 0.055) / 1.055).powf(2.4),
    });
    let [x, y, z] = TO_XYZ.map(|row| match crate::vector::dot(row, linear) / row.iter().sum::<f64>() {
        dark @ ..=0.008856 => 7.787 * dark + 16.0 / 116.0,
        light => light.cbrt(),
    });
    let fractions = [1.16 * y - 0.16, (500.0 * (x - y) + 128.0) / 255.0, (200.0 * (y - z) + 128.0) / 255.0];
    fractions.map(|fraction| (fraction * 65535.0).round() as u16)
}

fn reference(slice: &SourceSlice) -> Item {
    Item::default()
        .with(tags::REFERENCED_SOP_CLASS_UID, slice.class_uid.as_str())
        .with(tags::REFERENCED_SOP_INSTANCE_UID, slice.instance_uid.as_str())
}

fn referenced_series(source: &SourceSeries) -> io::Result<Item> {
    let mut listed = HashSet::new();
    let instances = source.slices.iter().filter(|slice| listed.insert(&slice.instance_uid));
    Item::default()
        .with(tags::SERIES_INSTANCE_UID, source.uids.series.as_str())
        .sequence(tags::REFERENCED_INSTANCE_SEQUENCE, instances.map(reference))
}

fn shared_groups(space: &Space, source: &SourceSeries) -> io::Result<Item> {
    let [gap, row_mm, column_mm] = space.geometry.spacing.unwrap_or_default();
    let [_, y, x] = space.geometry.direction.unwrap_or_default();
    let mut measures = Item::default()
        .decimals(tags::PIXEL_SPACING, &[row_mm, column_mm])
        .decimals(tags::SLICE_THICKNESS, &[source.thickness_mm.unwrap_or(gap)]);
    if space.is_even() {
        measures = measures.decimals(tags::SPACING_BETWEEN_SLICES, &[gap]);
    }
    let orientation = Item::default().decimals(tags::IMAGE_ORIENTATION_PATIENT, &[x, y].concat());
    Item::default()
        .sequence(tags::PIXEL_MEASURES_SEQUENCE, [measures])?
        .sequence(tags::PLANE_ORIENTATION_SEQUENCE, [orientation])
}

fn frame_groups(frame: &Frame, space: &Space, source: &SourceSeries) -> io::Result<Item> {
    let slice = &source.slices[frame.slice];
    let mut image = reference(slice).with(tags::SPATIAL_LOCATIONS_PRESERVED, "YES").code(
        tags::PURPOSE_OF_REFERENCE_CODE_SEQUENCE,
        ["121322", "DCM", "Source image for image processing operation"],
    )?;
    if let Some(number) = slice.frame_number {
        image = image.with(tags::REFERENCED_FRAME_NUMBER, number.to_string());
    }
    let derivation = Item::default()
        .code(tags::DERIVATION_CODE_SEQUENCE, ["113076", "DCM", "Segmentation"])?
        .sequence(tags::SOURCE_IMAGE_SEQUENCE, [image])?;
    let number = frame.segment as u16 + 1;
    let content = Item::default().longs(tags::DIMENSION_INDEX_VALUES, &[number.into(), frame.slice as u32 + 1]);
    let position = Item::default().decimals(tags::IMAGE_POSITION_PATIENT, &space.slice_positions[frame.slice]);
    let identification = Item::default().words(tags::REFERENCED_SEGMENT_NUMBER, &[number]);
    Item::default()
        .sequence(tags::DERIVATION_IMAGE_SEQUENCE, [derivation])?
        .sequence(tags::FRAME_CONTENT_SEQUENCE, [content])?
        .sequence(tags::PLANE_POSITION_SEQUENCE, [position])?
        .sequence(tags::SEGMENT_IDENTIFICATION_SEQUENCE, [identification])
}
