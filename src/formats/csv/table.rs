//! Finds the table among a file's titles and notes. No row inside it is ever dropped.

use super::numbers::{is_numeric, normalize_separators, starts_as_number};
use super::rows::{Row, detect_delimiter, split_rows};
use crate::Result;
use crate::error::invalid;

pub(super) const WEIGHT_TITLES: [&str; 7] = [
    "weight", "count", "share", "freq", "percent", "area", "value",
];
pub(super) const STEP_TITLES: [&str; 6] = ["height", "elev", "alt", "step", "bin", "level"];
const UNIT_NAMES: [&str; 9] = ["-", "%", "m", "metres", "meters", "km", "cm", "ft", "feet"];
const MAX_TITLE_ROWS: usize = 20;
const MAX_TITLE_WORDS: usize = 3;
/// A histogram or a curve is at most this many series, so a table across has no more rows.
const MAX_SERIES_COUNT: usize = 8;

/// One series in each column.
pub(super) struct CsvTable<'a> {
    /// In lower case; empty if there is no header.
    pub titles: Vec<String>,
    pub rows: Vec<Row<'a>>,
    pub column_count: usize,
    /// The line of each series, if the file has them across.
    series_lines: Option<Vec<usize>>,
}

fn is_known_title(cell: &str) -> bool {
    let title = cell.to_lowercase();
    let words = Vec::from_iter(
        title
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty()),
    );
    let is_known = |word: &&str| {
        WEIGHT_TITLES
            .iter()
            .chain(&STEP_TITLES)
            .any(|known| word.starts_with(known))
    };
    words.len() <= MAX_TITLE_WORDS && words.iter().any(is_known)
}

fn is_units_row(row: &Row) -> bool {
    row.iterate_filled().all(|cell| {
        UNIT_NAMES.contains(
            &cell
                .trim_matches(['(', ')', '[', ']'])
                .to_lowercase()
                .as_str(),
        )
    })
}

/// The index of the header, and of the first row of data.
fn find_start(rows: &[Row], last_row: &Row) -> (Option<usize>, usize) {
    // A title may hold a number, as "Version,2" does, but does not start with one.
    let starts_with_text = |row: &&Row| !row.iterate_filled().take(1).any(is_numeric);
    let preamble = &rows[..rows
        .iter()
        .take(MAX_TITLE_ROWS)
        .take_while(starts_with_text)
        .count()];
    let width = last_row.iterate_filled().count();
    let is_text = |row: &Row| !row.iterate_filled().any(starts_as_number);
    let is_header = |row: &Row| is_text(row) && row.iterate_filled().count() >= width;
    let has_known_title = |row: &Row| is_text(row) && row.iterate_filled().any(is_known_title);
    let first_data = rows
        .iter()
        .position(|row| row.iterate_filled().any(starts_as_number))
        .unwrap_or(0);
    let header = (preamble
        .iter()
        .rposition(|row| is_header(row) && has_known_title(row)))
    .or(preamble
        .iter()
        .rposition(is_header)
        .filter(|index| *index < first_data || width > 1))
    .or(rows[..first_data].iter().rposition(has_known_title));
    if let Some(header) = header {
        return (Some(header), header + 1);
    }
    // Directly above labelled rows, a label without a number is a row that lacks its number.
    let has_label = |row: &Row| {
        row.cells
            .first()
            .is_some_and(|cell| !cell.is_empty() && !is_numeric(cell))
    };
    let lacks_number = first_data > 0
        && rows[first_data - 1].line + 1 == rows[first_data].line
        && rows[first_data - 1].cells.len() > 1
        && has_label(&rows[first_data])
        && rows.len() > first_data + 1;
    (None, first_data - usize::from(lacks_number))
}

/// The end of the data. Text is a note only if an empty line or a total comes before it.
fn find_end(rows: &[Row], last_number: usize) -> usize {
    let mut end = last_number + 1;
    while let Some(row) = rows.get(end)
        && !row.is_total()
        && (row.line == rows[end - 1].line + 1
            || row.iterate_filled().next().is_some_and(starts_as_number))
    {
        end += 1;
    }
    end
}

