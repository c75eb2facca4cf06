use lungaug_core::simd::{LANES, Line, Simd, SimdBase, SimdFloat, Vector};

use crate::jobs::grown;
use crate::{ChannelMoments, Extent, Write};

/// Feature maps with channels last, in blocks of 16. The lanes past the last channel hold zeros.
#[derive(Default)]
pub struct Features {
    pub(crate) extent: Extent,
    storage: Vec<Line>,
    /// Batch norm and ReLU for each block. Readers apply them as they load, so no activated map is ever stored.
    pub(crate) activation: Vec<Activation>,
    pub(crate) moments: Vec<ChannelMoments>,
    /// Batch norm's two sums for each band and block, if the convolution that wrote the map has taken them.
    pub(crate) band_sums: Vec<[Line; 2]>,
}

#[derive(Clone, Copy)]
pub(crate) struct Activation {
    pub slope: Line,
    pub offset: Line,
    /// The mean of the batch.
    pub mean: Line,
    /// 0 for a ReLU.
    pub lowest: f32,
}

impl Activation {
    const NONE: Self = Self {
        slope: Line([1.0; LANES]),
        offset: Line([0.0; LANES]),
        mean: Line([0.0; LANES]),
        lowest: f32::NEG_INFINITY,
    };

    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, line: &Line) -> Vector<S> {
        line.get(simd).mul_add(self.slope.get(simd), self.offset.get(simd)).max(self.lowest)
    }
}

impl Features {
    pub(crate) fn reshape(&mut self, extent: Extent) {
        self.extent = extent;
        grown(&mut self.storage, extent.pixels() * extent.blocks());
        self.band_sums.clear();
        self.activation.clear();
        self.activation.resize(self.blocks(), Activation::NONE);
    }

    #[inline(always)]
    pub(crate) fn blocks(&self) -> usize {
        self.extent.blocks()
    }

    /// The lines in one row of pixels.
    #[inline(always)]
    pub(crate) fn row_len(&self) -> usize {
        self.extent.width * self.blocks()
    }

    #[inline(always)]
    pub(crate) fn lines(&self) -> &[Line] {
        &self.storage[..self.extent.pixels() * self.blocks()]
    }

    pub(crate) fn lines_mut(&mut self) -> &mut [Line] {
        let len = self.lines().len();
        &mut self.storage[..len]
    }

    pub(crate) fn lines_and_sums(&mut self, bands: usize) -> (&mut [Line], &mut [[Line; 2]]) {
        let len = self.lines().len();
        self.band_sums.resize(bands * self.blocks(), Default::default());
        (&mut self.storage[..len], &mut self.band_sums)
    }
}

impl Extent {
    #[inline(always)]
    pub(crate) fn blocks(&self) -> usize {
        self.channels.div_ceil(LANES)
    }
}

impl Write {
    /// Gives what the line then holds.
    #[inline(always)]
    pub(crate) fn store<S: Simd>(self, value: Vector<S>, line: &mut Line) -> Vector<S> {
        let value = if self == Self::Add { value + line.get(value.simd) } else { value };
        line.set(value);
        value
    }
}

/// One value for each channel of a block, and 0 past the last of `channels`.
pub(crate) fn block_line(block: usize, channels: usize, value: impl Fn(usize) -> f32) -> Line {
    Line(std::array::from_fn(|lane| if block * LANES + lane < channels { value(block * LANES + lane) } else { 0.0 }))
}
