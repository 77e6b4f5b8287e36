//! The histogram target: weights of equal height steps.

use super::{QuantileFunction, Target, parse_weight, split_list};
use crate::Result;
use crate::error::invalid;
use crate::math::accumulate_shares;
use crate::sample::is_height;

impl Target {
    /// A drawn distribution: the weights of equal height steps, from the lowest up.
    ///
    /// # Errors
    /// If a weight is negative or not finite, or none is above 0.
    pub fn histogram(weights: &[f64]) -> Result<Self> {
        Self::from_weights(weights, |index| format!("weight {}", index + 1))
    }

    /// Weights as text: `1,4,0,4,1`.
    ///
    /// # Errors
    /// As [`Target::histogram`], or if one is not a number.
    pub fn parse_histogram(text: &str) -> Result<Self> {
        let mut weights = Vec::new();
        for (index, item) in split_list(text).enumerate() {
            weights.push(parse_weight(item, format_args!("weight {}", index + 1))?);
        }
        Self::histogram(&weights)
    }

    /// `describe` names the weight at an index in errors.
    pub(crate) fn from_weights(
        weights: &[f64],
        describe: impl Fn(usize) -> String,
    ) -> Result<Self> {
        if let Some(index) = weights
            .iter()
            .position(|weight| !is_height(*weight) || *weight < 0.0)
        {
            invalid!(
                "{} is {}; expected 0 or more",
                describe(index),
                weights[index]
            );
        }
        if weights.iter().all(|weight| *weight == 0.0) {
            invalid!("every weight is 0; at least one must be above 0");
        }
        let mut knots = vec![[0.0, 0.0]];
        for (index, share) in accumulate_shares(weights.iter().copied())
            .into_iter()
            .enumerate()
        {
            knots.push([share, (index + 1) as f64 / weights.len() as f64]);
        }
        Ok(Self::from_quantile_function(QuantileFunction::from_knots(
            knots,
        )))
    }
}
