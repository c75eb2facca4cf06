use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use flate2::{Compress, Compression, Crc, FlushCompress};
use rayon::prelude::*;

const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Deflate shrinks nothing by more than this factor.
pub const BEST_RATIO: u64 = 1032;
const BLOCK_BYTES: usize = 1 << 20;

/// A file's bytes, unpacked if it is gzipped, and the most that there can be.
pub fn open(path: &Path) -> io::Result<(Box<dyn Read + Send>, u64)> {
    let file = File::open(path)?;
    let (len, mut file) = (file.metadata()?.len(), BufReader::with_capacity(1 << 16, file));
    if file.fill_buf()?.starts_with(&MAGIC) {
        return Ok((Box::new(MultiGzDecoder::new(file)), len.saturating_mul(BEST_RATIO)));
    }
    Ok((Box::new(file), len))
}

/// Writes `parts` as one gzip member, since some readers stop after the first. Its blocks are packed in parallel.
pub fn write(mut out: impl Write, parts: &[&[u8]]) -> io::Result<()> {
    const DEFLATE: u8 = 8;
    const UNKNOWN_SYSTEM: u8 = 255;
    const LAST_EMPTY_BLOCK: [u8; 2] = [3, 0];
    out.write_all(&[MAGIC[0], MAGIC[1], DEFLATE, 0, 0, 0, 0, 0, 0, UNKNOWN_SYSTEM])?;
    let blocks: Vec<&[u8]> = parts.iter().flat_map(|part| part.chunks(BLOCK_BYTES)).collect();
    let mut checksum = Crc::new();
    for batch in blocks.chunks(8 * rayon::current_num_threads()) {
        for (packed, block_checksum) in batch.par_iter().map(|block| pack(block)).collect::<io::Result<Vec<_>>>()? {
            out.write_all(&packed)?;
            checksum.combine(&block_checksum);
        }
    }
    out.write_all(&[&LAST_EMPTY_BLOCK[..], &checksum.sum().to_le_bytes(), &checksum.amount().to_le_bytes()].concat())
}

/// Deflate blocks that end on a byte, so that the next can follow.
fn pack(block: &[u8]) -> io::Result<(Vec<u8>, Crc)> {
    let (mut packed, mut checksum) = (Vec::with_capacity(block.len() + block.len() / 4 + 1024), Crc::new());
    let mut compressor = Compress::new(Compression::new(2), false);
    compressor.compress_vec(block, &mut packed, FlushCompress::Sync)?;
    assert!(packed.len() < packed.capacity(), "deflate grows data by an eighth at most");
    checksum.update(block);
    Ok((packed, checksum))
}
