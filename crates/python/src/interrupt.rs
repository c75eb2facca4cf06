//! Ctrl-C during a long call.
//!
//! Python's signal handler only sets a flag, which the calling thread must poll. Work on a [`Pool`] leaves that thread
//! free to do so. Work on the calling thread itself polls between its items, through a [`SignalPoller`].

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::value_error;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// The threads of interrupted calls, which run on to their next checkpoint.
static ABANDONED_THREADS: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

/// Tells the work on a [`Pool`] that its call was interrupted.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    /// Ends the work here if its call was interrupted. A progress listener cannot return an error, so this unwinds,
    /// without the message of a panic.
    pub fn checkpoint(&self) {
        if self.is_requested() {
            resume_unwind(Box::new("the call was interrupted"));
        }
    }

    fn request(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    fn is_requested(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// The threads of one call. Rayon's global pool is never used, since a forked child would find it without threads.
///
/// Dropping it joins the threads, unless the call was interrupted.
pub struct Pool<'py> {
    py: Python<'py>,
    /// `None` only while it is dropped.
    pool: Option<ThreadPool>,
    threads: Vec<JoinHandle<()>>,
    cancellation: Cancellation,
}

impl<'py> Pool<'py> {
    /// A pool of this many threads, or by default of one for each core.
    pub fn new(py: Python<'py>, thread_count: Option<usize>) -> PyResult<Self> {
        let mut threads = Vec::new();
        let pool = ThreadPoolBuilder::new()
            .num_threads(thread_count.unwrap_or_default())
            .spawn_handler(|worker| {
                threads.push(thread::Builder::new().spawn(|| worker.run())?);
                Ok(())
            })
            .build()
            .map_err(value_error)?;
        Ok(Self { py, pool: Some(pool), threads, cancellation: Cancellation::default() })
    }

    /// Runs `work` without the GIL. If a signal handler raises, so does this at once: the work is then abandoned, runs
    /// on to its next [checkpoint](Cancellation::checkpoint) or its end, and its result is dropped.
    pub fn run<R: Send + 'static>(
        &self,
        work: impl FnOnce(&Cancellation) -> PyResult<R> + Send + 'static,
    ) -> PyResult<R> {
        self.run_polling(work, || Ok(()))
    }

    /// Like [`run`](Self::run), and calls `poll` with the GIL while it waits. An error of `poll` abandons the work too.
    pub fn run_polling<R: Send + 'static>(
        &self,
        work: impl FnOnce(&Cancellation) -> PyResult<R> + Send + 'static,
        mut poll: impl FnMut() -> PyResult<()>,
    ) -> PyResult<R> {
        let (sender, mut receiver) = channel();
        let cancellation = self.cancellation.clone();
        self.rayon_pool().spawn(move || {
            let outcome = catch_unwind(AssertUnwindSafe(|| work(&cancellation)));
            // An interrupted call has no receiver.
            let _ = sender.send(outcome);
        });
        loop {
            // A receiver is not `Sync`, so only a unique borrow may enter `detach`.
            let receiver = &mut receiver;
            match self.py.detach(move || receiver.recv_timeout(POLL_INTERVAL)) {
                Ok(outcome) => return outcome.unwrap_or_else(|panic| resume_unwind(panic)),
                Err(RecvTimeoutError::Timeout) => {
                    self.py.check_signals().and_then(|()| poll()).inspect_err(|_| self.cancellation.request())?
                }
                Err(RecvTimeoutError::Disconnected) => unreachable!("the work always sends its outcome"),
            }
        }
    }

    /// Runs `work` without the GIL and to its end, unless the call has been interrupted already.
    pub fn run_to_end<R: Send>(&self, work: impl FnOnce() -> PyResult<R> + Send) -> PyResult<R> {
        self.py.check_signals()?;
        let pool = self.rayon_pool();
        self.py.detach(|| pool.install(work))
    }

    fn rayon_pool(&self) -> &ThreadPool {
        self.pool.as_ref().expect("the pool exists until it is dropped")
    }
}

impl Drop for Pool<'_> {
    fn drop(&mut self) {
        // The threads end once the pool is gone and its work is done.
        self.pool = None;
        let threads = std::mem::take(&mut self.threads);
        if self.cancellation.is_requested() {
            let mut abandoned = ABANDONED_THREADS.lock().unwrap_or_else(PoisonError::into_inner);
            abandoned.retain(|thread| !thread.is_finished());
            abandoned.extend(threads);
        } else {
            join_all(self.py, threads);
        }
    }
}

/// Waits for the work of interrupted calls. It runs before each fork, so that no child inherits a lock that is held.
#[pyfunction]
pub fn join_abandoned_threads(py: Python) {
    let threads = std::mem::take(&mut *ABANDONED_THREADS.lock().unwrap_or_else(PoisonError::into_inner));
    if !threads.is_empty() {
        join_all(py, threads);
    }
}

fn join_all(py: Python, threads: Vec<JoinHandle<()>>) {
    py.detach(|| {
        for thread in threads {
            // The work's panics were caught in `Pool::run`.
            let _ = thread.join();
        }
    });
}

/// Polls for signals from a thread that has released the GIL, so seldom that a short call never takes the GIL back.
pub struct SignalPoller {
    last_poll: Instant,
}

impl SignalPoller {
    pub fn new() -> Self {
        Self { last_poll: Instant::now() }
    }

    /// Fails with what a signal handler raises.
    pub fn poll(&mut self) -> PyResult<()> {
        if self.last_poll.elapsed() >= POLL_INTERVAL {
            Python::attach(|py| py.check_signals())?;
            self.last_poll = Instant::now();
        }
        Ok(())
    }
}
