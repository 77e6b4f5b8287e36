//! What each command prints as text.

mod bench;
mod engine;
mod inspection;
mod report;
mod text;

pub use bench::{format_bench, format_devices, format_sweep};
pub use inspection::format_inspection;
pub use report::format_report;
