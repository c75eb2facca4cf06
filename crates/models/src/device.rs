use std::fmt;
use std::str::FromStr;

use serde::Serialize;

use crate::{Error, Result};

/// Where a network runs. It is written `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// CUDA if this build has it and a GPU answers, and else the CPU.
    #[default]
    Auto,
    /// The processor.
    Cpu,
    /// The GPU with this number among the visible ones. With none, the first, or for a study all.
    Cuda(Option<usize>),
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Some(Self::Auto),
            "cpu" => Some(Self::Cpu),
            "cuda" => Some(Self::Cuda(None)),
            other => other
                .strip_prefix("cuda:")
                .and_then(|number| number.parse().ok())
                .map(|number| Self::Cuda(Some(number))),
        }
        .ok_or("the device must be auto, cpu, cuda or cuda:N")
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(None) => f.write_str("cuda"),
            Self::Cuda(Some(number)) => write!(f, "cuda:{number}"),
        }
    }
}

lungaug_core::choice! {
    /// What runs a network's graph.
    #[derive(Serialize)]
    #[serde(rename_all = "lowercase")]
    pub enum ExecutorKind {
        /// Our own kernels, on the CPU.
        Tuned = "tuned",
        /// candle's own operations, on any device.
        Plain = "plain",
    }
}

/// Networks of the usual sizes gain little from more threads than this, so a study runs several side by side.
const THREADS_A_RUN: usize = 8;

/// A device that answers, and the executor to use on it.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub(crate) device: candle_core::Device,
    /// The executor.
    pub executor: ExecutorKind,
}

impl Hardware {
    /// Opens a device. Unless one is given, the executor is the fastest that it has.
    pub fn open(device: Device, executor: Option<ExecutorKind>) -> Result<Self> {
        let no_cuda = |cause: String| Error::Setting(format!("CUDA is not available: {cause}, or use --device cpu"));
        let device = match device {
            Device::Cpu => candle_core::Device::Cpu,
            Device::Auto if executor == Some(ExecutorKind::Tuned) => candle_core::Device::Cpu,
            Device::Auto => candle_core::Device::new_cuda(0).unwrap_or(candle_core::Device::Cpu),
            Device::Cuda(_) if !cfg!(feature = "cuda") => {
                return Err(no_cuda("this build lacks it; build with --features cuda".into()));
            }
            Device::Cuda(number) => candle_core::Device::new_cuda(number.unwrap_or(0))
                .map_err(|error| no_cuda(format!("{error}; check the driver and the GPU's number")))?,
        };
        let executor = executor.unwrap_or(if device.is_cpu() { ExecutorKind::Tuned } else { ExecutorKind::Plain });
        if executor == ExecutorKind::Tuned && !device.is_cpu() {
            return Err(Error::Setting("the tuned executor runs on the CPU only; use --executor plain".into()));
        }
        Ok(Self { device, executor })
    }

    /// One for each of `count` runs side by side, spread over the visible GPUs unless one is named. By default there
    /// is one for each GPU, or for each few of the CPU's threads.
    pub fn spread(device: Device, executor: Option<ExecutorKind>, count: Option<usize>) -> Result<Vec<Self>> {
        let first = Self::open(device, executor)?;
        if first.device.is_cpu() {
            return Ok(vec![first; count.unwrap_or(rayon::current_num_threads() / THREADS_A_RUN).max(1)]);
        }
        let others = (1..).map_while(|number| Self::open(Device::Cuda(Some(number)), executor).ok());
        let all: Vec<Self> = [first]
            .into_iter()
            .chain(others.take(if matches!(device, Device::Cuda(Some(_))) { 0 } else { usize::MAX }))
            .collect();
        Ok(all.iter().cycle().take(count.unwrap_or(all.len())).cloned().collect())
    }

    /// The device that was opened.
    pub fn device(&self) -> Device {
        match self.device.location() {
            candle_core::DeviceLocation::Cuda { gpu_id } => Device::Cuda(Some(gpu_id)),
            _ => Device::Cpu,
        }
    }
}
