//! What kind of heights a map holds, and so its default range.

use std::fmt;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::outliers::{OutlierGroup, find_outlier_groups};
use super::{Levels, OrderStatistics, RobustRange, Spikes};
use crate::math::Span;
use crate::sample::{SampleEncoding, Scaling};
use crate::{Error, NoData, Problem, Result, Sample};

/// Floats inside this are fractions, with some overshoot from filtering.
const UNIT_FLOATS: RangeInclusive<f64> = -0.05 - 1e-9..=1.05 + 1e-9;
/// The range of a constant map is this fraction of its magnitude wide, and at least 1.
const CONSTANT_RANGE_RATIO: f64 = 1.0 / 1024.0;
const COMMON_NODATA_VALUES: [f64; 2] = [-9999.0, -32768.0];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum HeightEncoding {
    /// Unsigned codes, as fractions of the largest.
    #[serde(rename = "picture")]
    Normalized,
    /// Floats from about 0 to about 1.
    #[serde(rename = "unit-floats")]
    UnitFloats,
    /// Anything else, in its own units.
    #[serde(rename = "measured")]
    Absolute,
}

impl fmt::Display for HeightEncoding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Normalized => "a picture's codes",
            Self::UnitFloats => "floats from 0 to 1",
            Self::Absolute => "heights in their own units, such as metres",
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct InputStatistics {
    pub height_encoding: HeightEncoding,
    pub default_range: Span,
    pub robust_range: RobustRange,
    pub texel_count: u64,
    pub metres_per_unit: f64,
    pub spikes: Option<Spikes>,
    /// The height and count of a value that may be undeclared no-data.
    pub suspected_nodata: Option<(f64, u64)>,
    /// The texels that may be spikes, but are too many to assume it.
    pub suspected_spike_count: u64,
}

impl InputStatistics {
    /// The lowest and highest of `ranks`, which are some of the map's heights, without spikes.
    pub fn find_robust_range(&self, ranks: OrderStatistics) -> RobustRange {
        match self.spikes {
            None => ranks.find_robust_range(),
            Some(Spikes::Keep) => RobustRange::from_extremes(ranks),
            Some(_) => ranks
                .select_robust(self.robust_range)
                .unwrap_or(ranks)
                .find_robust_range(),
        }
    }
}

/// How heights beyond a gap are treated.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct OutlierPolicy {
    pub nodata: NoData,
    pub spikes: Option<Spikes>,
    /// The parameter that an error names for no-data. Without one, an ambiguous map is accepted.
    pub nodata_parameter: Option<&'static str>,
}

/// What is known of the counted values besides their histogram.
#[derive(Clone, Debug)]
pub(crate) struct InputContext {
    pub encoding: SampleEncoding,
    pub stored_sample: Sample,
    /// From the file's values to those that were counted.
    pub applied_scaling: Option<Scaling>,
    pub metres_per_unit: f64,
    /// The file to name in errors.
    pub path: Option<PathBuf>,
    /// `None` for values that are not a map, which may have any distribution.
    pub outliers: Option<OutlierPolicy>,
}

impl InputContext {
    pub fn in_memory(sample: Sample) -> Self {
        Self {
            encoding: SampleEncoding::new(sample),
            stored_sample: sample,
            applied_scaling: None,
            metres_per_unit: 1.0,
            path: None,
            outliers: None,
        }
    }

    /// The value that the file stores for `height`.
    pub fn to_stored_value(&self, height: f64) -> f64 {
        let value = self.encoding.height_to_value(height);
        match self.applied_scaling {
            Some(scaling) => self
                .stored_sample
                .key_to_value(self.stored_sample.nearest_key(scaling.invert(value))),
            None => value,
        }
    }

