//! The curve target: a monotone cubic through handles.

use std::sync::Arc;

use super::{Height, QuantileFunction, Target, TargetKind, TargetRange, parse_weight, split_list};
use crate::Result;
use crate::error::{invalid, unfit};
use crate::math::PiecewiseLinear;

/// Percentages and heights.
#[derive(Debug, PartialEq)]
struct Curve(Vec<(f64, Height)>);

impl Target {
    /// A monotone cubic through handles of (percent of texels below, height).
    /// The range's ends are handles at 0% and 100% unless others are given.
    ///
    /// # Errors
    /// If the percentages do not increase within 0 to 100, or the heights decrease.
    pub fn curve(handles: &[(f64, Height)]) -> Result<Self> {
        Self::from_control_points(handles, |index| format!("handle {}", index + 1))
    }

    /// Handles as text: `0:0,60:0.2,95:0.7,100:1`.
    ///
    /// # Errors
    /// As [`Target::curve`], or if the text is not of that form.
    pub fn parse_curve(text: &str) -> Result<Self> {
        let mut handles = Vec::new();
        for item in split_list(text) {
            let Some((percent, height)) = item.split_once(':') else {
                invalid!("the handle '{item}' is not of the form PERCENT:HEIGHT")
            };
            let percent = parse_weight(percent, format_args!("the percentage in '{item}'"))?;
            handles.push((
                percent,
                Height::parse(height, format_args!("the height in '{item}'"))?,
            ));
        }
        check_percentages(&handles, text.contains('%'))?;
        Self::curve(&handles)
    }

    /// `describe` names the handle at an index in errors.
    pub(crate) fn from_control_points(
        handles: &[(f64, Height)],
        describe: impl Fn(usize) -> String,
    ) -> Result<Self> {
        if handles.is_empty() {
            invalid!("a curve needs at least one handle, such as 60:0.2");
        }
        for (index, &(percent, height)) in handles.iter().enumerate() {
            let name = describe(index);
            height.validate(format_args!("the height of {name}"))?;
            if !(0.0..=100.0).contains(&percent) {
                invalid!("{name} is at {percent}%; expected 0 to 100");
            }
            let Some(&(previous_percent, previous_height)) = handles[..index].last() else {
                continue;
            };
            if percent <= previous_percent {
                invalid!("{name} is at {percent}%; expected more than {previous_percent}%");
            }
            if height.is_below(previous_height) == Some(true) {
                invalid!(
                    "the curve falls from {previous_height} to {height} at {name} ({percent}%); \
                     heights must be non-decreasing"
                );
            }
        }
        let heights = handles.iter().map(|(_, height)| *height);
        Self::new(Curve(handles.to_vec())).precompute_if_relative(heights)
    }
}

/// Rejects handles that end by 1%, which were probably meant as fractions.
pub(crate) fn check_percentages(handles: &[(f64, Height)], has_percent_signs: bool) -> Result<()> {
    let last = handles
        .iter()
        .map(|(percent, _)| *percent)
        .fold(0.0, f64::max);
    if !has_percent_signs && last > 0.0 && last <= 1.0 {
        invalid!(
            "the curve's shares end at {last}, but they are percentages; \
             write them from 0 to 100, or with a % sign"
        );
    }
    Ok(())
}

impl TargetKind for Curve {
    fn resolve_in_range(&self, range: TargetRange) -> Result<Arc<QuantileFunction>> {
        let mut knots = Vec::new();
        if self.0[0].0 > 0.0 {
            knots.push([0.0, 0.0]);
        }
        for &(percent, height) in &self.0 {
            let fraction = height.to_fraction_inside(range.span, "a handle of the curve")?;
            if knots.last().is_some_and(|previous| fraction < previous[1]) {
                unfit!("in the range {}, the curve falls at {height}", range.span);
            }
            knots.push([percent / 100.0, fraction]);
        }
        if knots[knots.len() - 1][0] < 1.0 {
            knots.push([1.0, 1.0]);
        }
        Ok(QuantileFunction::Linear(PiecewiseLinear(knots).interpolate_monotone_cubic()).into())
    }
}
