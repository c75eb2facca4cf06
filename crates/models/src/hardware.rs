//! Opens a device, and selects the executor and precision to use on it.

use lungaug_core::{Message, Remedy, Warning};
use lungaug_network::Extent;

use crate::check::Scope;
use crate::executor::memory::{self, MemoryBudget, MemoryGuard, Workload};
use crate::executor::{CpuExecutor, Executor, PlainExecutor};
use crate::network::Graph;
use crate::{Architecture, Device, Error, ExecutorKind, Precision, Result};

/// Networks of the usual sizes gain little from more threads than this, so a study trains several at a time.
const THREADS_PER_RUN: usize = 8;

/// The device, executor and precision that the user asks for.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceRequest {
    /// The device.
    pub device: Device,
    /// The executor. By default, the fastest that passes its self-check.
    pub executor: Option<ExecutorKind>,
    /// The floating-point precision. By default, the fastest that passes its self-check.
    pub precision: Option<Precision>,
}

impl From<Device> for DeviceRequest {
    fn from(device: Device) -> Self {
        Self { device, ..Self::default() }
    }
}

impl DeviceRequest {
    fn allows(&self, candidate: &Hardware) -> bool {
        self.executor.is_none_or(|executor| executor == candidate.executor)
            && self.precision.is_none_or(|precision| precision == candidate.precision)
    }
}

/// An open device, with the executor and precision to use on it.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub(crate) device: candle_core::Device,
    /// The GPU's model, or the CPU's number of threads.
    pub name: String,
    /// The executor.
    pub executor: ExecutorKind,
    /// The floating-point precision.
    pub precision: Precision,
    /// A warning that this is slower than it could be: a faster executor failed its self-check, or no GPU opened.
    pub notice: Option<Warning>,
    /// What the user asked for, which limits what it may fall back to.
    request: DeviceRequest,
}

impl Hardware {
    pub(crate) fn cpu(executor: ExecutorKind) -> Self {
        let name = lungaug_core::counted(rayon::current_num_threads(), "threads");
        let request = DeviceRequest::default();
        Self { device: candle_core::Device::Cpu, name, executor, precision: Precision::F32, notice: None, request }
    }

    /// The GPU with this ordinal and its fastest executor, or the reason that it cannot be opened.
    #[cfg(feature = "cuda")]
    fn gpu(ordinal: usize) -> Result<Self, String> {
        match lungaug_cuda::open(ordinal) {
            Ok(lungaug_cuda::OpenGpu { device, name, has_bf16 }) => {
                let precision = if has_bf16 { Precision::Bf16 } else { Precision::F32 };
                Ok(Self { device, name, precision, ..Self::cpu(ExecutorKind::Tuned) })
            }
            Err(error) => Err(format!("{error}; check the driver and the GPU's number")),
        }
    }

    #[cfg(not(feature = "cuda"))]
    fn gpu(_ordinal: usize) -> Result<Self, String> {
        Err("this build has no CUDA support; build with the `cuda` feature".into())
    }

    /// Every combination of executor and precision that the request allows, fastest first. None is checked.
    pub fn candidates(request: DeviceRequest) -> Result<Vec<Self>> {
        let cpu = Self::cpu(ExecutorKind::Tuned);
        let fastest = match request.device {
            Device::Cpu => cpu,
            Device::Auto => Self::gpu(0).unwrap_or_else(|cause| {
                let text = format!("no GPU can be opened, so this runs on the CPU: {cause}");
                Self { notice: cfg!(feature = "cuda").then(|| Warning::new("no_gpu", text)), ..cpu }
            }),
            Device::Cuda(ordinal) => Self::gpu(ordinal.unwrap_or(0)).map_err(|cause| {
                let text = format!("CUDA is not available: {cause}, or run on the CPU");
                Error::setting(Message::with_remedy(text, Remedy::UseCpu))
            })?,
        };
        let candidates = Self { request, ..fastest }.with_fallbacks();
        if candidates.is_empty() {
            return Err(Error::setting(
                "only the tuned executor on an Ampere or later GPU supports bf16; set the precision to f32",
            ));
        }
        Ok(candidates)
    }

