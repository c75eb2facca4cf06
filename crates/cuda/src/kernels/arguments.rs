//! The structs that kernels take by value. Each mirrors the one of its name in a `.cu` file, which documents its
//! fields.

use lungaug_network::{Extent, Factors};

/// The sizes of a channels-last tensor: images, slices, rows, columns and channels.
pub type Dims = [usize; 5];

/// A device pointer. The default is null.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address(pub u64);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn plus_bytes(self, count: usize) -> Self {
        Self(self.0 + count as u64)
    }

    pub fn plus_floats(self, count: usize) -> Self {
        self.plus_bytes(count * size_of::<f32>())
    }
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct View {
    pub values: Address,
    pub moments: Address,
    pub weights: Address,
    pub images: i32,
    pub depth: i32,
    pub height: i32,
    pub width: i32,
    pub channels: i32,
}

impl View {
    /// A view that applies no batch norm or bias.
    pub fn plain(values: Address, dims: Dims) -> Self {
        let [images, depth, height, width, channels] = dims.map(|size| size as i32);
        Self { values, images, depth, height, width, channels, ..Self::default() }
    }

    pub fn dims_of(Extent { batch, depth, height, width, channels }: Extent) -> Dims {
        [batch, depth, height, width, channels]
    }

    pub fn dims(self) -> Dims {
        [self.images, self.depth, self.height, self.width, self.channels].map(|size| size as usize)
    }

    pub fn pixels(self) -> usize {
        self.dims()[..4].iter().product()
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Scaling([i32; 3]);

impl From<Factors> for Scaling {
    fn from(factors: Factors) -> Self {
        Self(factors.map(|factor| factor.ilog2() as i32))
    }
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Totals {
    pub finished_blocks: Address,
    pub sums: Address,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct GradientTarget {
    pub map: View,
    pub gradient: View,
    pub norm_sums: Address,
    pub totals: Totals,
    pub accumulates: i32,
    pub stores: i32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct LossArguments {
    pub logits: Address,
    pub targets: Address,
    pub by_pixel: Address,
    pub by_class: Address,
    pub pixels: i32,
    pub outputs: i32,
    pub cross_entropy: f32,
    pub dice: f32,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct FilterShape {
    pub outputs: i32,
    pub rows: i32,
    pub side: i32,
    pub inputs: i32,
}

impl FilterShape {
    pub fn of([outputs, depth, height, side, inputs]: Dims) -> Self {
        Self { outputs: outputs as i32, rows: (depth * height) as i32, side: side as i32, inputs: inputs as i32 }
    }
}
