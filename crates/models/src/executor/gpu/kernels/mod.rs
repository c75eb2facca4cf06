//! Our own CUDA kernels, which NVRTC compiles for one precision and one number of lanes.

mod arguments;

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Mutex, PoisonError};

pub use arguments::{Address, Filters, Scoring, Sink, Totals, View};
use candle_core::cuda_backend::cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT;
use candle_core::cuda_backend::cudarc::driver::{CudaFunction, CudaStream, result};
use candle_core::cuda_backend::cudarc::nvrtc::{CompileOptions, Ptx, compile_ptx_with_opts};
use candle_core::{Error, Result};
use lungaug_kernels::{NORM_EPSILON, Update};

use crate::Precision;
use crate::network::MOST_CHANNELS;

const SOURCE: &str = concat!(
    include_str!("maps.cu"),
    include_str!("totals.cu"),
    include_str!("forward.cu"),
    include_str!("backward.cu"),
    include_str!("stem.cu"),
    include_str!("head.cu"),
    include_str!("loss.cu"),
    include_str!("parameters.cu"),
    include_str!("update.cu"),
);
const THREADS: usize = 256;
const WARP: usize = 32;
/// The channels that a thread takes, if every map has a multiple of them.
pub const WIDE_LANES: usize = 8;
/// About as many as are resident at once. More would only add to the atomic sums.
const BLOCKS_A_PROCESSOR: usize = 4;

fn compiled(precision: Precision, lanes: usize) -> Result<Ptx> {
    static DONE: LazyLock<Mutex<HashMap<(bool, usize), Ptx>>> = LazyLock::new(Mutex::default);
    let (is_bf16, mut done) = (precision == Precision::Bf16, DONE.lock().unwrap_or_else(PoisonError::into_inner));
    if let Some(ptx) = done.get(&(is_bf16, lanes)) {
        return Ok(ptx.clone());
    }
    let constants = format!(
        "BF16={} LANES={lanes} THREADS={THREADS} MOST_CHANNELS={MOST_CHANNELS} NORM_EPSILON={NORM_EPSILON:e}f",
        u8::from(is_bf16)
    );
    let options = CompileOptions {
        options: constants.split(' ').map(|constant| format!("-D{constant}")).collect(),
        // Ampere brought the conversion to bfloat16.
        arch: is_bf16.then_some("compute_80"),
        ..CompileOptions::default()
    };
    let ptx = compile_ptx_with_opts(SOURCE, options).map_err(Error::wrap)?;
    Ok(done.entry((is_bf16, lanes)).or_insert(ptx).clone())
}

/// The kernels, loaded on one GPU and bound to one of its streams.
#[derive(Clone)]
pub struct Kernels {
    pub stream: Arc<CudaStream>,
    functions: Arc<HashMap<&'static str, CudaFunction>>,
    lanes: usize,
    most_blocks: usize,
}

/// The threads of one launch. Its methods are the kernels.
pub struct Launch<'a> {
    kernels: &'a Kernels,
    items: usize,
    /// The threads that share an item.
    across: usize,
    planes: usize,
}

impl Kernels {
    pub fn load(stream: Arc<CudaStream>, precision: Precision, lanes: usize) -> Result<Self> {
        let module = stream.context().load_module(compiled(precision, lanes)?).map_err(Error::wrap)?;
        let load = |&(name, _): &(&'static str, _)| Ok((name, module.load_function(name).map_err(Error::wrap)?));
        let functions = Arc::new(SIGNATURES.iter().map(load).collect::<Result<_>>()?);
        let processors = stream.context().attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT).map_err(Error::wrap)?;
        Ok(Self { stream, functions, lanes, most_blocks: BLOCKS_A_PROCESSOR * processors as usize })
    }

    pub fn on(&self, stream: Arc<CudaStream>) -> Self {
        Self { stream, ..self.clone() }
    }

    /// Threads for every pixel and channel of a map.
    pub fn over(&self, map: View) -> Launch<'_> {
        Launch { kernels: self, items: map.pixels(), across: map.channels as usize / self.lanes, planes: 1 }
    }

    /// One thread an item.
    pub fn each_of(&self, items: usize) -> Launch<'_> {
        Launch { kernels: self, items, across: 1, planes: 1 }
    }
}

impl Launch<'_> {
    /// The same threads several times over, along the grid's z.
    pub fn times(self, planes: usize) -> Self {
        Self { planes, ..self }
    }

    fn start(self, name: &str, arguments: &mut [*mut std::ffi::c_void]) -> Result<()> {
        let Self { kernels: Kernels { stream, functions, most_blocks, .. }, items, across, planes } = self;
        // A divisor, so that no thread has to ask whether its channels exist.
        let x = (1..=WARP).rev().find(|x| across.is_multiple_of(*x)).unwrap_or(1);
        let (y, groups) = (THREADS / x, across / x);
        let blocks = items.div_ceil(y).min(most_blocks.div_ceil(groups * planes));
        let (grid, block) = ((blocks as u32, groups as u32, planes as u32), (x as u32, y as u32, 1));
        stream.context().bind_to_thread().map_err(Error::wrap)?;
        // SAFETY: a test holds each signature against the compiled kernel's. For the addresses, see the parent module.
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
    gather(source: View, up: i32, out: View);
    measure(map: View, moments: Address, totals: Totals);
    pool(source: View, out: View);
    sum(first: View, second: View, out: View);
    enter(arriving: View, sink: Sink);
    enter_halved(arriving: View, sink: Sink);
    pool_gradient(arriving: View, sink: Sink);
    norm_gradient(map: View, arriving: View, norm_sums: Address, out: View, weight_gradient: Address);
    bias_gradient(arriving: View, gradient: Address, totals: Totals);
    stem_3(images: Address, weights: Address, out: View);
    stem_4(images: Address, weights: Address, out: View);
    stem_gradient_3(images: Address, arriving: View, gradient: Address, totals: Totals);
    stem_gradient_4(images: Address, arriving: View, gradient: Address, totals: Totals);
    head(map: View, weights: Address, outputs: i32, logits: Address);
    head_input_gradient(arriving: Address, weights: Address, outputs: i32, sink: Sink);
    head_weight_gradient(map: View, arriving: Address, gradient: Address, totals: Totals);
    loss_by_pixel(scoring: Scoring);
    loss_by_class(scoring: Scoring, totals: Totals);
    loss_gradient(scoring: Scoring, loss: Address);
    pack_filters(shape: Filters, weights: Address, filters: Address);
    unpack_gradient(shape: Filters, run: i32, filters: Address, gradient: Address);
    update(step: Update, count: i32, gradient: Address, state: Address);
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
            let ptx = compiled(precision, lanes).unwrap().to_src();
            let mut found: Vec<(&str, Vec<usize>)> = Vec::new();
            for entry in ptx.split(".entry ").skip(1) {
                let (name, arguments) = entry.split_once(')').unwrap().0.split_once('(').unwrap();
                found.push((name, arguments.trim().lines().map(argument_size).collect()));
            }
            let mut expected: Vec<_> = SIGNATURES.iter().map(|&(name, sizes)| (name, sizes.to_vec())).collect();
            [&mut found, &mut expected].into_iter().for_each(|kernels| kernels.sort());
            assert_eq!(found, expected);
        }
    }
}
