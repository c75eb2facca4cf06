//! Loads and launches the kernels of the `.cu` files. A *lane* is one of the adjacent channels that a thread handles.

mod arguments;
mod compile;

use std::collections::HashMap;
use std::sync::Arc;

pub use arguments::{Address, Dims, FilterShape, GradientTarget, LossArguments, Scaling, Totals, View};
use candle_core::cuda_backend::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use candle_core::cuda_backend::cudarc::driver::{CudaFunction, CudaStream, result};
use candle_core::cuda_backend::cudarc::nvrtc::Ptx;
use candle_core::{Error, Result};
pub use compile::SOURCE;
use compile::Target;
use lungaug_network::{OptimiserStep, Precision};

use crate::capture;

const THREADS: usize = 256;
const WARP: usize = 32;
/// The channels that a thread takes, if every map has a multiple of them.
pub const WIDE_LANES: usize = 8;
/// About as many as are resident at once. More would only add to the atomic sums.
const BLOCKS_PER_MULTIPROCESSOR: usize = 4;

/// The kernels, loaded on one GPU and bound to one of its streams.
#[derive(Clone)]
pub struct Kernels {
    pub stream: Arc<CudaStream>,
    functions: Arc<HashMap<&'static str, CudaFunction>>,
    lanes: usize,
    max_blocks: usize,
}

/// The threads of one launch. Its methods are the kernels.
pub struct Launch<'a> {
    kernels: &'a Kernels,
    items: usize,
    /// The threads that share an item.
    threads_per_item: usize,
    planes: usize,
}

impl Kernels {
    pub fn load(stream: Arc<CudaStream>, precision: Precision, lanes: usize) -> Result<Self> {
        let capability = stream.context().compute_capability().map_err(Error::wrap)?;
        let cubin = Target { precision, lanes, capability }.cubin()?;
        let _exclusive = capture::exclude();
        let module = stream.context().load_module(Ptx::from_binary(cubin)).map_err(Error::wrap)?;
        let load = |&(name, _): &(&'static str, _)| Ok((name, module.load_function(name).map_err(Error::wrap)?));
        let functions = Arc::new(SIGNATURES.iter().map(load).collect::<Result<_>>()?);
        let processors = stream.context().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).map_err(Error::wrap)?;
        Ok(Self { stream, functions, lanes, max_blocks: BLOCKS_PER_MULTIPROCESSOR * processors as usize })
    }

    pub fn on(&self, stream: Arc<CudaStream>) -> Self {
        Self { stream, ..self.clone() }
    }

    /// Threads for every pixel and channel of a map.
    pub fn for_map(&self, map: View) -> Launch<'_> {
        Launch { kernels: self, items: map.pixels(), threads_per_item: map.channels as usize / self.lanes, planes: 1 }
    }

    /// One thread for each item.
    pub fn for_items(&self, items: usize) -> Launch<'_> {
        Launch { kernels: self, items, threads_per_item: 1, planes: 1 }
    }
}

impl Launch<'_> {
    /// Repeats the launch `planes` times, along the grid's z.
    pub fn repeated(self, planes: usize) -> Self {
        Self { planes, ..self }
    }

    fn start(self, name: &str, arguments: &mut [*mut std::ffi::c_void]) -> Result<()> {
        let Self { kernels: Kernels { stream, functions, max_blocks, .. }, items, threads_per_item, planes } = self;
        // A divisor, so that no thread has to ask whether its channels exist.
        let x = (1..=WARP).rev().find(|x| threads_per_item.is_multiple_of(*x)).unwrap_or(1);
        let y = THREADS / x;
        let groups = threads_per_item / x;
        let blocks = items.div_ceil(y).min(max_blocks.div_ceil(groups * planes));
        let grid = (blocks as u32, groups as u32, planes as u32);
        let block = (x as u32, y as u32, 1);
        stream.context().bind_to_thread().map_err(Error::wrap)?;
        // SAFETY: a test holds each signature against the compiled kernel's. For the addresses, see the crate's
        // documentation.
        unsafe { result::launch_kernel(functions[name].cu_function(), grid, block, 0, stream.cu_stream(), arguments) }
            .map_err(Error::wrap)
    }
}

