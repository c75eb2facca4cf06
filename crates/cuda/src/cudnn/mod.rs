//! The three passes of a convolution, on cuDNN. cudarc's safe layer would borrow one of its slices for each operand.

mod algorithm;
mod descriptors;

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::mem::ManuallyDrop;
use std::sync::Arc;

use algorithm::{Algorithm, Choice, choose};
use candle_core::cuda_backend::cudarc::cudnn::sys;
use candle_core::cuda_backend::cudarc::driver::CudaStream;
use candle_core::{Error, Result};
use descriptors::{ConvDescriptors, Descriptor, ONE, ZERO, check};
use lungaug_network::Precision;

use crate::capture;
use crate::kernels::Address;
use crate::memory::{BufferId, DeviceMemory};

/// The shapes of a convolution without a bias. Maps are image, row, column, channel. Filters are output, row, column,
/// input.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Convolution {
    pub input: [usize; 4],
    pub filters: [usize; 4],
    /// The zeros on all four sides.
    pub padding: usize,
    pub stride: usize,
}

impl Convolution {
    pub fn output(&self) -> [usize; 4] {
        let side = |axis: usize| (self.input[axis] + 2 * self.padding - self.filters[axis]) / self.stride + 1;
        [self.input[0], side(1), side(2), self.filters[0]]
    }
}

/// The three passes of a convolution, named after their results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// From the input and the filters.
    Output,
    /// From the filters and the output's gradient.
    InputGradient,
    /// From the input and the output's gradient.
    FilterGradient,
}

/// A handle that works on one stream.
pub struct Cudnn {
    handle: ManuallyDrop<Descriptor<sys::cudnnContext>>,
    stream: Arc<CudaStream>,
    precision: Precision,
    choices: HashMap<(Convolution, Pass), Choice>,
}

// SAFETY: a handle may pass from thread to thread as long as one uses it at a time, which `&mut self` ensures.
unsafe impl Send for Cudnn {}

impl Cudnn {
    pub fn new(stream: Arc<CudaStream>, precision: Precision) -> Result<Self> {
        let _exclusive = capture::exclude();
        stream.context().bind_to_thread().map_err(Error::wrap)?;
        let handle = Descriptor::new(sys::cudnnCreate, sys::cudnnDestroy)?;
        // SAFETY: the handle is live, and the stream is kept for as long.
        check(unsafe { sys::cudnnSetStream(handle.raw, stream.cu_stream().cast()) })?;
        Ok(Self { handle: ManuallyDrop::new(handle), stream, precision, choices: HashMap::new() })
    }

    /// `operands` are the two that the pass takes, and then the destination of its result.
    pub fn run(
        &mut self,
        memory: &mut DeviceMemory,
        shapes: Convolution,
        pass: Pass,
        operands: [Address; 3],
    ) -> Result<()> {
        self.stream.context().bind_to_thread().map_err(Error::wrap)?;
        let descriptors = ConvDescriptors::new(shapes, self.precision)?;
        let choice = match self.choices.entry((shapes, pass)) {
            Entry::Occupied(known) => *known.get(),
            Entry::Vacant(unknown) => *unknown.insert(choose(&self.handle, &descriptors, pass)?),
        };
        let Choice { algorithm, workspace_bytes: bytes } = choice;

        let workspace = memory.reserve(BufferId::Workspace(self.handle.raw.addr()), bytes)?.pointer();
        let handle = self.handle.raw;
        // These are the names in cuDNN's documentation.
        let x = descriptors.input.raw;
        let w = descriptors.filters.raw;
        let conv = descriptors.convolution.raw;
        let y = descriptors.output.raw;
        let [a, b, out] = operands.map(Address::pointer);
        // SAFETY: the handle and the descriptors are live. For the addresses, see the crate's documentation.
        check(unsafe {
            match algorithm {
                Algorithm::Output(algo) => {
                    sys::cudnnConvolutionForward(handle, ONE, x, a, w, b, conv, algo, workspace, bytes, ZERO, y, out)
                }
                Algorithm::InputGradient(algo) => sys::cudnnConvolutionBackwardData(
                    handle, ONE, w, a, y, b, conv, algo, workspace, bytes, ZERO, x, out,
                ),
                Algorithm::FilterGradient(algo) => sys::cudnnConvolutionBackwardFilter(
                    handle, ONE, x, a, y, b, conv, algo, workspace, bytes, ZERO, w, out,
                ),
            }
        })
    }
}

impl Drop for Cudnn {
    fn drop(&mut self) {
        let _exclusive = capture::exclude();
        self.stream.context().record_err(self.stream.context().bind_to_thread());
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.handle) };
    }
}
