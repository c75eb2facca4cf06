//! PNG, as one grey slice.

use std::fs::File;
use std::io::{BufReader, Write};
use std::path::Path;

use lungaug_core::Voxels;
use png::{BitDepth, ColorType, Decoder, DecodingError, Encoder, EncodingError, Limits};

use crate::data_type::{DataType, Float};
use crate::error::Fault;
use crate::gzip::BEST_RATIO;
use crate::image::Image;
use crate::raw::{Raw, push_pixels, reserve, zeroed};
use crate::values::Values;

/// Reads stored values: a palette's indices and not its colours, and no gamma.
pub fn read<T: Float>(path: &Path) -> Result<Image<T>, Fault> {
    let file = File::open(path)?;
    let max_bytes = file.metadata()?.len().saturating_mul(BEST_RATIO);
    let mut reader = Decoder::new_with_limits(BufReader::new(file), Limits::default()).read_info().map_err(fault)?;
    let info = reader.info();
    let shape = [1, info.height as usize, info.width as usize];
    let bits = info.bit_depth as usize;
    let color = info.color_type;
    let grey_palette = info.palette.as_deref().and_then(grey_levels).filter(|_| color == ColorType::Indexed);
    let len = reader.output_buffer_size().filter(|&len| len as u64 <= max_bytes).ok_or(Fault::Truncated)?;
    let mut values: Vec<T> = reserve(shape)?;
    let mut bytes = zeroed([1, 1, len])?;
    let row_len = reader.next_frame(&mut bytes).map_err(fault)?.line_size;

    let raw = Raw { shape, element: if bits == 16 { DataType::U16 } else { DataType::U8 }, big_endian: true };
    for row in bytes.chunks(row_len) {
        push_pixels(raw, bits, color.samples(), row, &mut values)?;
    }
    if let Some(levels) = grey_palette {
        for value in &mut values {
            *value = levels.get(Into::<f64>::into(*value) as usize).map_or(*value, |&level| T::from(level));
        }
    }
    Ok(Image::new(Voxels::new(shape, values), raw.element))
}

/// A palette of many different greys is how optimisers store a grey picture, whose indices mean nothing.
fn grey_levels(palette: &[u8]) -> Option<Vec<u8>> {
    const MORE_THAN_LABELS: usize = 32;
    let levels: Vec<u8> = palette
        .as_chunks()
        .0
        .iter()
        .map(|&[red, green, blue]| (red == green && green == blue).then_some(red))
        .collect::<Option<_>>()?;
    (levels.iter().collect::<std::collections::HashSet<_>>().len() > MORE_THAN_LABELS).then_some(levels)
}

fn fault(error: DecodingError) -> Fault {
    match error {
        DecodingError::IoError(error) => error.into(),
        other => Fault::damaged(other),
    }
}

pub fn write(out: impl Write, values: &Values) -> Result<(), Fault> {
    let [depth, height, width] = values.shape();
    if depth > 1 {
        return Err(Fault::content(format!(
            "a PNG holds one slice and this image has {depth}; choose one, or write .nii.gz"
        )));
    }
    let bit_depth = match values {
        Values::U8(_) => BitDepth::Eight,
        Values::U16(_) => BitDepth::Sixteen,
        Values::I16(voxels) if voxels.values().iter().all(|&value| value >= 0) => BitDepth::Sixteen,
        _ => return Err(Fault::content("a PNG holds only whole numbers from 0 to 65535; write .nii.gz or .npy")),
    };
    let mut encoder = Encoder::new(out, width as u32, height as u32);
    encoder.set_color(ColorType::Grayscale);
    encoder.set_depth(bit_depth);
    encoder.set_compression(png::Compression::Fast);
    let written = encoder
        .write_header()
        .and_then(|mut writer| writer.write_image_data(&values.bytes(true)).and_then(|()| writer.finish()));
    written.map_err(|error| {
        if let EncodingError::IoError(error) = error { error.into() } else { Fault::content(error.to_string()) }
    })
}
