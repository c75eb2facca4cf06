//! How work is shared among threads.

use std::cell::{Cell, RefCell};

use lungaug_core::simd::{LANES, Line};
use rayon::prelude::*;

/// The lines in one job of a pass that is bound by memory: 128 KiB.
pub const JOB_LINES: usize = 2048;

/// Runs each job with `len` zeroed lines to sum into, and adds those up in job order.
pub fn summed<J: Send>(
    jobs: impl IndexedParallelIterator<Item = J>,
    len: usize,
    work: impl Fn(J, &mut [Line]) + Sync + Send,
) -> Vec<[f64; LANES]> {
    thread_local! {
        // Taken and not borrowed: while this thread waits, it may pick up another network's job.
        static PARTS: Cell<Vec<Line>> = Cell::default();
    }
    let mut buffer = PARTS.take();
    let parts = grown(&mut buffer, jobs.len() * len);
    jobs.zip(parts.par_chunks_mut(len)).for_each(|(job, sums)| {
        sums.fill(Line::default());
        work(job, sums);
    });
    let totals = totals(parts, len);
    PARTS.set(buffer);
    totals
}

/// Adds up parts of `len` lines each, in order.
pub fn totals(parts: &[Line], len: usize) -> Vec<[f64; LANES]> {
    let mut totals = vec![[0.0; LANES]; len];
    for sums in parts.chunks(len) {
        for (total, sum) in totals.as_flattened_mut().iter_mut().zip(bytemuck::cast_slice::<_, f32>(sums)) {
            *total += f64::from(*sum);
        }
    }
    totals
}

/// Lends this thread's scratch memory, with unspecified contents. `work` must start no parallel job.
pub fn with_scratch<R>(len: usize, work: impl FnOnce(&mut [Line]) -> R) -> R {
    thread_local! {
        static SCRATCH: RefCell<Vec<Line>> = RefCell::default();
    }
    SCRATCH.with_borrow_mut(|scratch| work(grown(scratch, len)))
}

/// The first `len` lines of a buffer that only ever grows, and whose contents last until it does.
pub fn grown(buffer: &mut Vec<Line>, len: usize) -> &mut [Line] {
    if buffer.len() < len {
        *buffer = lungaug_core::memory::with_capacity(len);
        buffer.resize(len, Line::default());
    }
    &mut buffer[..len]
}
