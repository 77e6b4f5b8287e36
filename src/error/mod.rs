//! Errors, grouped by who can act on them.

mod diagnostic;

use std::path::{Path, PathBuf};
use std::{fmt, io};

pub use diagnostic::Diagnostic;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed.
///
/// A message names the parameters that resolve it in backticks, as `` `nodata` `` or
/// `` `nodata=none` ``. The names are those of the fields of a recipe.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A target or option is invalid for any map.
    #[error(transparent)]
    Invalid(Diagnostic),
    /// The target cannot be met with these heights or this output type.
    #[error(transparent)]
    Unfit(Diagnostic),
    /// Every value is no-data, or there are none.
    #[error("there are no heights: every value is no-data")]
    NoHeights,
    /// A file cannot be read or written.
    #[error("{}: {problem}", path.display())]
    File {
        /// The file at fault.
        path: PathBuf,
        /// What is wrong with it.
        #[source]
        problem: Problem,
    },
    /// There is no usable adapter, or the device failed.
    #[error("GPU: {0}")]
    Gpu(#[from] GpuError),
    /// The system refused an allocation that the budget allows.
    #[error("out of memory ({0}); reduce `memory`")]
    OutOfMemory(#[source] io::Error),
    /// A share would miss by more than the tolerance, so nothing was written.
    #[error(transparent)]
    Tolerance(ToleranceError),
    /// Some maps of a batch failed, so nothing was written. Each error is with its input.
    #[error("{}", format_batch(.0, Error::to_string))]
    Batch(Vec<(PathBuf, Error)>),
    /// The progress callback cancelled the job.
    #[error("cancelled; no file was changed")]
    Cancelled,
}

fn format_batch(
    failures: &[(PathBuf, Error)],
    mut format_error: impl FnMut(&Error) -> String,
) -> String {
    let mut message = format!(
        "{} of the maps failed, so nothing was written:",
        failures.len()
    );
    for (input, error) in failures {
        message += &match error {
            Error::File { path, .. } if path == input => format!("\n  {}", format_error(error)),
            _ => format!("\n  {}: {}", input.display(), format_error(error)),
        };
    }
    message
}

impl Error {
    pub(crate) fn invalid(message: impl Into<Diagnostic>) -> Self {
        Self::Invalid(message.into())
    }

    pub(crate) fn unfit(message: impl Into<Diagnostic>) -> Self {
        Self::Unfit(message.into())
    }

    /// The parameters that the message names, in order.
    ///
    /// ```
    /// let options = hypso::Options::new(hypso::Target::linear()).strength(2.0);
    /// let error = hypso::reshape(&mut [1.0, 2.0], options).unwrap_err();
    /// assert_eq!(error.parameters(), ["strength"]);
    /// assert!(error.render(|name, _| format!("--{name}")).starts_with("--strength is 2"));
    /// ```
    pub fn parameters(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        self.render(|name, _| {
            names.push(name);
            String::new()
        });
        names
    }

    /// The message, with each parameter and its optional value spelled by `format_parameter`.
    pub fn render(
        &self,
        mut format_parameter: impl FnMut(&'static str, Option<&str>) -> String,
    ) -> String {
        self.render_with(&mut format_parameter)
    }

    fn render_with(
        &self,
        format_parameter: &mut dyn FnMut(&'static str, Option<&str>) -> String,
    ) -> String {
        match self {
            Self::Batch(failures) => {
                format_batch(failures, |error| error.render_with(format_parameter))
            }
            Self::File { path, problem } => {
                let message = diagnostic::render(&problem.to_string(), format_parameter);
                format!("{}: {message}", path.display())
            }
            _ => diagnostic::render(&self.to_string(), format_parameter),
        }
    }

    /// Attributes an invalid value to the file that holds it.
    pub(crate) fn in_file(self, path: &Path) -> Self {
        match self {
            Self::Invalid(diagnostic) | Self::Unfit(diagnostic) => {
                Problem::Unsuited(diagnostic).at(path)
            }
            other => other,
        }
    }
}

/// What is wrong with a file.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Problem {
    /// The system could not read it.
    #[error("cannot read the file: {0}")]
    Read(#[source] io::Error),
    /// The system could not write it.
    #[error("cannot write the file: {0}")]
    Write(#[source] io::Error),
    /// It violates its format's specification.
    #[error(transparent)]
    Damaged(Diagnostic),
    /// It is of a variant or a size that is not supported.
    #[error(transparent)]
    Unsupported(Diagnostic),
    /// It has two interpretations; the message names the parameter that selects one.
    #[error(transparent)]
    Ambiguous(Diagnostic),
    /// It is valid, but cannot be used in this job.
    #[error(transparent)]
    Unsuited(Diagnostic),
}

impl Problem {
    pub(crate) fn at(self, path: &Path) -> Error {
        Error::File {
            path: path.to_owned(),
            problem: self,
        }
    }

    /// As [`Problem::at`], for a raster that has no path if it is in memory.
    pub(crate) fn at_origin(self, path: Option<&Path>) -> Error {
        match path {
            Some(path) => self.at(path),
            None => Error::unfit(self.to_string()),
        }
    }

    pub(crate) fn damaged(cause: impl fmt::Display) -> Self {
        Self::Damaged(format!("the file is damaged: {cause}").into())
    }

    /// A decoder's error, which is kept as the source.
    pub(crate) fn from_decoder(cause: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::Damaged(Diagnostic::with_source(
            format!("the file is damaged: {cause}"),
            cause,
        ))
    }

    pub(crate) fn truncated() -> Self {
        Self::Damaged("the file is truncated: it is shorter than its header declares".into())
    }

    pub(crate) fn unsupported(message: impl Into<Diagnostic>) -> Self {
        Self::Unsupported(message.into())
    }

    pub(crate) fn ambiguous(message: impl Into<Diagnostic>) -> Self {
        Self::Ambiguous(message.into())
    }

    pub(crate) fn unsuited(message: impl Into<Diagnostic>) -> Self {
        Self::Unsuited(message.into())
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::UnexpectedEof => Self::truncated(),
            io::ErrorKind::InvalidData | io::ErrorKind::InvalidInput => Self::from_decoder(error),
            _ => Self::Read(error),
        }
    }
}

/// Why the GPU back end failed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum GpuError {
    /// The `gpu` cargo feature is off.
    #[error("hypso was built without the gpu feature; use `backend=cpu`")]
    Disabled,
    /// wgpu found no adapter.
    #[error(
        "no adapter was found; install a Vulkan, Metal or DirectX 12 driver, or use `backend=cpu`"
    )]
    NoAdapter,
    /// No adapter has the requested name.
    #[error("no adapter matches '{pattern}'; `adapter` may name: {}", available.join("; "))]
    NoMatchingAdapter {
        /// The requested name.
        pattern: String,
        /// The names of the adapters that were found.
        available: Vec<String>,
    },
    /// The device could not be opened, was lost, or rejected a command.
    #[error(transparent)]
    Device(Diagnostic),
    /// The counts of a pass have the wrong sum. Some drivers end a long shader without an error.
    #[error("the device counted {actual} texels, expected {expected}; use `backend=cpu`")]
    Miscount {
        /// The sum of the counts.
        actual: u64,
        /// The number of texels in the pass.
        expected: u64,
    },
}

