use std::path::{Path, PathBuf};

use lungaug_core::Geometry;
use lungaug_io::{DataType, Format, Outputs, ReadOptions, Values, Warning, read_resolved};

use super::inputs::checked_slice;
use super::{Destination, Written};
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
    let format = Format::for_output(&destination.path)?;
    let (outputs, name) =
        Outputs::file(&destination.path, destination.replace, [input].into_iter().chain(options.like.as_deref()))?;
    let (mut image, names) = read_resolved(input, options.like.as_deref(), &options.read_options)?;
    if let Some(slice) = options.slice {
        let slice = checked_slice(slice, image.voxels.shape()[0])?;
        (image.voxels, image.space) = (image.voxels.slice(slice).into_owned(), image.space.slice(slice));
    }
    if options.add != 0.0 {
        image.voxels.values_mut().iter_mut().for_each(|value| *value += options.add);
    }
    let geometry = image
        .space
        .to_write(options.read_options.assume_even || !format.holds_geometry())
        .map_err(|fault| fault.at(input))?;

    let lowest = (format == Format::Png).then(|| image.voxels.extremes().ok()).flatten().map(|extremes| extremes.min);
    if let Some(min) = lowest.filter(|&min| min < 0.0) {
        let add = (options.add - min).ceil().max(1024.0);
        return Err(in_file(
            &destination.path,
            format!("a PNG cannot hold {min}; shift the values with --add {add}, or write .nii.gz"),
        )
        .into());
    }
    // Whole numbers are written as integers, so that a mask that was saved as floats becomes one of labels.
    let values =
        Values::lossless(&image.voxels, if image.element == DataType::F32 { DataType::U8 } else { image.element });
    let files = vec![outputs.image(name, &values, &geometry)?];
    outputs.commit()?;

    let mut warnings = std::mem::take(&mut image.warnings);
    if !format.holds_geometry() && geometry != Geometry::default() {
        warnings
            .push(Warning::new("geometry_lost", format!("a .{} file holds no spacing or position", format.ending())));
    }
    let names = names.iter().map(|(label, name)| format!("{label}={name}")).reduce(|all, next| all + "," + &next);
    warnings.extend(
        names.map(|names| Warning::new("names_lost", format!("the output holds no names; its labels are {names}"))),
    );
    Ok(Written { files, seed: None, warnings })
}
