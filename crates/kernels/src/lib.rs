//! The layers of a segmentation network, forward and back, on SIMD and threads. It knows nothing of candle or CT.
//!
//! The order of every sum follows from shapes alone, so the number of threads changes no bit.

mod backend;
mod cpu;
mod deconvolve;
mod features;
mod head;
mod jobs;
mod loss;
mod norm;
mod pool;
mod prefetch;
mod product;
mod stem;
mod sum;
mod update;
mod winograd;

pub use backend::{Backend, ChannelMoments, Done, Extent, Input, Kernel, Loss, NORM_EPSILON, Sink, Weights, Write};
pub use cpu::Cpu;

pub use update::Update;
