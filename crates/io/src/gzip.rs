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

/// A file's bytes, unpacked if it is gzipped, and the most that there can be.
pub fn open(path: &Path) -> io::Result<(Box<dyn Read + Send>, u64)> {
    let file = File::open(path)?;
    let (len, mut file) = (file.metadata()?.len(), BufReader::with_capacity(1 << 16, file));
    if file.fill_buf()?.starts_with(&MAGIC) {
        return Ok((Box::new(MultiGzDecoder::new(file)), len.saturating_mul(BEST_RATIO)));
    }
    Ok((Box::new(file), len))
}

/// A large gzipped file's bytes, if it is one sound member of exactly `len`. That is the usual file, and libdeflate
/// unpacks it a third faster than a stream can. Any other is left to [`open`], which also names its faults.
pub fn unpack_whole(path: &Path, len: u64) -> Option<Vec<u8>> {
    let (mut file, mut stated) = (File::open(path).ok().filter(|_| len >= 1 << 20)?, [0; 4]);
    let packed_len = file.seek(SeekFrom::End(-4)).ok()?;
    file.read_exact(&mut stated)
        .ok()
        .filter(|()| u64::from(u32::from_le_bytes(stated)) == len && len / BEST_RATIO <= packed_len)?;
    let mut packed = reserve([1, 1, packed_len as usize + 4]).ok()?;
    file.rewind().and_then(|()| file.read_to_end(&mut packed)).ok()?;
    let mut bytes = zeroed([1, 1, len as usize]).ok()?;
    (Decompressor::new().gzip_decompress(&packed, &mut bytes).ok()? == bytes.len()).then_some(bytes)
}

/// Writes `header` and `data` as gzip members of `member_bytes` each, which are packed in parallel.
pub fn write(mut out: impl Write, header: &[u8], data: &[u8], member_bytes: usize) -> io::Result<()> {
    let (first, rest) = data.split_at(data.len().min(member_bytes));
    let first = if header.is_empty() { Cow::Borrowed(first) } else { [header, first].concat().into() };
    let members: Vec<&[u8]> = [&first[..]].into_iter().chain(rest.chunks(member_bytes)).collect();
    // One batch is written while the next is packed.
    let mut packed: Vec<Vec<u8>> = Vec::new();
    for batch in members.chunks(8 * rayon::current_num_threads()).chain([&[][..]]) {
        let mut next = Vec::new();
        rayon::in_place_scope(|scope| {
            scope.spawn(|_| next = batch.par_iter().map(|member| pack(member)).collect());
            packed.iter().try_for_each(|member| out.write_all(member))
        })?;
        packed = next;
    }
    Ok(())
}

/// On CT the fastest level packs within a few percent of the default one.
fn pack(member: &[u8]) -> Vec<u8> {
    let mut compressor = Compressor::new(CompressionLvl::new(1).expect("1 is a level"));
    let mut packed = vec![0; compressor.gzip_compress_bound(member.len())];
    let len = compressor.gzip_compress(member, &mut packed).expect("the bound leaves room");
    packed.truncate(len);
    packed
}
