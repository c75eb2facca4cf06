//! Spreads the items of a batch over threads, and stacks their results.

use std::sync::{Mutex, PoisonError};

use pyo3::PyResult;

use crate::arrays::Joined;
use crate::interrupt::SignalPoller;

/// Runs `work` on each job and its index, on the calling thread and `threads - 1` others that end with the call.
///
/// Gives the results in order. After Ctrl-C, no further job is started.
pub fn in_parallel<J: Send, R: Send>(
    jobs: Vec<J>,
    threads: usize,
    work: impl Fn(usize, J) -> R + Sync,
) -> PyResult<Vec<R>> {
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let other_threads = threads.min(jobs.len()).saturating_sub(1);
    let queue = Mutex::new(jobs.into_iter().zip(&mut results).enumerate());
    let next_job = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let run_next_job = || {
        let Some((index, (job, result))) = next_job() else { return false };
        *result = Some(work(index, job));
        true
    };
    std::thread::scope(|scope| {
        for _ in 0..other_threads {
            scope.spawn(|| while run_next_job() {});
        }
        let mut signals = SignalPoller::new();
        while run_next_job() {
            if let Err(interrupt) = signals.poll() {
                // Emptying the queue stops the other threads after their current job.
                while next_job().is_some() {}
                return Err(interrupt);
            }
        }
        Ok(())
    })?;
    drop(queue);
    Ok(results.into_iter().flatten().collect())
}

/// Divides a stacked output array into a slot for each of `count` items. Without an array, every slot is `None`.
pub fn slots<T>(stacked: Option<&mut [T]>, count: usize) -> impl Iterator<Item = Option<&mut [T]>> {
    let slots = stacked.into_iter().flat_map(move |values| {
        let slot_len = values.len() / count.max(1);
        values.chunks_mut(slot_len.max(1))
    });
    slots.map(Some).chain(std::iter::repeat_with(|| None)).take(count)
}

/// Moves a result into its slot, leaving `None`, if it has kept the input's `shape`. Any other result stays.
pub fn move_into_slot<T: Copy>(result: &mut Option<Joined<T>>, slot: Option<&mut [T]>, shape: [usize; 3]) {
    let Some(slot) = slot else { return };
    if let Some(joined) = result.take_if(|joined| joined.shape[1..] == shape && joined.values.len() == slot.len()) {
        slot.copy_from_slice(&joined.values);
    }
}
