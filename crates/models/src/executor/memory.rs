//! Refuses a batch that cannot fit in the machine's memory, before the executor allocates anything for it.
//!
//! Linux grants such allocations and kills the process once they are used. The estimates are lower bounds, so a batch
//! that fits is never refused. A GPU needs no estimate, since its allocations fail at once.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use candle_core::Tensor;
use lungaug_kernels::CpuBackend;
use lungaug_network::{Batch, ChannelMoments, Extent, Graph, Inference, Loss, OptimiserStep, Phase, StepOutput};
use sysinfo::{MemoryRefreshKind, ProcessRefreshKind, ProcessesToUpdate, RefreshKind, System};

use super::Executor;
use crate::batch::describe_batch;
use crate::{Error, ExecutorKind, Result};

const FLOAT_BYTES: u64 = size_of::<f32>() as u64;
/// The parameters, their gradient and the optimiser's two moments.
const TRAINING_PARAMETER_COPIES: u64 = 4;
/// candle's autograd keeps the result of the convolution, of five operations in batch norm, and of the ReLU.
const AUTOGRAD_TENSORS_PER_BLOCK: u64 = 7;

/// What a batch is for, which decides the memory that it takes and the settings that shrink it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Workload {
    Training,
    Benchmark,
    Validation,
    Prediction,
}

impl Workload {
    fn phase(self) -> Phase {
        match self {
            Self::Training | Self::Benchmark => Phase::Training,
            Self::Validation | Self::Prediction => Phase::Inference,
        }
    }

    fn activity(self) -> &'static str {
        match self {
            Self::Training | Self::Benchmark => "training on",
            Self::Validation => "validating on",
            Self::Prediction => "predicting",
        }
    }

    fn advice(self) -> &'static str {
        match self {
            Self::Training => "lower the batch size (`batch`), the patch size (`crop`) or the network's `width`",
            Self::Benchmark => "lower the batch size, the image size or the network's width",
            Self::Validation => "lower the resolution (`zoom`) or the network's `width`",
            Self::Prediction => "use a smaller sliding window (`tile`)",
        }
    }
}

/// A lower bound on the bytes that one step of an executor on the CPU takes, with its batch and parameters.
fn bytes_needed(kind: ExecutorKind, graph: &Graph, images: Extent, workload: Workload) -> u64 {
    let phase = workload.phase();
    let activations = match kind {
        ExecutorKind::Tuned => CpuBackend::activation_bytes(graph, images, phase),
        ExecutorKind::Plain => plain_activation_bytes(graph, images, phase),
    };
    let parameter_copies = if phase == Phase::Training { TRAINING_PARAMETER_COPIES } else { 1 };
    let target_planes = if workload == Workload::Prediction { 0 } else { graph.classes() };
    let batch_values = images.pixels() as u64 * (images.channels + target_planes) as u64;
    activations + FLOAT_BYTES * (batch_values + parameter_copies * graph.parameter_count() as u64)
}

/// The plain executor keeps every layer's output until the pass ends.
fn plain_activation_bytes(graph: &Graph, images: Extent, phase: Phase) -> u64 {
    let mut values = images.pixels() as u64 * graph.outputs as u64;
    for node in &graph.nodes {
        let tensors =
            if phase == Phase::Training && node.conv_block().is_some() { AUTOGRAD_TENSORS_PER_BLOCK } else { 1 };
        values += tensors * node.extent(images).pixels() as u64 * node.channels as u64;
    }
    FLOAT_BYTES * values
}

/// The machine's memory, and how much of it the executors of this process have claimed.
#[derive(Debug)]
pub struct MemoryBudget {
    limit: u64,
    claimed: AtomicU64,
}

impl MemoryBudget {
    fn new(limit: u64) -> Arc<Self> {
        Arc::new(Self { limit, claimed: AtomicU64::new(0) })
    }

    /// The budget that all executors of this process share. It is unlimited where the system does not report its
    /// memory.
    pub fn of_machine() -> Arc<Self> {
        static MACHINE: LazyLock<Arc<MemoryBudget>> =
            LazyLock::new(|| MemoryBudget::new(machine_memory().unwrap_or(u64::MAX)));
        MACHINE.clone()
    }
}

