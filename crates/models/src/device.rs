use serde::Serialize;

use crate::{Error, Result};

lungaug_core::choice! {
    /// Where a network runs.
    #[derive(Default, Serialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Device {
        /// CUDA if this build has it and a GPU answers, and else the CPU.
        #[default]
        Auto = "auto",
        /// The processor.
        Cpu = "cpu",
        /// The first CUDA GPU.
        Cuda = "cuda",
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
            Device::Cuda if !cfg!(feature = "cuda") => {
                return Err(no_cuda("this build lacks it; build with --features cuda".into()));
            }
            Device::Cuda => {
                candle_core::Device::new_cuda(0).map_err(|error| no_cuda(format!("{error}; check the driver")))?
            }
        };
        let executor = executor.unwrap_or(if device.is_cpu() { ExecutorKind::Tuned } else { ExecutorKind::Plain });
        if executor == ExecutorKind::Tuned && !device.is_cpu() {
            return Err(Error::Setting("the tuned executor runs on the CPU only; use --executor plain".into()));
        }
        Ok(Self { device, executor })
    }

    /// The device that was opened.
    pub fn device(&self) -> Device {
        if self.device.is_cpu() { Device::Cpu } else { Device::Cuda }
    }
}