impl<'a> CsvTable<'a> {
    pub fn parse(text: &'a str) -> Result<Self> {
        let delimiter = detect_delimiter(text);
        let mut rows = split_rows(text, delimiter);
        let Some(last_number) = rows
            .iter()
            .rposition(|row| row.has_number() && !row.is_total())
        else {
            invalid!("the file holds no numbers")
        };
        rows.truncate(find_end(&rows, last_number));
        let (header, start) = find_start(&rows[..=last_number], &rows[last_number]);
        let header = header.map(|index| rows[index].cells.clone());
        rows.drain(..start);
        rows.retain(|row| !row.is_total() && Some(&row.cells) != header.as_ref());
        normalize_separators(&mut rows, delimiter)?;

        let mut titles = Vec::from_iter(header.iter().flatten().map(|cell| cell.to_lowercase()));
        if titles.len() > 1 && rows.first().is_some_and(is_units_row) {
            for (title, unit) in titles.iter_mut().zip(rows.remove(0).cells) {
                *title += &format!(" {}", unit.to_lowercase());
            }
        }
        let mut table = Self {
            titles,
            rows,
            column_count: 0,
            series_lines: None,
        };
        table.drop_empty_columns();
        if table.is_laid_across() {
            table.transpose();
        }
        Ok(table)
    }

    fn drop_empty_columns(&mut self) {
        let mut is_used = vec![
            false;
            self.rows
                .iter()
                .map(|row| row.cells.len())
                .max()
                .unwrap_or(0)
        ];
        for row in &self.rows {
            for (is_used, cell) in is_used.iter_mut().zip(&row.cells) {
                *is_used |= !cell.is_empty();
            }
        }
        // A titled column stays even if it is empty, so that its missing values are reported.
        for (is_used, title) in is_used.iter_mut().zip(&self.titles) {
            *is_used |= self.rows.len() > 1 && is_known_title(title);
        }
        let create_filter = || {
            let mut flags = is_used.iter();
            move || flags.next() == Some(&true)
        };
        for row in &mut self.rows {
            let mut is_next_used = create_filter();
            row.cells.retain(|_| is_next_used());
        }
        let mut is_next_used = create_filter();
        self.titles.retain(|_| is_next_used());
        self.column_count = is_used.iter().filter(|is_used| **is_used).count();
    }

    /// Whether each row is a series: it starts with a title, or there are too many columns.
    fn is_laid_across(&self) -> bool {
        let has_titled_column = self
            .titles
            .iter()
            .skip(1)
            .any(|title| is_known_title(title));
        let has_titled_row = self.rows.iter().any(|row| is_known_title(row.get_cell(0)));
        let count_numbers =
            |row: &Row| row.iterate_filled().filter(|cell| is_numeric(cell)).count();
        let has_long_rows = self
            .rows
            .iter()
            .all(|row| count_numbers(row) > self.rows.len());
        let has_two_numbers = self.rows.iter().any(|row| count_numbers(row) > 1);
        !has_titled_column
            && self.rows.len() <= MAX_SERIES_COUNT
            && has_two_numbers
            && (has_titled_row || has_long_rows && self.rows.len() <= 2)
            && !(self.rows.len() == 1 && self.column_count == 2)
    }

    fn transpose(&mut self) {
        let series = std::mem::take(&mut self.rows);
        let has_titles = series.iter().all(|row| !starts_as_number(row.get_cell(0)));
        self.titles = series
            .iter()
            .filter(|_| has_titles)
            .map(|row| row.get_cell(0).to_lowercase())
            .collect();
        for column in usize::from(has_titles)..self.column_count {
            let cells = series
                .iter()
                .map(|row| row.cells.get(column).cloned().unwrap_or_default());
            self.rows.push(Row {
                line: column + 1,
                cells: cells.collect(),
            });
        }
        self.column_count = series.len();
        self.series_lines = Some(series.iter().map(|row| row.line).collect());
    }

    /// Where a cell is in the file.
    pub fn locate_cell(&self, row: usize, column: usize) -> String {
        let line = self.rows[row].line;
        match &self.series_lines {
            Some(lines) => format!("row {}, column {line}", lines[column]),
            None => format!("row {line}"),
        }
    }

    pub fn iterate_column(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| row.get_cell(column))
    }

    /// The columns in which at least `min_count` cells are numbers.
    pub fn list_numeric_columns(&self, min_count: usize) -> Vec<usize> {
        let mut counts = vec![0; self.column_count];
        for row in &self.rows {
            for (count, cell) in counts.iter_mut().zip(&row.cells) {
                *count += usize::from(is_numeric(cell));
            }
        }
        (0..self.column_count)
            .filter(|column| counts[*column] >= min_count)
            .collect()
    }

    pub fn get_title(&self, column: usize) -> &str {
        self.titles.get(column).map_or("", String::as_str)
    }

    /// The one column among `columns` whose title has any of `keywords`.
    pub fn find_column_by_header(&self, columns: &[usize], keywords: &[&str]) -> Option<usize> {
        let mut matches = columns.iter().filter(|column| {
            keywords
                .iter()
                .any(|keyword| self.get_title(**column).contains(keyword))
        });
        matches.next().copied().filter(|_| matches.next().is_none())
    }
}
