//! Gives the CPU kernels direct access to the memory of candle tensors.
//!
//! The closures run on a thread of rayon's pool. From outside it, each of a step's many parallel loops would wait for
//! a thread to wake up.

use std::cell::Cell;
use std::ops::Range;

use candle_core::{CpuStorage, InplaceOp2, Layout, Result, Storage, Tensor, bail};

/// Calls `work` with the values of `target`, to change, and those of `source`.
pub fn write(target: &Tensor, source: &Tensor, work: impl FnOnce(&mut [f32], &[f32]) + Send) -> Result<()> {
    target.inplace_op2(source, &ClosureOp(Cell::new(Some(work))))
}

/// Calls `work` with a tensor's values.
pub fn read<R: Send>(tensor: &Tensor, work: impl FnOnce(&[f32]) -> R + Send) -> Result<R> {
    let (storage, layout) = tensor.storage_and_layout();
    let Storage::Cpu(storage) = &*storage else { bail!("the CPU kernels need a tensor on the CPU") };
    let values = &storage.as_slice::<f32>()?[contiguous_range(layout)?];
    Ok(rayon::scope(|_| work(values)))
}

/// A closure as a custom op. candle passes ops by shared reference, hence the `Cell`.
struct ClosureOp<F>(Cell<Option<F>>);

impl<F: FnOnce(&mut [f32], &[f32]) + Send> InplaceOp2 for ClosureOp<F> {
    fn name(&self) -> &'static str {
        "lungaug-kernels"
    }

    fn cpu_fwd(
        &self,
        target: &mut CpuStorage,
        target_layout: &Layout,
        source: &CpuStorage,
        source_layout: &Layout,
    ) -> Result<()> {
        let CpuStorage::F32(target) = target else { bail!("the CPU kernels need float32 tensors") };
        let Some(work) = self.0.take() else { bail!("an in-place operation was run twice") };
        let target = &mut target[contiguous_range(target_layout)?];
        let source = &source.as_slice::<f32>()?[contiguous_range(source_layout)?];
        rayon::scope(|_| work(target, source));
        Ok(())
    }
}

fn contiguous_range(layout: &Layout) -> Result<Range<usize>> {
    let Some((start, end)) = layout.contiguous_offsets() else { bail!("the CPU kernels need contiguous tensors") };
    Ok(start..end)
}
