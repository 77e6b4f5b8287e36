//! Interprets a table as a histogram or a curve.

use std::fmt;

use super::table::{CsvTable, STEP_TITLES, WEIGHT_TITLES};
use crate::distribution::{Height, check_percentages, parse_weight};
use crate::error::invalid;
use crate::{Result, Target};

const HEIGHT_TITLES: [&str; 5] = ["height", "elev", "alt", "metre", "meter"];
const PERCENT_TITLES: [&str; 5] = ["percent", "%", "share", "pct", "area"];
/// Steps are equal if they are within this fraction of their mean, which allows for rounding.
const STEP_TOLERANCE: f64 = 0.25;

/// `description` names the numbers in errors.
fn parse_column(table: &CsvTable, column: usize, description: &str) -> Result<Vec<f64>> {
    let has_percent_signs = table.iterate_column(column).any(|cell| cell.ends_with('%'));
    let mut numbers = Vec::with_capacity(table.rows.len());
    for (row, cell) in table.iterate_column(column).enumerate() {
        let name =
            fmt::from_fn(|f| write!(f, "{}: the {description}", table.locate_cell(row, column)));
        let number = parse_weight(cell, &name)?;
        // Among percentages, 0.5 is 50% in a spreadsheet and 0.5% when it is typed.
        if has_percent_signs && !cell.ends_with('%') && number > 0.0 && number <= 1.0 {
            invalid!("{name} '{cell}' has no % sign, but others do; add one");
        }
        numbers.push(number);
    }
    Ok(numbers)
}

/// The step between rows, if the column is evenly spaced, as indices and heights are.
fn find_even_step(table: &CsvTable, column: usize) -> Option<f64> {
    let values = table
        .iterate_column(column)
        .map(|cell| parse_weight(cell.trim_end_matches(['m', 'M']), "").ok());
    let values: Vec<f64> = values.collect::<Option<_>>()?;
    let step = (values.last()? - values.first()?) / (values.len() - 1) as f64;
    let is_even = |&[value, next]: &[f64; 2]| ((next - value) / step - 1.0).abs() < STEP_TOLERANCE;
    (step.abs() > 0.0 && values.array_windows().all(is_even)).then_some(step)
}

/// Rejects two columns that may be one column of numbers with decimal commas.
fn check_decimal_commas(
    table: &CsvTable,
    has_weight_title: bool,
    full_columns: &[usize],
) -> Result<()> {
    let is_ragged = table
        .rows
        .iter()
        .any(|row| row.cells.len() < table.column_count);
    let has_one_title = table.titles.len() == 1 && has_weight_title;
    if table.column_count == 2
        && (has_one_title || is_ragged && full_columns.contains(&0))
        && let Some(row) = table.rows.iter().find(|row| row.cells.len() > 1)
        && table.titles.len() < 2
    {
        invalid!(
            "row {}: '{}' could be two cells or have a decimal comma; use a decimal point",
            row.line,
            row.cells.join(",")
        );
    }
    Ok(())
}

/// The column of weights, and the column of steps if there is one.
fn find_histogram_columns(table: &CsvTable) -> Result<(usize, Option<usize>)> {
    let full_columns = table.list_numeric_columns(table.rows.len().div_ceil(2));
    let numeric_columns = table.list_numeric_columns(1);
    let titled_weights = (table.find_column_by_header(&numeric_columns, &WEIGHT_TITLES[..1]))
        .or(table.find_column_by_header(&numeric_columns, &WEIGHT_TITLES))
        .or(table
            .find_column_by_header(&Vec::from_iter(0..table.column_count), &WEIGHT_TITLES[..1]));
    // "weight" contains no title of steps, but a title such as "weight by level" does.
    let other_columns = Vec::from_iter(
        full_columns
            .iter()
            .copied()
            .filter(|column| Some(*column) != titled_weights),
    );
    let titled_steps = table.find_column_by_header(&other_columns, &STEP_TITLES);
    check_decimal_commas(table, titled_weights.is_some(), &full_columns)?;
    if let Some(weights) = titled_weights {
        return Ok((weights, titled_steps));
    }
    let is_even = |column: &usize| find_even_step(table, *column).is_some();
    match &full_columns[..] {
        [only] if is_even(only) && (titled_steps.is_some() || numeric_columns.len() > 1) => {
            invalid!(
                "no weight column: column {} is evenly spaced; title the weights 'weight'",
                only + 1
            )
        }
        [steps @ .., weights] if steps.iter().all(is_even) => Ok((
            *weights,
            titled_steps
                .or(steps.first().copied())
                .filter(|steps| steps != weights),
        )),
        _ => invalid!("cannot tell which column holds the weights; title it 'weight'"),
    }
}

