//! The choices of device and executor.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// Where a network runs. It is written `auto`, `cpu`, `cuda` or `cuda:N`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// The first GPU if this build has CUDA and one can be opened, and otherwise the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The visible GPU with this ordinal. `None` means the first, or all of them for a study.
    Cuda(Option<usize>),
}

impl FromStr for Device {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.to_ascii_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "cuda" => Ok(Self::Cuda(None)),
            other => match other.strip_prefix("cuda:").map(str::parse) {
                Some(Ok(ordinal)) => Ok(Self::Cuda(Some(ordinal))),
                _ => Err("the device must be auto, cpu, cuda or cuda:N"),
            },
        }
    }
}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Cpu => f.write_str("cpu"),
            Self::Cuda(None) => f.write_str("cuda"),
            Self::Cuda(Some(ordinal)) => write!(f, "cuda:{ordinal}"),
        }
    }
}

lungaug_core::choice! {
    /// The execution backend of a network.
    #[derive(Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum ExecutorKind {
        /// lungaug's fused kernels, with cuDNN's convolutions on a GPU.
        Tuned = "tuned",
        /// candle-nn's layers and candle's autograd, on any device.
        Plain = "plain",
    }
}