    /// This executor and the slower ones on its device, as far as the request allows them.
    fn with_fallbacks(&self) -> Vec<Self> {
        let mut candidates = vec![self.clone(), Self { precision: Precision::F32, ..self.clone() }, self.plain()];
        candidates.dedup_by_key(|candidate| (candidate.executor, candidate.precision));
        candidates.retain(|candidate| self.request.allows(candidate));
        candidates
    }

    /// The plain executor on the same device.
    pub(crate) fn plain(&self) -> Self {
        Self { executor: ExecutorKind::Plain, precision: Precision::F32, ..self.clone() }
    }

    /// Opens a device. On a GPU it takes the fastest executor that passes a self-check, and fails if none does.
    pub fn open(request: impl Into<DeviceRequest>) -> Result<Self> {
        first_passing(Self::candidates(request.into())?, |candidate| {
            if candidate.device.is_cpu() { Ok(()) } else { candidate.verify(&Scope::SmallNetworks) }
        })
    }

    /// This hardware, or a slower executor if a training step of this shape on the GPU differs from the plain one's.
    pub(crate) fn checked_for_training(&self, architecture: &Architecture, images: Extent) -> Result<Self> {
        let scope =
            Scope::TrainingStep { architecture: architecture.clone(), batch: images.batch, patch: images.shape() };
        first_passing(self.with_fallbacks(), |candidate| {
            let needs_check = !candidate.device.is_cpu() && candidate.executor == ExecutorKind::Tuned;
            if needs_check { candidate.verify(&scope) } else { Ok(()) }
        })
    }

    /// Opens one worker for each of `count` concurrent runs, spread over the visible GPUs unless the request names one.
    /// By default there is one worker per GPU, or one per eight CPU threads.
    pub fn spread(request: DeviceRequest, count: Option<usize>) -> Result<Vec<Self>> {
        let first = Self::open(request)?;
        if first.device.is_cpu() {
            let count = count.unwrap_or(rayon::current_num_threads() / THREADS_PER_RUN);
            return Ok(vec![first; count.max(1)]);
        }
        let uses_one_gpu = request.device == first.device() || count == Some(1);
        let devices = if uses_one_gpu { vec![first.device()] } else { Self::gpus() };
        let mut workers = vec![first];
        // Each is opened anew to get a stream of its own, even where they share a GPU.
        for &device in devices.iter().cycle().take(count.unwrap_or(devices.len())).skip(1) {
            workers.push(Self::open(DeviceRequest { device, ..request })?);
        }
        Ok(workers)
    }

    /// The GPUs that can be opened.
    pub fn gpus() -> Vec<Device> {
        (0..).take_while(|&ordinal| Self::gpu(ordinal).is_ok()).map(|ordinal| Device::Cuda(Some(ordinal))).collect()
    }

    /// The device that was opened.
    pub fn device(&self) -> Device {
        match self.device.location() {
            candle_core::DeviceLocation::Cuda { gpu_id } => Device::Cuda(Some(gpu_id)),
            _ => Device::Cpu,
        }
    }

    /// The executor and its precision, such as `tuned bf16`.
    pub fn executor_label(&self) -> String {
        format!("{} {}", self.executor.word(), self.precision.word())
    }

    /// The kind of device, the executor and the precision, such as `NVIDIA H100, tuned bf16` or `cpu, tuned f32`.
    pub fn description(&self) -> String {
        // The number of threads changes no result.
        let device = if self.device.is_cpu() { "cpu" } else { &self.name };
        format!("{device}, {}", self.executor_label())
    }