/// Physical memory in bytes, or the limit of this process's cgroup (a container or a Slurm job) if that is lower.
fn machine_memory() -> Option<u64> {
    let only_ram = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
    let mut system = System::new_with_specifics(only_ram).ok()?;
    let physical = Some(system.total_memory()).filter(|&bytes| bytes > 0);
    let cgroup = sysinfo::get_current_pid().ok().and_then(|pid| {
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, ProcessRefreshKind::nothing());
        Some(system.process(pid)?.cgroup_limits()?.total_memory)
    });
    physical.into_iter().chain(cgroup).min()
}

/// An executor on the CPU that claims each batch's memory from a budget before it runs.
pub struct MemoryGuard {
    executor: Box<dyn Executor>,
    kind: ExecutorKind,
    graph: Graph,
    budget: Arc<MemoryBudget>,
    /// This executor's part of what the budget has claimed.
    claimed: u64,
    /// The last batch that was estimated, with its bytes. Training repeats one shape.
    last_estimate: Option<((Extent, Workload), u64)>,
}

impl MemoryGuard {
    pub fn new(executor: Box<dyn Executor>, kind: ExecutorKind, graph: Graph, budget: Arc<MemoryBudget>) -> Self {
        Self { executor, kind, graph, budget, claimed: 0, last_estimate: None }
    }

    fn estimate(&mut self, images: Extent, workload: Workload) -> u64 {
        if let Some((batch, bytes)) = self.last_estimate
            && batch == (images, workload)
        {
            return bytes;
        }
        let bytes = bytes_needed(self.kind, &self.graph, images, workload);
        self.last_estimate = Some(((images, workload), bytes));
        bytes
    }

    fn claim(&mut self, images: Extent, workload: Workload) -> Result<()> {
        let needed = self.estimate(images, workload);
        let growth = needed.saturating_sub(self.claimed);
        let MemoryBudget { limit, claimed } = &*self.budget;
        let grow = |total: u64| total.checked_add(growth).filter(|grown| grown <= limit);
        if let Err(total) = claimed.fetch_update(Ordering::Relaxed, Ordering::Relaxed, grow) {
            return Err(refusal(images, workload, needed, *limit, total - self.claimed));
        }
        self.claimed += growth;
        Ok(())
    }

    fn release(&mut self) {
        self.budget.claimed.fetch_sub(std::mem::take(&mut self.claimed), Ordering::Relaxed);
    }

    fn guarded<T>(
        &mut self,
        images: Extent,
        workload: Workload,
        step: impl FnOnce(&mut dyn Executor) -> Result<T>,
    ) -> Result<T> {
        self.claim(images, workload)?;
        let result = step(self.executor.as_mut());
        // The tuned executor keeps its buffers for the next step, and the plain one frees them.
        if self.kind == ExecutorKind::Plain {
            self.release();
        }
        result
    }
}

impl Drop for MemoryGuard {
    fn drop(&mut self) {
        self.release();
    }
}

impl Executor for MemoryGuard {
    fn forward_backward(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<StepOutput<Tensor>> {
        self.guarded(batch.extent, Workload::Training, |executor| executor.forward_backward(parameters, batch, loss))
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        running: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        let workload = if loss.is_some() { Workload::Validation } else { Workload::Prediction };
        self.guarded(batch.extent, workload, |executor| executor.infer(parameters, running, batch, loss))
    }

    fn optimiser_step(&self, step: OptimiserStep, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        self.executor.optimiser_step(step, state, gradient)
    }
}

/// Fails if a batch could not fit even with the machine to itself. For callers that have yet to allocate the batch.
pub fn check_fits(kind: ExecutorKind, graph: &Graph, images: Extent, workload: Workload) -> Result<()> {
    let needed = bytes_needed(kind, graph, images, workload);
    let limit = MemoryBudget::of_machine().limit;
    if needed > limit { Err(refusal(images, workload, needed, limit, 0)) } else { Ok(()) }
}

fn refusal(images: Extent, workload: Workload, needed: u64, limit: u64, claimed_by_others: u64) -> Error {
    let gigabytes = |bytes: u64| format!("{:.1} GB", bytes as f64 / 1e9);
    let cause = format!(
        "{} a batch of {} needs at least {} of memory, and this process can use {}",
        workload.activity(),
        describe_batch(images),
        gigabytes(needed),
        gigabytes(limit),
    );
    let advice = workload.advice();
    if needed > limit {
        return Error::setting(format!("{cause}; {advice}"));
    }
    let others = gigabytes(claimed_by_others);
    Error::setting(format!("{cause}, of which other networks hold {others}; run fewer at a time, or {advice}"))
}

#[cfg(test)]
mod tests {
    use candle_core::Device;
    use lungaug_core::Seed;
    use lungaug_network::{Architecture, NetworkKind, Weights};
    // A benchmark's recipe names an augmentation.
    use lungaug_transforms as _;

