//! A box of voxels: a patch, or the part of a sample that is read for one.

use std::array::from_fn;
use std::ops::Range;

use lungaug_core::warp::Mapping;
use lungaug_core::{Frame, Sample};

/// The middle of an image, as a fraction of each side.
pub const MIDDLE: [f64; 3] = [0.5; 3];

/// It may reach outside its image.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Block {
    pub start: [isize; 3],
    pub shape: [usize; 3],
}

impl Block {
    pub fn whole(shape: [usize; 3]) -> Self {
        Self { start: [0; 3], shape }
    }

    /// The block of `shape` whose centre lies at these fractions of an image of size `whole`.
    pub fn centred(whole: [usize; 3], centre: [f64; 3], shape: [usize; 3]) -> Self {
        Self { start: from_fn(|axis| (whole[axis] as f64 * centre[axis] - shape[axis] as f64 / 2.0) as isize), shape }
    }

    /// Its centre, as fractions of an image of size `whole`.
    pub fn centre(self, whole: [usize; 3]) -> [f64; 3] {
        from_fn(|axis| (self.start[axis] as f64 + self.shape[axis] as f64 / 2.0) / whole[axis] as f64)
    }

    pub fn voxels(self) -> usize {
        self.shape.iter().product()
    }

    /// Larger by `extra` voxels along each axis, of which half go to either side.
    pub fn grown(self, extra: [usize; 3]) -> Self {
        Self {
            start: from_fn(|axis| self.start[axis] - (extra[axis] / 2) as isize),
            shape: from_fn(|axis| self.shape[axis] + extra[axis]),
        }
    }

    /// The part that lies inside an image of size `whole`, or else the nearest voxels.
    pub fn clipped(self, whole: [usize; 3]) -> Self {
        let start: [isize; 3] = from_fn(|axis| self.start[axis].clamp(0, whole[axis] as isize - 1));
        let end =
            |axis: usize| (self.start[axis] + self.shape[axis] as isize).clamp(start[axis] + 1, whole[axis] as isize);
        Self { start, shape: from_fn(|axis| (end(axis) - start[axis]) as usize) }
    }

    /// The same voxels, counted from the start of `outer`.
    pub fn within(self, outer: Self) -> Self {
        Self { start: from_fn(|axis| self.start[axis] - outer.start[axis]), ..self }
    }

    /// The indices along an axis, of a block that lies inside its image.
    pub fn range(self, axis: usize) -> Range<usize> {
        let start = self.start[axis] as usize;
        start..start + self.shape[axis]
    }

    pub fn mapping(self, image: Frame) -> Mapping {
        Mapping::block(image, self.start, self.shape)
    }

    /// Crops a sample to the block, and pads it where the block reaches outside.
    pub fn crop(self, mut sample: Sample<'_>) -> Sample<'_> {
        self.mapping(sample.frame()).resample(&mut sample);
        sample
    }
}
