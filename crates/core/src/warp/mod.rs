//! Coordinate maps, and the one resampling that a run of them is fused into.
//!
//! Coordinates are z, y, x in voxels, with voxel centres at whole numbers. A map leads from the result back to its
//! source.

mod affine;
mod chain;
mod copy;
mod field;
mod gather;
mod mapping;
mod plane;
mod resample;
mod rows;
mod shuffle;
mod swaps;

pub use affine::Affine;
pub(crate) use chain::Chain;
pub use chain::WarpInput;
pub use field::Field;
pub use mapping::{Border, Interpolation, Mapping, Mirror};
pub use swaps::Swaps;
