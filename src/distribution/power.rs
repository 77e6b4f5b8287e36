//! The linear, quadratic and power targets.

use super::{QuantileFunction, Target};
use crate::Result;
use crate::error::invalid;
use crate::math::parse_number;
use crate::sample::is_height;

impl Target {
    /// Every height equally common: histogram equalization.
    pub fn linear() -> Self {
        Self::from_quantile_function(QuantileFunction::from_knots(vec![[0.0, 0.0], [1.0, 1.0]]))
    }

    /// Much lowland and few peaks: the share below h is 1 − (1 − h)².
    pub fn quadratic() -> Self {
        Self::from_quantile_function(QuantileFunction::Quadratic)
    }

    /// Each height is the share below it, raised to `exponent`.
    ///
    /// # Errors
    /// Unless `exponent` is finite and above 0.
    pub fn power(exponent: f64) -> Result<Self> {
        if !(is_height(exponent) && exponent > 0.0) {
            invalid!("the power is {exponent}; expected a number above 0");
        }
        Ok(Self::from_quantile_function(QuantileFunction::Power(
            exponent,
        )))
    }
}

pub(super) fn parse_arguments(arguments: &[&str]) -> Result<Target> {
    Target::power(parse_number(arguments[0], "the power")?)
}
