//! Training and inference steps on candle's tensors: uploads, the passes or their CUDA graphs, and downloads.

use std::sync::Arc;

use candle_core::cuda_backend::cudarc::driver::DevicePtr;
use candle_core::{DType, Device, Error, Result, Storage, Tensor, bail};
use lungaug_network::{
    Batch, ChannelMoments, Extent, Graph, GraphRunner, Inference, Loss, OptimiserStep, Phase, Precision, StepOutput,
};

use crate::capture::CapturedGraph;
use crate::kernels::{Address, Kernels};
use crate::memory::{download, upload};
use crate::state::CudaBackend;

/// A capture fails if another thread synchronises the whole GPU meanwhile. After this many, steps run uncaptured.
const MAX_FAILED_CAPTURES: usize = 3;

/// Runs one network on one GPU, in buffers that are reused from step to step.
///
/// Parameters are one flat float32 tensor on the executor's device. When a training step repeats, its convolutions are
/// timed. When it repeats again, it is captured, and from then on replayed as a CUDA graph.
pub struct CudaExecutor {
    captured: Option<(Step, CapturedGraph)>,
    failed_captures: usize,
    last_step: Option<Step>,
    /// The shape of the last batch that the convolutions were timed on.
    tuned_for: Option<Extent>,
    next_batch: Option<Arc<Batch>>,
    runner: GraphRunner<CudaBackend>,
    gradient: Tensor,
    /// The kernels on candle's own stream.
    kernels: Kernels,
}

/// Everything that determines the launches of a training step.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    extent: Extent,
    loss: Loss,
    parameters: Address,
    /// The targets follow them.
    images: Address,
    gradient: Address,
    reallocations: usize,
}

impl Step {
    fn launch(mut self, runner: &mut GraphRunner<CudaBackend>) -> Result<()> {
        let pixels = self.extent.pixels();
        runner.backend.begin_forward(Phase::Training)?;
        runner.forward(&self.parameters, None, &self.images, self.extent)?;
        runner.backend.loss(self.loss, self.images.plus_floats(pixels), pixels)?;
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
            failed_captures: 0,
            last_step: None,
            tuned_for: None,
            next_batch: None,
            runner: GraphRunner::new(graph.clone(), backend),
            gradient,
            kernels,
        })
    }

    /// Names the batch that follows that of the next training step. It is uploaded while that step runs.
    pub fn prefetch(&mut self, batch: Arc<Batch>) {
        self.next_batch = Some(batch);
    }

    /// The forward and backward pass, with batch norm on the batch's own statistics.
    pub fn forward_backward(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<StepOutput<Tensor>> {
        let parameters = self.address(parameters, 1)?;
        let gradient = self.address(&self.gradient, 1)?;
        let images = self.upload(batch, true)?;
        let reallocations = self.runner.backend.memory.reallocations;
        let step = Step { extent: batch.extent, loss, parameters, images, gradient, reallocations };
        self.launch(step)?;

        let backend = &mut self.runner.backend;
        if let Some(next) = self.next_batch.take() {
            backend.uploader.stage(&mut backend.memory, next)?;
        }
        self.last_step = Some(Step { reallocations: backend.memory.reallocations, ..step });
        // The loss follows the moments, so one download fetches both.
        let values = download(&backend.main.kernels.stream, backend.moments, 2 * backend.moment_count + 1)?;
        let (moments, loss) = values.as_chunks();
        let moments = moments.iter().map(|&[mean, variance]| ChannelMoments { mean, variance }).collect();
        Ok(StepOutput { loss: loss[0], gradient: self.gradient.clone(), moments })
    }

    fn launch(&mut self, step: Step) -> Result<()> {
        // Timing every new shape would stall a training on whole slices of many sizes. And nothing may be allocated
        // during a capture, so the same step must just have run.
        let is_repeated = self.last_step == Some(step);
        if is_repeated && self.tuned_for != Some(step.extent) {
            self.tuned_for = Some(step.extent);
            self.runner.backend.is_tuning = true;
            let launched = step.launch(&mut self.runner);
            self.runner.backend.is_tuning = false;
            return launched;
        }
        self.captured.take_if(|(captured, _)| *captured != step);
        if is_repeated && self.captured.is_none() && self.failed_captures < MAX_FAILED_CAPTURES {
            let stream = self.runner.backend.main.kernels.stream.clone();
            match CapturedGraph::capture(&stream, || step.launch(&mut self.runner)) {
                Ok(graph) => self.captured = Some((step, graph)),
                Err(_) => self.failed_captures += 1,
            }
        }
        match &mut self.captured {
            Some((_, graph)) => graph.replay(),
            None => step.launch(&mut self.runner),
        }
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
        let images = self.upload(batch, loss.is_some())?;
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
        self.runner.backend.loss(loss, images.plus_floats(pixels), pixels)?;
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

    /// Uploads a batch, and makes the main stream wait for it and for candle's stream, which may still be updating the
    /// parameters.
    fn upload(&mut self, batch: &Batch, needs_targets: bool) -> Result<Address> {
        let backend = &mut self.runner.backend;
        let pixels = batch.extent.pixels();
        if batch.images.len() != pixels || needs_targets && batch.targets.len() != backend.outputs.max(2) * pixels {
            bail!("a batch's images or targets do not match its shape, {:?}", batch.extent);
        }
        let images = backend.uploader.deliver(&mut backend.memory, batch)?;
        for other in [&backend.uploader.stream, &self.kernels.stream] {
            backend.main.kernels.stream.join(other).map_err(Error::wrap)?;
        }
        Ok(images)
    }
}
