//! Training and inference steps on candle's tensors: uploads, the passes or their CUDA graphs, and downloads.

use candle_core::cuda_backend::cudarc::driver::DevicePtr;
use candle_core::{DType, Device, Error, Result, Storage, Tensor, bail};
use lungaug_network::{
    Batch, ChannelMoments, Extent, Graph, GraphRunner, Inference, Loss, OptimiserStep, Phase, Precision, StepOutput,
};

use crate::capture::CapturedGraph;
use crate::kernels::{Address, Kernels};
use crate::memory::{BufferId, download, upload};
use crate::state::CudaBackend;

/// Runs one network on one GPU, in buffers that are reused from step to step.
///
/// Parameters are one flat float32 tensor on the executor's device. A training step that repeats is captured and
/// then replayed as CUDA graphs.
pub struct CudaExecutor {
    captured: Option<CapturedStep>,
    last_step: Option<Step>,
    runner: GraphRunner<CudaBackend>,
    gradient: Tensor,
    /// The kernels on candle's own stream.
    kernels: Kernels,
}

/// The two passes are separate graphs, so that the targets can be uploaded during the first.
struct CapturedStep {
    step: Step,
    forward: CapturedGraph,
    backward: CapturedGraph,
}

/// Everything that determines the launches of a training step.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    extent: Extent,
    loss: Loss,
    parameters: Address,
    images: Address,
    gradient: Address,
    reallocations: usize,
}

impl Step {
    fn forward(self, runner: &mut GraphRunner<CudaBackend>) -> Result<()> {
        runner.backend.begin_forward(Phase::Training)?;
        runner.forward(&self.parameters, None, &self.images, self.extent)?;
        runner.backend.main.wait_for(&runner.backend.side)
    }

    fn backward(mut self, runner: &mut GraphRunner<CudaBackend>) -> Result<()> {
        runner.backend.side.wait_for(&runner.backend.main)?;
        runner.backend.loss(self.loss, self.extent.pixels())?;
        runner.backward(&self.parameters, &self.images, self.extent, &mut self.gradient)?;
        runner.backend.main.wait_for(&runner.backend.side)
    }
}

impl CudaExecutor {
    /// `device` must come from [`open`](crate::open).
    pub fn new(graph: &Graph, device: &Device, precision: Precision) -> Result<Self> {
        let stream = device.as_cuda_device()?.cuda_stream();
        let backend = CudaBackend::new(graph, stream.context(), precision)?;
        let kernels = backend.main.kernels.on(stream);
        let gradient = Tensor::zeros(graph.parameter_count(), DType::F32, device)?;
        Ok(Self {
            captured: None,
            last_step: None,
            runner: GraphRunner::new(graph.clone(), backend),
            gradient,
            kernels,
        })
    }

