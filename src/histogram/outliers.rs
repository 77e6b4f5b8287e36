//! Finds heights at either end that a wide gap separates from the terrain.

use super::OrderStatistics;
use crate::string_enum::string_enum;

/// A group of several values is spikes if it has at most 1 in this many texels.
const GROUP_RATIO: u64 = 100;
/// At each end, only this many of the widest gaps are tested.
const MAX_TESTED_GAPS: usize = 8;

string_enum! {
    /// How heights that lie far from all others are treated.
    ///
    /// By default up to 0.01% of the texels at each end are clamped, and more are an error.
    Spikes, "a spike policy" {
        /// They are counted, but set neither the range nor the lowest and highest height.
        Clamp = "clamp",
        /// They become no-data.
        NoData = "nodata",
        /// They are ordinary heights.
        Keep = "keep",
    }
}

/// The texels beyond a gap at one end.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OutlierGroup {
    pub count: u64,
    /// The group's height beside the gap.
    pub height: f64,
    /// The terrain's height beside the gap.
    pub terrain_height: f64,
    /// Whether it is one repeated value, as undeclared no-data is.
    pub is_repeated: bool,
    /// Whether it is small enough to be spikes.
    pub is_small: bool,
}

/// The level indices on the outer and inner side of a gap. `outer` is `None` for an end itself.
#[derive(Clone, Copy)]
struct Gap {
    outer: Option<usize>,
    inner: usize,
    /// The texels beyond it.
    count: u64,
}

impl Gap {
    /// An upper bound, which is exact once both levels are.
    fn get_width(self, ranks: OrderStatistics) -> f64 {
        self.outer.map_or(f64::INFINITY, |outer| {
            ranks.level(outer.max(self.inner)).high - ranks.level(outer.min(self.inner)).low
        })
    }
}

/// The widest gaps at one end, innermost first, and then the end itself.
fn list_gaps(ranks: OrderStatistics, indices: impl Iterator<Item = usize> + Clone) -> Vec<Gap> {
    let max_count = ranks.texel_count() / GROUP_RATIO;
    let mut gaps = Vec::new();
    let mut count = 0;
    for (outer, inner) in indices.clone().zip(indices.clone().skip(1)) {
        let level_count = ranks.level(outer).count();
        count += level_count;
        // A larger group must be one repeated value, apart from a few texels beyond it.
        if count <= max_count || level_count > max_count.max(1) {
            gaps.push(Gap {
                outer: Some(outer),
                inner,
                count,
            });
        }
        if count > max_count {
            break;
        }
    }
    if gaps.len() > MAX_TESTED_GAPS {
        gaps.select_nth_unstable_by(MAX_TESTED_GAPS, |a, b| {
            b.get_width(ranks).total_cmp(&a.get_width(ranks))
        });
        gaps.truncate(MAX_TESTED_GAPS);
    }
    gaps.sort_by_key(|gap| std::cmp::Reverse(gap.count));
    gaps.extend(indices.take(1).map(|inner| Gap {
        outer: None,
        inner,
        count: 0,
    }));
    gaps
}

fn describe_group(ranks: OrderStatistics, gap: Gap) -> Option<OutlierGroup> {
    let level = ranks.exact_level(gap.outer?);
    let is_small = gap.count <= ranks.texel_count() / GROUP_RATIO;
    Some(OutlierGroup {
        count: gap.count,
        height: level.low,
        terrain_height: ranks.exact_level(gap.inner).low,
        is_repeated: !is_small || gap.count > 1 && level.count() == gap.count,
        is_small,
    })
}

/// The low and the high group whose gaps are wider than the terrain between them spans.
pub(super) fn find_outlier_groups(ranks: OrderStatistics) -> [Option<OutlierGroup>; 2] {
    let high_gaps = list_gaps(ranks, (0..ranks.level_count()).rev());
    for low_gap in list_gaps(ranks, 0..ranks.level_count()) {
        for &high_gap in high_gaps.iter().filter(|gap| gap.inner >= low_gap.inner) {
            let [lowest, highest] = [low_gap.inner, high_gap.inner].map(|index| ranks.level(index));
            let min_span = highest.low - lowest.high;
            let is_wide = |gap: Gap| gap.get_width(ranks) > min_span;
            if highest.high > lowest.low && is_wide(low_gap) && is_wide(high_gap) {
                // This makes the bounds above exact, so a wrong guess is corrected in the next
                // pass.
                return [low_gap, high_gap].map(|gap| describe_group(ranks, gap));
            }
        }
    }
    [None; 2]
}
