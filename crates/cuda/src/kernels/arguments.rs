//! The structs that kernels take by value. Each mirrors the one of its name in a `.cu` file, which documents its
//! fields.

use lungaug_network::Extent;

/// A device pointer. The default is null.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Address(pub u64);

impl Address {
    pub const NULL: Self = Self(0);

    pub fn plus_bytes(self, count: usize) -> Self {
        Self(self.0 + count as u64)
    }

    pub fn pointer(self) -> *mut std::ffi::c_void {
        std::ptr::without_provenance_mut(self.0 as usize)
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
    pub height: i32,
    pub width: i32,
    pub channels: i32,
}

impl View {
    /// A view that applies no batch norm or bias. `dims` are images, rows, columns and channels.
    pub fn plain(values: Address, dims: [usize; 4]) -> Self {
        let [images, height, width, channels] = dims.map(|size| size as i32);
        Self { values, images, height, width, channels, ..Self::default() }
    }

    pub fn dims_of(Extent { batch, height, width, channels }: Extent) -> [usize; 4] {
        [batch, height, width, channels]
    }

    pub fn dims(self) -> [usize; 4] {
        [self.images, self.height, self.width, self.channels].map(|size| size as usize)
    }

    pub fn pixels(self) -> usize {
        self.dims()[..3].iter().product()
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
    pub side: i32,
    pub inputs: i32,
}

impl FilterShape {
    pub fn of([outputs, side, _, inputs]: [usize; 4]) -> Self {
        Self { outputs: outputs as i32, side: side as i32, inputs: inputs as i32 }
    }
}
