//! Numbers and tables as text.

use hypso::Span;

pub fn format_thousands(count: u64) -> String {
    let digits = count.to_string();
    Vec::from_iter(
        digits
            .as_bytes()
            .rchunks(3)
            .rev()
            .map(String::from_utf8_lossy),
    )
    .join(",")
}

pub fn format_count(count: u64, noun: &str) -> String {
    format!(
        "{} {noun}{}",
        format_thousands(count),
        if count == 1 { "" } else { "s" }
    )
}

pub fn format_percent(share: f64) -> String {
    format!("{:.2}%", 100.0 * share)
}

/// A value to six significant figures.
pub fn format_value(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        format!("{}", rounded + 0.0)
    } else {
        format!("{rounded:e}")
    }
}

pub fn format_range(span: Span) -> String {
    format!(
        "{} to {}",
        format_value(span.low()),
        format_value(span.high())
    )
}

/// Aligns the first column to the left and the others to the right.
pub fn format_table(rows: &[Vec<String>]) -> Vec<String> {
    let mut lines = vec![String::new(); rows.len()];
    for column in 0..rows[0].len() {
        let width = rows
            .iter()
            .map(|row| row[column].chars().count())
            .max()
            .unwrap_or(0);
        for (line, row) in lines.iter_mut().zip(rows) {
            let cell = &row[column];
            *line += &if column == 0 {
                format!("  {cell:width$}")
            } else {
                format!("  {cell:>width$}")
            };
        }
    }
    lines
}

pub fn to_row(cells: &[&str]) -> Vec<String> {
    cells.iter().map(ToString::to_string).collect()
}

pub fn format_extent(width: usize, height: usize, tiles: usize, placed: bool) -> String {
    match tiles {
        1 => format!("{width} × {height}"),
        _ if placed => format!("{width} × {height} in {tiles} tiles"),
        _ => format!("{tiles} files that could not be placed, so they only share a distribution"),
    }
}

pub fn format_skipped(skipped: &[String]) -> Option<String> {
    (!skipped.is_empty()).then(|| format!("Skipped: {}.", skipped.join(", ")))
}