    /// Fails if there are no heights, or if the policy rejects the map as ambiguous.
    pub fn analyze<'a>(
        &self,
        levels: &'a Levels,
    ) -> Result<(OrderStatistics<'a>, InputStatistics)> {
        let Some(ranks) = levels.order_statistics() else {
            let message = "no heights: every texel is no-data or transparent (see `nodata`)";
            return Err(match &self.path {
                Some(path) => Problem::unsuited(message).at(path),
                None => Error::NoHeights,
            });
        };
        let policy = self.outliers.unwrap_or_default();
        let robust_range = ranks.find_robust_range();
        let mut statistics = InputStatistics {
            height_encoding: HeightEncoding::Absolute,
            default_range: Span::UNIT,
            robust_range,
            texel_count: ranks.texel_count(),
            metres_per_unit: self.metres_per_unit,
            spikes: policy.spikes,
            suspected_nodata: None,
            suspected_spike_count: 0,
        };
        if self.outliers.is_some() && self.encoding.largest_code.is_none() {
            self.apply_outlier_policy(ranks, policy, &mut statistics);
        }
        if policy.spikes == Some(Spikes::Keep) {
            statistics.robust_range = RobustRange::from_extremes(ranks);
        }
        (statistics.height_encoding, statistics.default_range) =
            self.classify(statistics.robust_range);
        if let Some(parameter) = policy.nodata_parameter {
            self.reject_ambiguity(&statistics, parameter)?;
        }
        Ok((ranks, statistics))
    }

    fn apply_outlier_policy(
        &self,
        ranks: OrderStatistics,
        policy: OutlierPolicy,
        statistics: &mut InputStatistics,
    ) {
        let lowest = ranks.exact_level(0);
        if policy.nodata == NoData::Declared
            && COMMON_NODATA_VALUES.contains(&self.to_stored_value(lowest.low))
        {
            statistics.suspected_nodata = Some((lowest.low, lowest.count()));
        }
        let is_measured = self.classify(statistics.robust_range).0 == HeightEncoding::Absolute;
        let Some(terrain) = ranks
            .select_robust(statistics.robust_range)
            .filter(|_| is_measured)
        else {
            return;
        };
        for group in find_outlier_groups(terrain).into_iter().flatten() {
            let OutlierGroup {
                count,
                height,
                terrain_height,
                is_repeated,
                is_small,
            } = group;
            let is_spikes = match (policy.nodata, policy.spikes) {
                _ if !is_repeated => true,
                (_, Some(_)) if is_small => true,
                // `nodata` holds one value, so `spikes` settles a second one.
                (NoData::Value(_), _) => true,
                (NoData::None, _) => continue,
                (NoData::Declared, _) => false,
            };
            let range = &mut statistics.robust_range;
            if !is_spikes {
                statistics.suspected_nodata.get_or_insert((height, count));
            } else if policy.spikes.is_none() {
                statistics.suspected_spike_count += count;
            } else {
                range.spike_count += count;
                if height < terrain_height {
                    range.low = terrain_height
                } else {
                    range.high = terrain_height
                }
            }
        }
    }

    fn reject_ambiguity(&self, statistics: &InputStatistics, nodata: &str) -> Result<()> {
        let format_share = |count: u64| {
            format!(
                "{:.2}%",
                100.0 * count as f64 / statistics.texel_count as f64
            )
        };
        let message = if let Some((height, count)) = statistics.suspected_nodata {
            let value = self
                .stored_sample
                .format_value(self.to_stored_value(height));
            format!(
                "{} of the texels are {value}, which looks like undeclared no-data; \
                 set `{nodata}={value}` if it is, or `{nodata}=none` if it is a height",
                format_share(count)
            )
        } else if statistics.suspected_spike_count > 0 {
            format!(
                "{} of the texels lie further from the terrain than it spans; \
                 set `spikes=clamp|nodata|keep` (or `{nodata}` for one value)",
                format_share(statistics.suspected_spike_count)
            )
        } else {
            return Ok(());
        };
        Err(Problem::ambiguous(message).at_origin(self.path.as_deref()))
    }

    fn classify(&self, RobustRange { low, high, .. }: RobustRange) -> (HeightEncoding, Span) {
        let is_unit = UNIT_FLOATS.contains(&low) && UNIT_FLOATS.contains(&high);
        if self.encoding.largest_code.is_some() {
            (HeightEncoding::Normalized, Span::UNIT)
        } else if self.encoding.sample.is_float() && is_unit {
            (HeightEncoding::UnitFloats, Span::UNIT)
        } else if low < high {
            (HeightEncoding::Absolute, Span { low, high })
        } else {
            let high = low + (low.abs() * CONSTANT_RANGE_RATIO).max(1.0);
            (HeightEncoding::Absolute, Span { low, high })
        }
    }
}
