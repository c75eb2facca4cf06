use std::path::Path;

use lungaug_core::Geometry;
use lungaug_io::{Element, Format, Outputs, Values, Warning};

use super::inputs::checked_slice;
use super::{Destination, Written};
use crate::Result;
use crate::error::in_file;

/// What [`convert`] changes on the way.
#[derive(Clone, Copy, Debug, Default)]
pub struct ConvertOptions {
    /// The one slice to keep.
    pub slice: Option<usize>,
    /// A number to add to every value, such as 1024 to fit HU into a PNG.
    pub add: f32,
}

/// Writes an image in the format that the destination's name ends in, with every value and the geometry kept.
pub fn convert(input: &Path, destination: &Destination, options: ConvertOptions) -> Result<Written> {
    let format = Format::for_output(&destination.path)?;
    let (outputs, name) = Outputs::file(&destination.path, destination.replace, [input])?;
    let mut image = lungaug_io::read(input)?;
    if let Some(slice) = options.slice {
        let slice = checked_slice(slice, image.voxels.shape()[0])?;
        image.voxels = image.voxels.slice(slice).into_owned();
        image.geometry.origin = image.geometry.point([slice as f64, 0.0, 0.0]);
    }
    if options.add != 0.0 {
        image.voxels.values_mut().iter_mut().for_each(|value| *value += options.add);
    }

    let values = Values::lossless(
        &image.voxels,
        if format == Format::Png && image.element != Element::U16 { Element::U8 } else { image.element },
    );
    if let Some(min) =
        image.voxels.extremes().ok().map(|extremes| extremes.min).filter(|&min| format == Format::Png && min < 0.0)
    {
        let add = (options.add - min).ceil().max(1024.0);
        return Err(in_file(
            &destination.path,
            format!("a PNG cannot hold {min}; shift the values with --add {add}, or write .nii.gz"),
        )
        .into());
    }
    let files = vec![outputs.image(name, &values, &image.geometry)?];
    outputs.commit()?;
    if !format.holds_geometry() && image.geometry != Geometry::default() {
        image
            .warnings
            .push(Warning::new("geometry_lost", format!("a .{} file holds no spacing or position", format.ending())));
    }
    Ok(Written { files, seed: None, warnings: image.warnings })
}
