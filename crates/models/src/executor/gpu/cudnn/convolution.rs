//! The three passes of a convolution, each with the algorithm that cuDNN ranks first for its shapes.

use std::ffi::c_int;
use std::mem::MaybeUninit;

use candle_core::cuda_backend::cudarc::cudnn::sys::{self, cudnnStatus_t};
use candle_core::{DType, Result, Tensor, bail};

use super::super::{Convolution, Pass};
use super::Cudnn;
use super::descriptors::{self, ONE, Operand, ZERO, address, check};

const MOST_WORKSPACE: usize = 1 << 30;
/// More than any pass has.
const MOST_ALGORITHMS: usize = 16;

#[derive(Clone, Copy)]
enum Algorithm {
    Output(sys::cudnnConvolutionFwdAlgo_t),
    InputGradient(sys::cudnnConvolutionBwdDataAlgo_t),
    FilterGradient(sys::cudnnConvolutionBwdFilterAlgo_t),
}

/// An algorithm, and the bytes of workspace that it needs.
#[derive(Clone, Copy)]
pub struct Choice(Algorithm, usize);

/// The first of the ranked algorithms that `size` accepts, with a workspace within the limit.
///
/// The ranking comes from cuDNN's heuristics. Timing them all would stall on every new size of slice.
fn choose<Ranked, A: Copy>(
    rank: impl FnOnce(c_int, *mut c_int, *mut Ranked) -> cudnnStatus_t,
    algorithm: impl Fn(Ranked) -> (A, cudnnStatus_t),
    size: impl Fn(A, *mut usize) -> cudnnStatus_t,
    tag: fn(A) -> Algorithm,
) -> Result<Choice> {
    let (mut ranked, mut count) = ([const { MaybeUninit::<Ranked>::zeroed() }; MOST_ALGORITHMS], 0);
    check(rank(MOST_ALGORITHMS as c_int, &raw mut count, ranked.as_mut_ptr().cast()))?;
    for entry in ranked.into_iter().take(count as usize) {
        // SAFETY: cuDNN has written this many, and zero is valid for each of their fields.
        let (algorithm, status) = algorithm(unsafe { entry.assume_init() });
        let mut bytes = 0;
        if check(status).and_then(|()| check(size(algorithm, &raw mut bytes))).is_ok() && bytes <= MOST_WORKSPACE {
            return Ok(Choice(tag(algorithm), bytes));
        }
    }
    bail!("cuDNN has no algorithm for a convolution of this network; use --executor plain")
}

impl Cudnn {
    pub(super) fn run_pass(
        &mut self,
        shapes: Convolution,
        pass: Pass,
        [first, second]: [&Tensor; 2],
    ) -> Result<Tensor> {
        let (expected, result) = shapes.operands(pass);
        let (dtype, handle) = (first.dtype(), self.handle()?);
        if [first.dims(), second.dims()] != expected || second.dtype() != dtype {
            bail!("{:?} and {:?} do not fit {shapes:?}", first.shape(), second.shape())
        }
        let (input, output) = (descriptors::map(&shapes.input, dtype)?, descriptors::map(&shapes.output(), dtype)?);
        let (filters, operation) =
            (descriptors::filters(&shapes.filters, dtype)?, descriptors::convolution(shapes, dtype)?);
        let (x, y, w, conv) = (input.raw, output.raw, filters.raw, operation.raw);

        let Choice(algorithm, bytes) = match self.choices.get(&(shapes, pass, dtype)) {
            Some(choice) => *choice,
            // SAFETY: the handle and the descriptors are live, and `choose` gives room for what is written.
            None => unsafe {
                match pass {
                    Pass::Output => choose(
                        |most, count, ranked| {
                            sys::cudnnGetConvolutionForwardAlgorithm_v7(handle, x, w, conv, y, most, count, ranked)
                        },
                        |entry| (entry.algo, entry.status),
                        |algo, bytes| sys::cudnnGetConvolutionForwardWorkspaceSize(handle, x, w, conv, y, algo, bytes),
                        Algorithm::Output,
                    ),
                    Pass::InputGradient => choose(
                        |most, count, ranked| {
                            sys::cudnnGetConvolutionBackwardDataAlgorithm_v7(handle, w, y, conv, x, most, count, ranked)
                        },
                        |entry| (entry.algo, entry.status),
                        |algo, bytes| {
                            sys::cudnnGetConvolutionBackwardDataWorkspaceSize(handle, w, y, conv, x, algo, bytes)
                        },
                        Algorithm::InputGradient,
                    ),
                    Pass::FilterGradient => choose(
                        |most, count, ranked| {
                            sys::cudnnGetConvolutionBackwardFilterAlgorithm_v7(
                                handle, x, y, conv, w, most, count, ranked,
                            )
                        },
                        |entry| (entry.algo, entry.status),
                        |algo, bytes| {
                            sys::cudnnGetConvolutionBackwardFilterWorkspaceSize(handle, x, y, conv, w, algo, bytes)
                        },
                        Algorithm::FilterGradient,
                    ),
                }?
            },
        };
        self.choices.insert((shapes, pass, dtype), Choice(algorithm, bytes));
        if self.workspace.elem_count() < bytes {
            self.workspace = Tensor::zeros(bytes, DType::U8, first.device())?;
        }

        let (a, b, out, space) =
            (Operand::of(first)?, Operand::of(second)?, Operand::fresh(&result, first)?, address(&self.workspace)?);
        // SAFETY: see the parent module. The operands' sizes were checked against the descriptors' above.
        check(unsafe {
            match algorithm {
                Algorithm::Output(algo) => sys::cudnnConvolutionForward(
                    handle, ONE, x, a.data, w, b.data, conv, algo, space, bytes, ZERO, y, out.data,
                ),
                Algorithm::InputGradient(algo) => sys::cudnnConvolutionBackwardData(
                    handle, ONE, w, a.data, y, b.data, conv, algo, space, bytes, ZERO, x, out.data,
                ),
                Algorithm::FilterGradient(algo) => sys::cudnnConvolutionBackwardFilter(
                    handle, ONE, x, a.data, y, b.data, conv, algo, space, bytes, ZERO, w, out.data,
                ),
            }
        })?;
        Ok(out.tensor)
    }
}
