//! `convert`: writes an image or a mask in another format.

use std::path::{Path, PathBuf};

use lungaug_core::{Geometry, Message, Remedy, Voxels};
use lungaug_io::{
    At, DataType, Fault, Format, Image, Outputs, ReadOptions, SegmentationFormat, VALUES_ROUNDED, Values, Warning,
    read_exact, read_resolved,
};

use super::inputs::checked_slice;
use super::{Destination, Written, segmentation};
use crate::Result;
use crate::error::in_file;

/// What [`convert`] changes on the way.
#[derive(Clone, Debug, Default)]
pub struct ConvertOptions {
    /// The one slice to keep.
    pub slice: Option<usize>,
    /// A number to add to every value, such as 1024 to fit HU into a PNG.
    pub add: f32,
    /// An image, on whose grid the input is to be placed as a mask.
    pub like: Option<PathBuf>,
    /// How the input is read.
    pub read_options: ReadOptions,
}

/// Writes an image in the format that the destination's name ends in, with every value and the geometry kept.
pub fn convert(input: &Path, destination: &Destination, options: &ConvertOptions) -> Result<Written> {
    if let Some(format) = SegmentationFormat::of(&destination.path) {
        return convert_to_segmentation(input, destination, format, options);
    }
    let format = Format::for_output(&destination.path)?;
    let (outputs, name) = open_outputs(input, destination, options)?;
    let (mut image, names) = read_resolved(input, options.like.as_deref(), &options.read_options)?;
    let slice = options.slice.map(|slice| checked_slice(slice, image.voxels.shape()[0])).transpose()?;
    let geometry = geometry_to_write(&image, slice, format, &options.read_options).at(input)?;
    let needs_f64 = needs_f64(&image, &options.read_options);

    let mut warnings = std::mem::take(&mut image.warnings);
    let single = shifted_part(image.voxels, slice, options.add);
    if format == Format::Png {
        check_is_not_negative(&single, options.add).map_err(|message| in_file(&destination.path, message))?;
    }
    let file = if needs_f64 {
        drop(single);
        warnings.retain(|warning| warning.code != VALUES_ROUNDED);
        let double = shifted_part(read_exact(input, &options.read_options)?, slice, options.add.into());
        outputs.image(name, &Values::lossless_f64(&double), &geometry)?
    } else {
        // Whole numbers are written as integers, so that a mask that was saved as floats becomes one of labels.
        let preferred = if image.element == DataType::F32 { DataType::U8 } else { image.element };
        outputs.image(name, &Values::lossless(&single, preferred), &geometry)?
    };
    outputs.commit()?;

    if !format.holds_geometry() && geometry != Geometry::default() {
        let message = format!("a .{} file holds no spacing or position", format.ending());
        warnings.push(Warning::new("geometry_lost", message));
    }
    if !names.is_empty() {
        let names: Vec<_> = names.iter().map(|(label, name)| format!("{label}={name}")).collect();
        let message = format!("the output holds no names; its labels are {}", names.join(","));
        warnings.push(Warning::new("names_lost", message));
    }
    Ok(Written { files: vec![file], seed: None, warnings })
}

fn open_outputs<'a>(
    input: &Path,
    destination: &'a Destination,
    options: &ConvertOptions,
) -> Result<(Outputs, &'a Path)> {
    let inputs = [input].into_iter().chain(options.like.as_deref());
    Ok(Outputs::file(&destination.path, destination.replace, inputs)?)
}

/// Writes a mask with the names of its labels.
fn convert_to_segmentation(
    input: &Path,
    destination: &Destination,
    format: SegmentationFormat,
    options: &ConvertOptions,
) -> Result<Written> {
    let (outputs, name) = open_outputs(input, destination, options)?;
    let read_options = &options.read_options;
    let (mut mask, mut names) = read_resolved(input, options.like.as_deref(), read_options)?;
    names.extend(read_options.scheme.names.clone());
    let slice = options.slice.map(|slice| checked_slice(slice, mask.voxels.shape()[0])).transpose()?;
    let geometry = match format {
        SegmentationFormat::Nrrd => geometry_to_write(&mask, slice, Format::Nrrd, read_options).at(input)?,
        SegmentationFormat::Dicom => Geometry::default(),
    };
    mask.voxels = shifted_part(mask.voxels, slice, options.add);
    // Names and the map have been applied.
    let labels = mask.labels(&ReadOptions::default()).at(input)?;
    if format == SegmentationFormat::Dicom && options.like.is_none() && format.check(&mask.header_space, true).is_err()
    {
        let text = "a DICOM SEG refers to a DICOM series; give the series that the mask lies on";
        return Err(Fault::with_remedy(text, Remedy::SupplyImage).at(input).into());
    }
    let file = outputs.segmentation(name, &segmentation(labels, &names), &geometry, &mask.header_space)?;
    outputs.commit()?;
    Ok(Written { files: vec![file], seed: None, warnings: mask.warnings })
}

/// The geometry that the user stated, and else the input's header as it is, placeholders included.
fn geometry_to_write(
    image: &Image,
    slice: Option<usize>,
    format: Format,
    read_options: &ReadOptions,
) -> Result<Geometry, Fault> {
    let is_stated = read_options.spacing.is_some() || read_options.orientation.is_some();
    // A slice of a placeholder would get an origin, and then pass for a measurement.
    let keeps_header = !is_stated && slice.is_none();
    let space = if keeps_header { &image.header_space } else { &image.space };
    if is_stated && format.holds_geometry() && space.geometry.spacing.is_none() {
        let text = "its spacing is unknown, and a file cannot hold an orientation without one; state the spacing too";
        return Err(Fault::with_remedy(text, Remedy::StateSpacing));
    }
    let space = slice.map_or_else(|| space.clone(), |slice| space.slice(slice));
    let geometry = space.to_write(read_options.assume_even || !format.holds_geometry())?;
    Ok(if geometry.spacing.is_some() { geometry } else { Geometry::default() })
}

/// Whether the image holds the file's own values, and they need more than 16-bit integers or 32-bit floats.
fn needs_f64(image: &Image, read_options: &ReadOptions) -> bool {
    let is_large = || image.voxels.values().iter().any(|value| value.abs() > f32::from(i16::MAX));
    read_options.to_hu.is_none()
        && match image.element {
            DataType::F64 => true,
            DataType::I32 | DataType::U32 | DataType::I64 | DataType::U64 => is_large(),
            _ => false,
        }
}

/// The one `slice` or all of them, with `offset` added.
fn shifted_part<T>(voxels: Voxels<'static, T>, slice: Option<usize>, offset: T) -> Voxels<'static, T>
where
    T: Copy + Default + PartialEq + std::ops::AddAssign,
{
    let mut part = match slice {
        Some(slice) => voxels.slice(slice).into_owned(),
        None => voxels,
    };
    if offset != T::default() {
        for value in part.values_mut() {
            *value += offset;
        }
    }
    part
}

/// `added` is what has been added to the values already.
fn check_is_not_negative(image: &Voxels<f32>, added: f32) -> Result<(), Message> {
    match image.extremes() {
        Ok(extremes) if extremes.min < 0.0 => {
            let offset = (added - extremes.min).ceil().max(1024.0);
            let text = format!("a PNG cannot hold {}; add {offset} to the values, or write .nii.gz", extremes.min);
            Err(Message::with_remedy(text, Remedy::AddToValues(offset)))
        }
        _ => Ok(()),
    }
}
