//! A mutex that tasks acquire in the order of their indices.

use std::ops::Range;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::lock;
use crate::{Error, Problem};

/// Waking a thread can take as long as a tenth of a strip, so the next one in line polls this long.
const POLL_TIMEOUT: Duration = Duration::from_millis(2);

pub(crate) struct OrderedMutex<T> {
    state: Mutex<T>,
    queue: Mutex<Queue>,
    queue_changed: Condvar,
    /// A copy of `Queue::next_index` to poll.
    next_index: AtomicUsize,
}

struct Queue {
    next_index: usize,
    first_failed_index: usize,
}

/// A task's position in the order. Dropping it unused fails the later tasks, which would deadlock.
pub(crate) struct Ticket<'a, T> {
    mutex: &'a OrderedMutex<T>,
    indices: Range<usize>,
    has_succeeded: bool,
}

/// An earlier task failed. Its error is the one that is reported.
pub(crate) struct PredecessorFailed;

impl From<PredecessorFailed> for Error {
    fn from(_: PredecessorFailed) -> Self {
        Self::Cancelled
    }
}

impl From<PredecessorFailed> for Problem {
    fn from(_: PredecessorFailed) -> Self {
        Self::damaged("an earlier block cannot be decoded")
    }
}

impl<T> OrderedMutex<T> {
    pub fn new(state: T) -> Self {
        let queue = Mutex::new(Queue {
            next_index: 0,
            first_failed_index: usize::MAX,
        });
        Self {
            state: Mutex::new(state),
            queue,
            queue_changed: Condvar::new(),
            next_index: AtomicUsize::new(0),
        }
    }

    /// The `indices` of all tickets must partition the integers from 0 up.
    pub fn ticket(&self, indices: Range<usize>) -> Ticket<'_, T> {
        Ticket {
            mutex: self,
            indices,
            has_succeeded: false,
        }
    }

    pub fn into_inner(self) -> T {
        self.state
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Ticket<'_, T> {
    /// Sleeps until the next index is at least `index` or an earlier task has failed, and returns
    /// it.
    fn wait_until(&self, index: usize) -> usize {
        let must_wait = |queue: &mut Queue| {
            queue.next_index < index && queue.first_failed_index > self.indices.start
        };
        let queue = self
            .mutex
            .queue_changed
            .wait_while(lock(&self.mutex.queue), must_wait);
        queue.unwrap_or_else(PoisonError::into_inner).next_index
    }

    /// Waits for every earlier ticket, and then runs `critical_section`.
    pub fn run<R, E: From<PredecessorFailed>>(
        mut self,
        critical_section: impl FnOnce(&mut T) -> Result<R, E>,
    ) -> Result<R, E> {
        let index = self.indices.start;
        self.wait_until(index.saturating_sub(self.indices.len()));
        let start = Instant::now();
        while self.mutex.next_index.load(Relaxed) < index && start.elapsed() < POLL_TIMEOUT {
            std::thread::yield_now();
        }
        if self.wait_until(index) != index {
            return Err(PredecessorFailed.into());
        }
        let result = critical_section(&mut lock(&self.mutex.state));
        self.has_succeeded = result.is_ok();
        result
    }
}

impl<T> Drop for Ticket<'_, T> {
    fn drop(&mut self) {
        let mut queue = lock(&self.mutex.queue);
        if self.has_succeeded {
            queue.next_index = self.indices.end;
            self.mutex.next_index.store(self.indices.end, Relaxed);
        } else {
            queue.first_failed_index = queue.first_failed_index.min(self.indices.start);
        }
        drop(queue);
        self.mutex.queue_changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Result;
    use crate::exec::run_tasks;

    fn run_in_order(failing_task: Option<usize>) -> (Result<Vec<()>>, Vec<usize>) {
        let mutex = OrderedMutex::new(Vec::new());
        let run_task = |(): &mut (), task| {
            let ticket = mutex.ticket(task..task + 1);
            if Some(task) == failing_task {
                return Err(Error::NoHeights);
            }
            ticket.run(|order| {
                order.push(task);
                Ok(())
            })
        };
        let result = run_tasks(200, 5, || Ok(()), run_task);
        (result, mutex.into_inner())
    }

    #[test]
    fn tickets_run_in_index_order() {
        assert_eq!(run_in_order(None).1, Vec::from_iter(0..200));
    }

    #[test]
    fn failed_task_releases_later_tasks_and_is_reported() {
        let (result, order) = run_in_order(Some(37));
        std::assert_matches!(result, Err(Error::NoHeights));
        assert_eq!(order, Vec::from_iter(0..37));
    }
}
