//! Heights and windows as users give them.

use std::fmt;
use std::str::FromStr;

use crate::error::{invalid, unfit};
use crate::math::{Span, parse_number, split_ends};
use crate::sample::is_height;
use crate::{Error, Result};

/// A height in a target: `0.3` or `120m`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Height {
    /// A fraction of the range, from 0 to 1.
    Fraction(f64),
    /// A value in the range. If the map declares another unit than metres, it is converted.
    Metres(f64),
}

impl Height {
    /// `description` names the height in errors, here and below.
    pub(crate) fn parse(text: &str, description: impl fmt::Display) -> Result<Self> {
        let text = text.trim();
        let height = if let Some(metres) = text.strip_suffix(['m', 'M']) {
            Self::Metres(parse_number(metres, &description)?)
        } else if let Some(percent) = text.strip_suffix('%') {
            Self::Fraction(parse_number(percent, &description)? / 100.0)
        } else {
            Self::Fraction(parse_number(text, &description)?)
        };
        height.validate(description)
    }

    pub(crate) fn validate(self, description: impl fmt::Display) -> Result<Self> {
        match self {
            Self::Fraction(value) | Self::Metres(value) if !is_height(value) => {
                invalid!("{description} is {value}; expected a finite number")
            }
            Self::Fraction(value) if !(0.0..=1.0).contains(&value) => invalid!(
                "{description} is {value}, but a bare height is a fraction from 0 to 1; \
                 write {value}m for a value in the range"
            ),
            _ => Ok(self),
        }
    }

    /// The same height with its value in a unit of `metres_per_unit`.
    pub(crate) fn to_unit(self, metres_per_unit: f64) -> Self {
        match self {
            Self::Fraction(_) => self,
            Self::Metres(metres) => Self::Metres(metres / metres_per_unit),
        }
    }

    /// `None` if the order depends on the range.
    pub(crate) fn is_below(self, other: Self) -> Option<bool> {
        match (self, other) {
            (Self::Fraction(a), Self::Fraction(b)) | (Self::Metres(a), Self::Metres(b)) => {
                Some(a < b)
            }
            _ => None,
        }
    }

    pub(crate) fn to_fraction(self, span: Span) -> f64 {
        match self {
            Self::Fraction(fraction) => fraction,
            Self::Metres(metres) => span.normalize(metres),
        }
    }

    /// As [`Height::to_fraction`], but fails if the height is outside `span`.
    pub(crate) fn to_fraction_inside(
        self,
        span: Span,
        description: impl fmt::Display,
    ) -> Result<f64> {
        let fraction = self.to_fraction(span);
        if !(0.0..=1.0).contains(&fraction) {
            unfit!("{description}, {self}, is outside the range {span}; change it or `range`");
        }
        Ok(fraction)
    }
}

impl From<f64> for Height {
    fn from(fraction: f64) -> Self {
        Self::Fraction(fraction)
    }
}

impl FromStr for Height {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, "the height")
    }
}

impl fmt::Display for Height {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fraction(fraction) => write!(f, "{fraction}"),
            Self::Metres(metres) => write!(f, "{metres}m"),
        }
    }
}

/// An open interval of heights, in which either end may be absent: `0m:`. The default has neither.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Window {
    /// Heights at or below this are unchanged.
    pub low: Option<Height>,
    /// Heights at or above this are unchanged.
    pub high: Option<Height>,
}

impl FromStr for Window {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (low, high) = split_ends(text)?;
        let parse_end = |text: &str, description| {
            (!text.is_empty())
                .then(|| Height::parse(text, description))
                .transpose()
        };
        Ok(Self {
            low: parse_end(low, "the low end")?,
            high: parse_end(high, "the high end")?,
        })
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [low, high] =
            [self.low, self.high].map(|end| end.map_or(String::new(), |end| end.to_string()));
        write!(f, "{low}:{high}")
    }
}
