//! The layers of a segmentation network, forward and back, on SIMD and threads. It knows nothing of candle or CT.
//!
//! Work is cut into jobs by shape alone and sums are joined in job order, so the number of threads changes no bit.

mod backend;
mod cpu;
mod features;
mod head;
mod jobs;
mod loss;
mod norm;
mod pool;
mod stem;
mod winograd;

pub use backend::{Backend, ChannelMoments, Extent, Input, Loss, NORM_EPSILON, Write};
pub use cpu::Cpu;
