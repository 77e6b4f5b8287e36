//! Cancels a job on a signal, so that it removes its temporary files.

use std::ffi::c_int;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use signal_hook::consts::signal::*;
use signal_hook::flag;

#[cfg(unix)]
const CANCELLING_SIGNALS: [c_int; 3] = [SIGINT, SIGTERM, SIGHUP];
#[cfg(not(unix))]
const CANCELLING_SIGNALS: [c_int; 2] = [SIGINT, SIGTERM];

/// Whether the parent process ignores the signal, as `nohup` does.
#[cfg(unix)]
fn is_ignored(signal: c_int) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and a null action only queries the current one.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

#[cfg(not(unix))]
fn is_ignored(_: c_int) -> bool {
    false
}

/// The number of the signal that was caught, or 0.
pub struct SignalFlag(Arc<AtomicUsize>);

impl SignalFlag {
    pub fn register() -> Self {
        let caught_signal = Arc::new(AtomicUsize::new(0));
        // If a handler cannot be installed, the signal keeps its default action.
        for signal in CANCELLING_SIGNALS
            .into_iter()
            .filter(|signal| !is_ignored(*signal))
        {
            if signal == SIGINT {
                // A second Ctrl-C ends a process that is blocked and cannot cancel.
                let was_interrupted = Arc::new(AtomicBool::new(false));
                let _ = flag::register_conditional_default(signal, Arc::clone(&was_interrupted));
                let _ = flag::register(signal, was_interrupted);
            }
            let _ = flag::register_usize(signal, Arc::clone(&caught_signal), signal as usize);
        }
        // With this signal caught, exceeding a file size limit is a write error, as a full disk is.
        #[cfg(unix)]
        let _ = flag::register(SIGXFSZ, Arc::default());
        Self(caught_signal)
    }

    pub fn to_control_flow(&self) -> ControlFlow<()> {
        if self.0.load(Relaxed) == 0 {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }

    /// Terminates by the signal that was caught, so that a shell's loop stops too.
    pub fn reraise_signal(&self) {
        if let signal @ 1.. = self.0.load(Relaxed) {
            let _ = signal_hook::low_level::emulate_default_handler(signal as c_int);
        }
    }
}
