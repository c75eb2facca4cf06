//! The tuned executor on a GPU: channels last, in bfloat16 or float32, from float32 parameters.
//!
//! Convolution, batch norm and pooling go to a [`Library`], which on CUDA is cuDNN. All else is candle's, so the tests
//! run this same code on the CPU, over a library of plain loops.

mod backend;
#[cfg(feature = "cuda")]
pub mod cudnn;
mod layout;
#[cfg(test)]
pub mod loops;

use backend::Gpu;
use candle_core::{DType, Device, Result, Tensor};
use lungaug_kernels::{ChannelMoments, Loss};

use super::walk::Walk;
use super::{Executor, Inference, Lesson};
use crate::batch::Batch;
use crate::network::Graph;

/// The shapes of a convolution without a bias. Maps are image, row, column, channel. Filters are output, row, column, input.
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

    /// The shapes of what a pass takes, and of what it gives.
    pub fn operands(&self, pass: Pass) -> ([[usize; 4]; 2], [usize; 4]) {
        match pass {
            Pass::Output => ([self.input, self.filters], self.output()),
            Pass::InputGradient => ([self.filters, self.output()], self.input),
            Pass::FilterGradient => ([self.input, self.output()], self.filters),
        }
    }
}

/// The three products of a convolution, by what each gives and the two tensors that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pass {
    /// From the input and the filters.
    Output,
    /// From the filters and the output's gradient.
    InputGradient,
    /// From the input and the output's gradient.
    FilterGradient,
}

/// What a vendor's library does. Tensors are contiguous. Those with one value a channel are float32.
pub trait Library: Send {
    fn convolve(&mut self, shapes: Convolution, pass: Pass, operands: [&Tensor; 2]) -> Result<Tensor>;

    /// Batch norm on the batch's own moments. Also gives the means, and one over each standard deviation.
    fn norm(&mut self, map: &Tensor, factors_and_offsets: [&Tensor; 2]) -> Result<[Tensor; 3]>;

    fn fixed_norm(
        &mut self,
        map: &Tensor,
        factors_and_offsets: [&Tensor; 2],
        means_and_variances: [&Tensor; 2],
    ) -> Result<Tensor>;

    /// The gradients of the map, the factors and the offsets. `saved` is what [`norm`](Self::norm) also gave.
    fn norm_gradient(
        &mut self,
        map: &Tensor,
        out_gradient: &Tensor,
        factors: &Tensor,
        saved: [&Tensor; 2],
    ) -> Result<[Tensor; 3]>;

    /// The maximum of each 2x2 pixels of a map of even size.
    fn pool(&mut self, map: &Tensor) -> Result<Tensor>;

    fn pool_gradient(&mut self, map: &Tensor, out: &Tensor, out_gradient: &Tensor) -> Result<Tensor>;
}

pub fn new<L: Library + 'static>(graph: Graph, library: L, device: Device, precision: DType) -> Box<dyn Executor> {
    Box::new(Walk::new(graph, Gpu::new(library, device, precision)))
}

impl<L: Library> Executor for Walk<Gpu<L>> {
    fn learn(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<Lesson> {
        let mut gradient = parameters.zeros_like()?;
        let (loss, moments) = Walk::learn(self, parameters, batch, loss, &mut gradient)?;
        Ok(Lesson { loss, gradient, moments })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        Walk::infer(self, parameters, moments, batch, loss)
    }
}
