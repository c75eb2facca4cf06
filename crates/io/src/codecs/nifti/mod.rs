//! NIfTI-1 and NIfTI-2. The two headers hold the same fields at other offsets, so one table reads both.

mod header;
mod space;

use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use header::{Field, Header};
use lungaug_core::{Geometry, Voxels};

use crate::data_type::{DataType, Float};
use crate::error::Fault;
use crate::format::Format;
use crate::gzip;
use crate::image::Image;
use crate::raw::{Raw, shape_of};
use crate::values::Values;

/// A file of several gzip members is compressed in parallel. zlib reads it as one, and so do ITK and nibabel.
const MEMBER_BYTES: usize = 1 << 20;

const TYPES: [(f64, DataType); 10] = [
    (2.0, DataType::U8),
    (4.0, DataType::I16),
    (8.0, DataType::I32),
    (16.0, DataType::F32),
    (64.0, DataType::F64),
    (256.0, DataType::I8),
    (512.0, DataType::U16),
    (768.0, DataType::U32),
    (1024.0, DataType::I64),
    (1280.0, DataType::U64),
];

pub fn read<T: Float>(path: &Path) -> Result<Image<T>, Fault> {
    let is_pair = Format::split(path).is_some_and(|(_, format)| format == Format::NiftiPair);
    let mut source = gzip::open(&if is_pair { sibling(path, "hdr")? } else { path.to_owned() })?;
    let header = Header::read(&mut source.reader)?;
    let offset = header.get(Field::DataOffset, 0) as u64;
    let skipped = if is_pair {
        source = gzip::open(&sibling(path, "img")?)?;
        offset
    } else {
        // Four bytes that announce extensions always follow the header, whatever the offset says.
        offset.saturating_sub(header.bytes.len() as u64).max(4)
    };
    let raw = layout(&header)?;
    let (space, warnings) = space::read(&header, raw.shape)?;

    let start = skipped.saturating_add(header.bytes.len() as u64);
    let whole = if is_pair { None } else { gzip::decompress_whole(path, start.saturating_add(raw.byte_len()?)) };
    let mut voxels: Voxels<T> = match whole {
        Some(bytes) => raw.convert(&bytes[start as usize..])?,
        None => {
            io::copy(&mut source.reader.by_ref().take(skipped), &mut io::sink())?;
            raw.read(source.reader, source.max_bytes)?
        }
    };
    let slope = header.get(Field::Rescale, 0);
    let intercept = header.get(Field::Rescale, 1);
    if slope.is_normal() && intercept.is_finite() && (slope, intercept) != (1.0, 0.0) {
        for value in voxels.values_mut() {
            *value = T::nearest(Into::<f64>::into(*value) * slope + intercept);
        }
    }
    Ok(Image::new(voxels, raw.element).with_header(space, warnings))
}

fn layout(header: &Header) -> Result<Raw, Fault> {
    let rank = header.get(Field::Dimensions, 0);
    if !(1.0..=7.0).contains(&rank) {
        return Err(Fault::damaged(format!("its header claims {rank} dimensions")));
    }
    let sizes: Vec<usize> = (1..=rank as usize).map(|axis| header.get(Field::Dimensions, axis) as usize).collect();
    let element = TYPES.iter().find(|(code, _)| *code == header.get(Field::DataType, 0));
    let element = element.ok_or_else(|| Fault::content("its voxels are colour or complex; save real numbers"))?.1;
    Ok(Raw { shape: shape_of(&sizes)?, element, big_endian: header.big_endian })
}

/// The other half of a pair, gzipped or not.
fn sibling(path: &Path, ending: &str) -> Result<PathBuf, Fault> {
    let stem = Format::split(path).map(|(stem, _)| stem).unwrap_or_default();
    let names = [ending.to_owned(), format!("{ending}.gz"), ending.to_uppercase()];
    let found = names.iter().map(|ending| path.with_file_name(format!("{stem}.{ending}"))).find(|path| path.exists());
    found.ok_or_else(|| Fault::content(format!("{stem}.{ending} is missing; keep the .hdr and the .img together")))
}

pub fn write(mut out: impl Write, values: &Values, geometry: &Geometry, compressed: bool) -> Result<(), Fault> {
    let [depth, height, width] = values.shape();
    let mut header = Header::new(values.shape().iter().any(|&size| size > i16::MAX as usize));
    header.set(Field::Dimensions, &[3, width, height, depth, 1, 1, 1, 1].map(|size| size as f64));
    header.set(
        Field::DataType,
        &[TYPES.iter().find(|(_, element)| *element == values.element()).map_or(0.0, |found| found.0)],
    );
    header.set(Field::Bits, &[8.0 * values.element().size() as f64]);
    header.set(Field::DataOffset, &[header.bytes.len() as f64 + 4.0]);
    header.set(Field::Rescale, &[1.0, 0.0]);
    space::set_geometry(&mut header, geometry);
    // The four zeros say that no extension follows.
    let header = [&header.bytes[..], &[0; 4]].concat();
    let data = values.bytes(false);
    if compressed {
        gzip::write(out, &header, &data, MEMBER_BYTES)?;
    } else {
        out.write_all(&header)?;
        out.write_all(&data)?;
    }
    Ok(())
}
