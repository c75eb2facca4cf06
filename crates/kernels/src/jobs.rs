//! Parallel sums whose order does not depend on the threads, and scratch memory that is reused between steps.

use std::cell::{Cell, RefCell};

use lungaug_core::simd::{LANES, Line};
use rayon::prelude::*;

/// The lines in one job of a pass that is limited by memory bandwidth: 128 KiB.
pub const JOB_LINES: usize = 2048;

/// Runs each job with `len` zeroed lines to sum into, and adds those up in job order.
pub fn parallel_sum<J: Send>(
    jobs: impl IndexedParallelIterator<Item = J>,
    len: usize,
    work: impl Fn(J, &mut [Line]) + Sync + Send,
) -> Vec<[f64; LANES]> {
    thread_local! {
        // Taken and not borrowed: while this thread waits, it may pick up another network's job.
        static PARTIAL_SUMS: Cell<Vec<Line>> = Cell::default();
    }
    let mut buffer = PARTIAL_SUMS.take();
    let partial_sums = grow_to(&mut buffer, jobs.len() * len);
    jobs.zip(partial_sums.par_chunks_mut(len)).for_each(|(job, sums)| {
        sums.fill(Line::default());
        work(job, sums);
    });
    let totals = sum_in_order(partial_sums, len);
    PARTIAL_SUMS.set(buffer);
    totals
}

/// Adds up partial sums of `len` lines each, in order and in f64.
pub fn sum_in_order(partial_sums: &[Line], len: usize) -> Vec<[f64; LANES]> {
    let mut totals = vec![[0.0; LANES]; len];
    for sums in partial_sums.chunks(len) {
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
    SCRATCH.with_borrow_mut(|scratch| work(grow_to(scratch, len)))
}

/// The first `len` lines of `buffer`. If it is too short, it is replaced by a zeroed one.
pub fn grow_to(buffer: &mut Vec<Line>, len: usize) -> &mut [Line] {
    if buffer.len() < len {
        *buffer = lungaug_core::memory::with_capacity(len);
        buffer.resize(len, Line::default());
    }
    &mut buffer[..len]
}
