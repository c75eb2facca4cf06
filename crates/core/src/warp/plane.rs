//! An image or a mask while it is being resampled: its source, the current row and the output.

use crate::Voxels;
use crate::simd::{LANES, Line, Simd, SimdFloat, Vector};

/// An array that is being resampled, row by row.
pub(super) struct Plane<'a, T, Lanes> {
    pub source: &'a [T],
    /// The value outside the source.
    pub fill: T,
    /// The row that is being made, in whole vectors.
    pub row: Vec<Lanes>,
    shape: [usize; 3],
    out: Vec<T>,
}

pub(super) type ImagePlane<'a> = Plane<'a, f32, Line>;
pub(super) type MaskPlane<'a> = Plane<'a, u8, [u8; LANES]>;

impl<'a, T: bytemuck::Pod, Lanes: bytemuck::Pod> Plane<'a, T, Lanes> {
    pub fn new(source: &'a Voxels<T>, fill: T, shape: [usize; 3]) -> Self {
        let row = bytemuck::zeroed_vec(shape[2].div_ceil(LANES));
        let out = crate::memory::with_capacity(shape.iter().product());
        Self { source: source.values(), fill, row, shape, out }
    }

    /// Allocates the whole output, so that rows can be stored in any order.
    pub fn allocate_output(&mut self) {
        self.out = crate::memory::prefer_huge_pages(bytemuck::zeroed_vec(self.shape.iter().product()));
    }

    /// Copies the current row to the output. `number` counts rows through all slices.
    #[inline(always)]
    pub fn store_row(&mut self, number: usize) {
        let row = &bytemuck::cast_slice(&self.row)[..self.shape[2]];
        let start = number * self.shape[2];
        match self.out.get_mut(start..start + row.len()) {
            Some(place) => place.copy_from_slice(row),
            None => self.out.extend_from_slice(row),
        }
    }

    pub fn finish(self) -> Voxels<'static, T> {
        Voxels::new(self.shape, self.out)
    }
}

/// Linear interpolation, in a form that keeps a constant exactly.
#[inline(always)]
pub(super) fn lerp<S: Simd>(from: Vector<S>, to: Vector<S>, fraction: Vector<S>) -> Vector<S> {
    (to - from).mul_add(fraction, from)
}
