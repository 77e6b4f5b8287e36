//! Replaces every no-data value of a source with the one that strips use.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use super::{BoxedSource, DecodeRequirements, RasterInfo, RasterSource};
use crate::error::invalid;
use crate::exec::{Scratch, vectorized};
use crate::sample::{Value, with_value};
use crate::{Error, Result};

/// Which stored value is no-data. NaN, infinity and magnitudes from 3e38 up always are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NoData {
    /// What the file declares, and fully transparent texels.
    #[default]
    Declared,
    /// This value as well.
    Value(f64),
    /// No value, whatever the file declares, and not transparency either.
    None,
}

impl FromStr for NoData {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse() {
            Ok(value) => Ok(Self::Value(value)),
            _ if text.eq_ignore_ascii_case("none") => Ok(Self::None),
            _ if text.eq_ignore_ascii_case("declared") => Ok(Self::Declared),
            _ => invalid!("'{text}' is neither a number nor 'none'"),
        }
    }
}

impl fmt::Display for NoData {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Declared => f.write_str("declared"),
            Self::Value(value) => write!(f, "{value:?}"),
            Self::None => f.write_str("none"),
        }
    }
}

pub(crate) struct NoDataSource<'a> {
    source: BoxedSource<'a>,
    info: RasterInfo,
    /// Stored values to replace with `info.strip_nodata`, or with NaN.
    aliases: Vec<f64>,
}

impl<'a> NoDataSource<'a> {
    pub fn wrap(source: impl RasterSource + 'a, nodata: NoData) -> BoxedSource<'a> {
        let mut info = source.info().clone();
        let mut aliases = match nodata {
            NoData::Declared => Vec::from_iter(info.declared_nodata),
            NoData::Value(value) => info.declared_nodata.into_iter().chain([value]).collect(),
            NoData::None => Vec::new(),
        };
        aliases.retain(|value| info.stored_sample.exact_key(*value).is_some());
        info.declared_nodata = aliases.first().copied();
        if !info.sample.is_float() {
            info.strip_nodata = info.strip_nodata.or(info.declared_nodata);
        }
        aliases.retain(|value| Some(*value) != info.strip_nodata && !value.is_nan());
        Box::new(Self {
            source: Box::new(source),
            info,
            aliases,
        })
    }
}

fn replace_value<T: Value>(texels: &mut [T], old: f64, new: f64) {
    let old_key = T::nearest(old).key();
    let new = T::nearest(new);
    vectorized!(for texel in texels.iter_mut() {
        *texel = if texel.key() == old_key { new } else { *texel };
    });
}

impl RasterSource for NoDataSource<'_> {
    fn info(&self) -> &RasterInfo {
        &self.info
    }

    fn requirements(&self) -> DecodeRequirements {
        self.source.requirements()
    }

    fn borrow_rows(&self, rows: Range<usize>) -> Option<&[u8]> {
        self.source
            .borrow_rows(rows)
            .filter(|_| self.aliases.is_empty())
    }

    fn read_rows(&self, rows: Range<usize>, scratch: &mut Scratch, out: &mut [u8]) -> Result<()> {
        self.source.read_rows(rows, scratch, out)?;
        let nodata = self.info.strip_nodata.unwrap_or(f64::NAN);
        for alias in &self.aliases {
            with_value!(self.info.sample, T => {
                replace_value::<T>(bytemuck::cast_slice_mut(out), *alias, nodata);
            });
        }
        Ok(())
    }
}
