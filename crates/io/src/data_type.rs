//! The number types of files, and the two floating-point types that they are read into.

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

    /// Whether it holds whole numbers only.
    pub fn is_integer(self) -> bool {
        !matches!(self, Self::F16 | Self::F32 | Self::F64)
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

/// What readers decode into: `f32` for all computation, and `f64` to copy 32-bit integers and doubles exactly.
pub trait Float:
    Copy + PartialEq + Send + Sync + From<u8> + From<f32> + Into<f64> + bytemuck::Zeroable + 'static
{
    /// The nearest value of this type.
    fn nearest(value: f64) -> Self;
}

impl Float for f32 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value as f32
    }
}

impl Float for f64 {
    #[inline(always)]
    fn nearest(value: f64) -> Self {
        value
    }
}
