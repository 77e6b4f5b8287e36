//! Splits text into rows of cells.

use std::borrow::Cow;

use super::numbers::is_numeric;

/// The rarest first.
const DELIMITERS: [char; 5] = ['\t', ';', '|', ',', ' '];
const SAMPLED_LINE_COUNT: usize = 200;
const TOTAL_LABELS: [&str; 4] = ["total", "totals", "sum", "grand total"];

#[derive(Clone)]
pub(super) struct Row<'a> {
    /// Counted from 1, as an editor or a spreadsheet shows it.
    pub line: usize,
    pub cells: Vec<Cow<'a, str>>,
}

impl Row<'_> {
    pub fn get_cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell)
    }

    pub fn iterate_filled(&self) -> impl Iterator<Item = &str> {
        self.cells
            .iter()
            .map(|cell| &**cell)
            .filter(|cell| !cell.is_empty())
    }

    pub fn has_number(&self) -> bool {
        self.iterate_filled().any(is_numeric)
    }

    pub fn is_total(&self) -> bool {
        let is_label = |cell: &str| {
            TOTAL_LABELS
                .iter()
                .any(|label| cell.trim_end_matches(':').eq_ignore_ascii_case(label))
        };
        self.iterate_filled().any(is_label)
    }
}

/// Each line is one record, so that an unmatched quote in a title cannot include the numbers.
fn split_cells<'a>(
    line: &'a str,
    delimiter: char,
    parser: &mut csv_core::Reader,
) -> Vec<Cow<'a, str>> {
    let mut cells: Vec<Cow<str>> = Vec::new();
    if line.contains('"') {
        let line = format!("{line}\n");
        let mut bytes = vec![0; line.len()];
        let mut ends = vec![0; line.len()];
        parser.reset();
        let (_, _, length, cell_count) = parser.read_record(line.as_bytes(), &mut bytes, &mut ends);
        // An unmatched quote leaves the last cell open.
        let mut start = 0;
        for &end in ends[..cell_count]
            .iter()
            .chain((cell_count == 0 || ends[cell_count - 1] < length).then_some(&length))
        {
            cells.push(
                String::from_utf8_lossy(&bytes[start..end])
                    .trim()
                    .trim_matches('"')
                    .to_owned()
                    .into(),
            );
            start = end;
        }
    } else {
        cells.extend(line.split(delimiter).map(|cell| cell.trim().into()));
    }
    if delimiter == ' ' {
        cells.retain(|cell| !cell.is_empty());
    }
    cells
}

fn iterate_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().flat_map(|line| line.split('\r'))
}

fn create_parser(delimiter: char) -> csv_core::Reader {
    csv_core::ReaderBuilder::new()
        .delimiter(delimiter as u8)
        .build()
}

/// The first delimiter that divides most of the lines that have digits.
pub(super) fn detect_delimiter(text: &str) -> char {
    let has_digit = |line: &&str| line.contains(|c: char| c.is_ascii_digit());
    let lines = Vec::from_iter(
        iterate_lines(text)
            .filter(has_digit)
            .take(SAMPLED_LINE_COUNT),
    );
    let divides_most = |delimiter: &char| {
        let mut parser = create_parser(*delimiter);
        let is_divided = |line: &&&str| {
            let cells = split_cells(line.trim_matches(' '), *delimiter, &mut parser);
            let number_count = cells.iter().filter(|cell| is_numeric(cell)).count();
            cells.len() > 1 && number_count >= if *delimiter == ' ' { cells.len() } else { 1 }
        };
        2 * lines.iter().filter(is_divided).count() >= lines.len()
    };
    DELIMITERS.into_iter().find(divides_most).unwrap_or(',')
}

/// A Markdown fence counts as one, for tables that are pasted from a page.
fn is_comment(cell: &str) -> bool {
    cell.starts_with("```") || cell.starts_with('#') && !is_numeric(cell)
}

/// The rows that are neither empty nor comments.
pub(super) fn split_rows(text: &str, delimiter: char) -> Vec<Row<'_>> {
    let mut parser = create_parser(delimiter);
    let mut rows = Vec::new();
    for (text, line) in iterate_lines(text).zip(1..) {
        let row = Row {
            line,
            cells: split_cells(text, delimiter, &mut parser),
        };
        if row
            .iterate_filled()
            .next()
            .is_some_and(|cell| !is_comment(cell))
        {
            rows.push(row);
        }
    }
    rows
}
