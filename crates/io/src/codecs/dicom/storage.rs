//! How a file stores its pixels: their size, their bits and their compression.

use dicom_dictionary_std::{tags, uids};
use dicom_encoding::TransferSyntaxIndex;
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;

use super::elements::Elements;
use crate::data_type::DataType;
use crate::error::Fault;

/// The codecs allocate several times a frame's size before they find that its data is missing.
const MAX_FRAME_PIXELS: usize = 1 << 25;

#[derive(Clone, Copy, PartialEq)]
pub enum Codec {
    Plain,
    RunLength,
    JpegLossless,
    JpegLs,
    Jpeg2000,
}

/// How a file stores its pixels.
#[derive(Clone)]
pub struct Storage {
    /// Rows and columns.
    pub size: [usize; 2],
    syntax: String,
    /// The bits that a pixel takes up.
    pub allocated: u32,
    /// The bits that hold its value.
    stored: u32,
    /// The unused bits below the stored ones.
    pub shift: u32,
    pub is_signed: bool,
    /// The stored values that mark what was not scanned, from the lowest to the highest.
    pub padding: Option<[i32; 2]>,
}

impl Storage {
    pub fn parse(elements: &Elements, syntax: &str) -> Result<Self, Fault> {
        let word = |tag| elements.word(tag).map(u32::from);
        let size = [tags::ROWS, tags::COLUMNS].map(|tag| word(tag).unwrap_or(0) as usize);
        let allocated = word(tags::BITS_ALLOCATED).filter(|bits| [1, 8, 16, 32].contains(bits));
        let allocated = allocated
            .filter(|_| size[0] * size[1] > 0)
            .ok_or_else(|| Fault::damaged("its size or its bit depth is impossible"))?;
        if size[0] * size[1] > MAX_FRAME_PIXELS {
            return Err(Fault::content(format!(
                "a frame of {}x{} is over the limit of {MAX_FRAME_PIXELS} pixels; check the header",
                size[0], size[1]
            )));
        }
        let stored = word(tags::BITS_STORED).unwrap_or(allocated).clamp(1, allocated);
        let shift = word(tags::HIGH_BIT).map_or(0, |high| (high + 1).min(allocated).saturating_sub(stored));
        let is_signed = word(tags::PIXEL_REPRESENTATION) == Some(1) && allocated > 1;
        let value =
            |tag| elements.word(tag).map(|bits| if is_signed { i32::from(bits as i16) } else { i32::from(bits) });
        let ends = value(tags::PIXEL_PADDING_VALUE)
            .map(|first| (first, value(tags::PIXEL_PADDING_RANGE_LIMIT).unwrap_or(first)));
        Ok(Self {
            size,
            syntax: syntax.into(),
            allocated,
            stored,
            shift,
            is_signed,
            padding: ends.map(|(a, b)| [a.min(b), a.max(b)]),
        })
    }

    pub fn element(&self) -> DataType {
        match (self.allocated, self.is_signed) {
            (32, true) => DataType::I32,
            (32, false) => DataType::U32,
            (16, true) => DataType::I16,
            (16, false) => DataType::U16,
            (_, true) => DataType::I8,
            (_, false) => DataType::U8,
        }
    }

    pub fn codec(&self) -> Result<Codec, Fault> {
        let known = TransferSyntaxRegistry.get(&self.syntax);
        Ok(match self.syntax.as_str() {
            uids::RLE_LOSSLESS if self.allocated >= 8 => Codec::RunLength,
            uids::JPEG_LOSSLESS | uids::JPEG_LOSSLESS_SV1 => Codec::JpegLossless,
            uids::JPEGLS_LOSSLESS | uids::JPEGLS_NEAR_LOSSLESS => Codec::JpegLs,
            uids::JPEG2000_LOSSLESS | uids::JPEG2000 => Codec::Jpeg2000,
            uids::DEFLATED_EXPLICIT_VR_LITTLE_ENDIAN => Codec::Plain,
            _ if known.is_some_and(|syntax| syntax.is_codec_free()) => Codec::Plain,
            uid => {
                let name = known.map_or("unknown", |syntax| syntax.name());
                return Err(Fault::content(format!(
                    "its transfer syntax {uid} ({name}) is not supported; export it uncompressed"
                )));
            }
        })
    }

    /// The number that the lowest `bits` of a sample stand for.
    #[inline]
    pub fn extended(&self, sample: u32, bits: u32) -> i32 {
        let unused = 32 - bits.min(self.stored).max(1);
        if self.is_signed { ((sample << unused) as i32) >> unused } else { ((sample << unused) >> unused) as i32 }
    }
}
