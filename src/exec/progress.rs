//! Passes over a map that report their progress, can be cancelled, and are timed.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use serde::Serialize;

use super::{lock, run_tasks};
use crate::string_enum::string_enum;
use crate::{Error, Result};

string_enum! {
    /// A part of a job. One stage may make several passes.
    #[non_exhaustive]
    Stage, "a stage" {
        /// Decoding the input, and on the CPU the first count.
        Read = "read",
        /// Cropping, filling and resizing.
Prepare = "prepare",
/// Counting heights.
        Count = "count",
        /// Ordering equal heights by the terrain around them.
        Ties = "ties",
        /// Remapping, encoding and writing.
        Write = "write",
    }
}

/// The progress of the current pass.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// The stage that the pass belongs to.
    pub stage: Stage,
    /// Strips finished. It restarts from 0 with each pass.
    pub done: usize,
    /// Strips in the pass.
    pub total: usize,
}

/// Called from any worker thread after each strip. `Break` cancels the job and changes no file.
pub type OnProgress<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

pub(crate) const NO_PROGRESS: OnProgress = &|_| ControlFlow::Continue(());

/// Wall-clock time by stage.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Seconds {
    /// [`Stage::Read`].
    pub read: f64,
    /// [`Stage::Prepare`].
    pub prepare: f64,
    /// [`Stage::Count`].
    pub count: f64,
    /// Fitting the target to the counts.
    pub fit: f64,
    /// [`Stage::Ties`].
    pub ties: f64,
    /// [`Stage::Write`].
    pub write: f64,
    /// The whole job, including the time between stages.
    pub total: f64,
}

/// Thread count, progress callback and timers.
#[derive(Clone, Copy)]
pub(crate) struct Executor<'a> {
    pub thread_count: usize,
    pub on_progress: OnProgress<'a>,
    pub seconds: &'a Mutex<Seconds>,
}

impl Executor<'_> {
    /// Runs `task` and adds its duration, less that of any measurement inside it, to a timer.
    pub fn measure<T>(
        &self,
        select_timer: impl FnOnce(&mut Seconds) -> &mut f64,
        task: impl FnOnce() -> T,
    ) -> T {
        let total_before = lock(self.seconds).total;
        let start = Instant::now();
        let result = task();
        let seconds = &mut *lock(self.seconds);
        let elapsed = start.elapsed().as_secs_f64() - (seconds.total - total_before);
        seconds.total += elapsed;
        *select_timer(seconds) += elapsed;
        result
    }

    pub fn report_progress(&self, stage: Stage, done: usize, total: usize) -> Result<()> {
        match (self.on_progress)(Progress { stage, done, total }) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Error::Cancelled),
        }
    }

    /// As [`run_tasks`], with progress reports and timing.
    pub fn run_pass<S: Send>(
        &self,
        stage: Stage,
        task_count: usize,
        create_state: impl Fn() -> Result<S> + Sync,
        run_task: impl Fn(&mut S, usize) -> Result<()> + Sync,
    ) -> Result<Vec<S>> {
        self.report_progress(stage, 0, task_count)?;
        let done = AtomicUsize::new(0);
        let run_and_report = |state: &mut S, task| {
            run_task(state, task)?;
            self.report_progress(stage, done.fetch_add(1, Relaxed) + 1, task_count)
        };
        self.measure(
            |seconds| match stage {
                Stage::Read => &mut seconds.read,
                Stage::Prepare => &mut seconds.prepare,
                Stage::Count => &mut seconds.count,
                Stage::Ties => &mut seconds.ties,
                Stage::Write => &mut seconds.write,
            },
            || run_tasks(task_count, self.thread_count, create_state, run_and_report),
        )
    }
}
