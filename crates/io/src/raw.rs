//! Voxels as a plain run of numbers, which most formats end in.

use std::io::Read;

use lungaug_core::memory::prefer_huge_pages;
use lungaug_core::{Shape, Voxels};

use rayon::prelude::*;

use crate::{DataType, Fault};

const BLOCK_BYTES: usize = 1 << 20;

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

    /// `most_bytes` is the most that the source could hold, so that a false header costs no memory.
    pub fn read(&self, mut source: impl Read + Send, most_bytes: u64) -> Result<Voxels<'static, f32>, Fault> {
        let mut left = self.byte_len()?;
        if left > most_bytes {
            return Err(Fault::Truncated);
        }
        let (mut values, mut read_block) = (reserve(self.shape)?, |block: &mut Vec<u8>| {
            block.resize(BLOCK_BYTES.min(left as usize), 0);
            left -= block.len() as u64;
            source.read_exact(block)
        });
        // One thread unpacks the next block while another converts the last and waits for fresh pages.
        let (mut block, mut next) = (Vec::new(), Vec::new());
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
    pub fn convert(&self, bytes: &[u8]) -> Result<Voxels<'static, f32>, Fault> {
        let mut values = zeroed(self.shape)?;
        values.par_chunks_mut(BLOCK_BYTES / self.element.size()).zip(bytes.par_chunks(BLOCK_BYTES)).for_each(
            |(values, bytes)| {
                let mut piece = Vec::new();
                for (values, bytes) in values.chunks_mut(4096).zip(bytes.chunks(4096 * self.element.size())) {
                    piece.clear();
                    self.decode(bytes, &mut piece);
                    values.copy_from_slice(&piece);
                }
            },
        );
        Ok(Voxels::new(self.shape, values))
    }

    pub fn decode(&self, bytes: &[u8], values: &mut Vec<f32>) {
        macro_rules! decode {
            ($type:ty, $to_f32:expr) => {{
                let numbers = bytes.as_chunks().0.iter();
                if self.big_endian {
                    values.extend(numbers.map(|number| $to_f32(<$type>::from_be_bytes(*number))))
                } else {
                    values.extend(numbers.map(|number| $to_f32(<$type>::from_le_bytes(*number))))
                }
            }};
        }
        match self.element {
            DataType::U8 => decode!(u8, f32::from),
            DataType::I8 => decode!(i8, f32::from),
            DataType::U16 => decode!(u16, f32::from),
            DataType::I16 => decode!(i16, f32::from),
            DataType::U32 => decode!(u32, |number| number as f32),
            DataType::I32 => decode!(i32, |number| number as f32),
            DataType::U64 => decode!(u64, |number| number as f32),
            DataType::I64 => decode!(i64, |number| number as f32),
            DataType::F16 => decode!(half::f16, f32::from),
            DataType::F32 => decode!(f32, f32::from),
            DataType::F64 => decode!(f64, |number| number as f32),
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

/// Adds one row of a picture: packed bits, or grey or RGB with or without alpha. Its colour channels must be equal.
pub fn push_pixels(raw: Raw, bits: usize, channels: usize, row: &[u8], values: &mut Vec<f32>) -> Result<(), Fault> {
    let mut samples = Vec::new();
    let target = if channels == 1 { &mut *values } else { &mut samples };
    if bits < 8 {
        target.extend(
            (0..raw.shape[2] * channels)
                .map(|x| f32::from(row[x * bits / 8] >> (8 - bits - x * bits % 8) & ((1 << bits) - 1))),
        );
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
