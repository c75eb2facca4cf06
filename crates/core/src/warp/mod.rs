//! Spatial transforms as coordinate maps. Consecutive maps are composed, so that the image is resampled once.
//!
//! Coordinates are z, y, x in voxels, with voxel centres at whole numbers. A map is an inverse map: it takes a voxel of
//! the result to its position in the source, as the grid of PyTorch's `grid_sample` does.

mod affine;
mod chain;
mod copy;
mod field;
mod gather;
mod inverse;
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
pub use mapping::{Border, Interpolation, LabelInterpolation, Mapping, Mirror};
pub use swaps::Swaps;
