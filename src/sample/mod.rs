//! Sample types, and the integer keys that order their values.

mod buffer;
mod encoding;
mod sort;
mod value;

pub(crate) use buffer::{AlignedBuffer, get_key};
pub(crate) use encoding::{SampleEncoding, Scaling};
use serde::{Deserialize, Serialize};
pub(crate) use sort::sort_indices;
pub(crate) use value::{Key, Keyed};
pub use value::{Texel, Value};

use crate::string_enum::string_enum;

/// Floats of this magnitude or more are no-data.
const NODATA_MAGNITUDE: f64 = 3e38f32 as f64;

#[inline(always)]
pub(crate) fn is_height(value: f64) -> bool {
    value.abs() < NODATA_MAGNITUDE
}

string_enum! {
    /// The type in which one texel is stored.
    #[derive(Hash, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    Sample, "a sample type" {
        /// Unsigned, 8 bits.
        U8 = "u8",
        /// Unsigned, 16 bits.
        U16 = "u16",
        /// Signed, 16 bits.
        I16 = "i16",
        /// Float, 32 bits.
        F32 = "f32",
        /// Float, 64 bits. It is counted and remapped on the CPU.
        F64 = "f64",
    }
}

/// Evaluates `$body` with `$T` as the Rust type of a [`Sample`] that has 32-bit keys.
macro_rules! with_texel {
    ($sample:expr, $T:ident => $body:expr) => {
        $crate::sample::with_texel!($sample, $T => $body, unreachable!("f64 has 64-bit keys"))
    };
    ($sample:expr, $T:ident => $body:expr, $f64_body:expr) => {
        match $sample {
            $crate::Sample::U8 => {
                type $T = u8;
                $body
            }
            $crate::Sample::U16 => {
                type $T = u16;
                $body
            }
            $crate::Sample::I16 => {
                type $T = i16;
                $body
            }
            $crate::Sample::F32 => {
                type $T = f32;
                $body
            }
            $crate::Sample::F64 => $f64_body,
        }
    };
}
pub(crate) use with_texel;

/// Evaluates `$body` with `$T` as the Rust type of any [`Sample`].
macro_rules! with_value {
    ($sample:expr, $T:ident => $body:expr) => {
        $crate::sample::with_texel!($sample, $T => $body, {
            type $T = f64;
            $body
        })
    };
}
pub(crate) use with_value;

impl Sample {
    pub(crate) const COUNT: usize = 5;

    #[inline(always)]
    pub(crate) const fn bytes(self) -> usize {
        with_value!(self, T => size_of::<T>())
    }

    #[inline(always)]
    pub(crate) const fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The largest code of an unsigned type.
    #[inline]
    pub(crate) fn largest_code(self) -> Option<f64> {
        matches!(self, Self::U8 | Self::U16).then(|| self.last_key() as f64)
    }

    #[inline(always)]
    pub(crate) const fn last_key(self) -> u64 {
        u64::MAX >> (64 - 8 * self.bytes())
    }

    #[inline]
    pub(crate) fn key_to_value(self, key: u64) -> f64 {
        with_value!(self, T => T::from_wide_key(key).to_f64())
    }

    /// The key of the storable value nearest to `value`.
    #[inline]
    pub(crate) fn nearest_key(self, value: f64) -> u64 {
        with_value!(self, T => T::nearest(value).wide_key())
    }

    /// The key of `value`, if the type can store it. Floats round, as a typed no-data value needs.
    pub(crate) fn exact_key(self, value: f64) -> Option<u64> {
        let key = self.nearest_key(value);
        (self.is_float() || self.key_to_value(key) == value).then_some(key)
    }

    /// The value of no-data in an output that is given no other.
    pub(crate) fn default_nodata(self) -> f64 {
        if self.is_float() {
            f64::NAN
        } else {
            self.key_to_value(0)
        }
    }

    /// The value of no-data in an output, if it needs one. `preferred` is used if it is storable.
    pub(crate) fn choose_nodata(self, preferred: Option<f64>, has_nodata: bool) -> Option<f64> {
        let preferred_key = preferred.and_then(|value| self.exact_key(value));
        preferred_key
            .map(|key| self.key_to_value(key))
            .or(has_nodata.then_some(self.default_nodata()))
    }

    /// The shortest text that parses to the stored `value`.
    pub(crate) fn format_value(self, value: f64) -> String {
        let text = if self == Self::F32 {
            format!("{:?}", value as f32)
        } else {
            format!("{value:?}")
        };
        text.trim_end_matches(".0").into()
    }

    /// The first and last key that is a height, rather than NaN, infinite or huge.
    #[inline(always)]
    pub(crate) fn height_keys(self) -> (u64, u64) {
        if self.is_float() {
            (
                self.nearest_key(-NODATA_MAGNITUDE) + 1,
                self.nearest_key(NODATA_MAGNITUDE) - 1,
            )
        } else {
            (0, self.last_key())
        }
    }
}
