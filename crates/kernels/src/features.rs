use lungaug_core::simd::{LANES, Line, Simd, SimdBase, SimdFloat, Vector};

use crate::{ChannelMoments, Extent, Write};

/// Feature maps with channels last, in blocks of 16. The lanes past the last channel hold zeros.
#[derive(Default)]
pub struct Features {
    pub(crate) extent: Extent,
    storage: Vec<Line>,
    /// Batch norm and ReLU for each block. Readers apply them as they load, so no activated map is ever stored.
    pub(crate) activation: Vec<Activation>,
    pub(crate) moments: Vec<ChannelMoments>,
}

#[derive(Clone, Copy)]
pub(crate) struct Activation {
    pub slope: Line,
    pub offset: Line,
    /// 0 for a ReLU.
    pub lowest: f32,
}

impl Activation {
    const NONE: Self = Self { slope: Line([1.0; LANES]), offset: Line([0.0; LANES]), lowest: f32::NEG_INFINITY };

    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, line: &Line) -> Vector<S> {
        line.get(simd).mul_add(self.slope.get(simd), self.offset.get(simd)).max(self.lowest)
    }
}

impl Features {
    pub(crate) fn reshape(&mut self, extent: Extent) {
        self.extent = extent;
        let len = extent.pixels() * self.blocks();
        if self.storage.len() < len {
            self.storage = lungaug_core::memory::with_capacity(len);
            self.storage.resize(len, Line::default());
        }
        self.activation.clear();
        self.activation.resize(self.blocks(), Activation::NONE);
    }

    #[inline(always)]
    pub(crate) fn blocks(&self) -> usize {
        self.extent.channels.div_ceil(LANES)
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
}

impl Write {
    #[inline(always)]
    pub(crate) fn store<S: Simd>(self, value: Vector<S>, line: &mut Line) {
        line.set(if self == Self::Add { value + line.get(value.simd) } else { value });
    }
}

/// One value for each channel of a block, and 0 past the last of `channels`.
pub(crate) fn block_line(block: usize, channels: usize, value: impl Fn(usize) -> f32) -> Line {
    Line(std::array::from_fn(|lane| if block * LANES + lane < channels { value(block * LANES + lane) } else { 0.0 }))
}
