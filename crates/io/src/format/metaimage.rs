use std::io::Write;
use std::path::{Path, PathBuf};

use lungaug_core::Geometry;

use super::fields::{Fields, Storage, joined, padded};
use crate::raw::{Raw, shape_of};
use crate::space::{no_orientation, normal};
use crate::{DataType, Fault, Image, Space, Values};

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
    Fields::read(path, '=', |line| line.to_lowercase().starts_with("elementdatafile"))
}

pub fn read(path: &Path) -> Result<Image, Fault> {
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

    let space = space(&fields, sizes.len())?;
    let skipped_bytes = fields.numbers(&["headersize"])?.and_then(|size| size.first().copied()).unwrap_or(0);
    let storage = Storage { is_compressed: flag("compresseddata") == Some(true), skipped_lines: 0, skipped_bytes };
    let beside =
        Some(fields.required("elementdatafile")?.to_owned()).filter(|name| !name.eq_ignore_ascii_case("local"));
    let mut image = Image::new(fields.data(path, beside.as_deref(), storage, raw)?, element).placed(space);
    image.warnings.extend((image.space.geometry.direction.is_none() && raw.shape[0] > 1).then(no_orientation));
    Ok(image)
}

fn space(fields: &Fields, rank: usize) -> Result<Space, Fault> {
    let spacing = fields.numbers(&["elementspacing", "elementsize"])?.map(|spacing| padded(&spacing, 1.0));
    let origin = fields.numbers(&["offset", "position", "origin"])?.map(|origin| padded(&origin, 0.0));
    let matrix: Option<Vec<f64>> = fields.numbers(&["transformmatrix", "rotation", "orientation"])?;
    if origin.is_none() && matrix.is_none() {
        return Ok(Geometry { spacing: spacing.map(|[x, y, z]| [z, y, x]), ..Geometry::default() }.into());
    }
    // Each row of the matrix is the direction of one axis.
    let axes: Vec<[f64; 3]> = match matrix {
        Some(matrix) if rank >= 2 && matrix.len() == rank * rank => {
            matrix.chunks(rank).map(|row| padded(row, 0.0)).collect()
        }
        Some(_) => return Err(Fault::damaged("its matrix does not fit its dimensions")),
        None => vec![[1.0, 0.0, 0.0], [0.0, 1.0, 0.0]],
    };
    let axes = [axes[0], axes[1], axes.get(2).copied().unwrap_or_else(|| normal(axes[0], axes[1]))];
    Space::from_steps(
        [2, 1, 0].map(|axis| axes[axis].map(|part| part * spacing.unwrap_or([1.0; 3])[axis])),
        Some(origin.unwrap_or_default()),
    )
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
    Ok(beside.map_or_else(|| out.write_all(&values.bytes(false)), |path| std::fs::write(path, values.bytes(false)))?)
}
