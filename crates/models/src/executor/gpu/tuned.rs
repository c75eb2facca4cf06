//! Steps and inference from candle's tensors: uploads, the walk or its recording, and downloads.

use candle_core::cuda_backend::cudarc::driver::DevicePtr;
use candle_core::{DType, Device, Error, Result, Storage, Tensor, bail};
use lungaug_kernels::{ChannelMoments, Extent, Loss, Update};

use super::kernels::{Address, Kernels};
use super::memory::{Purpose, download, upload};
use super::recording::Recording;
use super::state::Gpu;
use crate::Precision;
use crate::batch::Batch;
use crate::executor::walk::Walk;
use crate::executor::{Executor, Inference, Lesson};
use crate::network::Graph;

pub struct Tuned {
    /// The way forward and the way back are apart, so that the targets are uploaded during the first.
    recorded: Option<(Step, [Recording; 2])>,
    last: Option<Step>,
    walk: Walk<Gpu>,
    gradient: Tensor,
    /// On candle's stream.
    kernels: Kernels,
}

/// All that decides the launches of a step.
#[derive(Clone, Copy, PartialEq)]
struct Step {
    extent: Extent,
    loss: Loss,
    parameters: Address,
    images: Address,
    gradient: Address,
    memory_moves: usize,
}

impl Step {
    fn forward(self, walk: &mut Walk<Gpu>) -> Result<()> {
        walk.backend.begin_forward(true)?;
        walk.forward(&self.parameters, None, &self.images, self.extent)?;
        walk.backend.main.follow(&walk.backend.side)
    }

    fn backward(mut self, walk: &mut Walk<Gpu>) -> Result<()> {
        walk.backend.side.follow(&walk.backend.main)?;
        walk.backend.score(self.loss, self.extent.pixels())?;
        walk.backward(&self.parameters, &self.images, self.extent, &mut self.gradient)?;
        walk.backend.main.follow(&walk.backend.side)
    }
}

impl Tuned {
    pub fn new(graph: &Graph, device: &Device, precision: Precision) -> Result<Self> {
        let stream = device.as_cuda_device()?.cuda_stream();
        let gpu = Gpu::new(graph, stream.context(), precision)?;
        let (kernels, gradient) =
            (gpu.main.kernels.on(stream), Tensor::zeros(graph.parameter_count(), DType::F32, device)?);
        Ok(Self { recorded: None, last: None, walk: Walk::new(graph.clone(), gpu), gradient, kernels })
    }

    /// Where a tensor starts that has `rows` values for each parameter.
    fn address(&self, tensor: &Tensor, rows: usize) -> Result<Address> {
        let (storage, layout) = tensor.storage_and_layout();
        let fits = layout.is_contiguous() && tensor.elem_count() == rows * self.gradient.elem_count();
        let (Storage::Cuda(storage), true) = (&*storage, fits && tensor.device().same_device(self.gradient.device()))
        else {
            bail!("a tensor of {:?} does not fit the network on the GPU", tensor.dims())
        };
        let start = storage.as_cuda_slice::<f32>()?.device_ptr(&self.kernels.stream).0;
        Ok(Address(start).plus_floats(layout.start_offset()))
    }

    /// Waits for candle's work, and uploads the images.
    fn begin(&mut self, batch: &Batch) -> Result<Address> {
        let gpu = &mut self.walk.backend;
        let (images, stream) = (gpu.memory.floats(Purpose::Images, batch.extent.pixels())?, &gpu.main.kernels.stream);
        upload(stream, &batch.images[..batch.extent.pixels()], images)?;
        stream.join(&self.kernels.stream).map_err(Error::wrap).map(|()| images)
    }

    fn upload_targets(&mut self, batch: &Batch) -> Result<()> {
        let (gpu, pixels) = (&mut self.walk.backend, batch.extent.pixels());
        let to = gpu.targets(pixels)?;
        upload(&gpu.side.kernels.stream, &batch.targets[..gpu.outputs.max(2) * pixels], to)?;
        gpu.main.follow(&gpu.side)
    }

    /// Goes forward or back, by the step's recording if there is one.
    fn run(&mut self, step: Step, half: usize) -> Result<()> {
        match &mut self.recorded {
            Some((recorded, halves)) if *recorded == step => halves[half].replay(),
            _ => HALVES[half](step, &mut self.walk),
        }
    }
}

type Half = fn(Step, &mut Walk<Gpu>) -> Result<()>;
const HALVES: [Half; 2] = [Step::forward, Step::backward];

impl Executor for Tuned {
    fn learn(&mut self, parameters: &Tensor, batch: &Batch, loss: Loss) -> Result<Lesson> {
        let (parameters, gradient, images) =
            (self.address(parameters, 1)?, self.address(&self.gradient, 1)?, self.begin(batch)?);
        let memory_moves = self.walk.backend.memory.moves;
        let step = Step { extent: batch.extent, loss, parameters, images, gradient, memory_moves };
        // Nothing may be allocated while recording, so the same step must just have run.
        if self.last == Some(step) && self.recorded.as_ref().is_none_or(|(recorded, _)| *recorded != step) {
            let stream = self.walk.backend.main.kernels.stream.clone();
            let mut record = |half: usize| Recording::of(&stream, || HALVES[half](step, &mut self.walk));
            self.recorded = Some((step, [record(0)?, record(1)?]));
        }
        self.run(step, 0)?;
        self.upload_targets(batch)?;
        self.run(step, 1)?;

        let gpu = &self.walk.backend;
        self.last = Some(Step { memory_moves: gpu.memory.moves, ..step });
        let values = download(&gpu.main.kernels.stream, gpu.moments, 2 * gpu.moment_count + 1)?;
        let (moments, loss) = values.as_chunks();
        let moments = moments.iter().map(|&[mean, variance]| ChannelMoments { mean, variance }).collect();
        Ok(Lesson { loss: loss[0], gradient: self.gradient.clone(), moments })
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        let (parameters, images, pixels) = (self.address(parameters, 1)?, self.begin(batch)?, batch.extent.pixels());
        let gpu = &mut self.walk.backend;
        let stream = gpu.main.kernels.stream.clone();
        let values: Vec<f32> = moments[..gpu.moment_count].iter().flat_map(|own| [own.mean, own.variance]).collect();
        upload(&stream, &values, gpu.moments)?;
        gpu.begin_forward(false)?;
        self.walk.forward(&parameters, Some(moments), &images, batch.extent)?;

        let logits = download(&stream, self.walk.backend.logits(pixels)?, self.walk.backend.outputs * pixels)?;
        let Some(loss) = loss else { return Ok(Inference { logits, loss: None }) };
        self.upload_targets(batch)?;
        self.walk.backend.score(loss, pixels)?;
        Ok(Inference { logits, loss: Some(download(&stream, self.walk.backend.loss_address(), 1)?[0]) })
    }

    fn update(&self, update: Update, state: &mut Tensor, gradient: &Tensor) -> Result<()> {
        let (count, gradient, state) = (gradient.elem_count(), self.address(gradient, 1)?, self.address(state, 3)?);
        self.kernels.each_of(count).update(update, count as i32, gradient, state)
    }
}
