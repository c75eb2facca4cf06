//! Compiles the `.cu` files with NVRTC, to machine code for one GPU architecture.
//!
//! PTX would leave the last step to the driver, which rejects that of a newer NVRTC.

use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::{LazyLock, Mutex, PoisonError};

use candle_core::cuda_backend::cudarc::nvrtc::{result, sys};
use candle_core::{Error, Result, bail};
use lungaug_network::{MAX_CHANNELS, NORM_EPSILON, Precision};

use super::THREADS;

pub const SOURCE: &str = concat!(
    include_str!("maps.cu"),
    include_str!("totals.cu"),
    include_str!("forward.cu"),
    include_str!("backward.cu"),
    include_str!("stem.cu"),
    include_str!("head.cu"),
    include_str!("loss.cu"),
    include_str!("parameters.cu"),
    include_str!("optimiser.cu"),
);

/// What the kernels are compiled for.
#[derive(Clone, Copy)]
pub struct Target {
    pub precision: Precision,
    pub lanes: usize,
    /// The GPU's major and minor compute capability.
    pub capability: (i32, i32),
}

impl Target {
    fn options(self) -> Vec<String> {
        let (major, minor) = self.capability;
        vec![
            format!("--gpu-architecture=sm_{major}{minor}"),
            format!("-DBF16={}", u8::from(self.precision == Precision::Bf16)),
            format!("-DLANES={}", self.lanes),
            format!("-DTHREADS={THREADS}"),
            format!("-DMAX_CHANNELS={MAX_CHANNELS}"),
            format!("-DNORM_EPSILON={NORM_EPSILON:e}f"),
        ]
    }

    /// The machine code, which is compiled once per process.
    pub fn cubin(self) -> Result<Vec<u8>> {
        static CACHE: LazyLock<Mutex<HashMap<Vec<String>, Vec<u8>>>> = LazyLock::new(Mutex::default);
        let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(cubin) = cache.get(&self.options()) {
            return Ok(cubin.clone());
        }
        let cubin = Program::compile(self)?.output(sys::nvrtcGetCUBINSize, sys::nvrtcGetCUBIN)?;
        Ok(cache.entry(self.options()).or_insert(cubin).clone())
    }

    #[cfg(test)]
    pub fn ptx(self) -> Result<String> {
        String::from_utf8(Program::compile(self)?.output(sys::nvrtcGetPTXSize, sys::nvrtcGetPTX)?).map_err(Error::wrap)
    }
}

/// Owns an NVRTC program. cudarc's safe layer gives only PTX.
struct Program(sys::nvrtcProgram);

impl Program {
    fn compile(target: Target) -> Result<Self> {
        let source = CString::new(SOURCE).map_err(Error::wrap)?;
        let program = Self(result::create_program(&source, None).map_err(Error::wrap)?);
        // SAFETY: the program is live, and so is its source.
        if unsafe { result::compile_program(program.0, &target.options()) }.is_err() {
            let log = program.output(sys::nvrtcGetProgramLogSize, sys::nvrtcGetProgramLog)?;
            let log = String::from_utf8_lossy(&log);
            bail!("NVRTC cannot compile the kernels for this GPU: {}", log.trim_end_matches(['\0', '\n']));
        }
        Ok(program)
    }

    /// One of the program's outputs, given the pair of NVRTC's functions that measure and copy it.
    fn output(
        &self,
        measure: unsafe fn(sys::nvrtcProgram, *mut usize) -> sys::nvrtcResult,
        copy: unsafe fn(sys::nvrtcProgram, *mut c_char) -> sys::nvrtcResult,
    ) -> Result<Vec<u8>> {
        let mut len = 0;
        // SAFETY: the program is live, and this writes one number.
        unsafe { measure(self.0, &raw mut len) }.result().map_err(Error::wrap)?;
        let mut bytes = vec![0_u8; len];
        // SAFETY: this writes as many bytes as were measured.
        unsafe { copy(self.0, bytes.as_mut_ptr().cast()) }.result().map_err(Error::wrap)?;
        Ok(bytes)
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let _ = unsafe { result::destroy_program(self.0) };
    }
}
