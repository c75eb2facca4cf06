use crate::MAX_CHANNELS;

/// Why a network cannot be built, or its weights cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The width, the depth or the number of outputs is out of range.
    #[error(
        "a network of width {width} and depth {depth} with {outputs} outputs cannot be built; \
         keep the width, doubled for each level of depth, from 1 to {MAX_CHANNELS}"
    )]
    InvalidArchitecture {
        /// The number of channels at full resolution.
        width: usize,
        /// The number of poolings.
        depth: usize,
        /// The number of logits per pixel.
        outputs: usize,
    },
    /// A 3D U-Net's kernel sizes or poolings are too few, too many or unsupported.
    #[error(
        "a 3D U-Net of depth {depth} needs {} kernel sizes, each [1, 3, 3] or [3, 3, 3], \
         and {depth} pool sizes, each with factors of 1 or 2 and at least one 2",
        .depth + 1
    )]
    InvalidLevels {
        /// The number of poolings.
        depth: usize,
    },
    /// A tensor of a weights file is absent, has another shape or type, or holds NaN or infinity.
    #[error("it has no finite float32 tensor {name} of {shape:?}")]
    InvalidTensor {
        /// The tensor's name.
        name: String,
        /// The shape that the network needs.
        shape: Vec<usize>,
    },
    /// The bytes are not a safetensors file.
    #[error(transparent)]
    Safetensors(#[from] safetensors::SafeTensorError),
}
