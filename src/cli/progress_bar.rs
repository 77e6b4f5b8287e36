//! The progress bar.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use hypso::{Progress, Stage};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::args::DisplayArgs;

/// A shorter job shows no bar, which would only flicker.
const PROGRESS_BAR_DELAY: Duration = Duration::from_millis(300);

/// Clears its bar when it is dropped.
pub struct ProgressReporter {
    bar: Option<ProgressBar>,
    start: Instant,
}

impl ProgressReporter {
    pub fn new(display: DisplayArgs) -> Self {
        let style = ProgressStyle::with_template("{msg:14} {wide_bar} {percent:>3}%  {eta} left")
            .expect("the template is valid");
        let is_shown = !display.json && !display.quiet && std::io::stderr().is_terminal();
        Self {
            bar: is_shown.then(|| ProgressBar::hidden().with_style(style)),
            start: Instant::now(),
        }
    }

    pub fn update_progress(
        &self,
        Progress {
            stage, done, total, ..
        }: Progress,
    ) {
        let Some(bar) = &self.bar else { return };
        if done == 0 {
            bar.reset();
            bar.set_length(total as u64);
            bar.set_message(match stage {
                Stage::Read => "Reading",
                Stage::Prepare => "Preparing",
                Stage::Count => "Counting",
                Stage::Ties => "Ordering ties",
                _ => "Writing",
            });
        }
        if bar.is_hidden() && self.start.elapsed() > PROGRESS_BAR_DELAY {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        bar.set_position(done as u64);
    }
}

impl Drop for ProgressReporter {
    fn drop(&mut self) {
        if let Some(bar) = &self.bar {
            bar.finish_and_clear();
        }
    }
}
