//! A DICOM SEG has a frame for each segment on each slice that it touches.

use std::path::Path;

use lungaug_core::{Shape, Voxels};

use super::pixels::Pixels;
use super::series::{Series, Slice};
use crate::error::At;
use crate::raw::zeroed;
use crate::{DataType, Fault, Image, Result};

pub fn read(series: &Series, path: &Path) -> Result<Image> {
    let header = series.header();
    let places: Vec<&[Slice]> = series.slices.chunk_by(|a, b| series.coincide(a, b)).collect();
    let (space, warning) = series.space(&places.iter().map(|frames| &frames[0]).collect::<Vec<_>>()).at(path)?;
    let (shape, mut segments) =
        ([places.len(), header.storage.size[0], header.storage.size[1]], header.segments.clone());
    let area = shape[1] * shape[2];

    // Each segment goes into the first layer that has room for it.
    let mut layers: Vec<Vec<u8>> = Vec::new();
    let fill = |pixels: &Pixels| {
        layers.push(zeroed(shape)?);
        // In a label map each frame names no segment, and its values are the segments' numbers.
        let is_label_map = header.frames.iter().all(|frame| frame.segment == 0) && segments.len() > 1;
        for segment in segments.iter_mut().filter(|segment| segment.label > 0) {
            let mut drawn = Vec::new();
            for (z, slice) in
                places.iter().enumerate().flat_map(|(z, frames)| frames.iter().map(move |slice| (z, slice)))
            {
                if [0, segment.label.into()].contains(&slice.frame().segment) {
                    let is_set = |value: i32| if is_label_map { value == i32::from(segment.label) } else { value != 0 };
                    drawn.extend(
                        (z * area..)
                            .zip(pixels.frame(slice.index)?)
                            .filter(|&(_, value)| is_set(value))
                            .map(|(index, _)| index as u32),
                    );
                }
            }
            segment.layer = layers
                .iter()
                .position(|layer| drawn.iter().all(|&index| layer[index as usize] == 0))
                .unwrap_or(layers.len());
            if segment.layer == layers.len() {
                Shape([shape[0] * (layers.len() + 1), shape[1], shape[2]]).checked_len()?;
                layers.push(zeroed(shape)?);
            }
            drawn.into_iter().for_each(|index| layers[segment.layer][index as usize] = segment.label);
        }
        Ok::<_, Fault>(())
    };
    Pixels::with(header, fill).at(&header.path)?;

    segments.retain(|segment| segment.label > 0);
    let mut layers: Vec<_> = layers.into_iter().map(|layer| Voxels::new(shape, layer)).collect();
    let mut image = Image::new(layers.remove(0).map(f32::from), DataType::U8).placed(space);
    image.warnings.extend(warning);
    Ok(Image { is_hu: Some(false), segments, layers, ..image })
}
