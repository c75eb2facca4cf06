//! Opens a device, and settles what runs on it.

use crate::executor::{self, Executor};
use crate::network::Graph;
use crate::{Device, Error, ExecutorKind, Precision, Result};

/// Networks of the usual sizes gain little from more threads than this, so a study runs several side by side.
const THREADS_A_RUN: usize = 8;

/// Where and how networks are to run. What is left open is the fastest that works.
#[derive(Clone, Copy, Debug, Default)]
pub struct DeviceRequest {
    /// The device.
    pub device: Device,
    /// The executor.
    pub executor: Option<ExecutorKind>,
    /// The precision.
    pub precision: Option<Precision>,
}

impl From<Device> for DeviceRequest {
    fn from(device: Device) -> Self {
        Self { device, ..Self::default() }
    }
}

/// A device that answers, and the executor to use on it.
#[derive(Clone, Debug)]
pub struct Hardware {
    pub(crate) device: candle_core::Device,
    /// What the device calls itself.
    pub name: String,
    /// The executor.
    pub executor: ExecutorKind,
    /// What it computes in.
    pub precision: Precision,
    /// Why a slower executor is used than the device could have.
    pub notice: Option<String>,
}

#[cfg(feature = "cuda")]
fn open_gpu(number: usize) -> Result<(candle_core::Device, String), String> {
    executor::gpu::open(number).map_err(|error| format!("{error}; check the driver and the GPU's number"))
}

#[cfg(not(feature = "cuda"))]
fn open_gpu(_: usize) -> Result<(candle_core::Device, String), String> {
    Err("this build lacks it; build with --features cuda".into())
}

impl Hardware {
    pub(crate) fn cpu(executor: ExecutorKind) -> Self {
        let name = lungaug_core::counted(rayon::current_num_threads(), "threads");
        Self { device: candle_core::Device::Cpu, name, executor, precision: Precision::F32, notice: None }
    }

    /// Each way to run on a device that suits the wish, the fastest first. None is checked.
    pub fn candidates(DeviceRequest { device, executor, precision }: DeviceRequest) -> Result<Vec<Self>> {
        let no_cuda = |cause: String| Error::setting(format!("CUDA is not available: {cause}, or use --device cpu"));
        let gpu = match device {
            Device::Cpu => None,
            Device::Auto => open_gpu(0).ok(),
            Device::Cuda(number) => Some(open_gpu(number.unwrap_or(0)).map_err(no_cuda)?),
        };
        let [tuned, plain] = [ExecutorKind::Tuned, ExecutorKind::Plain].map(Self::cpu);
        let mut ways = vec![tuned.clone(), plain];
        if let Some((device, name)) = gpu {
            ways.insert(0, Self { precision: Precision::Bf16, ..tuned });
            ways.iter_mut().for_each(|way| (way.device, way.name) = (device.clone(), name.clone()));
        }
        ways.retain(|way| {
            executor.is_none_or(|kind| kind == way.executor) && precision.is_none_or(|kind| kind == way.precision)
        });
        if ways.is_empty() {
            return Err(Error::setting("only the tuned executor on a GPU works in bf16; drop --precision"));
        }
        Ok(ways)
    }

    /// Opens a device. On a GPU it takes the fastest executor that gets small networks right, and fails if none does.
    pub fn open(request: impl Into<DeviceRequest>) -> Result<Self> {
        first_sound(Self::candidates(request.into())?, |way| if way.device.is_cpu() { None } else { way.quick_check() })
    }

    /// One for each of `count` runs side by side, spread over the visible GPUs unless one is named. By default there
    /// is one for each GPU, or for each few of the CPU's threads.
    pub fn spread(request: DeviceRequest, count: Option<usize>) -> Result<Vec<Self>> {
        let first = Self::open(request)?;
        let devices = match (first.device(), request.device) {
            (Device::Cpu, _) => {
                return Ok(vec![first; count.unwrap_or(rayon::current_num_threads() / THREADS_A_RUN).max(1)]);
            }
            (own, wished) if wished == own || count == Some(1) => vec![own],
            _ => Self::gpus(),
        };
        // Each gets a stream of its own, even where they share a GPU.
        let others = devices.iter().cycle().take(count.unwrap_or(devices.len())).skip(1);
        [Ok(first)].into_iter().chain(others.map(|&device| Self::open(DeviceRequest { device, ..request }))).collect()
    }

    /// The GPUs that answer.
    pub fn gpus() -> Vec<Device> {
        (0..).take_while(|&number| open_gpu(number).is_ok()).map(|number| Device::Cuda(Some(number))).collect()
    }

    /// The device that was opened.
    pub fn device(&self) -> Device {
        match self.device.location() {
            candle_core::DeviceLocation::Cuda { gpu_id } => Device::Cuda(Some(gpu_id)),
            _ => Device::Cpu,
        }
    }

    /// The executor and its precision, in words.
    pub fn way(&self) -> String {
        format!("{} {}", self.executor.word(), self.precision.word())
    }

    pub(crate) fn executor(&self, graph: &Graph) -> Result<Box<dyn Executor>> {
        #[cfg(feature = "cuda")]
        if self.device.is_cuda() && self.executor == ExecutorKind::Tuned {
            return Ok(Box::new(executor::gpu::Tuned::new(graph, &self.device, self.precision)?));
        }
        Ok(executor::new(self.executor, graph))
    }
}

fn first_sound(ways: Vec<Hardware>, fault: impl Fn(&Hardware) -> Option<String>) -> Result<Hardware> {
    let mut faults = Vec::new();
    for way in ways {
        let Some(fault) = fault(&way) else {
            let notice = format!("{}; using the slower {} instead: see `lungaug doctor`", faults.join("; "), way.way());
            return Ok(Hardware { notice: (!faults.is_empty()).then_some(notice), ..way });
        };
        faults.push(format!("the executor {} failed its check on {} ({fault})", way.way(), way.device()));
    }
    Err(Error::data(format!("{}; see `lungaug doctor`, or use --device cpu", faults.join("; "))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_check_gives_way_to_the_next_executor_and_then_to_an_error() {
        let open = |failing: &[ExecutorKind]| {
            let fault = |way: &Hardware| failing.contains(&way.executor).then(|| "it is wrong".to_owned());
            first_sound(Hardware::candidates(Device::Cpu.into()).unwrap(), fault)
        };
        let (sound, second) = (open(&[]).unwrap(), open(&[ExecutorKind::Tuned]).unwrap());
        assert_eq!((sound.executor, sound.notice, second.executor), (ExecutorKind::Tuned, None, ExecutorKind::Plain));
        assert!(
            second.notice.unwrap().contains("tuned f32 failed its check on cpu (it is wrong); using the slower plain")
        );
        assert!(
            open(&[ExecutorKind::Tuned, ExecutorKind::Plain]).unwrap_err().to_string().contains("plain f32 failed")
        );
    }
}
