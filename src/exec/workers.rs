//! Scoped threads that claim numbered tasks in ascending order.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::thread;

use crate::{Error, Result};

/// `requested`, or one thread for each core if it is 0.
pub(crate) fn resolve_thread_count(requested: usize) -> usize {
    match requested {
        0 => thread::available_parallelism().map_or(1, usize::from),
        _ => requested,
    }
}

/// Runs `run_task` on `0..task_count` and returns each worker's state.
///
/// The error is that of the lowest task that failed, so it does not depend on timing.
pub(crate) fn run_tasks<S: Send>(
    task_count: usize,
    thread_count: usize,
    create_state: impl Fn() -> Result<S> + Sync,
    run_task: impl Fn(&mut S, usize) -> Result<()> + Sync,
) -> Result<Vec<S>> {
    let next_task = AtomicUsize::new(0);
    let has_failed = AtomicBool::new(false);
    let fail = |task: usize, error: Error| {
        has_failed.store(true, Relaxed);
        (task, error)
    };
    let run_worker = || {
        let mut state = create_state().map_err(|error| fail(0, error))?;
        while !has_failed.load(Relaxed) {
            let task = next_task.fetch_add(1, Relaxed);
            if task >= task_count {
                break;
            }
            run_task(&mut state, task).map_err(|error| fail(task, error))?;
        }
        Ok(state)
    };
    let results: Vec<Result<S, (usize, Error)>> = thread::scope(|scope| {
        // If the system refuses a thread, the others run its tasks.
        let spawn = |_| {
            thread::Builder::new()
                .name("hypso".into())
                .spawn_scoped(scope, run_worker)
        };
        let handles: Vec<_> = (1..thread_count.min(task_count)).flat_map(spawn).collect();
        let mut results = vec![run_worker()];
        for handle in handles {
            results.push(
                handle
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            );
        }
        results
    });

    let mut states = Vec::new();
    let mut errors = Vec::new();
    for result in results {
        match result {
            Ok(state) => states.push(state),
            Err(error) => errors.push(error),
        }
    }
    match errors.into_iter().min_by_key(|(task, _)| *task) {
        Some((_, error)) => Err(error),
        None => Ok(states),
    }
}

/// Applies `function` to each item, and returns the results in the items' order.
pub(crate) fn map_parallel<T: Sync, R: Send>(
    items: &[T],
    thread_count: usize,
    function: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let run_task = |results: &mut Vec<(usize, R)>, index: usize| {
        results.push((index, function(&items[index])));
        Ok(())
    };
    let workers = run_tasks(items.len(), thread_count, || Ok(Vec::new()), run_task);
    let mut results: Vec<_> = workers
        .expect("no task fails")
        .into_iter()
        .flatten()
        .collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}
