//! Gzip: streaming and whole-file decompression, and parallel compression.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use libdeflater::{CompressionLvl, Compressor, Decompressor};
use rayon::prelude::*;

use crate::raw::{reserve, zeroed};

const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Deflate shrinks nothing by more than this factor.
pub const BEST_RATIO: u64 = 1032;

/// A stream of a file's contents.
pub struct Source {
    pub reader: Box<dyn Read + Send>,
    /// An upper bound on the stream's length.
    pub max_bytes: u64,
}

/// Opens a file, and decompresses it if it is gzipped.
pub fn open(path: &Path) -> io::Result<Source> {
    let file = File::open(path)?;
    let len = file.metadata()?.len();
    let mut file = BufReader::with_capacity(1 << 16, file);
    if file.fill_buf()?.starts_with(&MAGIC) {
        return Ok(Source { reader: Box::new(MultiGzDecoder::new(file)), max_bytes: len.saturating_mul(BEST_RATIO) });
    }
    Ok(Source { reader: Box::new(file), max_bytes: len })
}

/// The contents of a large gzipped file, if it is one intact member of exactly `len` bytes.
///
/// That is the usual file, and libdeflate decompresses it a third faster than a stream can. Any other file is left to
/// [`open`], which also names its faults.
pub fn decompress_whole(path: &Path, len: u64) -> Option<Vec<u8>> {
    if len < 1 << 20 {
        return None;
    }
    // A member ends with the length of its contents.
    let mut file = File::open(path).ok()?;
    let compressed_len = file.seek(SeekFrom::End(-4)).ok()?;
    let mut stated_len = [0; 4];
    file.read_exact(&mut stated_len).ok()?;
    if u64::from(u32::from_le_bytes(stated_len)) != len || len / BEST_RATIO > compressed_len {
        return None;
    }
    let mut compressed = reserve([1, 1, compressed_len as usize + 4]).ok()?;
    file.rewind().ok()?;
    file.read_to_end(&mut compressed).ok()?;
    let mut bytes = zeroed([1, 1, len as usize]).ok()?;
    let written = Decompressor::new().gzip_decompress(&compressed, &mut bytes).ok()?;
    (written == bytes.len()).then_some(bytes)
}

/// Writes `header` and `data` as gzip members of `member_bytes` each, which are compressed in parallel.
pub fn write(mut out: impl Write, header: &[u8], data: &[u8], member_bytes: usize) -> io::Result<()> {
    let (first, rest) = data.split_at(data.len().min(member_bytes));
    let first = if header.is_empty() { Cow::Borrowed(first) } else { [header, first].concat().into() };
    let members: Vec<&[u8]> = [&first[..]].into_iter().chain(rest.chunks(member_bytes)).collect();
    // One batch is written while the next is compressed, so an empty batch follows the last.
    let mut ready: Vec<Vec<u8>> = Vec::new();
    for batch in members.chunks(8 * rayon::current_num_threads()).chain([&[][..]]) {
        let mut next = Vec::new();
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = batch.par_iter().map(|member| compress(member)).collect());
            ready.iter().try_for_each(|member| out.write_all(member))
        })?;
        ready = next;
    }
    Ok(())
}

/// Writes `data` as one gzip member, for readers that stop after the first. Its parts are still compressed in parallel:
/// each ends on a byte boundary, so they join into one deflate stream.
#[cfg(feature = "nrrd")]
pub fn write_one_member(mut out: impl Write, data: &[u8]) -> io::Result<()> {
    use flate2::write::DeflateEncoder;
    use flate2::{Compression, Crc};

    const PART_BYTES: usize = 1 << 20;
    /// Deflate, with no name or time, from an unknown system.
    const HEADER: [u8; 10] = [MAGIC[0], MAGIC[1], 8, 0, 0, 0, 0, 0, 0, 255];
    const EMPTY_LAST_BLOCK: [u8; 2] = [3, 0];

    let compress_part = |part: &[u8]| {
        let mut encoder = DeflateEncoder::new(Vec::new(), Compression::new(2));
        encoder.write_all(part)?;
        let mut checksum = Crc::new();
        checksum.update(part);
        Ok((encoder.flush_finish()?, checksum))
    };
    let parts: Vec<(Vec<u8>, Crc)> = data.par_chunks(PART_BYTES).map(compress_part).collect::<io::Result<_>>()?;
    let mut checksum = Crc::new();
    out.write_all(&HEADER)?;
    for (compressed, part_checksum) in &parts {
        out.write_all(compressed)?;
        checksum.combine(part_checksum);
    }
    out.write_all(&EMPTY_LAST_BLOCK)?;
    out.write_all(&[checksum.sum().to_le_bytes(), checksum.amount().to_le_bytes()].concat())
}

/// On CT the fastest level compresses within a few percent of the default one.
fn compress(member: &[u8]) -> Vec<u8> {
    let mut compressor = Compressor::new(CompressionLvl::new(1).expect("1 is a level"));
    let mut compressed = vec![0; compressor.gzip_compress_bound(member.len())];
    let len = compressor.gzip_compress(member, &mut compressed).expect("the bound leaves room");
    compressed.truncate(len);
    compressed
}
