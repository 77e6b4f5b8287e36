//! The truncated normal target.

use std::f64::consts::SQRT_2;
use std::sync::Arc;

use super::{Height, QuantileFunction, Target, TargetKind, TargetRange};
use crate::Result;
use crate::error::invalid;
use crate::math::Span;

/// The tails beyond this many standard deviations are dropped.
const MAX_DEVIATIONS: f64 = 6.0;
/// Enough to keep every share within 1e-5.
const STEPS_PER_DEVIATION: u32 = 64;

#[derive(Debug, PartialEq)]
struct Normal {
    mean: Height,
    deviation: Height,
}

impl Target {
    /// A normal distribution, truncated to the range.
    ///
    /// # Errors
    /// If a fraction is outside 0 to 1, or the deviation is not above 0.
    pub fn normal(mean: impl Into<Height>, deviation: impl Into<Height>) -> Result<Self> {
        let mean = mean.into().validate("the mean")?;
        let deviation = deviation.into().validate("the deviation")?;
        if deviation.to_fraction(Span::UNIT) <= 0.0 {
            invalid!("the deviation is {deviation}; expected a number above 0");
        }
        Self::new(Normal { mean, deviation }).precompute_if_relative([mean, deviation].into_iter())
    }
}

pub(super) fn parse_arguments(arguments: &[&str]) -> Result<Target> {
    let mean = Height::parse(arguments[0], "the mean")?;
    Target::normal(mean, Height::parse(arguments[1], "the deviation")?)
}

impl TargetKind for Normal {
    fn resolve_in_range(&self, range: TargetRange) -> Result<Arc<QuantileFunction>> {
        let mean = self.mean.to_fraction_inside(range.span, "the mean")?;
        let deviation = self.deviation.to_fraction(Span {
            low: 0.0,
            high: range.span.width(),
        });
        Ok(QuantileFunction::from_knots(tabulate_truncated_normal(mean, deviation)).into())
    }
}

fn tabulate_truncated_normal(mean: f64, deviation: f64) -> Vec<[f64; 2]> {
    let low = (mean - MAX_DEVIATIONS * deviation).max(0.0);
    let high = (mean + MAX_DEVIATIONS * deviation).min(1.0);
    let erf = |height: f64| libm::erf((height - mean) / deviation / SQRT_2);
    let erf_span = Span {
        low: erf(low),
        high: erf(high),
    };
    if erf_span.width() <= 0.0 {
        return vec![[0.0, low], [1.0, high]];
    }
    let step_count = ((high - low) / deviation * f64::from(STEPS_PER_DEVIATION)) as u32;
    let step_count = step_count.max(STEPS_PER_DEVIATION);
    let compute_knot = |step: u32| {
        let height = Span { low, high }.lerp(f64::from(step) / f64::from(step_count));
        [erf_span.normalize(erf(height)), height]
    };
    (0..=step_count).map(compute_knot).collect()
}
