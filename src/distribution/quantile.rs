//! Quantile functions: the height at each cumulative share.

use crate::math::{PiecewiseLinear, SearchCursor};

/// Maps the share of texels below a height to that height, as a fraction.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum QuantileFunction {
    Linear(PiecewiseLinear),
    Quadratic,
    Power(f64),
}

impl QuantileFunction {
    /// `knots` are `[share, fraction]`.
    pub fn from_knots(knots: Vec<[f64; 2]>) -> Self {
        Self::Linear(PiecewiseLinear(knots))
    }

    #[inline]
    pub fn evaluate(&self, share: f64, cursor: &mut SearchCursor) -> f64 {
        match self {
            Self::Linear(function) => function.evaluate(share, cursor),
            Self::Quadratic => 1.0 - (1.0 - share).sqrt(),
            Self::Power(exponent) => share.powf(*exponent),
        }
    }

    /// The inverse: the share below each fraction.
    pub fn evaluate_cdf(&self, fractions: impl Iterator<Item = f64>) -> Vec<f64> {
        let fractions = fractions.map(|fraction| fraction.clamp(0.0, 1.0));
        match self {
            Self::Linear(function) => {
                let cdf = function.invert();
                let mut cursor = SearchCursor::default();
                fractions
                    .map(|fraction| cdf.evaluate(fraction, &mut cursor))
                    .collect()
            }
            Self::Quadratic => fractions
                .map(|fraction| 1.0 - (1.0 - fraction).powi(2))
                .collect(),
            Self::Power(exponent) => fractions
                .map(|fraction| fraction.powf(exponent.recip()))
                .collect(),
        }
    }
}
