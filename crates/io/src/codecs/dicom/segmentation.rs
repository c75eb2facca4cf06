//! DICOM SEG, which has a frame for each segment on each slice that it touches.

use std::collections::HashSet;
use std::ops::Range;
use std::path::Path;

use dicom_dictionary_std::tags;
use rayon::prelude::*;

use super::elements::Elements;
use super::pixels::Pixels;
use super::series::{Series, Slice};
use crate::data_type::Float;
use crate::error::{At, Fault, Result};
use crate::image::Image;
use crate::segments::{Layers, Segment, runs};

/// Segment numbers must count from 1 without gaps, so a segment's description holds its label after this.
pub const LABEL_DESCRIPTION: &str = "lungaug label ";

/// The segments that a data set lists, and their numbers.
pub fn segments(top: &Elements) -> Result<(Vec<Segment>, Vec<u8>), Fault> {
    let items = top.items(tags::SEGMENT_SEQUENCE)?;
    let number = |item: &Elements| u8::try_from(item.word(tags::SEGMENT_NUMBER)?).ok();
    let numbers: Vec<u8> = (items.iter().map(number).collect::<Option<_>>())
        .ok_or_else(|| Fault::content("a segment's number is missing or over 255; export fewer segments"))?;
    let described =
        |item: &Elements| item.text(tags::SEGMENT_DESCRIPTION)?.strip_prefix(LABEL_DESCRIPTION)?.parse().ok();
    let labels = items.iter().map(described).collect::<Option<Vec<u8>>>();
    let labels = labels.filter(|labels| labels.iter().collect::<HashSet<_>>().len() == labels.len());
    let segment = |(item, &label): (&Elements, &u8)| Segment {
        name: item.decoded(tags::SEGMENT_LABEL, top).unwrap_or(format!("segment {label}")),
        label,
        layer: 0,
    };
    Ok((items.iter().zip(labels.as_ref().unwrap_or(&numbers)).map(segment).collect(), numbers))
}

pub fn read<T: Float>(series: &Series, path: &Path) -> Result<Image<T>> {
    let header = series.header();
    let slices: Vec<&[Slice]> = series.slices.chunk_by(|a, b| series.coincide(a, b)).collect();
    let (space, warnings) = series.space(&slices.iter().map(|frames| &frames[0]).collect::<Vec<_>>()).at(path)?;
    let shape = [slices.len(), header.storage.size[0], header.storage.size[1]];
    // In a label map no frame names a segment, and its values are the segments' numbers.
    let is_label_map = header.frames.iter().all(|frame| frame.segment.is_none()) && header.segments.len() > 1;

    let draw = |pixels: &Pixels| {
        let mut layers = Layers::new(shape)?;
        let mut segments = Vec::new();
        for (segment, &number) in header.segments.iter().zip(&header.segment_numbers).filter(|(one, _)| one.label > 0) {
            let layer = layers.add(segment.label, &runs_of(number, &slices, pixels, is_label_map)?)?;
            segments.push(Segment { layer, ..segment.clone() });
        }
        Ok(Image::of_segments(layers.into_voxels(), segments))
    };
    Ok(Pixels::with(header, draw).at(&header.path)?.with_header(space, warnings))
}

/// The ranges of one segment's voxels. `slices` holds the frames of each slice.
fn runs_of(number: u8, slices: &[&[Slice]], pixels: &Pixels, is_label_map: bool) -> Result<Vec<Range<usize>>, Fault> {
    let is_set = |value: i32| if is_label_map { value == i32::from(number) } else { value != 0 };
    let of_slice = |(z, frames): (usize, &&[Slice])| {
        let mut found = Vec::new();
        for slice in frames.iter().filter(|slice| slice.frame.segment.is_none_or(|own| own == u16::from(number))) {
            let values = pixels.frame(slice.index)?;
            found.extend(runs(&values, z * values.len(), is_set));
        }
        Ok(found)
    };
    Ok(slices.par_iter().enumerate().map(of_slice).collect::<Result<Vec<_>, Fault>>()?.concat())
}
