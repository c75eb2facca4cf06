//! TIFF, in which each page is a slice.

use std::io::{Cursor, Seek, Write};
use std::path::Path;

use lungaug_core::{Shape, Voxels};
use tiff::decoder::{Decoder, DecodingResult};
use tiff::encoder::{TiffEncoder, colortype};
use tiff::tags::Tag;
use tiff::{ColorType, TiffError};

use crate::data_type::{DataType, Float};
use crate::error::Fault;
use crate::image::Image;
use crate::raw::{Raw, push_pixels};
use crate::values::Values;

const MAX_PAGES: usize = 100_000;
/// LZW compresses best, and no better than this.
const BEST_RATIO: usize = 4096;

impl From<TiffError> for Fault {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::IoError(error) => error.into(),
            TiffError::UnsupportedError(cause) => {
                Self::content(format!("{cause}; save it as grey, and plain or with LZW or deflate"))
            }
            TiffError::LimitsExceeded => {
                Self::content("a page is over the limit of 256 MB; check the header, or crop it")
            }
            other => Self::damaged(other),
        }
    }
}

pub fn read<T: Float>(path: &Path) -> Result<Image<T>, Fault> {
    let mut bytes = std::fs::read(path)?;
    let (pages, shape) = pages(&bytes)?;
    if Shape(shape).checked_len()? / 8 > bytes.len().saturating_mul(BEST_RATIO) {
        return Err(Fault::Truncated);
    }
    for page in &pages {
        mark_as_grey(&mut bytes, page.directory);
    }
    let mut decoder = Decoder::new(Cursor::new(&bytes))?;
    let mut values = Vec::<T>::new();
    let mut element = DataType::U8;
    for Page { index, .. } in pages {
        decoder.seek_to_image(index)?;
        let (bits, channels) = match decoder.colortype()? {
            ColorType::Gray(bits) => (bits, 1),
            ColorType::GrayA(bits) => (bits, 2),
            ColorType::RGB(bits) => (bits, 3),
            ColorType::RGBA(bits) => (bits, 4),
            _ => return Err(Fault::content("it is a colour picture, or has several channels; give a grey image")),
        };
        let mut page = decoder.read_image()?;
        element = element_of(&page);
        let raw = Raw { shape, element, big_endian: cfg!(target_endian = "big") };
        let page = page.as_buffer(0);
        let row_len = (shape[2] * channels * usize::from(bits)).div_ceil(8);
        if page.byte_len() != row_len * shape[1]
            || usize::from(bits) != 8 * element.size() && ![1, 2, 4].contains(&bits)
        {
            return Err(Fault::content(
                "its channels are stored apart, or its depth is unusual; save it as 8-bit, 16-bit or float grey",
            ));
        }
        for row in page.as_bytes().chunks(row_len) {
            push_pixels(raw, bits.into(), channels, row, &mut values)?;
        }
    }
    Ok(Image::new(Voxels::new(shape, values), element))
}

struct Page {
    index: usize,
    /// The offset of its tags in the file.
    directory: usize,
}

/// Each page that is not a thumbnail, and the size of their stack.
fn pages(bytes: &[u8]) -> Result<(Vec<Page>, [usize; 3]), Fault> {
    let mut decoder = Decoder::new(Cursor::new(bytes))?;
    let size = decoder.dimensions()?;
    let description = decoder.get_tag_ascii_string(Tag::ImageDescription).unwrap_or_default();
    let count =
        |key: &str| description.lines().find_map(|line| line.strip_prefix(key)?.parse::<usize>().ok()).unwrap_or(1);
    let mut pages = Vec::new();
    for index in 0..MAX_PAGES {
        let is_thumbnail =
            index > 0 && decoder.find_tag_unsigned::<u32>(Tag::NewSubfileType)?.is_some_and(|kind| kind & 1 == 1);
        if !is_thumbnail && decoder.dimensions()? != size {
            return Err(Fault::content("its pages differ in size; save one stack a file"));
        }
        pages.extend(
            decoder
                .ifd_pointer()
                .filter(|_| !is_thumbnail)
                .map(|pointer| Page { index, directory: pointer.0 as usize }),
        );
        if !decoder.more_images() {
            // ImageJ describes how its pages are to be taken.
            if count("channels=") > 1 || count("frames=").min(count("slices=")) > 1 || count("images=") > pages.len() {
                return Err(Fault::content(
                    "it is an ImageJ hyperstack of several channels or volumes; save one volume a file",
                ));
            }
            let shape = [pages.len(), size.1 as usize, size.0 as usize];
            return Ok((pages, shape));
        }
        decoder.next_image()?;
    }
    Err(Fault::content(format!("it has over {MAX_PAGES} pages; split it")))
}

/// The stored values are wanted, but the `tiff` crate refuses a palette and inverts "white is zero".
fn mark_as_grey(bytes: &mut [u8], directory: usize) {
    let word = if bytes.starts_with(b"MM") { u16::to_be_bytes } else { u16::to_le_bytes };
    let is_big_tiff = bytes[2..4] == word(43);
    let count_len = if is_big_tiff { 8 } else { 2 };
    let entry_len = if is_big_tiff { 20 } else { 12 };
    let value_at = if is_big_tiff { 12 } else { 8 };
    let mut entries = bytes.get_mut(directory + count_len..).unwrap_or_default().chunks_exact_mut(entry_len).take(64);
    if let Some(entry) = entries.find(|entry| entry[..2] == word(Tag::PhotometricInterpretation.to_u16()))
        && [word(0), word(3)].iter().any(|kind| entry[value_at..].starts_with(kind))
        && entry[2..4] == word(3)
    {
        entry[value_at..][..2].copy_from_slice(&word(1));
    }
}

fn element_of(page: &DecodingResult) -> DataType {
    match page {
        DecodingResult::U8(_) => DataType::U8,
        DecodingResult::I8(_) => DataType::I8,
        DecodingResult::U16(_) => DataType::U16,
        DecodingResult::I16(_) => DataType::I16,
        DecodingResult::U32(_) => DataType::U32,
        DecodingResult::I32(_) => DataType::I32,
        DecodingResult::U64(_) => DataType::U64,
        DecodingResult::I64(_) => DataType::I64,
        DecodingResult::F16(_) => DataType::F16,
        DecodingResult::F32(_) => DataType::F32,
        DecodingResult::F64(_) => DataType::F64,
    }
}

pub fn write(out: impl Write + Seek, values: &Values) -> Result<(), Fault> {
    let [depth, height, width] = values.shape();
    let mut encoder = TiffEncoder::new(out)?;
    for z in 0..depth {
        macro_rules! write_page {
            ($color:ident, $voxels:expr) => {
                encoder.write_image::<colortype::$color>(width as u32, height as u32, $voxels.slice(z).values())?
            };
        }
        match values {
            Values::U8(voxels) => write_page!(Gray8, voxels),
            Values::I16(voxels) => write_page!(GrayI16, voxels),
            Values::U16(voxels) => write_page!(Gray16, voxels),
            Values::I32(voxels) => write_page!(GrayI32, voxels),
            Values::U32(voxels) => write_page!(Gray32, voxels),
            Values::I64(voxels) => write_page!(GrayI64, voxels),
            Values::F32(voxels) => write_page!(Gray32Float, voxels),
            Values::F64(voxels) => write_page!(Gray64Float, voxels),
        }
    }
    Ok(())
}
