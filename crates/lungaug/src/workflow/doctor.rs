//! `doctor`: describes the build and the devices, and checks each execution backend against the CPU.

use lungaug_core::simd;
use lungaug_models::{Check, Device, DeviceRequest, Hardware};
use serde::Serialize;

use crate::Result;

/// The build, the devices of this machine, and the results of the numerical checks.
#[derive(Clone, Debug, Serialize)]
pub struct Diagnosis {
    /// The version of lungaug.
    pub version: &'static str,
    /// The architecture and the operating system that it was built for.
    pub target: String,
    /// Whether it was built with CUDA.
    pub cuda: bool,
    /// The SIMD instruction set in use.
    pub simd: &'static str,
    /// Each available device and its product name, such as `["cuda:0", "NVIDIA H100"]`.
    pub devices: Vec<[String; 2]>,
    /// The checks of each execution backend on the chosen device.
    pub executors: Vec<ExecutorChecks>,
    /// Whether every check passed.
    pub passed: bool,
}

/// The checks of one execution backend.
#[derive(Clone, Debug, Serialize)]
pub struct ExecutorChecks {
    /// The device that it ran on.
    pub device: String,
    /// The backend's name and floating-point precision.
    pub executor: String,
    /// One check for each operation of the network.
    pub checks: Vec<Check>,
}

/// Compares each operation's output and gradient with the CPU's, for every execution backend that `request` allows.
pub fn doctor(request: DeviceRequest) -> Result<Diagnosis> {
    let checked = |hardware: Hardware| ExecutorChecks {
        device: hardware.device().to_string(),
        executor: hardware.executor_label(),
        checks: hardware.check(),
    };
    let executors: Vec<_> = Hardware::candidates(request)?.into_iter().map(checked).collect();
    let with_product_name =
        |device: Device| Ok([device.to_string(), Hardware::candidates(device.into())?.swap_remove(0).name]);
    Ok(Diagnosis {
        version: env!("CARGO_PKG_VERSION"),
        target: format!("{}-{}", std::env::consts::ARCH, std::env::consts::OS),
        cuda: cfg!(feature = "cuda"),
        simd: simd::level_name(),
        devices: [Device::Cpu].into_iter().chain(Hardware::gpus()).map(with_product_name).collect::<Result<_>>()?,
        passed: executors.iter().flat_map(|executor| &executor.checks).all(|check| check.passed),
        executors,
    })
}
