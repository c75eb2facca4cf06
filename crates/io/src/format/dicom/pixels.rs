//! The stored values of a frame, from any supported transfer syntax.

use std::borrow::Cow;

use dicom_dictionary_std::{tags, uids};
use dicom_encoding::TransferSyntaxIndex;
use dicom_transfer_syntax_registry::TransferSyntaxRegistry;

use super::elements::{Elements, File};
use super::header::Header;
use super::jpeg_lossless;
use crate::{DataType, Fault};

/// The codecs allocate several times a frame's size before they find that its data is missing.
const MOST_FRAME_PIXELS: usize = 1 << 25;

#[derive(Clone, Copy, PartialEq)]
enum Codec {
    Plain,
    RunLength,
    JpegLossless,
    JpegLs,
    Jpeg2000,
}

/// How a file stores its pixels.
#[derive(Clone)]
pub struct Storage {
    pub size: [usize; 2],
    syntax: String,
    allocated: u32,
    stored: u32,
    /// The unused bits below the stored ones.
    shift: u32,
    is_signed: bool,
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
        if size[0] * size[1] > MOST_FRAME_PIXELS {
            return Err(Fault::content(format!(
                "a frame of {}x{} is over the limit of {MOST_FRAME_PIXELS} pixels; check the header",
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

    fn codec(&self) -> Result<Codec, Fault> {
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
    fn extended(&self, sample: u32, bits: u32) -> i32 {
        let unused = 32 - bits.min(self.stored).max(1);
        if self.is_signed { ((sample << unused) as i32) >> unused } else { ((sample << unused) >> unused) as i32 }
    }
}

/// The pixel data of one open file.
pub struct Pixels<'a> {
    storage: &'a Storage,
    codec: Codec,
    big_endian: bool,
    /// Each compressed frame, or all the plain ones as one.
    frames: Vec<Cow<'a, [u8]>>,
}

impl Pixels<'_> {
    /// Opens a file, checks that it holds as many frames as it claims, and hands it to `work`.
    pub fn with<R>(header: &Header, work: impl FnOnce(&Pixels) -> Result<R, Fault>) -> Result<R, Fault> {
        let (storage, codec, bytes) = (&header.storage, header.storage.codec()?, std::fs::read(&header.path)?);
        let file = File::open(&bytes)?;
        let (elements, count) = (file.elements(true)?, header.frames.len());
        let (frames, is_whole) = if codec == Codec::Plain {
            let data = elements.bytes(tags::PIXEL_DATA).unwrap_or_default();
            (
                vec![data.into()],
                data.len() * 8 >= count * storage.size[0] * storage.size[1] * storage.allocated as usize,
            )
        } else {
            let frames = join_fragments(elements.fragments()?, count);
            let is_whole = frames.len() == count;
            (frames, is_whole)
        };
        if is_whole {
            work(&Pixels { storage, codec, big_endian: elements.is_big_endian(tags::PIXEL_DATA), frames })
        } else {
            Err(Fault::Truncated)
        }
    }

    pub fn frame(&self, index: usize) -> Result<Vec<i32>, Fault> {
        let (storage, [height, width]) = (self.storage, self.storage.size);
        let from_codec =
            |samples: &[u16], bits: u32| samples.iter().map(|&sample| storage.extended(sample.into(), bits)).collect();
        match self.codec {
            Codec::Plain => Ok(self.plain(&self.frames[0], index * height * width, self.big_endian)),
            Codec::RunLength => Ok(self.plain(
                &run_length(&self.frames[index], height * width, storage.allocated as usize / 8)?,
                0,
                true,
            )),
            Codec::JpegLossless => jpeg_lossless::decode(&self.frames[index], storage.size)
                .map(|(samples, bits)| from_codec(&samples, bits)),
            Codec::JpegLs => {
                let bits = jpeg_lossless::precision(&self.frames[index], storage.size)?;
                let (samples, ..) =
                    jpegls::decode(&self.frames[index], width as u32, height as u32).map_err(Fault::damaged)?;
                Ok(from_codec(&samples, bits))
            }
            Codec::Jpeg2000 => jpeg_2000(&self.frames[index], storage),
        }
        .and_then(|values: Vec<i32>| if values.len() == height * width { Ok(values) } else { Err(Fault::Truncated) })
    }

    fn plain(&self, data: &[u8], first: usize, big_endian: bool) -> Vec<i32> {
        let (storage, pixels) = (self.storage, first..first + self.storage.size[0] * self.storage.size[1]);
        let value = |sample: u32| storage.extended(sample >> storage.shift, 32);
        match storage.allocated {
            // Frames of single bits follow each other without padding to a byte.
            1 => pixels.map(|bit| i32::from(data[bit / 8] >> (bit % 8) & 1)).collect(),
            8 => data[pixels].iter().map(|&byte| value(byte.into())).collect(),
            16 if big_endian => {
                data.as_chunks().0[pixels].iter().map(|&bytes| value(u16::from_be_bytes(bytes).into())).collect()
            }
            16 => data.as_chunks().0[pixels].iter().map(|&bytes| value(u16::from_le_bytes(bytes).into())).collect(),
            _ => data.as_chunks().0[pixels]
                .iter()
                .map(|&bytes| value(if big_endian { u32::from_be_bytes(bytes) } else { u32::from_le_bytes(bytes) }))
                .collect(),
        }
    }
}

/// A frame may be cut into several fragments. Its first begins with its codec's marker.
fn join_fragments(fragments: Vec<&[u8]>, count: usize) -> Vec<Cow<'_, [u8]>> {
    let starts_frame =
        |fragment: &[u8]| fragments.len() == count || count > 1 && matches!(fragment, [0xff, 0xd8 | 0x4f, 0xff, ..]);
    let frames = fragments.chunk_by(|_, next| !starts_frame(next));
    frames.map(|parts| if let [only] = parts { Cow::Borrowed(*only) } else { parts.concat().into() }).collect()
}

/// One PackBits stream for each byte of a pixel, the most significant first.
fn run_length(frame: &[u8], pixels: usize, bytes_each: usize) -> Result<Vec<u8>, Fault> {
    const BEST_RATIO: usize = 64;
    let table = frame.as_chunks().0.get(..16).filter(|_| pixels <= frame.len() * BEST_RATIO).ok_or(Fault::Truncated)?;
    if u32::from_le_bytes(table[0]) as usize != bytes_each {
        return Err(Fault::damaged("its run-length streams do not fit its bit depth"));
    }
    let (mut joined, mut plane) = (vec![0; pixels * bytes_each], Vec::with_capacity(pixels));
    for byte in 0..bytes_each {
        let mut stream = frame.get(u32::from_le_bytes(table[byte + 1]) as usize..).unwrap_or_default();
        plane.clear();
        while plane.len() < pixels {
            match *stream.split_off_first().ok_or(Fault::Truncated)? {
                count @ ..128 => {
                    plane.extend_from_slice(stream.split_off(..usize::from(count) + 1).ok_or(Fault::Truncated)?)
                }
                128 => {}
                count => plane
                    .resize(plane.len() + 257 - usize::from(count), *stream.split_off_first().ok_or(Fault::Truncated)?),
            }
        }
        joined[byte..].iter_mut().step_by(bytes_each).zip(&plane).for_each(|(to, from)| *to = *from);
    }
    Ok(joined)
}

fn jpeg_2000(frame: &[u8], storage: &Storage) -> Result<Vec<i32>, Fault> {
    const START_AND_SIZE: [u8; 4] = [0xff, 0x4f, 0xff, 0x51];
    // The decoder shifts signed samples as if they were unsigned, so the sign is read here.
    let stream = &frame[frame.array_windows().position(|bytes| *bytes == START_AND_SIZE).unwrap_or(frame.len())..];
    let [.., 0, 1, depth, 1, 1] = *stream.first_chunk::<45>().ok_or(Fault::Truncated)? else {
        return Err(Fault::damaged("its JPEG 2000 is not one grey plane"));
    };
    let (bits, is_signed) = (u32::from(depth & 0x7f) + 1, depth >= 0x80);
    let number = |at: usize| u32::from_be_bytes([stream[at], stream[at + 1], stream[at + 2], stream[at + 3]]) as usize;
    let tiles = number(8).div_ceil(number(24).max(1)).saturating_mul(number(12).div_ceil(number(28).max(1)));
    if [number(12).wrapping_sub(number(20)), number(8).wrapping_sub(number(16))] != storage.size
        || bits > 24
        || tiles > stream.len() / 14
    {
        return Err(Fault::damaged("its JPEG 2000 does not fit its header"));
    }
    let settings = hayro_jpeg2000::DecodeSettings { strict: true, ..Default::default() };
    let (image, mut context) =
        (hayro_jpeg2000::Image::new(stream, &settings).map_err(Fault::damaged)?, Default::default());
    let decoded = image.decode(&mut context).map_err(Fault::damaged)?;
    let (most, shift) = (((1u32 << bits) - 1) as f32, if is_signed { 1 << (bits - 1) } else { 0 });
    let samples = decoded.components().first().map(|component| component.samples()).unwrap_or_default();
    let value = |sample: &f32| (sample.clamp(0.0, most) + 0.5) as i32 - shift;
    // Lossy coding may overshoot the stored bits, so values are taken whole where both headers agree on the sign.
    Ok(samples
        .iter()
        .map(
            |sample| {
                if is_signed == storage.is_signed {
                    value(sample)
                } else {
                    storage.extended(value(sample) as u32, bits)
                }
            },
        )
        .collect())
}
