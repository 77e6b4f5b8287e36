//! Calls into the engine without the GIL, and turns its errors into Python's.

use std::ops::ControlFlow;
use std::sync::{Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use hypso::{Error, OnProgress, Problem};
use pyo3::exceptions::{PyMemoryError, PyOSError, PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Taking the GIL can wait for another thread, so it is not done for each strip.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

fn format_keyword(name: &str, value: Option<&str>) -> String {
    match value {
        Some(value) if value.parse::<f64>().is_ok() => format!("{name}={value}"),
        Some(value) => format!("{name}={value:?}"),
        None => name.into(),
    }
}

pub fn to_exception(error: Error) -> PyErr {
    let message = error.render(format_keyword);
    match error {
        Error::File {
            problem: Problem::Read(cause) | Problem::Write(cause),
            ..
        } => {
            // The kind selects the subclass, such as `FileNotFoundError`.
            std::io::Error::new(cause.kind(), message).into()
        }
        Error::File { .. } | Error::Batch(_) => PyOSError::new_err(message),
        Error::Gpu(_) => PyRuntimeError::new_err(message),
        Error::OutOfMemory(_) => PyMemoryError::new_err(message),
        _ => PyValueError::new_err(message),
    }
}

/// Runs `task` without the GIL. Its callback cancels it if a signal's handler raises.
pub fn run_detached<T: Send>(
    py: Python,
    task: impl FnOnce(OnProgress) -> hypso::Result<T> + Send,
) -> PyResult<T> {
    let caller = thread::current().id();
    let last_check = Mutex::new(Instant::now());
    let raised = OnceLock::new();
    let result = py.detach(|| {
        task(&|_| {
            // Python handles signals only on its main thread.
            if thread::current().id() == caller
                && let Ok(mut last_check) = last_check.lock()
                && last_check.elapsed() > SIGNAL_INTERVAL
            {
                if let Err(error) = Python::attach(|py| py.check_signals()) {
                    raised.get_or_init(|| error);
                }
                *last_check = Instant::now();
            }
            raised
                .get()
                .map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
        })
    });
    raised
        .into_inner()
        .map_or_else(|| result.map_err(to_exception), Err)
}

pub fn to_json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("hypso's types are plain data")
}

pub fn parse_json<T: DeserializeOwned>(json: &str) -> PyResult<T> {
    // Without the position, since the user never saw this text.
    serde_json::from_str(json)
        .and_then(serde_json::from_value)
        .map_err(|error| PyValueError::new_err(error.to_string()))
}
