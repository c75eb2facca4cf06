use std::borrow::Cow;

use lungaug_core::{Voxels, vectorised};
use rayon::prelude::*;
use serde::Serialize;

/// The number type of a file's voxels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&'static str")]
#[allow(missing_docs)]
pub enum DataType {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    U64,
    I64,
    F16,
    F32,
    F64,
}

impl DataType {
    /// Its size in bytes.
    pub fn size(self) -> usize {
        match self {
            Self::U8 | Self::I8 => 1,
            Self::U16 | Self::I16 | Self::F16 => 2,
            Self::U32 | Self::I32 | Self::F32 => 4,
            Self::U64 | Self::I64 | Self::F64 => 8,
        }
    }

    /// Its name in NumPy.
    pub fn name(self) -> &'static str {
        ["uint8", "int8", "uint16", "int16", "uint32", "int32", "uint64", "int64", "float16", "float32", "float64"]
            [self as usize]
    }
}

impl From<DataType> for &'static str {
    fn from(element: DataType) -> Self {
        element.name()
    }
}

/// Voxels in one of the types that files are written in.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Values<'a> {
    U8(Voxels<'a, u8>),
    I16(Voxels<'a, i16>),
    U16(Voxels<'a, u16>),
    F32(Voxels<'a, f32>),
}

/// The image in a type of whole numbers, if that changes no value. `narrow` keeps the lowest bits.
fn exactly<T>(image: &Voxels<f32>, narrow: impl Fn(u32) -> T + Sync) -> Option<Voxels<'static, T>>
where
    T: Copy + Default + Send + Into<f32>,
{
    const BLOCK: usize = 1 << 16;
    // Adding this leaves the nearest whole number in the lowest bits, and unlike a cast it vectorises.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let mut whole = Voxels::filled(image.shape(), T::default());
    let is_exact =
        whole.values_mut().par_chunks_mut(BLOCK).zip(image.values().par_chunks(BLOCK)).all(|(whole, values)| {
            let mut is_exact = true;
            vectorised!(_ => for (whole, &value) in whole.iter_mut().zip(values) {
                *whole = narrow((value + ROUNDER).to_bits());
                is_exact &= (*whole).into() == value;
            });
            is_exact
        });
    is_exact.then_some(whole)
}

impl<'a> Values<'a> {
    /// The image in `preferred` if that holds every value exactly, or else in the smallest type that does.
    pub fn lossless(image: &'a Voxels<f32>, preferred: DataType) -> Self {
        let converted = |element| match element {
            DataType::U8 => exactly(image, |bits| bits as u8).map(Self::U8),
            DataType::I16 => exactly(image, |bits| bits as i16).map(Self::I16),
            DataType::U16 => exactly(image, |bits| bits as u16).map(Self::U16),
            DataType::F32 => Some(Self::F32(image.borrowed())),
            _ => None,
        };
        [preferred, DataType::U8, DataType::I16, DataType::U16]
            .into_iter()
            .find_map(converted)
            .unwrap_or(Self::F32(image.borrowed()))
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        self.parts().0
    }

    pub(crate) fn element(&self) -> DataType {
        self.parts().1
    }

    /// The values in this byte order.
    pub(crate) fn bytes(&self, big_endian: bool) -> Cow<'_, [u8]> {
        let (_, element, bytes) = self.parts();
        let mut bytes = Cow::Borrowed(bytes);
        if big_endian != cfg!(target_endian = "big") {
            bytes.to_mut().chunks_exact_mut(element.size()).for_each(<[u8]>::reverse);
        }
        bytes
    }

    fn parts(&self) -> ([usize; 3], DataType, &[u8]) {
        match self {
            Self::U8(voxels) => (voxels.shape(), DataType::U8, voxels.values()),
            Self::I16(voxels) => (voxels.shape(), DataType::I16, bytemuck::cast_slice(voxels.values())),
            Self::U16(voxels) => (voxels.shape(), DataType::U16, bytemuck::cast_slice(voxels.values())),
            Self::F32(voxels) => (voxels.shape(), DataType::F32, bytemuck::cast_slice(voxels.values())),
        }
    }
}
