//! Our CPU kernels as custom ops of candle, on the tensors' own memory.

use std::cell::Cell;

use candle_core::{CpuStorage, InplaceOp2, Layout, Result, Storage, Tensor, bail};

/// Lets `work` change the values of `target` from those of `source`. It runs on a thread of rayon's pool: from outside
/// it, each of a step's many parallel loops would wait for a wake-up.
pub fn change(target: &Tensor, source: &Tensor, work: impl FnOnce(&mut [f32], &[f32]) + Send) -> Result<()> {
    target.inplace_op2(source, &Change(Cell::new(Some(work))))
}

/// Lets `work` read a tensor's values, on a thread of the pool.
pub fn read<R: Send>(tensor: &Tensor, work: impl FnOnce(&[f32]) -> R + Send) -> Result<R> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("the tuned executor runs on the CPU only") };
    let values = &storage.as_slice::<f32>()?[span(layout)?];
    Ok(rayon::scope(|_| work(values)))
}

struct Change<F>(Cell<Option<F>>);

impl<F: FnOnce(&mut [f32], &[f32]) + Send> InplaceOp2 for Change<F> {
    fn name(&self) -> &'static str {
        "lungaug-kernels"
    }

    fn cpu_fwd(&self, target: &mut CpuStorage, to: &Layout, source: &CpuStorage, from: &Layout) -> Result<()> {
        let (CpuStorage::F32(target), Some(work)) = (target, self.0.take()) else {
            bail!("the kernels run once, on f32")
        };
        let (target, source) = (&mut target[span(to)?], &source.as_slice::<f32>()?[span(from)?]);
        rayon::scope(|_| work(target, source));
        Ok(())
    }
}

fn span(layout: &Layout) -> Result<std::ops::Range<usize>> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("the kernels need contiguous tensors") };
    Ok(start..end)
}
