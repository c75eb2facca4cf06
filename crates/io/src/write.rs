//! Writes an array in the format that a file's name ends in.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;

use lungaug_core::Geometry;

use crate::codecs;
use crate::error::{At, Result};
use crate::format::Format;
use crate::values::Values;

/// Writes the format that `path` ends in, and replaces any file there. [`Outputs`](crate::Outputs) makes that safe.
///
/// Values that the format cannot hold are refused. PNG, TIFF and .npy hold no geometry.
pub fn write(path: &Path, values: &Values, geometry: &Geometry) -> Result<()> {
    let format = Format::for_output(path)?;
    let mut out = BufWriter::new(File::create(path).at(path)?);
    match format {
        #[cfg(feature = "metaimage")]
        Format::MetaImage | Format::MetaImagePair => {
            let data_file = (format == Format::MetaImagePair).then(|| path.with_extension("raw"));
            codecs::metaimage::write(&mut out, values, geometry, data_file)
        }
        #[cfg(feature = "nifti")]
        Format::Nifti | Format::NiftiGz => codecs::nifti::write(&mut out, values, geometry, format == Format::NiftiGz),
        #[cfg(feature = "npy")]
        Format::Npy => codecs::npy::write(&mut out, values),
        #[cfg(feature = "nrrd")]
        Format::Nrrd => codecs::nrrd::write(&mut out, values, geometry),
        #[cfg(feature = "png")]
        Format::Png => codecs::png::write(&mut out, values),
        #[cfg(feature = "tiff")]
        Format::Tiff => codecs::tiff::write(&mut out, values),
        other => Err::<(), _>(other.not_built()),
    }
    .at(path)?;
    out.flush().at(path)
}
