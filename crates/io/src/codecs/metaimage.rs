//! ITK's MetaImage: .mha, and .mhd beside its data.

use std::io::Write;
use std::path::{Path, PathBuf};

use lungaug_core::{Geometry, Warning};

use super::fields::{Fields, Storage, joined, padded};
use crate::data_type::{DataType, Float};
use crate::error::Fault;
use crate::image::Image;
use crate::raw::{Raw, shape_of};
use crate::space::{Space, complete_spacing, no_orientation};
use crate::values::Values;
use crate::vector::{Vector, normal, scaled};

const TYPES: [(&str, DataType); 12] = [
    ("MET_UCHAR", DataType::U8),
    ("MET_CHAR", DataType::I8),
    ("MET_USHORT", DataType::U16),
    ("MET_SHORT", DataType::I16),
    ("MET_UINT", DataType::U32),
    ("MET_INT", DataType::I32),
    ("MET_ULONG", DataType::U32),
    ("MET_LONG", DataType::I32),
    ("MET_ULONG_LONG", DataType::U64),
    ("MET_LONG_LONG", DataType::I64),
    ("MET_FLOAT", DataType::F32),
    ("MET_DOUBLE", DataType::F64),
];

pub fn header(path: &Path) -> Result<Fields, Fault> {
    Fields::read(
        path,
        |line| line.split_once('=').map(|(key, value)| (key.to_owned(), value)),
        |line| line.to_lowercase().starts_with("elementdatafile"),
    )
}

pub fn read<T: Float>(path: &Path) -> Result<Image<T>, Fault> {
    let fields = header(path)?;
    let flag = |key: &str| fields.text(key).map(|value| value.starts_with(['T', 't', '1']));
    let sizes: Vec<usize> = fields
        .numbers(&["dimsize"])?
        .ok_or_else(|| Fault::content("it is not a MetaImage file; check its name against its contents"))?;
    let element = TYPES.iter().find(|(name, _)| fields.text("elementtype") == Some(name)).map(|found| found.1);
    let is_plain = fields.text("elementnumberofchannels").is_none_or(|channels| channels == "1")
        && flag("binarydata") != Some(false);
    let element = element
        .filter(|_| is_plain)
        .ok_or_else(|| Fault::content("its voxels are colour, vectors or text; save one binary number a voxel"))?;
    let big_endian = flag("binarydatabyteordermsb").or(flag("elementbyteordermsb")) == Some(true);
    let raw = Raw { shape: shape_of(&sizes)?, element, big_endian };

    let (space, spacing_warning) = space(&fields, sizes.len(), raw.shape)?;
    let lacks_orientation = space.geometry.direction.is_none() && raw.shape[0] > 1;
    let data_file = fields.required("elementdatafile")?;
    let storage = Storage {
        data_file: (!data_file.eq_ignore_ascii_case("local")).then(|| data_file.to_owned()),
        is_compressed: flag("compresseddata") == Some(true),
        skipped_lines: 0,
        skipped_bytes: fields.number("headersize")?.unwrap_or(0),
    };
    let image = Image::new(fields.data(path, storage, raw)?, element);
    Ok(image.with_header(space, spacing_warning.into_iter().chain(lacks_orientation.then(no_orientation))))
}

fn space(fields: &Fields, rank: usize, shape: [usize; 3]) -> Result<(Space, Option<Warning>), Fault> {
    let stated_spacing = fields.numbers(&["elementspacing", "elementsize"])?;
    let origin = fields.numbers(&["offset", "position", "origin"])?.map(|origin| padded(&origin, 0.0));
    let matrix: Option<Vec<f64>> = fields.numbers(&["transformmatrix", "rotation", "orientation"])?;
    let is_placed = origin.is_some() || matrix.is_some();
    if !is_placed && stated_spacing.is_none() {
        return Ok((Space::default(), None));
    }
    let [dx, dy, dz] = padded(&stated_spacing.unwrap_or_default(), f64::NAN);
    let spacing = match complete_spacing([dz, dy, dx], shape) {
        Ok(spacing) if is_placed => spacing,
        Ok(spacing) => return Ok((Space::from_spacing(Some(spacing)), None)),
        Err(warning) => return Ok((Space::default(), Some(warning))),
    };
    // Each row of the matrix is the direction of one axis.
    let axes: Vec<Vector> = match matrix {
        Some(matrix) if rank >= 2 && matrix.len() == rank * rank => {
            matrix.chunks(rank).map(|row| padded(row, 0.0)).collect()
        }
        Some(_) => return Err(Fault::damaged("its matrix does not fit its dimensions")),
        None => vec![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]],
    };
    let z = axes.get(2).copied().unwrap_or_else(|| normal(axes[0], axes[1]));
    // A negative spacing reverses its axis.
    let dz = if dz.is_normal() { dz } else { spacing[0] };
    let steps = [scaled(z, dz), scaled(axes[1], dy), scaled(axes[0], dx)];
    Ok((Space::from_steps(steps, Some(origin.unwrap_or_default()))?, None))
}

/// The data is not compressed. It follows the header, or goes into the file `beside` it.
pub fn write(mut out: impl Write, values: &Values, geometry: &Geometry, beside: Option<PathBuf>) -> Result<(), Fault> {
    let [depth, height, width] = values.shape();
    writeln!(
        out,
        "ObjectType = Image\nNDims = 3\nBinaryData = True\nBinaryDataByteOrderMSB = False\nCompressedData = False"
    )?;
    if let Some([z, y, x]) = geometry.direction {
        writeln!(
            out,
            "TransformMatrix = {}\nOffset = {}",
            joined(&[x, y, z].concat(), " "),
            joined(&geometry.origin.unwrap_or_default(), " ")
        )?;
    }
    if let Some([z, y, x]) = geometry.spacing {
        writeln!(out, "ElementSpacing = {x} {y} {z}")?;
    }
    let element = TYPES.iter().find(|(_, element)| *element == values.element()).map_or("", |found| found.0);
    let name = beside.as_ref().and_then(|path| path.file_name()).map_or("LOCAL".into(), |name| name.to_string_lossy());
    writeln!(out, "DimSize = {width} {height} {depth}\nElementType = {element}\nElementDataFile = {name}")?;
    match beside {
        Some(path) => std::fs::write(path, values.bytes(false))?,
        None => out.write_all(&values.bytes(false))?,
    }
    Ok(())
}
