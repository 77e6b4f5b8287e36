//! The distribution of another map: histogram matching.

use std::sync::Arc;

use super::{QuantileFunction, Target, TargetKind, TargetRange};
use crate::Result;
use crate::histogram::{
    HeightEncoding, Histogram, InputContext, InputStatistics, Levels, OrderStatistics,
};
use crate::math::Span;

const MAX_BIN_SHARE: f64 = 5e-5;
/// A 4-bit map's 15 steps are the widest that are filled.
const MIN_STEP_COUNT: f64 = 15.0;
/// Knots that are closer than this in height are merged.
const MIN_KNOT_RISE: f64 = 1e-12;

#[derive(Debug, PartialEq)]
struct Reference {
    function: Arc<QuantileFunction>,
    range: Span,
    height_encoding: HeightEncoding,
}

impl Target {
    /// The distribution of other values.
    ///
    /// # Errors
    /// If the histogram holds no heights.
    pub fn like(reference: &Histogram) -> Result<Self> {
        Self::from_reference(
            &reference.compute_levels(),
            &InputContext::in_memory(reference.sample()),
        )
    }

    pub(crate) fn from_reference(levels: &Levels, input: &InputContext) -> Result<Self> {
        let (ranks, statistics) = input.analyze(levels)?;
        ranks.request_max_bin_share(MAX_BIN_SHARE);
        Ok(Self::new(Reference {
            function: QuantileFunction::from_knots(compute_knots(ranks, &statistics)).into(),
            range: statistics
                .default_range
                .multiply(statistics.metres_per_unit),
            height_encoding: statistics.height_encoding,
        }))
    }
}

impl TargetKind for Reference {
    fn resolve_in_range(&self, _: TargetRange) -> Result<Arc<QuantileFunction>> {
        Ok(Arc::clone(&self.function))
    }

    fn default_range(&self) -> Option<(Span, HeightEncoding)> {
        Some((self.range, self.height_encoding))
    }
}

/// Spreads each level halfway to its neighbours, except across gaps far wider than the median.
fn compute_knots(ranks: OrderStatistics, statistics: &InputStatistics) -> Vec<[f64; 2]> {
    let InputStatistics {
        default_range: range,
        robust_range,
        texel_count,
        ..
    } = *statistics;
    let gap_below = |index: usize| ranks.level(index).low - ranks.level(index - 1).high;
    let mut gaps: Vec<f64> = (1..ranks.level_count()).map(gap_below).collect();
    let median_gap = match gaps.len() {
        0 => 0.0,
        gap_count => *gaps.select_nth_unstable_by(gap_count / 2, f64::total_cmp).1,
    };
    let max_gap = (2.0 * median_gap).min(range.width() / MIN_STEP_COUNT);
    let margin_below = |index: usize| {
        let is_inner = (1..ranks.level_count()).contains(&index);
        if is_inner {
            gap_below(index).min(max_gap) / 2.0
        } else {
            0.0
        }
    };

    let mut knots: Vec<[f64; 2]> = Vec::new();
    for (index, level) in ranks.iter().enumerate() {
        let lower_edge = (level.start, level.low - margin_below(index));
        let upper_edge = (level.end, level.high + margin_below(index + 1));
        for (rank, height) in [lower_edge, upper_edge] {
            let share = rank as f64 / texel_count as f64;
            let height = height.clamp(robust_range.low, robust_range.high);
            let floor = knots.last().map_or(0.0, |knot| knot[1]);
            let fraction = range.normalize(height).clamp(floor, 1.0);
            if knots
                .last()
                .is_none_or(|last| last[0] < share || last[1] + MIN_KNOT_RISE < fraction)
            {
                knots.push([share, fraction]);
            }
        }
    }
    knots
}
