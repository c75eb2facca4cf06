use lungaug_core::simd;
use lungaug_models::{Check, Device, DeviceRequest, Hardware};
use serde::Serialize;

use crate::Result;

/// What this build is, what it finds on this machine, and whether it computes right there.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// The version of lungaug.
    pub version: &'static str,
    /// The processor and the system that it was built for.
    pub target: String,
    /// Whether it was built with CUDA.
    pub cuda: bool,
    /// The instruction set in use.
    pub simd: &'static str,
    /// Each device that answers, with what it calls itself.
    pub devices: Vec<[String; 2]>,
    /// The checks of each executor on the chosen device.
    pub executors: Vec<ExecutorChecks>,
    /// Whether all of them passed.
    pub passed: bool,
}

/// The checks of one executor.
#[derive(Clone, Debug, Serialize)]
pub struct ExecutorChecks {
    /// Its device.
    pub device: String,
    /// Its name and its precision.
    pub executor: String,
    /// One for each operation.
    pub checks: Vec<Check>,
}

/// Checks each operation of each executor that suits the wish against the CPU.
pub fn doctor(request: DeviceRequest) -> Result<Diagnosis> {
    let checked =
        |way: Hardware| ExecutorChecks { device: way.device().to_string(), executor: way.way(), checks: way.check() };
    let executors: Vec<_> = Hardware::candidates(request)?.into_iter().map(checked).collect();
    let named = |device: Device| Ok([device.to_string(), Hardware::candidates(device.into())?.swap_remove(0).name]);
    Ok(Diagnosis {
        version: env!("CARGO_PKG_VERSION"),
        target: format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
        cuda: cfg!(feature = "cuda"),
        simd: simd::level_name(),
        devices: [Device::Cpu].into_iter().chain(Hardware::gpus()).map(named).collect::<Result<_>>()?,
        passed: executors.iter().flat_map(|executor| &executor.checks).all(|check| check.passed),
        executors,
    })
}
