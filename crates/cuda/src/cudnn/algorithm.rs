//! The algorithm that cuDNN ranks first for a pass of a convolution.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use candle_core::cuda_backend::cudarc::cudnn::sys::{self, cudnnStatus_t};
use candle_core::{Result, bail};

use super::Pass;
use super::descriptors::{ConvDescriptors, Descriptor, check};

const MAX_WORKSPACE_BYTES: usize = 1 << 30;
/// More than any pass has.
const MAX_ALGORITHMS: usize = 16;

#[derive(Clone, Copy)]
pub enum Algorithm {
    Output(sys::cudnnConvolutionFwdAlgo_t),
    InputGradient(sys::cudnnConvolutionBwdDataAlgo_t),
    FilterGradient(sys::cudnnConvolutionBwdFilterAlgo_t),
}

/// An algorithm, and the bytes of workspace that it needs.
#[derive(Clone, Copy)]
pub struct Choice {
    pub algorithm: Algorithm,
    pub workspace_bytes: usize,
}

/// The first of the ranked algorithms that `size` accepts, with a workspace within the limit.
///
/// The ranking comes from cuDNN's heuristics. Timing them all would stall on every new size of slice.
fn first_usable<Ranked, A: Copy>(
    rank: impl FnOnce(c_int, *mut c_int, *mut Ranked) -> cudnnStatus_t,
    algorithm: impl Fn(Ranked) -> (A, cudnnStatus_t),
    size: impl Fn(A, *mut usize) -> cudnnStatus_t,
    tag: fn(A) -> Algorithm,
) -> Result<Choice> {
    let mut ranked = [const { MaybeUninit::<Ranked>::zeroed() }; MAX_ALGORITHMS];
    let mut count = 0;
    check(rank(MAX_ALGORITHMS as c_int, &raw mut count, ranked.as_mut_ptr().cast()))?;
    for entry in ranked.into_iter().take(count as usize) {
        // SAFETY: cuDNN has written this many, and zero is valid for each of their fields.
        let (algorithm, status) = algorithm(unsafe { entry.assume_init() });
        let mut bytes = 0;
        if check(status).and_then(|()| check(size(algorithm, &raw mut bytes))).is_ok() && bytes <= MAX_WORKSPACE_BYTES {
            return Ok(Choice { algorithm: tag(algorithm), workspace_bytes: bytes });
        }
    }
    bail!("cuDNN has no algorithm for a convolution of this network; use the plain executor")
}

pub fn choose(handle: &Descriptor<sys::cudnnContext>, descriptors: &ConvDescriptors, pass: Pass) -> Result<Choice> {
    let handle = handle.raw;
    // These are the names in cuDNN's documentation.
    let x = descriptors.input.raw;
    let w = descriptors.filters.raw;
    let conv = descriptors.convolution.raw;
    let y = descriptors.output.raw;
    // SAFETY: the handle and the descriptors are live, and `first_usable` gives room for what is written.
    unsafe {
        match pass {
            Pass::Output => first_usable(
                |capacity, count, ranked| {
                    sys::cudnnGetConvolutionForwardAlgorithm_v7(handle, x, w, conv, y, capacity, count, ranked)
                },
                |entry| (entry.algo, entry.status),
                |algo, bytes| sys::cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, conv, y, algo, bytes),
                Algorithm::Output,
            ),
            Pass::InputGradient => first_usable(
                |capacity, count, ranked| {
                    sys::cudnnGetConvolutionBackwardDataAlgorithm_v7(handle, w, y, conv, x, capacity, count, ranked)
                },
                |entry| (entry.algo, entry.status),
                |algo, bytes| sys::cudnnGetConvolutionBackwardDataWorkspaceSize(handle, w, y, conv, x, algo, bytes),
                Algorithm::InputGradient,
            ),
            Pass::FilterGradient => first_usable(
                |capacity, count, ranked| {
                    sys::cudnnGetConvolutionBackwardFilterAlgorithm_v7(handle, x, y, conv, w, capacity, count, ranked)
                },
                |entry| (entry.algo, entry.status),
                |algo, bytes| sys::cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, x, y, conv, w, algo, bytes),
                Algorithm::FilterGradient,
            ),
        }
    }
}
