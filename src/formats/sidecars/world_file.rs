//! World files: six numbers that locate the centre of the first texel and give the steps.

use crate::Problem;
use crate::formats::ascii_samples::parse_float;
use crate::raster::GeoTransform;

pub(super) fn parse_world_file(text: &str) -> Result<GeoTransform, Problem> {
    let mut tokens = text.split_whitespace();
    let mut numbers = [0.0; 6];
    for (index, number) in numbers.iter_mut().enumerate() {
        let token = tokens.next().unwrap_or_default();
        *number = parse_float(token.as_bytes())
            .filter(|number| number.is_finite())
            .ok_or_else(|| {
                Problem::damaged(format!(
                    "value {} of 6 is '{token:.40}'; expected a number",
                    index + 1
                ))
            })?;
    }
    let [a, d, b, e, x, y] = numbers;
    Ok(GeoTransform {
        origin: [x, y],
        column_step: [a, d],
        row_step: [b, e],
    }
    .translate(-0.5, -0.5))
}