/// The shares that missed their tolerance.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub struct ToleranceError {
    /// The tolerance, in percentage points.
    pub tolerance: f64,
    /// The name, the asked share and the achieved share of each band that missed.
    pub bands: Vec<(String, f64, f64)>,
    /// For a target without bands, the largest difference from it, as a share.
    pub largest_gap: Option<f64>,
    pub(crate) has_kept_ties: bool,
}

impl fmt::Display for ToleranceError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "`tolerance={}` is exceeded, so nothing was written",
            self.tolerance
        )?;
        for (name, asked, achieved) in &self.bands {
            write!(
                f,
                "; '{name}' is {:.3}%, expected {:.3}%",
                100.0 * achieved,
                100.0 * asked
            )?;
        }
        if let Some(gap) = self.largest_gap {
            write!(f, "; the distribution is off by {:.3} points", 100.0 * gap)?;
        }
        if self.has_kept_ties {
            f.write_str("; `ties=split` separates equal heights")?;
        }
        Ok(())
    }
}

/// Converts a panic into its message. Only for calls into other crates, so that hypso's bugs show.
pub(crate) fn catch_panic<T>(call: impl FnOnce() -> T) -> Result<T, String> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(call)).map_err(|panic| {
        let formatted = panic.downcast_ref::<String>().map(String::as_str);
        let literal = panic.downcast_ref::<&str>().copied();
        formatted.or(literal).unwrap_or("unknown panic").to_owned()
    })
}

/// Returns [`Error::Invalid`] with a formatted message.
macro_rules! invalid {
    ($($message:tt)*) => { return Err($crate::Error::invalid(format!($($message)*))) };
}
pub(crate) use invalid;

/// Returns [`Error::Unfit`] with a formatted message.
macro_rules! unfit {
    ($($message:tt)*) => { return Err($crate::Error::unfit(format!($($message)*))) };
}
pub(crate) use unfit;