    /// A new executor for `graph`. On the CPU it refuses batches that cannot fit in memory.
    pub(crate) fn executor(&self, graph: &Graph) -> Result<Box<dyn Executor>> {
        let executor: Box<dyn Executor> = match self.executor {
            #[cfg(feature = "cuda")]
            ExecutorKind::Tuned if self.device.is_cuda() => {
                Box::new(lungaug_cuda::CudaExecutor::new(graph, &self.device, self.precision)?)
            }
            ExecutorKind::Tuned => Box::new(CpuExecutor::new(graph.clone())),
            ExecutorKind::Plain => Box::new(PlainExecutor::new(graph.clone())),
        };
        if !self.device.is_cpu() {
            return Ok(executor);
        }
        Ok(Box::new(MemoryGuard::new(executor, self.executor, graph.clone(), MemoryBudget::of_machine())))
    }

    /// Fails if a batch of `images` cannot fit in memory, so that it need not be made to find that out.
    pub(crate) fn check_memory(&self, graph: &Graph, images: Extent, workload: Workload) -> Result<()> {
        if self.device.is_cpu() { memory::check_fits(self.executor, graph, images, workload) } else { Ok(()) }
    }
}

/// Whether an error's text says that the GPU's memory is full. candle keeps no more of the driver's error than its text.
fn is_out_of_memory(message: &str) -> bool {
    message.contains("CUDA_ERROR_OUT_OF_MEMORY")
}

/// The first candidate that passes `check`, with a notice if earlier ones failed.
fn first_passing(candidates: Vec<Hardware>, check: impl Fn(&Hardware) -> Result<(), String>) -> Result<Hardware> {
    let mut failures = Vec::new();
    for mut candidate in candidates {
        let executor = candidate.executor_label();
        if let Err(cause) = check(&candidate) {
            // The slower executors need more memory still.
            if is_out_of_memory(&cause) {
                return Err(Error::data(cause));
            }
            failures.push(format!("the executor {executor} failed its check on {} ({cause})", candidate.device()));
            continue;
        }
        if !failures.is_empty() {
            let message = format!("{}; using the slower {executor} instead", failures.join("; "));
            candidate.notice = Some(Warning::new("slower_executor", message).with_remedy(Remedy::RunDoctor));
        }
        return Ok(candidate);
    }
    let text = format!("{}; check each operation to find the cause, or run on the CPU", failures.join("; "));
    Err(Error::data(Message::with_remedy(text, Remedy::RunDoctor)))
}

#[cfg(test)]
mod tests {
    use lungaug_core::HasRemedy;

    use super::*;

    fn open_with_failing(failing: &[ExecutorKind]) -> Result<Hardware> {
        let check = |candidate: &Hardware| {
            if failing.contains(&candidate.executor) { Err("it is wrong".into()) } else { Ok(()) }
        };
        first_passing(Hardware::candidates(Device::Cpu.into())?, check)
    }

    #[test]
    fn a_failed_check_falls_back_to_the_next_executor_and_then_to_an_error() {
        let fastest = open_with_failing(&[]).unwrap();
        assert_eq!((fastest.executor, fastest.notice), (ExecutorKind::Tuned, None));

        let fallback = open_with_failing(&[ExecutorKind::Tuned]).unwrap();
        assert_eq!(fallback.executor, ExecutorKind::Plain);
        let notice = fallback.notice.unwrap().message;
        assert!(notice.contains("tuned f32 failed its check on cpu (it is wrong); using the slower plain"));

        let full = |_: &Hardware| Err("the GPU is out of memory (CUDA_ERROR_OUT_OF_MEMORY)".into());
        let error = first_passing(Hardware::candidates(Device::Cpu.into()).unwrap(), full).unwrap_err();
        assert!(error.to_string().starts_with("the GPU is out of memory"));

        let error = open_with_failing(&[ExecutorKind::Tuned, ExecutorKind::Plain]).unwrap_err();
        assert!(error.to_string().contains("plain f32 failed"));
        assert_eq!(error.remedy(), Some(Remedy::RunDoctor));
    }

    #[test]
    fn a_missing_gpu_suggests_the_cpu() {
        let error = Hardware::open(Device::Cuda(Some(99))).unwrap_err();
        assert_eq!(error.remedy(), Some(Remedy::UseCpu));
    }
}
