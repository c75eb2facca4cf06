//! NumPy's .npy, whose axes are taken as z, y, x.

use std::fs::File;
use std::io::{BufReader, Read, Write};
use std::path::Path;

use lungaug_core::Voxels;
use ndarray_npy::npy::header::{Header, Layout, ReadHeaderError};

use crate::data_type::{DataType, Float};
use crate::error::Fault;
use crate::image::Image;
use crate::raw::{Raw, shape_of};
use crate::values::Values;

const TYPES: [(&str, DataType); 12] = [
    ("u1", DataType::U8),
    ("b1", DataType::U8),
    ("i1", DataType::I8),
    ("u2", DataType::U16),
    ("i2", DataType::I16),
    ("u4", DataType::U32),
    ("i4", DataType::I32),
    ("u8", DataType::U64),
    ("i8", DataType::I64),
    ("f2", DataType::F16),
    ("f4", DataType::F32),
    ("f8", DataType::F64),
];
/// The header of a plain array is shorter. Its parser allocates what the file claims, and recurses on brackets.
const MAX_HEADER_BYTES: usize = 1024;
const MAX_BRACKETS: usize = 4;

pub fn read<T: Float>(path: &Path) -> Result<Image<T>, Fault> {
    let mut file = BufReader::new(File::open(path)?);
    let header = read_header(&mut file)?;
    let code = header.type_descriptor.as_string().map_or("", String::as_str);
    let element = TYPES
        .iter()
        .find(|(name, _)| code.trim_start_matches(['<', '>', '|', '=']) == *name)
        .ok_or_else(not_numbers)?
        .1;
    if header.shape.len() < 2 {
        return Err(Fault::content("it has fewer than two dimensions; save an array of y, x or z, y, x"));
    }

    // A batch or channel axis of one is dropped from either end.
    let mut sizes = header.shape;
    while sizes.len() > 2 && sizes.last() == Some(&1) && sizes[0] > 1 || sizes.len() > 3 && sizes.last() == Some(&1) {
        sizes.pop();
    }
    sizes.reverse();
    let mut shape = shape_of(&sizes)?;
    if header.layout.is_fortran() {
        shape.reverse();
    }
    let len = file.get_ref().metadata()?.len();
    let stored = Raw { shape, element, big_endian: code.starts_with('>') }.read::<T>(file, len)?;
    let voxels =
        if header.layout.is_fortran() { Voxels::from(stored.view().reversed_axes()).into_owned() } else { stored };
    Ok(Image::new(voxels, element))
}

fn not_numbers() -> Fault {
    Fault::content("it is not a plain array of real numbers; save one with numpy.save")
}

fn read_header(file: &mut impl Read) -> Result<Header, Fault> {
    let mut bytes = vec![0; 12];
    file.read_exact(&mut bytes)?;
    let (start, len) = match bytes[..] {
        [0x93, b'N', b'U', b'M', b'P', b'Y', 1, _, low, high, ..] => (10, usize::from(u16::from_le_bytes([low, high]))),
        [0x93, b'N', b'U', b'M', b'P', b'Y', _, _, low, high, 0, 0] => {
            (12, usize::from(u16::from_le_bytes([low, high])))
        }
        _ => return Err(not_numbers()),
    };
    file.take((start + len.min(MAX_HEADER_BYTES)).saturating_sub(12) as u64).read_to_end(&mut bytes)?;
    if len > MAX_HEADER_BYTES || bytes[start..].iter().filter(|byte| b"([{".contains(byte)).count() > MAX_BRACKETS {
        return Err(not_numbers());
    }
    Header::from_reader(&mut &bytes[..]).map_err(|error| match error {
        ReadHeaderError::Io(error) => error.into(),
        ReadHeaderError::Parse(_) => Fault::damaged("its header cannot be parsed"),
    })
}

pub fn write(mut out: impl Write, values: &Values) -> Result<(), Fault> {
    let code = TYPES.iter().find(|(_, element)| *element == values.element()).map_or("", |found| found.0);
    let shape = values.shape()[usize::from(values.shape()[0] == 1)..].to_vec();
    let header = Header {
        type_descriptor: format!("'<{code}'").parse().map_err(Fault::damaged)?,
        layout: Layout::Standard,
        shape,
    };
    out.write_all(&header.to_bytes().map_err(Fault::damaged)?)?;
    Ok(out.write_all(&values.bytes(false))?)
}
