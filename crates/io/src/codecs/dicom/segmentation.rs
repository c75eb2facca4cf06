//! DICOM SEG, which has a frame for each segment on each slice that it touches.

use std::path::Path;

use lungaug_core::{Shape, UnitSource, Units, Voxels};

use super::pixels::Pixels;
use super::series::{Series, Slice};
use crate::data_type::{DataType, Float};
use crate::error::{At, Fault, Result};
use crate::image::Image;
use crate::raw::zeroed;
use crate::segments::Segment;

pub fn read<T: Float>(series: &Series, path: &Path) -> Result<Image<T>> {
    let header = series.header();
    let slices: Vec<&[Slice]> = series.slices.chunk_by(|a, b| series.coincide(a, b)).collect();
    let (space, warnings) = series.space(&slices.iter().map(|frames| &frames[0]).collect::<Vec<_>>()).at(path)?;
    let shape = [slices.len(), header.storage.size[0], header.storage.size[1]];
    // In a label map no frame names a segment, and its values are the segments' numbers.
    let is_label_map = header.frames.iter().all(|frame| frame.segment.is_none()) && header.segments.len() > 1;
    let mut segments: Vec<Segment> = header.segments.iter().filter(|segment| segment.label > 0).cloned().collect();

    let draw = |pixels: &Pixels| {
        let mut layers = vec![zeroed(shape)?];
        for segment in &mut segments {
            let voxels = voxels_of(segment.label, &slices, pixels, is_label_map)?;
            segment.layer = add_to_free_layer(&mut layers, shape, segment.label, &voxels)?;
        }
        Ok(layers)
    };
    let layers = Pixels::with(header, draw).at(&header.path)?;

    let mut layers: Vec<Voxels<u8>> = layers.into_iter().map(|layer| Voxels::new(shape, layer)).collect();
    let image = Image::new(layers.remove(0).map(T::from), DataType::U8).with_header(space, warnings);
    Ok(Image { stated_units: Some(Units { is_hu: false, source: UnitSource::File }), segments, layers, ..image })
}

/// The indices of one segment's voxels. `slices` holds the frames of each slice.
fn voxels_of(label: u8, slices: &[&[Slice]], pixels: &Pixels, is_label_map: bool) -> Result<Vec<u32>, Fault> {
    let is_set = |value: i32| if is_label_map { value == i32::from(label) } else { value != 0 };
    let mut indices = Vec::new();
    for (z, frames) in slices.iter().enumerate() {
        for slice in frames.iter().filter(|slice| slice.frame.segment.is_none_or(|number| number == u16::from(label))) {
            let values = pixels.frame(slice.index)?;
            let indexed = (z * values.len()..).zip(values);
            indices.extend(indexed.filter(|&(_, value)| is_set(value)).map(|(index, _)| index as u32));
        }
    }
    Ok(indices)
}

/// Draws a segment into the first layer in which it overlaps no other, and gives that layer's number.
fn add_to_free_layer(layers: &mut Vec<Vec<u8>>, shape: [usize; 3], label: u8, voxels: &[u32]) -> Result<usize, Fault> {
    let is_free = |layer: &Vec<u8>| voxels.iter().all(|&index| layer[index as usize] == 0);
    let number = layers.iter().position(is_free).unwrap_or(layers.len());
    if number == layers.len() {
        Shape([shape[0] * (layers.len() + 1), shape[1], shape[2]]).checked_len()?;
        layers.push(zeroed(shape)?);
    }
    for &index in voxels {
        layers[number][index as usize] = label;
    }
    Ok(number)
}
