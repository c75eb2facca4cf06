//! The fields of a NIfTI-1 or NIfTI-2 header, as numbers.

use std::io::Read;

use crate::data_type::DataType;
use crate::error::Fault;

/// The bytes in a header of version 1 and of version 2.
const LENGTHS: [usize; 2] = [348, 540];

/// The fields that matter here. Some are arrays, or runs of neighbouring fields.
#[derive(Clone, Copy)]
pub enum Field {
    Dimensions,
    DataType,
    Bits,
    /// `pixdim`: the qform's handedness, then the spacings.
    Spacing,
    DataOffset,
    /// Slope and intercept.
    Rescale,
    Units,
    /// Of the qform, then of the sform.
    FormCodes,
    /// The quaternion's b, c and d, then the offset.
    Qform,
    /// Three rows of four.
    Sform,
}

pub struct Header {
    pub bytes: Vec<u8>,
    pub big_endian: bool,
}

impl Header {
    pub fn new(version_2: bool) -> Self {
        let mut bytes = vec![0; LENGTHS[usize::from(version_2)]];
        let len = bytes.len() as u32;
        let magic: &[u8] = if version_2 { b"n+2\0\r\n\x1a\n" } else { b"n+1\0" };
        let at = if version_2 { 4 } else { 344 };
        bytes[..4].copy_from_slice(&len.to_le_bytes());
        bytes[at..][..magic.len()].copy_from_slice(magic);
        Self { bytes, big_endian: false }
    }

    pub fn read(source: &mut impl Read) -> Result<Self, Fault> {
        let mut first = [0; 4];
        source.read_exact(&mut first)?;
        let orders = [(u32::from_le_bytes(first) as usize, false), (u32::from_be_bytes(first) as usize, true)];
        let found = orders.into_iter().find(|(len, _)| LENGTHS.contains(len));
        let (len, big_endian) =
            found.ok_or_else(|| Fault::content("it is not a NIfTI file; check its name against its contents"))?;
        let mut bytes = vec![0; len];
        source.read_exact(&mut bytes[4..])?;
        Ok(Self { bytes, big_endian })
    }

    /// Analyze 7.5 has the same header without the magic, and other data where the orientation would be.
    pub fn is_analyze(&self) -> bool {
        self.bytes.len() == LENGTHS[0] && !matches!(&self.bytes[344..347], b"n+1" | b"ni1")
    }

    /// The bytes and the type of a field's number `index`.
    fn place(&self, field: Field, index: usize) -> (std::ops::Range<usize>, DataType) {
        use DataType::{F32, F64, I16, I32, I64, U8};
        let versions = match field {
            Field::Dimensions => [(40, I16), (16, I64)],
            Field::DataType => [(70, I16), (12, I16)],
            Field::Bits => [(72, I16), (14, I16)],
            Field::Spacing => [(76, F32), (104, F64)],
            Field::DataOffset => [(108, F32), (168, I64)],
            Field::Rescale => [(112, F32), (176, F64)],
            Field::Units => [(123, U8), (500, I32)],
            Field::FormCodes => [(252, I16), (344, I32)],
            Field::Qform => [(256, F32), (352, F64)],
            Field::Sform => [(280, F32), (400, F64)],
        };
        let (offset, element) = versions[usize::from(self.bytes.len() == LENGTHS[1])];
        (offset + index * element.size()..offset + (index + 1) * element.size(), element)
    }

    pub fn get(&self, field: Field, index: usize) -> f64 {
        let (place, element) = self.place(field, index);
        let mut bytes = [0; 8];
        bytes[..element.size()].copy_from_slice(&self.bytes[place]);
        if self.big_endian {
            bytes[..element.size()].reverse();
        }
        let bits = u64::from_le_bytes(bytes);
        match element {
            // Through its shortest decimal, so that a spacing of 0.7 is not shown as 0.699999988.
            DataType::F32 if !matches!(field, Field::Rescale) => {
                f32::from_bits(bits as u32).to_string().parse().unwrap_or(f64::NAN)
            }
            DataType::F32 => f32::from_bits(bits as u32).into(),
            DataType::F64 => f64::from_bits(bits),
            DataType::I16 => (bits as i16).into(),
            _ => bits as i64 as f64,
        }
    }

    pub fn set(&mut self, field: Field, values: &[f64]) {
        for (index, &value) in values.iter().enumerate() {
            let (place, element) = self.place(field, index);
            let bits = match element {
                DataType::F32 => (value as f32).to_bits().into(),
                DataType::F64 => value.to_bits(),
                _ => value as u64,
            };
            self.bytes[place].copy_from_slice(&bits.to_le_bytes()[..element.size()]);
        }
    }
}
