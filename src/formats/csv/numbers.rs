//! Recognises numbers, and rewrites decimal commas and thousands separators.

use super::rows::Row;
use crate::Result;
use crate::error::invalid;

const UNIT_SUFFIXES: [char; 4] = ['%', 'm', 'M', ' '];
const SIGNS: [char; 3] = ['-', '−', '+'];

/// Whether a cell is a number in any notation, or a spreadsheet's error such as `#DIV/0!`.
pub(super) fn is_numeric(cell: &str) -> bool {
    let cell = cell.trim_end_matches(UNIT_SUFFIXES);
    let is_separator = |c: char| ",.'".contains(c) || c.is_whitespace();
    cell.parse::<f64>().is_ok()
        || cell.starts_with('#') && cell.ends_with(['!', '?', 'A'])
        || cell
            .trim_start_matches(SIGNS)
            .replace(is_separator, "")
            .parse::<f64>()
            .is_ok()
}

/// Whether a cell is meant as a number, even if it is mistyped.
pub(super) fn starts_as_number(cell: &str) -> bool {
    is_numeric(cell)
        || cell
            .trim_start_matches(SIGNS)
            .trim_start_matches('.')
            .starts_with(|c: char| c.is_ascii_digit())
}

fn could_group_thousands(cell: &str, mark: char) -> bool {
    let mut groups = cell
        .trim_start_matches(SIGNS)
        .trim_end_matches(UNIT_SUFFIXES)
        .split(mark);
    let has_valid_first = groups
        .next()
        .is_some_and(|first| (1..=3).contains(&first.len()) && !first.starts_with('0'));
    has_valid_first && groups.all(|group| group.len() == 3)
}

fn has_decimal_mark(cell: &str, mark: char, other_mark: char) -> bool {
    match (cell.rfind(mark), cell.rfind(other_mark)) {
        (Some(position), Some(other_position)) => position > other_position,
        (Some(_), None) => !could_group_thousands(cell, mark),
        (None, _) => false,
    }
}

/// Gives every number a decimal point and no grouping, or rejects one that has two readings.
pub(super) fn normalize_separators(rows: &mut [Row], delimiter: char) -> Result<()> {
    let uses_decimal_mark = |mark, other_mark| {
        rows.iter()
            .flat_map(|row| &row.cells)
            .any(|cell| has_decimal_mark(cell, mark, other_mark) && is_numeric(cell))
    };
    let has_decimal_comma = uses_decimal_mark(',', '.');
    let has_decimal_point = uses_decimal_mark('.', ',');
    let group_mark = if has_decimal_comma { '.' } else { ',' };
    for Row { line, cells } in rows {
        for cell in cells.iter_mut().filter(|cell| is_numeric(cell)) {
            // Spreadsheets use semicolons in the locales where a point groups thousands.
            let has_unclear_mark = cell.contains(',') || delimiter == ';' && cell.contains('.');
            let has_two_readings = has_decimal_comma || cell.matches([',', '.']).count() == 1;
            if has_decimal_comma == has_decimal_point && has_unclear_mark && has_two_readings {
                invalid!(
                    "row {line}: '{cell}' could have decimals or thousands; write it as 1234.5"
                );
            }
            if cell.contains(|c: char| !c.is_ascii_digit()) {
                *cell = cell
                    .replace(
                        |c: char| c == '\'' || c == group_mark || c.is_whitespace(),
                        "",
                    )
                    .replace(',', ".")
                    .into();
            }
        }
    }
    Ok(())
}
