//! The one engine under every interface: open (decode and count once), fit, and apply.

mod budget;
mod interactive;
mod load;
mod open;
mod output_pass;
mod preparation;
mod session;

pub use budget::Resources;
pub(crate) use budget::{Budget, Workload, default_spill_directory};
pub(crate) use interactive::Estimator;
pub(crate) use load::CachePolicy;
pub(crate) use open::SessionOptions;
pub(crate) use output_pass::OutputSpec;
pub use preparation::Preparation;
pub(crate) use session::Session;
