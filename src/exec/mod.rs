//! Threads, ordering between them, progress and vector instructions.

mod ordered_mutex;
mod progress;
mod scratch;
mod workers;

use std::sync::{Mutex, MutexGuard, PoisonError};

pub(crate) use ordered_mutex::OrderedMutex;
pub(crate) use progress::{Executor, NO_PROGRESS};
pub use progress::{OnProgress, Progress, Seconds, Stage};
pub(crate) use scratch::Scratch;
pub(crate) use workers::{map_parallel, resolve_thread_count, run_tasks};

/// Locks a mutex whose contents stay valid even if a holder panicked.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Evaluates `$body` compiled for the widest vector instructions that this processor has.
macro_rules! vectorized {
    ($body:expr) => { fearless_simd::dispatch!(fearless_simd::Level::new(), _simd => $body) };
}
pub(crate) use vectorized;
