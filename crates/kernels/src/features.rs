//! The memory layout of feature maps.

use lungaug_core::simd::{LANES, Line, Simd, SimdBase, SimdFloat, Vector};
use lungaug_network::{ChannelMoments, Extent, WriteMode};

use crate::jobs::grow_to;

/// A batch of feature maps with channels last, in blocks of 16 channels. The lanes past the last channel hold zeros.
#[derive(Default)]
pub struct FeatureMap {
    pub(crate) extent: Extent,
    storage: Vec<Line>,
    /// Batch norm and ReLU for each block. Readers apply them as they load, so no activated map is ever stored.
    pub(crate) activation: Vec<Activation>,
    /// The statistics that batch norm used, for its backward pass.
    pub(crate) moments: Vec<ChannelMoments>,
    /// Batch norm's two sums for each band (a row of Winograd tiles) and block, if the convolution that wrote the map
    /// has taken them. Otherwise empty.
    pub(crate) band_sums: Vec<[Line; 2]>,
}

/// Batch norm and ReLU of one block, as `max(value * scale + offset, floor)`.
#[derive(Clone, Copy)]
pub(crate) struct Activation {
    pub scale: Line,
    pub offset: Line,
    /// The mean that batch norm subtracted, for its backward pass.
    pub mean: Line,
    /// 0 for a ReLU, and minus infinity for none.
    pub floor: f32,
}

impl Activation {
    const IDENTITY: Self = Self {
        scale: Line([1.0; LANES]),
        offset: Line([0.0; LANES]),
        mean: Line([0.0; LANES]),
        floor: f32::NEG_INFINITY,
    };

    #[inline(always)]
    pub fn apply<S: Simd>(&self, simd: S, line: &Line) -> Vector<S> {
        line.get(simd).mul_add(self.scale.get(simd), self.offset.get(simd)).max(self.floor)
    }
}

impl FeatureMap {
    pub(crate) fn resize(&mut self, extent: Extent) {
        self.extent = extent;
        grow_to(&mut self.storage, extent.pixels() * channel_blocks(extent));
        self.band_sums.clear();
        self.activation.clear();
        self.activation.resize(self.blocks(), Activation::IDENTITY);
    }

    #[inline(always)]
    pub(crate) fn blocks(&self) -> usize {
        channel_blocks(self.extent)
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

/// The number of blocks of 16 channels, which is the number of lines per pixel.
#[inline(always)]
pub(crate) fn channel_blocks(extent: Extent) -> usize {
    extent.channels.div_ceil(LANES)
}

/// Cuts the `lines` of a map of `extent` into bands of `depth` slices and `height` rows, so that threads can write to
/// them. Returns, band by band, the rows of each slice. A slice past the end of its volume has none.
pub(crate) fn split_into_bands(lines: &mut [Line], extent: Extent, [depth, height]: [usize; 2]) -> Vec<&mut [Line]> {
    let row_len = extent.width * channel_blocks(extent);
    let slabs = extent.depth.div_ceil(depth);
    let slab_bands = extent.height.div_ceil(height);
    let mut parts = Vec::new();
    parts.resize_with(extent.batch * slabs * slab_bands * depth, Default::default);
    for (slice, lines) in lines.chunks_mut(extent.height * row_len).enumerate() {
        let z = slice % extent.depth;
        let slab = slice / extent.depth * slabs + z / depth;
        for (band, rows) in (slab * slab_bands..).zip(lines.chunks_mut(height * row_len)) {
            parts[band * depth + z % depth] = rows;
        }
    }
    parts
}

/// Overwrites `line` with `value` or adds to it, and returns what it then holds.
#[inline(always)]
pub(crate) fn store<S: Simd>(mode: WriteMode, value: Vector<S>, line: &mut Line) -> Vector<S> {
    let value = if mode == WriteMode::Accumulate { value + line.get(value.simd) } else { value };
    line.set(value);
    value
}

/// A line of `value(channel)` for the channels of `block`, with 0 past the last of all `channels`.
pub(crate) fn block_line(block: usize, channels: usize, value: impl Fn(usize) -> f32) -> Line {
    Line(std::array::from_fn(|lane| if block * LANES + lane < channels { value(block * LANES + lane) } else { 0.0 }))
}
