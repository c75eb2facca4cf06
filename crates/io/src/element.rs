use std::borrow::Cow;

use lungaug_core::{Extremes, Voxels};
use serde::Serialize;

/// The number type of a file's voxels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(into = "&'static str")]
#[allow(missing_docs)]
pub enum Element {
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

impl Element {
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

impl From<Element> for &'static str {
    fn from(element: Element) -> Self {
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

impl<'a> Values<'a> {
    /// The image in `preferred` if that holds every value exactly, or else in the smallest type that does.
    pub fn lossless(image: &'a Voxels<f32>, preferred: Element) -> Self {
        let is_whole = |block: &[f32]| lungaug_core::vectorised!(_ => block.iter().fold(true, |whole, value| whole & (value.trunc() == *value)));
        let extremes = Extremes::of(image.values()).filter(|_| image.values().chunks(4096).all(is_whole));
        let holds = |element: &Element| {
            let (low, high) = match element {
                Element::U8 => (0.0, 255.0),
                Element::I16 => (-32768.0, 32767.0),
                Element::U16 => (0.0, 65535.0),
                other => return *other == Element::F32,
            };
            extremes.is_some_and(|extremes| extremes.min >= low && extremes.max <= high)
        };
        match [preferred, Element::U8, Element::I16, Element::U16].into_iter().find(holds) {
            Some(Element::U8) => Self::U8(image.map(|value| value as u8)),
            Some(Element::I16) => Self::I16(image.map(|value| value as i16)),
            Some(Element::U16) => Self::U16(image.map(|value| value as u16)),
            _ => Self::F32(image.borrowed()),
        }
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        self.parts().0
    }

    pub(crate) fn element(&self) -> Element {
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

    fn parts(&self) -> ([usize; 3], Element, &[u8]) {
        match self {
            Self::U8(voxels) => (voxels.shape(), Element::U8, voxels.values()),
            Self::I16(voxels) => (voxels.shape(), Element::I16, bytemuck::cast_slice(voxels.values())),
            Self::U16(voxels) => (voxels.shape(), Element::U16, bytemuck::cast_slice(voxels.values())),
            Self::F32(voxels) => (voxels.shape(), Element::F32, bytemuck::cast_slice(voxels.values())),
        }
    }
}
