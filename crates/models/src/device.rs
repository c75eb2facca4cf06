use std::fmt;
use std::str::FromStr;

use serde::Serialize;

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
        /// Our own kernels, with cuDNN's convolutions on a GPU.
        Tuned = "tuned",
        /// candle's own operations, on any device.
        Plain = "plain",
    }
}

lungaug_core::choice! {
    /// What a network's maps and products are held in. Parameters are always float32.
    #[derive(Serialize)]
    #[serde(rename_all = "lowercase")]
    pub enum Precision {
        /// bfloat16, for the tuned executor on a GPU.
        Bf16 = "bf16",
        /// float32.
        F32 = "f32",
    }
}
