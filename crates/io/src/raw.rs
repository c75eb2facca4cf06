//! Voxels as a plain run of numbers, which most formats end in.

use std::io::Read;

use lungaug_core::memory::prefer_huge_pages;
use lungaug_core::{Shape, Voxels};
use rayon::prelude::*;

use crate::data_type::{DataType, Float};
use crate::error::Fault;

const BLOCK_BYTES: usize = 1 << 20;

/// The layout of an uncompressed array.
#[derive(Clone, Copy)]
pub struct Raw {
    pub shape: [usize; 3],
    pub element: DataType,
    pub big_endian: bool,
}

impl Raw {
    pub fn byte_len(&self) -> Result<u64, Fault> {
        Ok(Shape(self.shape).checked_len()? as u64 * self.element.size() as u64)
    }

    /// Reads the array. `max_bytes` is the most that the source could hold, so that a false header costs no memory.
    pub fn read<T: Float>(&self, mut source: impl Read + Send, max_bytes: u64) -> Result<Voxels<'static, T>, Fault> {
        let mut remaining = self.byte_len()?;
        if remaining > max_bytes {
            return Err(Fault::Truncated);
        }
        let mut values = reserve(self.shape)?;
        let mut read_block = |block: &mut Vec<u8>| {
            block.resize(BLOCK_BYTES.min(remaining as usize), 0);
            remaining -= block.len() as u64;
            source.read_exact(block)
        };
        // One thread decompresses the next block while another converts the last and waits for fresh pages.
        let mut block = Vec::new();
        let mut next = Vec::new();
        read_block(&mut block)?;
        while !block.is_empty() {
            rayon::join(|| read_block(&mut next), || self.decode(&block, &mut values)).0?;
            std::mem::swap(&mut block, &mut next);
        }
        // A gzip stream's checksum is tested only when a read reaches its end.
        std::io::copy(&mut source.take(BLOCK_BYTES as u64), &mut std::io::sink())?;
        Ok(Voxels::new(self.shape, values))
    }

    /// Like [`read`](Self::read), for bytes that are all in memory.
    pub fn convert<T: Float>(&self, bytes: &[u8]) -> Result<Voxels<'static, T>, Fault> {
        const PIECE: usize = 4096;
        let size = self.element.size();
        let mut values: Vec<T> = zeroed(self.shape)?;
        values.par_chunks_mut(BLOCK_BYTES / size).zip(bytes.par_chunks(BLOCK_BYTES)).for_each(|(values, bytes)| {
            let mut piece = Vec::new();
            for (values, bytes) in values.chunks_mut(PIECE).zip(bytes.chunks(PIECE * size)) {
                piece.clear();
                self.decode(bytes, &mut piece);
                values.copy_from_slice(&piece);
            }
        });
        Ok(Voxels::new(self.shape, values))
    }

    /// Appends the numbers in `bytes` to `values`.
    fn decode<T: Float>(&self, bytes: &[u8], values: &mut Vec<T>) {
        macro_rules! decode {
            ($type:ty, $convert:expr) => {{
                let numbers = bytes.as_chunks().0.iter();
                if self.big_endian {
                    values.extend(numbers.map(|number| $convert(<$type>::from_be_bytes(*number))))
                } else {
                    values.extend(numbers.map(|number| $convert(<$type>::from_le_bytes(*number))))
                }
            }};
        }
        match self.element {
            DataType::U8 => decode!(u8, T::from),
            DataType::I8 => decode!(i8, |number| T::from(f32::from(number))),
            DataType::U16 => decode!(u16, |number| T::from(f32::from(number))),
            DataType::I16 => decode!(i16, |number| T::from(f32::from(number))),
            DataType::U32 => decode!(u32, |number| T::nearest(f64::from(number))),
            DataType::I32 => decode!(i32, |number| T::nearest(f64::from(number))),
            DataType::U64 => decode!(u64, |number| T::nearest(number as f64)),
            DataType::I64 => decode!(i64, |number| T::nearest(number as f64)),
            DataType::F16 => decode!(half::f16, |number| T::from(f32::from(number))),
            DataType::F32 => decode!(f32, T::from),
            DataType::F64 => decode!(f64, T::nearest),
        }
    }
}

fn too_large(shape: [usize; 3]) -> Fault {
    Fault::content(format!("an image of {} does not fit in memory; check the header, or crop the scan", Shape(shape)))
}

/// Room for an image of `shape`, or an error where it is over the limit or memory is short.
pub fn reserve<T>(shape: [usize; 3]) -> Result<Vec<T>, Fault> {
    let mut values = Vec::new();
    values.try_reserve_exact(Shape(shape).checked_len()?).map_err(|_| too_large(shape))?;
    Ok(prefer_huge_pages(values))
}

/// Like [`reserve`], filled with zeros. Pages that are never written cost nothing.
pub fn zeroed<T: bytemuck::Zeroable>(shape: [usize; 3]) -> Result<Vec<T>, Fault> {
    bytemuck::allocation::try_zeroed_vec(Shape(shape).checked_len()?)
        .map(prefer_huge_pages)
        .map_err(|()| too_large(shape))
}

/// Appends one row of a picture: packed bits, or grey or RGB with or without alpha. Its colour channels must be equal.
pub fn push_pixels<T: Float>(
    raw: Raw,
    bits: usize,
    channels: usize,
    row: &[u8],
    values: &mut Vec<T>,
) -> Result<(), Fault> {
    let mut samples = Vec::new();
    let target = if channels == 1 { &mut *values } else { &mut samples };
    if bits < 8 {
        let unpack = |x: usize| (row[x * bits / 8] >> (8 - bits - x * bits % 8)) & ((1u8 << bits) - 1);
        target.extend((0..raw.shape[2] * channels).map(|x| T::from(unpack(x))));
    } else {
        raw.decode(row, target);
    }
    if channels >= 3 && samples.chunks_exact(channels).any(|pixel| pixel[0] != pixel[1] || pixel[1] != pixel[2]) {
        return Err(Fault::content(
            "it is a colour picture; give a grey image, or a mask with one value or palette index a pixel",
        ));
    }
    values.extend(samples.iter().step_by(channels));
    Ok(())
}

/// The z, y, x of sizes listed fastest first. Any further size must be 1.
pub fn shape_of(sizes: &[usize]) -> Result<[usize; 3], Fault> {
    let volumes = sizes.iter().skip(3).fold(1usize, |product, &size| product.saturating_mul(size));
    if volumes != 1 {
        let dimensions = sizes.len();
        return Err(Fault::content(format!(
            "it has {dimensions} dimensions and holds {volumes} volumes; save one volume a file"
        )));
    }
    Ok([2, 1, 0].map(|axis| sizes.get(axis).copied().unwrap_or(1)))
}
