//! Voxels as a plain run of numbers, which most formats end in.

use std::io::Read;

use lungaug_core::{Shape, Voxels};

use crate::{Element, Fault};

const BLOCK_BYTES: usize = 1 << 17;

#[derive(Clone, Copy)]
pub struct Raw {
    pub shape: [usize; 3],
    pub element: Element,
    pub big_endian: bool,
}

impl Raw {
    pub fn byte_len(&self) -> Result<u64, Fault> {
        Ok(Shape(self.shape).checked_len()? as u64 * self.element.size() as u64)
    }

    /// `most_bytes` is the most that the source could hold, so that a false header costs no memory.
    pub fn read(&self, mut source: impl Read, most_bytes: u64) -> Result<Voxels<'static, f32>, Fault> {
        let mut left = self.byte_len()?;
        if left > most_bytes {
            return Err(Fault::Truncated);
        }
        let mut values = reserve(self.shape)?;
        let mut block = vec![0; BLOCK_BYTES.min(left as usize)];
        while left > 0 {
            let block = &mut block[..BLOCK_BYTES.min(left as usize)];
            source.read_exact(block)?;
            self.decode(block, &mut values);
            left -= block.len() as u64;
        }
        // A gzip stream's checksum is tested only when a read reaches its end.
        std::io::copy(&mut source.take(BLOCK_BYTES as u64), &mut std::io::sink())?;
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
            Element::U8 => decode!(u8, f32::from),
            Element::I8 => decode!(i8, f32::from),
            Element::U16 => decode!(u16, f32::from),
            Element::I16 => decode!(i16, f32::from),
            Element::U32 => decode!(u32, |number| number as f32),
            Element::I32 => decode!(i32, |number| number as f32),
            Element::U64 => decode!(u64, |number| number as f32),
            Element::I64 => decode!(i64, |number| number as f32),
            Element::F16 => decode!(half::f16, f32::from),
            Element::F32 => decode!(f32, f32::from),
            Element::F64 => decode!(f64, |number| number as f32),
        }
    }
}

/// Room for an image of `shape`, or an error where it is over the limit or memory is short.
pub fn reserve<T>(shape: [usize; 3]) -> Result<Vec<T>, Fault> {
    let mut values = Vec::new();
    let too_large =
        || format!("an image of {} does not fit in memory; check the header, or crop the scan", Shape(shape));
    values.try_reserve_exact(Shape(shape).checked_len()?).map_err(|_| Fault::Content(too_large()))?;
    Ok(values)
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
