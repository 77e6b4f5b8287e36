//! The values of a recipe, and their conversion to and from its fields.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::error::invalid;
use crate::{
    Backend, Channel, Compression, Crop, Encoding, Endian, Engine, Error, FillNoData, Format,
    Method, NoData, Result, Sample, Size, Span, Spikes, Ties, Weights, Window, Wrap,
};

/// A number of bytes, which parses from `128M`, `1.5G` or `4GiB`, in powers of 1024.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ByteCount(pub u64);

/// A range as it is typed: `0:3000` in the map's own unit, or `0m:3000m` in metres.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TypedSpan {
    /// The two numbers.
    pub span: Span,
    /// Whether they are converted if the map declares another unit.
    pub is_in_metres: bool,
}

impl FromStr for TypedSpan {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self {
            span: text.parse()?,
            is_in_metres: text.contains(['m', 'M']),
        })
    }
}

impl fmt::Display for TypedSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = if self.is_in_metres { "m" } else { "" };
        write!(f, "{}{unit}:{}{unit}", self.span.low, self.span.high)
    }
}

const BYTE_UNITS: [&str; 5] = ["", "k", "m", "g", "t"];

impl FromStr for ByteCount {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let lowercase = text.trim().to_ascii_lowercase();
        let (number, unit) = lowercase.split_at(
            lowercase
                .find(char::is_alphabetic)
                .unwrap_or(lowercase.len()),
        );
        let unit = unit.trim_end_matches('b').trim_end_matches('i');
        match (
            number.trim().parse::<f64>(),
            BYTE_UNITS.iter().position(|known| *known == unit),
        ) {
            (Ok(number), Some(power)) if number > 0.0 => {
                Ok(Self((number * 1024f64.powi(power as i32)) as u64))
            }
            _ => invalid!("'{text}' is not a size in bytes, such as 128M or 4G"),
        }
    }
}

impl fmt::Display for ByteCount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let power = (self.0.trailing_zeros() as usize / 10).min(BYTE_UNITS.len() - 1);
        write!(
            f,
            "{}{}",
            self.0 >> (10 * power),
            BYTE_UNITS[power].to_uppercase()
        )
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "expected text, a number, true, false or a list")]
pub(super) enum RecipeValue {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
    List(Vec<RecipeValue>),
}

impl RecipeValue {
    /// The value as it is typed after its flag. `separators` join the items of nested lists.
    fn to_text(&self, separators: &[&str]) -> Result<String, String> {
        match self {
            Self::Bool(value) => Err(format!("expected text or a number, found {value}")),
            Self::Integer(value) => Ok(value.to_string()),
            Self::Float(value) => Ok(format!("{value:?}")),
            Self::Text(text) => Ok(text.clone()),
            Self::List(items) => {
                let inner_separators = &separators[usize::from(separators.len() > 1)..];
                let items = items.iter().map(|item| item.to_text(inner_separators));
                Ok(items.collect::<Result<Vec<_>, _>>()?.join(separators[0]))
            }
        }
    }

    fn parse<T: FromStr<Err: fmt::Display>>(&self, key: &str) -> Result<T, String> {
        let separators: &[&str] = match key {
            "range" | "source_range" | "only" => &[":"],
            "size" | "resize" => &["x"],
            "curve" => &[",", ":"],
            _ => &[","],
        };
        self.to_text(separators)?
            .parse()
            .map_err(|error: T::Err| error.to_string())
    }
}

pub(super) trait RecipeField: Sized {
    fn parse(key: &str, value: &RecipeValue) -> Result<Self, String>;
    /// `None` if the field is not set.
    fn to_value(&self) -> Option<RecipeValue>;
}

impl RecipeField for bool {
    fn parse(_: &str, value: &RecipeValue) -> Result<Self, String> {
        match value {
            RecipeValue::Bool(value) => Ok(*value),
            _ => Err("expected true or false, without quotes".into()),
        }
    }

    fn to_value(&self) -> Option<RecipeValue> {
        self.then_some(RecipeValue::Bool(true))
    }
}

impl RecipeField for Vec<PathBuf> {
    fn parse(key: &str, value: &RecipeValue) -> Result<Self, String> {
        match value {
            RecipeValue::List(items) => items.iter().map(|item| item.parse(key)).collect(),
            _ => Ok(vec![value.parse(key)?]),
        }
    }

    fn to_value(&self) -> Option<RecipeValue> {
        let paths = self
            .iter()
            .map(|path| RecipeValue::Text(path.display().to_string()));
        (!self.is_empty()).then(|| RecipeValue::List(paths.collect()))
    }
}

macro_rules! impl_optional_field {
    ($($T:ty),* => $to_value:expr) => {$(
        impl RecipeField for Option<$T> {
            fn parse(key: &str, value: &RecipeValue) -> Result<Self, String> {
                value.parse(key).map(Some)
            }

            fn to_value(&self) -> Option<RecipeValue> {
                let to_value: fn(&$T) -> RecipeValue = $to_value;
                self.as_ref().map(to_value)
            }
        }
    )*};
}

impl_optional_field!(f64 => |value| RecipeValue::Float(*value));
impl_optional_field!(u8, usize => |value| RecipeValue::Integer(*value as i64));
// TOML has no integers above `i64::MAX`.
impl_optional_field!(u64 => |value| match i64::try_from(*value) {
    Ok(value) => RecipeValue::Integer(value),
    Err(_) => RecipeValue::Text(value.to_string()),
});
impl_optional_field!(PathBuf => |path| RecipeValue::Text(path.display().to_string()));

impl_optional_field!(
    Backend, ByteCount, Channel, Compression, Crop, Encoding, Endian, Engine, FillNoData, Format,
    Method, NoData, Sample, Size, Spikes, String, Ties, TypedSpan, Weights, Window, Wrap
    => |value| RecipeValue::Text(value.to_string())
);
