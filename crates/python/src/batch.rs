use std::sync::{Mutex, PoisonError};

use crate::arrays::Joined;

/// Runs `work` on each job, on `threads` threads that end with the call. Gives the results in order.
pub fn in_parallel<J: Send, R: Send>(jobs: Vec<J>, threads: usize, work: impl Fn(usize, J) -> R + Sync) -> Vec<R> {
    let mut results: Vec<Option<R>> = jobs.iter().map(|_| None).collect();
    let helpers = threads.min(jobs.len()).saturating_sub(1);
    let queue = Mutex::new(jobs.into_iter().zip(&mut results).enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain = || std::iter::from_fn(next).for_each(|(index, (job, result))| *result = Some(work(index, job)));
    std::thread::scope(|scope| {
        (0..helpers).for_each(|_| drop(scope.spawn(drain)));
        drain();
    });
    results.into_iter().flatten().collect()
}

/// Each item's part of a stacked array, or nothing where there is no such array.
pub fn slots<T>(stacked: Option<&mut [T]>, count: usize) -> impl Iterator<Item = Option<&mut [T]>> {
    let parts = stacked.into_iter().flat_map(move |values| values.chunks_mut((values.len() / count.max(1)).max(1)));
    parts.map(Some).chain(std::iter::repeat_with(|| None)).take(count)
}

/// Moves a result into its slot if it has kept the input's `shape`.
pub fn settle<T: Copy>(result: &mut Option<Joined<T>>, slot: Option<&mut [T]>, shape: [usize; 3]) {
    let Some(slot) = slot else { return };
    if let Some(joined) = result.take_if(|joined| joined.shape[1..] == shape && joined.values.len() == slot.len()) {
        slot.copy_from_slice(&joined.values);
    }
}