    /// The forward and backward pass, with batch norm on the batch's own statistics.
    pub fn forward_backward(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<StepOutput<Tensor>> {
        let parameters = self.address(parameters, 1)?;
        let gradient = self.address(&self.gradient, 1)?;
        let images = self.upload_images(batch)?;
        let reallocations = self.runner.backend.memory.reallocations;
        let step = Step { extent: batch.extent, loss, parameters, images, gradient, reallocations };
        // Nothing may be allocated during a capture, so the same step must just have run.
        if self.last_step == Some(step) && self.graphs_of(step).is_none() {
            self.capture(step)?;
        }
        match self.graphs_of(step) {
            Some(graphs) => graphs.forward.replay()?,
            None => step.forward(&mut self.runner)?,
        }
        self.upload_targets(batch)?;
        match self.graphs_of(step) {
            Some(graphs) => graphs.backward.replay()?,
            None => step.backward(&mut self.runner)?,
        }

        let backend = &self.runner.backend;
        self.last_step = Some(Step { reallocations: backend.memory.reallocations, ..step });
        // The loss follows the moments, so one download fetches both.
        let values = download(&backend.main.kernels.stream, backend.moments, 2 * backend.moment_count + 1)?;
        let (moments, loss) = values.as_chunks();
        let moments = moments.iter().map(|&[mean, variance]| ChannelMoments { mean, variance }).collect();
        Ok(StepOutput { loss: loss[0], gradient: self.gradient.clone(), moments })
    }

    /// The forward pass, with batch norm on the `running` statistics. It also gives the loss if one is named.
    pub fn infer(
        &mut self,
        parameters: &Tensor,
        running: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        let parameters = self.address(parameters, 1)?;
        let images = self.upload_images(batch)?;
        let pixels = batch.extent.pixels();
        let backend = &mut self.runner.backend;
        let stream = backend.main.kernels.stream.clone();
        let moments: Vec<f32> =
            running[..backend.moment_count].iter().flat_map(|moments| [moments.mean, moments.variance]).collect();
        upload(&stream, &moments, backend.moments)?;
        backend.begin_forward(Phase::Inference)?;
        self.runner.forward(&parameters, Some(running), &images, batch.extent)?;

        let logits = download(&stream, self.runner.backend.logits(pixels)?, self.runner.backend.outputs * pixels)?;
        let Some(loss) = loss else { return Ok(Inference { logits, loss: None }) };
        self.upload_targets(batch)?;
        self.runner.backend.loss(loss, pixels)?;
        let loss = download(&stream, self.runner.backend.loss_address(), 1)?[0];
        Ok(Inference { logits, loss: Some(loss) })
    }

    /// Updates `state`, whose three rows are the parameters and the optimiser's first and second moments.
    pub fn optimiser_step(&self, step: OptimiserStep, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        let count = gradient.elem_count();
        let gradient = self.address(gradient, 1)?;
        let state = self.address(state, 3)?;
        self.kernels.for_items(count).optimiser_step(step, count as i32, gradient, state)
    }

    /// The address of a tensor, which must have `rows` values for each parameter.
    fn address(&self, tensor: &Tensor, rows: usize) -> Result<Address> {
        let (storage, layout) = tensor.storage_and_layout();
        let fits = layout.is_contiguous()
            && tensor.elem_count() == rows * self.gradient.elem_count()
            && tensor.device().same_device(self.gradient.device());
        match &*storage {
            Storage::Cuda(storage) if fits => {
                let start = storage.as_cuda_slice::<f32>()?.device_ptr(&self.kernels.stream).0;
                Ok(Address(start).plus_floats(layout.start_offset()))
            }
            _ => bail!("a tensor of {:?} does not match the network on the GPU", tensor.dims()),
        }
    }

    /// Also makes the main stream wait for candle's, which may still be updating the parameters.
    fn upload_images(&mut self, batch: &Batch) -> Result<Address> {
        let backend = &mut self.runner.backend;
        let images = backend.memory.floats(BufferId::Images, batch.extent.pixels())?;
        let stream = &backend.main.kernels.stream;
        upload(stream, &batch.images[..batch.extent.pixels()], images)?;
        stream.join(&self.kernels.stream).map_err(Error::wrap)?;
        Ok(images)
    }

    fn upload_targets(&mut self, batch: &Batch) -> Result<()> {
        let backend = &mut self.runner.backend;
        let pixels = batch.extent.pixels();
        let targets = backend.targets(pixels)?;
        upload(&backend.side.kernels.stream, &batch.targets[..backend.outputs.max(2) * pixels], targets)?;
        backend.main.wait_for(&backend.side)
    }

    fn graphs_of(&mut self, step: Step) -> Option<&mut CapturedStep> {
        self.captured.as_mut().filter(|captured| captured.step == step)
    }

    fn capture(&mut self, step: Step) -> Result<()> {
        let stream = self.runner.backend.main.kernels.stream.clone();
        let forward = CapturedGraph::capture(&stream, || step.forward(&mut self.runner))?;
        let backward = CapturedGraph::capture(&stream, || step.backward(&mut self.runner))?;
        self.captured = Some(CapturedStep { step, forward, backward });
        Ok(())
    }
}
