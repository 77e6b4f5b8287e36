//! Histograms and curves from CSV files, as spreadsheets save them and people type them.

mod numbers;
mod rows;
mod table;
mod targets;

use std::path::Path;

use table::CsvTable;

use super::text::read_text;
use crate::{Result, Target};

impl Target {
    /// Weights from a CSV file, as spreadsheets save it.
    ///
    /// # Errors
    /// If the file cannot be read or is ambiguous, or as [`Target::histogram`], naming the row.
    pub fn histogram_csv(path: impl AsRef<Path>) -> Result<Self> {
        read_target(path.as_ref(), targets::parse_histogram)
    }

    /// Handles from a CSV file, as spreadsheets save it.
    ///
    /// # Errors
    /// If the file cannot be read or is ambiguous, or as [`Target::curve`], naming the row.
    pub fn curve_csv(path: impl AsRef<Path>) -> Result<Self> {
        read_target(path.as_ref(), targets::parse_curve)
    }
}

fn read_target(path: &Path, parse_target: fn(&CsvTable) -> Result<Target>) -> Result<Target> {
    let text = read_text(path)?;
    CsvTable::parse(&text)
        .and_then(|table| parse_target(&table))
        .map_err(|error| error.in_file(path))
}
