//! The knots of each method.

use super::SplitLevel;
use crate::distribution::QuantileFunction;
use crate::histogram::OrderStatistics;
use crate::math::{PiecewiseLinear, PolylineSimplifier, SearchCursor, Span};

/// The largest error, as a share, from simplifying the knots of bins of several floats.
const LINE_TOLERANCE: f64 = 0.1e-4;

/// Joins the ends of `source_range` and each given top. A top is an optional cut and a height.
pub(super) fn compute_stretch_knots(
    tops: impl Iterator<Item = (Option<f64>, f64)>,
    source_range: Span,
    window: Span,
) -> PiecewiseLinear {
    let mut tops = tops.chain([(None, window.high)]).peekable();
    let first_cut = tops.peek().and_then(|(cut, _)| *cut);
    let mut input = first_cut.map_or(source_range.low, |cut| cut.min(source_range.low));
    let mut knots = vec![[input, window.low]];
    for (cut, top) in tops {
        input = cut.unwrap_or(source_range.high).max(input);
        knots.push([input, top]);
        if cut.is_none() {
            break;
        }
    }
    PiecewiseLinear(knots)
}

/// A knot at each level's mid-rank, and at both edges of a bin of several heights. The edges are
/// simplified so that lookups stay in the cache, and so are levels unless `keeps_every_level`.
/// `bounded_levels` also get knots at their first and last rank, for the heights beside them.
pub(super) fn compute_rank_knots(
    ranks: OrderStatistics,
    target: &QuantileFunction,
    window: Span,
    keeps_every_level: bool,
    bounded_levels: &[SplitLevel],
) -> PiecewiseLinear {
    let share_per_texel = (ranks.texel_count() as f64).recip();
    let mut cursor = SearchCursor::default();
    let mut height_at =
        |share: f64| window.lerp(target.evaluate(share.clamp(0.0, 1.0), &mut cursor));
    let mut knots = PolylineSimplifier::with_capacity(ranks.level_count().min(1 << 16) + 1);

    let mut bounded_levels = bounded_levels.iter().peekable();
    for level in ranks.iter() {
        let mid_rank = level.start as f64 + level.count() as f64 / 2.0;
        if bounded_levels
            .next_if(|split| split.height == level.low)
            .is_some()
        {
            let inputs = [level.low.next_down(), level.low, level.low.next_up()];
            for (input, rank) in
                inputs
                    .into_iter()
                    .zip([level.start as f64, mid_rank, level.end as f64])
            {
                knots.push_exact([input, height_at(rank * share_per_texel)]);
            }
            continue;
        }
        if level.is_exact() && keeps_every_level {
            knots.push_exact([level.low, height_at(mid_rank * share_per_texel)]);
            continue;
        }
        let points: &[(f64, f64)] = if level.is_exact() {
            &[(level.low, mid_rank)]
        } else {
            &[
                (level.low, level.start as f64 + 0.5),
                (level.high, level.end as f64 - 0.5),
            ]
        };
        for &(input, rank) in points {
            let [lowest, output, highest] = [-LINE_TOLERANCE, 0.0, LINE_TOLERANCE]
                .map(|error| height_at(rank * share_per_texel + error));
            knots.push([input, output], lowest..=highest);
        }
    }
    knots.finish()
}
