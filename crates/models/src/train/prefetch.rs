//! Prepares the batches of the coming steps on the thread pool, while a step runs.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, channel};

use rayon::{ScopeFifo, Yield};

use super::sampler::Sampler;
use crate::Result;
use crate::batch::Batch;

/// The batches of consecutive steps, in order.
pub struct Prefetcher<'s, 'scope> {
    scope: &'s ScopeFifo<'scope>,
    sampler: &'scope Sampler<'scope>,
    pending: VecDeque<Receiver<Result<Batch>>>,
    /// The first step whose batch has not been begun.
    next_step: usize,
    /// Batches that have been used, whose memory is reused.
    spare: Vec<Batch>,
    ahead: usize,
}

impl<'s, 'scope> Prefetcher<'s, 'scope> {
    /// It prepares up to `ahead` batches at once, from that of `first_step`.
    pub fn new(
        scope: &'s ScopeFifo<'scope>,
        sampler: &'scope Sampler<'scope>,
        first_step: usize,
        ahead: usize,
    ) -> Self {
        Self { scope, sampler, pending: VecDeque::new(), next_step: first_step, spare: Vec::new(), ahead }
    }

    /// Waits for the next batch.
    pub fn next(&mut self) -> Result<Arc<Batch>> {
        self.begin_batches();
        let receiver = self.pending.pop_front().expect("at least one batch is prepared ahead");
        let batch = loop {
            if let Ok(batch) = receiver.try_recv() {
                break batch;
            }
            // This may be the pool's only thread.
            if rayon::yield_now() != Some(Yield::Executed) {
                break receiver.recv().expect("preparing a batch does not panic");
            }
        };
        self.begin_batches();
        batch.map(Arc::new)
    }

    pub fn recycle(&mut self, batch: Arc<Batch>) {
        self.spare.extend(Arc::into_inner(batch));
    }

    fn begin_batches(&mut self) {
        while self.pending.len() < self.ahead {
            let (sender, receiver) = channel();
            let (sampler, step) = (self.sampler, self.next_step);
            let mut batch = self.spare.pop().unwrap_or_default();
            self.scope.spawn_fifo(move |_| {
                // Nobody waits for the batches beyond the last step.
                let _ = sender.send(sampler.fill(step, &mut batch).map(|()| batch));
            });
            self.pending.push_back(receiver);
            self.next_step += 1;
        }
    }
}
