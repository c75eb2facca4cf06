//! The stored values of a frame, from any supported transfer syntax.

use std::borrow::Cow;
use std::ops::Range;

use dicom_dictionary_std::tags;

use super::elements::File;
use super::header::Header;
use super::jpeg_lossless;
use super::storage::{Codec, Storage};
use crate::error::Fault;

/// The pixel data of one open file.
pub struct Pixels<'a> {
    storage: &'a Storage,
    codec: Codec,
    big_endian: bool,
    /// An entry for each compressed frame, or a single entry for all uncompressed frames.
    frames: Vec<Cow<'a, [u8]>>,
}

impl Pixels<'_> {
    /// Opens a file, checks that it holds as many frames as it claims, and hands it to `work`.
    pub fn with<R>(header: &Header, work: impl FnOnce(&Pixels) -> Result<R, Fault>) -> Result<R, Fault> {
        let storage = &header.storage;
        let codec = storage.codec()?;
        let bytes = std::fs::read(&header.path)?;
        let file = File::open(&bytes)?;
        let elements = file.elements(true)?;
        let count = header.frames.len();
        let frames = match codec {
            Codec::Plain => vec![elements.bytes(tags::PIXEL_DATA).unwrap_or_default().into()],
            _ => join_fragments(elements.fragments()?, count),
        };
        let is_complete = match codec {
            Codec::Plain => {
                frames[0].len() * 8 >= count * storage.size[0] * storage.size[1] * storage.allocated as usize
            }
            _ => frames.len() == count,
        };
        if !is_complete {
            return Err(Fault::Truncated);
        }
        work(&Pixels { storage, codec, big_endian: elements.is_big_endian(tags::PIXEL_DATA), frames })
    }

    /// The stored values of one frame. Unsigned values of 32 bits keep their bits.
    pub fn frame(&self, index: usize) -> Result<Vec<i32>, Fault> {
        let storage = self.storage;
        let [height, width] = storage.size;
        let from_codec =
            |samples: &[u16], bits: u32| samples.iter().map(|&sample| storage.extended(sample.into(), bits)).collect();
        match self.codec {
            Codec::Plain => Ok(self.plain(&self.frames[0], index * height * width, self.big_endian)),
            Codec::RunLength => {
                let bytes = run_length(&self.frames[index], height * width, storage.allocated as usize / 8)?;
                Ok(self.plain(&bytes, 0, true))
            }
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

    /// One frame of uncompressed data, from its pixel number `first`.
    fn plain(&self, data: &[u8], first: usize, big_endian: bool) -> Vec<i32> {
        let storage = self.storage;
        let pixels = first..first + storage.size[0] * storage.size[1];
        let value = |sample: u32| storage.extended(sample >> storage.shift, 32);
        match storage.allocated {
            // Frames of single bits follow each other without padding to a byte.
            1 => unpack_bits(data, pixels),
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

/// Some of the bits of `data`, in which the lowest of each byte comes first.
fn unpack_bits(data: &[u8], bits: Range<usize>) -> Vec<i32> {
    let bytes = &data[bits.start / 8..bits.end.div_ceil(8)];
    let mut values = vec![0; 8 * bytes.len()];
    for (eight, byte) in values.as_chunks_mut::<8>().0.iter_mut().zip(bytes).filter(|(_, byte)| **byte != 0) {
        *eight = std::array::from_fn(|bit| i32::from(byte >> bit & 1));
    }
    values.drain(..bits.start % 8);
    values.truncate(bits.len());
    values
}

/// Joins fragments into `count` frames. A frame's first fragment begins with the start marker of JPEG or JPEG 2000.
fn join_fragments(fragments: Vec<&[u8]>, count: usize) -> Vec<Cow<'_, [u8]>> {
    let starts_frame =
        |fragment: &[u8]| fragments.len() == count || count > 1 && matches!(fragment, [0xff, 0xd8 | 0x4f, 0xff, ..]);
    let frames = fragments.chunk_by(|_, next| !starts_frame(next));
    frames.map(|parts| if let [only] = parts { Cow::Borrowed(*only) } else { parts.concat().into() }).collect()
}

/// Decodes DICOM's RLE to big-endian pixels. It has one PackBits stream for each byte of a pixel, the most significant
/// first, after a table of 16 numbers: the count of streams and their offsets.
fn run_length(frame: &[u8], pixels: usize, bytes_per_pixel: usize) -> Result<Vec<u8>, Fault> {
    // PackBits compresses no better than this, so a larger claimed size is false.
    const BEST_RATIO: usize = 64;
    let table = frame.as_chunks().0.get(..16).filter(|_| pixels <= frame.len() * BEST_RATIO).ok_or(Fault::Truncated)?;
    if u32::from_le_bytes(table[0]) as usize != bytes_per_pixel {
        return Err(Fault::damaged("its run-length streams do not fit its bit depth"));
    }
    let mut joined = vec![0; pixels * bytes_per_pixel];
    let mut plane = Vec::with_capacity(pixels);
    for byte in 0..bytes_per_pixel {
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
        for (to, from) in joined[byte..].iter_mut().step_by(bytes_per_pixel).zip(&plane) {
            *to = *from;
        }
    }
    Ok(joined)
}

/// Checks a JPEG 2000 codestream's SIZ segment against the DICOM header, and decodes it.
fn jpeg_2000(frame: &[u8], storage: &Storage) -> Result<Vec<i32>, Fault> {
    const START_AND_SIZE: [u8; 4] = [0xff, 0x4f, 0xff, 0x51];
    // The decoder shifts signed samples as if they were unsigned, so the sign is read here.
    let stream = &frame[frame.array_windows().position(|bytes| *bytes == START_AND_SIZE).unwrap_or(frame.len())..];
    // The segment ends with the number of components (1), the bit depth, and the subsampling (1 by 1).
    let [.., 0, 1, depth, 1, 1] = *stream.first_chunk::<45>().ok_or(Fault::Truncated)? else {
        return Err(Fault::damaged("its JPEG 2000 is not one grey plane"));
    };
    let bits = u32::from(depth & 0x7f) + 1;
    let is_signed = depth >= 0x80;
    let number = |at: usize| u32::from_be_bytes([stream[at], stream[at + 1], stream[at + 2], stream[at + 3]]) as usize;
    let [right, bottom, left, top, tile_width, tile_height] = [8, 12, 16, 20, 24, 28].map(number);
    let tiles = right.div_ceil(tile_width.max(1)).saturating_mul(bottom.div_ceil(tile_height.max(1)));
    // A tile takes at least 14 bytes.
    if [bottom.wrapping_sub(top), right.wrapping_sub(left)] != storage.size || bits > 24 || tiles > stream.len() / 14 {
        return Err(Fault::damaged("its JPEG 2000 does not fit its header"));
    }
    let settings = hayro_jpeg2000::DecodeSettings { strict: true, ..Default::default() };
    let image = hayro_jpeg2000::Image::new(stream, &settings).map_err(Fault::damaged)?;
    let mut context = Default::default();
    let decoded = image.decode(&mut context).map_err(Fault::damaged)?;
    let samples = decoded.components().first().map(|component| component.samples()).unwrap_or_default();
    let max = ((1u32 << bits) - 1) as f32;
    let shift = if is_signed { 1 << (bits - 1) } else { 0 };
    let value = |sample: &f32| {
        let value = (sample.clamp(0.0, max) + 0.5) as i32 - shift;
        // Lossy coding may overshoot the stored bits, so values are taken whole where both headers agree on the sign.
        if is_signed == storage.is_signed { value } else { storage.extended(value as u32, bits) }
    };
    Ok(samples.iter().map(value).collect())
}
