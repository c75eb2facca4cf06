//! The walk on our CPU kernels, as one custom op. candle's autograd would allocate and keep every intermediate.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use candle_core::{CpuStorage, CustomOp1, Layout, Result, Shape, Storage, Tensor, bail};
use lungaug_kernels::{Backend, ChannelMoments, Cpu, Loss};

use super::walk::Walk;
use super::{Executor, Inference};
use crate::batch::Batch;
use crate::network::Graph;

#[derive(Clone)]
pub struct Tuned(Arc<Mutex<Walk<Cpu>>>);

impl Tuned {
    pub fn new(graph: Graph) -> Self {
        Self(Arc::new(Mutex::new(Walk::new(graph, Cpu::default()))))
    }

    fn walk(&self) -> MutexGuard<'_, Walk<Cpu>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs on a thread of the pool. From outside it, each of a step's many parallel loops would wait for a wake-up.
    fn on_pool<R: Send>(&self, work: impl FnOnce(&mut Walk<Cpu>) -> R + Send) -> R {
        let walk = &mut *self.walk();
        rayon::scope(|_| work(walk))
    }
}

impl Executor for Tuned {
    fn training_loss(
        &mut self,
        parameters: &Tensor,
        batch: Arc<Batch>,
        loss: Loss,
    ) -> Result<(Tensor, Vec<ChannelMoments>)> {
        let value = parameters.apply_op1(TrainingLoss { tuned: self.clone(), batch, loss })?;
        Ok((value, self.walk().moments.clone()))
    }

    fn infer(
        &mut self,
        parameters: &Tensor,
        moments: &[ChannelMoments],
        batch: &Batch,
        loss: Option<Loss>,
    ) -> Result<Inference> {
        with_values(parameters, |parameters| {
            self.on_pool(|walk| {
                walk.forward(parameters, Some(moments), batch);
                Inference {
                    logits: walk.backend.logits(),
                    loss: loss.map(|loss| walk.backend.loss(loss, &batch.targets)),
                }
            })
        })
    }
}

/// Its gradient must be taken before the next forward pass, which reuses the buffers.
struct TrainingLoss {
    tuned: Tuned,
    batch: Arc<Batch>,
    loss: Loss,
}

impl CustomOp1 for TrainingLoss {
    fn name(&self) -> &'static str {
        "tuned-network"
    }

    fn cpu_fwd(&self, storage: &CpuStorage, layout: &Layout) -> Result<(CpuStorage, Shape)> {
        let parameters = values(storage, layout)?;
        let value = self.tuned.on_pool(|walk| {
            walk.forward(parameters, None, &self.batch);
            walk.backend.loss(self.loss, &self.batch.targets)
        });
        Ok((CpuStorage::F32(vec![value]), ().into()))
    }

    fn bwd(&self, parameters: &Tensor, _: &Tensor, slope: &Tensor) -> Result<Option<Tensor>> {
        let mut gradient =
            with_values(parameters, |parameters| self.tuned.on_pool(|walk| walk.backward(parameters, &self.batch)))?;
        let slope: f32 = slope.to_scalar()?;
        gradient.iter_mut().for_each(|value| *value *= slope);
        Tensor::from_vec(gradient, parameters.shape(), parameters.device()).map(Some)
    }
}

fn values<'a>(storage: &'a CpuStorage, layout: &Layout) -> Result<&'a [f32]> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("the parameters must be contiguous") };
    Ok(&storage.as_slice::<f32>()?[start..end])
}

fn with_values<R>(tensor: &Tensor, work: impl FnOnce(&[f32]) -> R) -> Result<R> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("the tuned executor runs on the CPU only") };
    Ok(work(values(storage, layout)?))
}
