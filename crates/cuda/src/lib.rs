//! The CUDA backend of `lungaug-network`, and the tuned executor that runs it from candle's tensors.
//!
//! The crate is empty without its `cuda` feature, which needs the CUDA toolkit and cuDNN. `lungaug-models` selects it
//! for the tuned executor on a GPU.
//!
//! Feature maps have their channels last, in bfloat16 or float32, and parameters are float32. Convolutions are cuDNN's.
//! All other operations are fused kernels, which NVRTC compiles when an executor is made.
//!
//! # Safety
//!
//! cuDNN and the kernels are given raw device addresses. That is sound because:
//!
//! - each address is that of a buffer reserved for the shape that goes with it, or of a tensor whose length was
//!   checked;
//! - no buffer is freed while a stream has work;
//! - a CUDA graph is replayed only while no buffer has been reallocated since its capture.
#![cfg(feature = "cuda")]
#![allow(unsafe_code)]

mod backend;
mod capture;
mod cudnn;
mod device;
mod executor;
mod kernels;
mod memory;
mod state;
mod upload;

pub use device::{OpenGpu, open, release_unused_memory, software_identity};
pub use executor::CudaExecutor;
