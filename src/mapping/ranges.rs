//! The ranges and the window of a fit, in the input's unit.

use super::Options;
use super::transfer_function::{Threshold, TransferFunction, WindowBound};
use crate::Result;
use crate::distribution::Height;
use crate::error::unfit;
use crate::histogram::{HeightEncoding, InputStatistics};
use crate::math::{PiecewiseLinear, Span};

/// A transfer function with its ranges and window, but no bands or knots.
pub(super) fn resolve_ranges(
    statistics: &InputStatistics,
    options: &Options,
) -> Result<TransferFunction> {
    options.validate()?;
    let InputStatistics {
        height_encoding,
        default_range,
        metres_per_unit,
        ..
    } = *statistics;
    let target_range = options.target.default_range().map(|(range, encoding)| {
        if encoding == HeightEncoding::Absolute {
            range.divide(metres_per_unit)
        } else {
            range
        }
    });
    let range = options
        .resolve_range(metres_per_unit)
        .or(target_range)
        .unwrap_or(default_range);
    let ends = [options.only.low, options.only.high];
    let is_absolute = height_encoding == HeightEncoding::Absolute;
    let contains_input = range.low <= default_range.low && default_range.high <= range.high;
    let keeps_heights = is_absolute
        && (contains_input
            || ends
                .iter()
                .any(|end| matches!(end, Some(Height::Metres(_)))));
    let input_range = if keeps_heights { range } else { default_range };
    let resolve_bound = |height: Height| {
        let output = Threshold::new(height.to_unit(metres_per_unit), range, range);
        let input = if input_range == range {
            output.height
        } else {
            input_range.lerp(output.fraction)
        };
        WindowBound { input, output }
    };
    let [only_above, only_below] = ends.map(|end| end.map(resolve_bound));
    let function = TransferFunction {
        input: height_encoding,
        input_range,
        range,
        metres_per_unit: is_absolute.then_some(metres_per_unit),
        strength: options.strength,
        only_above,
        only_below,
        bands: Vec::new(),
        knots: PiecewiseLinear(Vec::new()),
    };
    if function.output_window().width() <= 0.0 {
        unfit!("`only={}` lies outside the range {range}", options.only);
    }
    Ok(function)
}

/// Rejects a source range that would empty a band. `knots` are each band's name and cut height.
pub(super) fn check_source_range<'a>(
    source_range: Span,
    statistics: &InputStatistics,
    knots: impl Iterator<Item = (&'a str, f64)>,
) -> Result<()> {
    if statistics.height_encoding == HeightEncoding::Normalized && source_range.high > 1.0 {
        unfit!(
            "`source_range={source_range}` passes 1; a picture's heights are its codes as \
             fractions of the largest"
        );
    }
    for (name, height) in knots {
        if !(source_range.low..=source_range.high).contains(&height) {
            unfit!(
                "`source_range={source_range}` excludes {}, the input height at the top of \
                 '{name}'; widen it",
                height as f32
            );
        }
    }
    Ok(())
}
