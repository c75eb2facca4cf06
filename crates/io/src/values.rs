//! Arrays in the types that files are written in, and the choice of a type that changes no value.

use std::borrow::Cow;

use lungaug_core::{Voxels, vectorised};
use rayon::prelude::*;

use crate::data_type::DataType;

/// Voxels in one of the types that files are written in.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub enum Values<'a> {
    U8(Voxels<'a, u8>),
    I16(Voxels<'a, i16>),
    U16(Voxels<'a, u16>),
    I32(Voxels<'a, i32>),
    U32(Voxels<'a, u32>),
    I64(Voxels<'a, i64>),
    F32(Voxels<'a, f32>),
    F64(Voxels<'a, f64>),
}

/// The image in a small integer type, if that changes no value. `narrow` keeps the lowest bits.
fn as_integers<T>(image: &Voxels<f32>, narrow: impl Fn(u32) -> T + Sync) -> Option<Voxels<'static, T>>
where
    T: Copy + Default + Send + Into<f32>,
{
    const BLOCK: usize = 1 << 16;
    // Adding this leaves the nearest whole number in the lowest bits, and unlike a cast it vectorises.
    const ROUNDER: f32 = 1.5 * (1 << 23) as f32;
    let mut integers = Voxels::filled(image.shape(), T::default());
    let blocks = integers.values_mut().par_chunks_mut(BLOCK).zip(image.values().par_chunks(BLOCK));
    let is_exact = blocks.all(|(integers, values)| {
        let mut is_exact = true;
        vectorised!(_ => for (integer, &value) in integers.iter_mut().zip(values) {
            *integer = narrow((value + ROUNDER).to_bits());
            is_exact &= (*integer).into() == value;
        });
        is_exact
    });
    is_exact.then_some(integers)
}

impl<'a> Values<'a> {
    /// The image in `preferred` if that holds every value exactly, or else in the smallest type that does.
    pub fn lossless(image: &'a Voxels<f32>, preferred: DataType) -> Self {
        let converted = |element| match element {
            DataType::U8 => as_integers(image, |bits| bits as u8).map(Self::U8),
            DataType::I16 => as_integers(image, |bits| bits as i16).map(Self::I16),
            DataType::U16 => as_integers(image, |bits| bits as u16).map(Self::U16),
            DataType::F32 => Some(Self::F32(image.borrowed())),
            _ => None,
        };
        [preferred, DataType::U8, DataType::I16, DataType::U16]
            .into_iter()
            .find_map(converted)
            .unwrap_or(Self::F32(image.borrowed()))
    }

    /// The image in the smallest integer type that holds every value exactly, or else in the smallest float that does.
    pub fn lossless_f64(image: &'a Voxels<f64>) -> Self {
        let survives = |round_trip: fn(f64) -> f64| image.values().iter().all(|&value| round_trip(value) == value);
        if survives(|value| f64::from(value as u8)) {
            Self::U8(image.map(|value| value as u8))
        } else if survives(|value| f64::from(value as i16)) {
            Self::I16(image.map(|value| value as i16))
        } else if survives(|value| f64::from(value as u16)) {
            Self::U16(image.map(|value| value as u16))
        } else if survives(|value| f64::from(value as i32)) {
            Self::I32(image.map(|value| value as i32))
        } else if survives(|value| f64::from(value as u32)) {
            Self::U32(image.map(|value| value as u32))
        } else if survives(|value| (value as i64).min(1 << 62) as f64) {
            Self::I64(image.map(|value| value as i64))
        } else if image.values().iter().all(|&value| f64::from(value as f32) == value || value.is_nan()) {
            Self::F32(image.map(|value| value as f32))
        } else {
            Self::F64(image.borrowed())
        }
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        self.untyped().shape
    }

    pub(crate) fn element(&self) -> DataType {
        self.untyped().element
    }

    /// The values in this byte order.
    pub(crate) fn bytes(&self, big_endian: bool) -> Cow<'_, [u8]> {
        let mut bytes = Cow::Borrowed(self.untyped().bytes);
        if big_endian != cfg!(target_endian = "big") {
            for number in bytes.to_mut().chunks_exact_mut(self.element().size()) {
                number.reverse();
            }
        }
        bytes
    }

    fn untyped(&self) -> Untyped<'_> {
        match self {
            Self::U8(voxels) => Untyped::of(voxels, DataType::U8),
            Self::I16(voxels) => Untyped::of(voxels, DataType::I16),
            Self::U16(voxels) => Untyped::of(voxels, DataType::U16),
            Self::I32(voxels) => Untyped::of(voxels, DataType::I32),
            Self::U32(voxels) => Untyped::of(voxels, DataType::U32),
            Self::I64(voxels) => Untyped::of(voxels, DataType::I64),
            Self::F32(voxels) => Untyped::of(voxels, DataType::F32),
            Self::F64(voxels) => Untyped::of(voxels, DataType::F64),
        }
    }
}

/// An array as bytes in the machine's own order.
struct Untyped<'a> {
    shape: [usize; 3],
    element: DataType,
    bytes: &'a [u8],
}

impl<'a> Untyped<'a> {
    fn of<T: bytemuck::NoUninit>(voxels: &'a Voxels<T>, element: DataType) -> Self {
        Self { shape: voxels.shape(), element, bytes: bytemuck::cast_slice(voxels.values()) }
    }
}