pub(super) fn parse_histogram(table: &CsvTable) -> Result<Target> {
    if let [row] = &table.rows[..]
        && row.cells.len() == 2
        && table.list_numeric_columns(1).len() == 2
    {
        return Target::parse_histogram(&row.cells.join(","));
    }
    let (column, steps) = find_histogram_columns(table)?;
    let mut weights = parse_column(table, column, "weight")?;
    let step = steps.map(|steps| find_even_step(table, steps));
    if step == Some(None) && weights.len() > 1 {
        invalid!(
            "the heights are not in equal steps, as a histogram needs; `curve` takes any heights"
        );
    }
    let is_descending = step.flatten().is_some_and(|step| step < 0.0);
    if is_descending {
        weights.reverse();
    }
    Target::from_weights(&weights, |index| {
        let row = if is_descending {
            weights.len() - 1 - index
        } else {
            index
        };
        format!("the weight in {}", table.locate_cell(row, column))
    })
}

/// The columns of percentages and of heights.
fn find_curve_columns(table: &CsvTable) -> Result<(usize, usize)> {
    let columns = table.list_numeric_columns(table.rows.len().div_ceil(2));
    let find_by_suffix = |columns: &[usize], suffix: char| {
        let last_row = table.rows.last()?;
        let mut matches = columns
            .iter()
            .filter(|column| last_row.get_cell(**column).ends_with(suffix));
        matches.next().copied().filter(|_| matches.next().is_none())
    };
    let heights = table
        .find_column_by_header(&columns, &HEIGHT_TITLES)
        .or(find_by_suffix(&columns, 'm'));
    let others = Vec::from_iter(
        columns
            .iter()
            .copied()
            .filter(|column| Some(*column) != heights),
    );
    let percents = table
        .find_column_by_header(&others, &PERCENT_TITLES)
        .or(find_by_suffix(&others, '%'));
    match (percents, heights, &columns[..]) {
        (Some(percents), Some(heights), _) => Ok((percents, heights)),
        (_, _, &[first, second]) if percents == Some(second) || heights == Some(first) => {
            Ok((second, first))
        }
        (_, _, &[first, second]) => Ok((first, second)),
        _ => invalid!("expected two columns of numbers, or columns titled 'percent' and 'height'"),
    }
}

/// The suffix that a title gives to bare heights.
fn parse_title_unit(title: &str) -> Result<&'static str> {
    for word in title.split(|c: char| !c.is_alphabetic() && c != '%') {
        match word {
            "km" | "ft" | "feet" | "cm" => invalid!(
                "the column '{title}' is in {word}; expected metres or fractions of the range"
            ),
            "m" | "metres" | "meters" => return Ok("m"),
            "%" => return Ok("%"),
            _ => {}
        }
    }
    Ok("")
}

pub(super) fn parse_curve(table: &CsvTable) -> Result<Target> {
    let (percent_column, height_column) = find_curve_columns(table)?;
    let unit = parse_title_unit(table.get_title(height_column))?;
    let percents = parse_column(table, percent_column, "percentage")?;
    let mut handles = Vec::new();
    for (row, (percent, cell)) in percents
        .into_iter()
        .zip(table.iterate_column(height_column))
        .enumerate()
    {
        let unit = if cell.ends_with(['m', 'M', '%']) {
            ""
        } else {
            unit
        };
        let name =
            fmt::from_fn(|f| write!(f, "{}: the height", table.locate_cell(row, height_column)));
        handles.push((percent, Height::parse(&format!("{cell}{unit}"), name)?));
    }
    check_percentages(
        &handles,
        table
            .iterate_column(percent_column)
            .any(|cell| cell.ends_with('%')),
    )?;
    let is_descending = handles.is_sorted_by(|a, b| a.0 > b.0);
    if is_descending {
        handles.reverse();
    }
    Target::from_control_points(&handles, |index| {
        let row = if is_descending {
            handles.len() - 1 - index
        } else {
            index
        };
        table.locate_cell(row, height_column)
    })
}
