use crate::{Architecture, MAX_CHANNELS};

/// Why a network cannot be built, or its weights cannot be read or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The width, the depth or the number of outputs is out of range.
    #[error(
        "a network of width {} and depth {} with {} outputs cannot be built; \
         keep the width, doubled for each level of depth, from 1 to {MAX_CHANNELS}",
        .0.width, .0.depth, .0.outputs
    )]
    InvalidArchitecture(Architecture),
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