    use super::*;
    use crate::executor::{CpuExecutor, PlainExecutor};
    use crate::{BenchSettings, Hardware, step_seconds};

    const IMAGES: Extent = Extent::images(2, 16, 24);
    const LOSS: Loss = Loss { cross_entropy: 1.0, dice: 1.0 };

    fn unet(width: usize, depth: usize) -> Graph {
        Architecture::new(NetworkKind::Unet, width, depth, 1).graph().unwrap()
    }

    fn guard(kind: ExecutorKind, budget: &Arc<MemoryBudget>) -> MemoryGuard {
        let executor: Box<dyn Executor> = match kind {
            ExecutorKind::Tuned => Box::new(CpuExecutor::new(unet(4, 1))),
            ExecutorKind::Plain => Box::new(PlainExecutor::new(unet(4, 1))),
        };
        MemoryGuard::new(executor, kind, unet(4, 1), budget.clone())
    }

    fn run(guard: &mut MemoryGuard, workload: Workload) -> Result<()> {
        let weights = Weights::initial(&guard.graph, Seed::new(0));
        let parameters = Tensor::new(weights.parameters.as_slice(), &Device::Cpu)?;
        let batch =
            Batch { extent: IMAGES, images: vec![1.0; IMAGES.pixels()], targets: vec![0.5; 2 * IMAGES.pixels()] };
        match workload {
            Workload::Training | Workload::Benchmark => guard.forward_backward(&parameters, &batch, LOSS).map(drop),
            Workload::Validation => guard.infer(&parameters, &weights.moments, &batch, Some(LOSS)).map(drop),
            Workload::Prediction => guard.infer(&parameters, &weights.moments, &batch, None).map(drop),
        }
    }

    #[test]
    fn a_batch_runs_in_its_estimate_and_is_refused_in_a_byte_less() {
        let settings =
            [(Workload::Training, "`crop`"), (Workload::Validation, "`zoom`"), (Workload::Prediction, "`tile`")];
        for kind in [ExecutorKind::Tuned, ExecutorKind::Plain] {
            for (workload, setting) in settings {
                let needed = bytes_needed(kind, &unet(4, 1), IMAGES, workload);
                let mut fitting = guard(kind, &MemoryBudget::new(needed));
                run(&mut fitting, workload).unwrap();
                run(&mut fitting, workload).unwrap();
                let refusal = run(&mut guard(kind, &MemoryBudget::new(needed - 1)), workload).unwrap_err().to_string();
                assert!(refusal.contains("2 images of 16x24 needs at least") && refusal.contains(setting), "{refusal}");
            }
        }
    }

    #[test]
    fn the_tuned_estimate_counts_each_buffer_once() {
        // Two activations and one gradient, each padded from 4 channels to 16, then the logits, image and two targets.
        let floats_per_pixel = 3 * 16 + 1 + 1 + 2;
        let graph = unet(4, 0);
        let expected = 4 * (floats_per_pixel * IMAGES.pixels() + 4 * graph.parameter_count());
        assert_eq!(bytes_needed(ExecutorKind::Tuned, &graph, IMAGES, Workload::Training), expected as u64);
    }

    #[test]
    fn concurrent_trainings_share_the_budget() {
        let needed = bytes_needed(ExecutorKind::Tuned, &unet(4, 1), IMAGES, Workload::Training);
        let budget = MemoryBudget::new(needed * 3 / 2);
        let mut first = guard(ExecutorKind::Tuned, &budget);
        let mut second = guard(ExecutorKind::Tuned, &budget);
        run(&mut first, Workload::Training).unwrap();
        let refusal = run(&mut second, Workload::Training).unwrap_err().to_string();
        assert!(refusal.contains("run fewer at a time"), "{refusal}");
        drop(first);
        run(&mut second, Workload::Training).unwrap();
    }

    #[test]
    fn a_benchmark_of_terabytes_is_refused_on_this_machine() {
        let settings = BenchSettings { model: NetworkKind::Unet, width: 256, batch: 4096, size: 512 };
        let refusal = step_seconds(settings, &Hardware::cpu(ExecutorKind::Tuned)).unwrap_err().to_string();
        assert!(refusal.contains("4096 images of 512x512 needs at least"), "{refusal}");
    }
}
