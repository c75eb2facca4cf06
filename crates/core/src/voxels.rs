//! The array type for images and masks.

use std::borrow::Cow;
use std::fmt;

use ndarray::Array3;

use crate::{Error, Result};

/// The most voxels an image may have: 4,096 slices of 512x512. It keeps every index within 32 bits.
pub const MAX_VOXELS: usize = 1 << 30;

/// A size in z, y, x that prints as users write it: `512x512` or `130x512x512`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape(pub [usize; 3]);

impl Shape {
    /// The number of voxels, or an error if there are none or more than [`MAX_VOXELS`].
    pub fn checked_len(self) -> Result<usize> {
        match self.0.iter().try_fold(1usize, |product, &n| product.checked_mul(n)) {
            Some(0) => Err(Error::invalid(format!("an image of {self} has no pixels; check its size"))),
            Some(len) if len <= MAX_VOXELS => Ok(len),
            _ => Err(Error::invalid(format!(
                "an image of {self} is over the limit of {MAX_VOXELS} voxels; crop or split it"
            ))),
        }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.0 {
            [1, height, width] => write!(f, "{height}x{width}"),
            [depth, height, width] => write!(f, "{depth}x{height}x{width}"),
        }
    }
}

/// A contiguous array in z, y, x order, owned or borrowed. A 2D image has one slice.
#[derive(Clone, Debug, PartialEq)]
pub struct Voxels<'a, T: Copy> {
    shape: [usize; 3],
    values: Cow<'a, [T]>,
}

impl<'a, T: Copy> Voxels<'a, T> {
    /// Wraps a `Vec` or a slice.
    ///
    /// # Panics
    /// If the number of values is not the product of `shape`.
    pub fn new(shape: [usize; 3], values: impl Into<Cow<'a, [T]>>) -> Self {
        let values = values.into();
        assert_eq!(values.len(), shape.iter().product::<usize>(), "the values must fill {shape:?}");
        Self { shape, values }
    }

    /// An array that holds one value throughout.
    pub fn filled(shape: [usize; 3], value: T) -> Self {
        Self::new(shape, crate::memory::prefer_huge_pages(vec![value; shape.iter().product()]))
    }

    /// An array computed from each voxel's position.
    pub fn from_fn(shape: [usize; 3], mut value: impl FnMut([usize; 3]) -> T) -> Self {
        Array3::from_shape_fn(shape, |(z, y, x)| value([z, y, x])).into()
    }

    /// Depth, height and width.
    pub fn shape(&self) -> [usize; 3] {
        self.shape
    }

    /// All values, x fastest.
    pub fn values(&self) -> &[T] {
        &self.values
    }

    /// All values, copied first if they were borrowed.
    pub fn values_mut(&mut self) -> &mut [T] {
        self.values.to_mut()
    }

    /// The value at z, y, x.
    pub fn at(&self, [z, y, x]: [usize; 3]) -> T {
        self.values[(z * self.shape[1] + y) * self.shape[2] + x]
    }

    /// The z, y, x of an index into [`values`](Self::values).
    pub fn position(&self, index: usize) -> [usize; 3] {
        let [_, height, width] = self.shape;
        [index / (height * width), index / width % height, index % width]
    }

    /// One slice, borrowed.
    pub fn slice(&self, z: usize) -> Voxels<'_, T> {
        let [_, height, width] = self.shape;
        Voxels::new([1, height, width], &self.values[z * height * width..][..height * width])
    }

    /// The same array, borrowed.
    pub fn borrowed(&self) -> Voxels<'_, T> {
        Voxels::new(self.shape, self.values())
    }

    /// The same array, copied if it was borrowed.
    pub fn into_owned(self) -> Voxels<'static, T> {
        Voxels::new(self.shape, self.into_vec())
    }

    /// The values, copied if they were borrowed.
    pub fn into_vec(self) -> Vec<T> {
        match self.values {
            Cow::Owned(values) => values,
            Cow::Borrowed(source) => {
                let mut values = crate::memory::with_capacity(source.len());
                values.extend_from_slice(source);
                values
            }
        }
    }

    /// A new array of `change` applied to each value.
    pub fn map<U: Copy>(&self, change: impl FnMut(T) -> U) -> Voxels<'static, U> {
        let mut values = crate::memory::with_capacity(self.values.len());
        values.extend(self.values.iter().copied().map(change));
        Voxels::new(self.shape, values)
    }

    /// Hands the values to `change` in order, in blocks with their offsets. A borrowed array is copied block by
    /// block, so that each is still in the cache when it is changed.
    pub fn update(&mut self, mut change: impl FnMut(usize, &mut [T])) {
        const BLOCK: usize = 2048;
        match &mut self.values {
            Cow::Owned(values) => {
                for (index, block) in values.chunks_mut(BLOCK).enumerate() {
                    change(index * BLOCK, block);
                }
            }
            Cow::Borrowed(source) => {
                let mut values = crate::memory::with_capacity(source.len());
                for block in source.chunks(BLOCK) {
                    let start = values.len();
                    values.extend_from_slice(block);
                    change(start, &mut values[start..]);
                }
                self.values = Cow::Owned(values);
            }
        }
    }
}