macro_rules! kernels {
    ($($name:ident($($argument:ident: $kind:ty),*);)*) => {
        /// Each kernel's name, and the size of each of its arguments.
        const SIGNATURES: &[(&str, &[usize])] = &[$((stringify!($name), &[$(size_of::<$kind>()),*])),*];

        impl Launch<'_> {$(
            pub fn $name(self, $(mut $argument: $kind),*) -> Result<()> {
                self.start(stringify!($name), &mut [$((&raw mut $argument).cast()),*])
            }
        )*}
    };
}

kernels! {
    gather(source: View, upsampling: Scaling, out: View);
    batch_moments(map: View, moments: Address, totals: Totals);
    max_pool(source: View, pooling: Scaling, out: View, argmax: View);
    add(first: View, second: View, out: View);
    accumulate(upstream: View, accumulator: GradientTarget);
    accumulate_downsampled(upstream: View, upsampling: Scaling, accumulator: GradientTarget);
    max_pool_backward(upstream: View, pooling: Scaling, argmax: View, accumulator: GradientTarget);
    norm_gradient(map: View, upstream: View, norm_sums: Address, out: View, weight_gradient: Address);
    bias_gradient(upstream: View, gradient: Address, totals: Totals);
    stem_3(images: Address, weights: Address, depth: i32, out: View);
    stem_4(images: Address, weights: Address, depth: i32, out: View);
    stem_gradient_3(images: Address, upstream: View, gradient: Address, totals: Totals);
    stem_gradient_4(images: Address, upstream: View, gradient: Address, totals: Totals);
    head(map: View, weights: Address, outputs: i32, logits: Address);
    head_input_gradient(upstream: Address, weights: Address, outputs: i32, accumulator: GradientTarget);
    head_weight_gradient(map: View, upstream: Address, gradient: Address, totals: Totals);
    loss_by_pixel(arguments: LossArguments);
    loss_by_class(arguments: LossArguments, totals: Totals);
    loss_gradient(arguments: LossArguments, loss: Address);
    pack_filters(shape: FilterShape, weights: Address, filters: Address);
    unpack_gradient(shape: FilterShape, fold: i32, filters: Address, gradient: Address);
    optimiser_step(step: OptimiserStep, count: i32, gradient: Address, state: Address);
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From a line such as `.param .u64 name,` or `.param .align 8 .b8 name[40],`.
    fn argument_size(line: &str) -> usize {
        match line.split_once('[') {
            Some((_, rest)) => rest.trim_end_matches([']', ',']).parse().unwrap(),
            None if line.contains("64 ") => 8,
            None => 4,
        }
    }

    #[test]
    fn every_kernel_compiles_and_takes_what_it_is_given() {
        for (precision, lanes) in [Precision::Bf16, Precision::F32].into_iter().flat_map(|p| [(p, 1), (p, WIDE_LANES)])
        {
            // The oldest GPUs that each precision supports.
            let capability = if precision == Precision::Bf16 { (8, 0) } else { (7, 5) };
            let ptx = Target { precision, lanes, capability }.ptx().unwrap();
            let mut found: Vec<(&str, Vec<usize>)> = Vec::new();
            for entry in ptx.split(".entry ").skip(1) {
                let (name, arguments) = entry.split_once(')').unwrap().0.split_once('(').unwrap();
                found.push((name, arguments.trim().lines().map(argument_size).collect()));
            }
            let mut expected: Vec<_> = SIGNATURES.iter().map(|&(name, sizes)| (name, sizes.to_vec())).collect();
            found.sort();
            expected.sort();
            assert_eq!(found, expected);
        }
    }
}
