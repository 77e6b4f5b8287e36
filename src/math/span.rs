//! An interval of heights.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::parse_number;
use crate::error::invalid;
use crate::sample::is_height;
use crate::{Error, Result};

/// The heights from a low one to a higher one: `-500:3000`. It serialises as `[low, high]`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "[f64; 2]", into = "[f64; 2]")]
pub struct Span {
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Span {
    /// From 0 to 1.
    pub const UNIT: Self = Self {
        low: 0.0,
        high: 1.0,
    };

    /// # Errors
    /// Unless both ends are finite and `low` is below `high`.
    pub fn new(low: f64, high: f64) -> Result<Self> {
        if !(is_height(low) && is_height(high) && low < high) {
            invalid!("{low}:{high} is not a range; expected two finite heights in ascending order");
        }
        Ok(Self { low, high })
    }

    /// The lower end.
    pub fn low(self) -> f64 {
        self.low
    }

    /// The upper end.
    pub fn high(self) -> f64 {
        self.high
    }

    #[inline]
    pub(crate) fn width(self) -> f64 {
        self.high - self.low
    }

    #[inline]
    pub(crate) fn lerp(self, fraction: f64) -> f64 {
        if fraction == 1.0 {
            self.high
        } else {
            self.low + fraction * self.width()
        }
    }

    #[inline]
    pub(crate) fn normalize(self, height: f64) -> f64 {
        (height - self.low) / self.width()
    }

    pub(crate) fn divide(self, divisor: f64) -> Self {
        Self {
            low: self.low / divisor,
            high: self.high / divisor,
        }
    }

    pub(crate) fn multiply(self, factor: f64) -> Self {
        Self {
            low: self.low * factor,
            high: self.high * factor,
        }
    }

    /// Maps a height linearly from this span to `other`, exactly if they are equal.
    #[inline]
    pub(crate) fn rescale_to(self, height: f64, other: Self) -> f64 {
        if self == other {
            height
        } else {
            other.lerp(self.normalize(height))
        }
    }
}

impl TryFrom<[f64; 2]> for Span {
    type Error = Error;

    fn try_from([low, high]: [f64; 2]) -> Result<Self> {
        Self::new(low, high)
    }
}

impl From<Span> for [f64; 2] {
    fn from(span: Span) -> Self {
        [span.low, span.high]
    }
}

pub(crate) fn split_ends(text: &str) -> Result<(&str, &str)> {
    let Some((low, high)) = text.split_once(':') else {
        invalid!("'{text}' is not of the form LO:HI")
    };
    Ok((low.trim(), high.trim()))
}

impl FromStr for Span {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (low, high) = split_ends(text)?;
        let low = parse_number(low.trim_end_matches(['m', 'M']), "the low end")?;
        let high = parse_number(high.trim_end_matches(['m', 'M']), "the high end")?;
        Self::new(low, high)
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.low as f32, self.high as f32)
    }
}
