//! Selects the levels whose texels are put in order and spread over an interval of input heights.

use super::{Options, RANK_TOLERANCE, TERRACE_SHARE, Ties};
use crate::histogram::{Level, OrderStatistics, RobustRange};
use crate::math::{Span, compute_cut};

/// `auto` splits a level that would move a cut by more than this share.
const CUT_TOLERANCE: f64 = 0.0005;
/// A level is water if it has this many times the texels of each neighbouring level.
const WATER_RATIO: u64 = 8;
/// Water with this share is a flat, and with less a lake.
const FLAT_SHARE: f64 = 0.05;
/// Texels under a flat are part of it if they number less than this fraction of it.
const ABSORBED_FRACTION: f64 = 0.02;
/// A flat's span of heights is measured against these quantiles of the other texels.
const RELIEF_QUANTILES: [f64; 2] = [0.05, 0.95];

#[derive(Clone, Copy, Debug)]
pub(crate) struct SplitLevel {
    pub height: f64,
    /// Below `height` if the level is a flat that includes the few texels under it.
    pub lowest_height: f64,
    pub start: u64,
    pub count: u64,
    /// The nearest height below and above.
    pub neighbors: [Option<f64>; 2],
    /// Whether it is water that becomes ground, rather than a terrace.
    pub needs_detail: bool,
    pub(super) spread: Span,
    /// What flats add to the spread heights of the levels just below and above it.
    pub(super) shifts: [f64; 2],
}

impl SplitLevel {
    fn new(ranks: OrderStatistics, index: usize, robust_range: RobustRange) -> Self {
        let level = ranks.level(index);
        let height = level.low;
        let lower = index
            .checked_sub(1)
            .map(|index| ranks.exact_level(index).high);
        let higher = (index + 1 < ranks.level_count()).then(|| ranks.exact_level(index + 1).low);
        // The midpoint to a spike would be far outside the map.
        let find_midpoint = |neighbor: Option<f64>| match neighbor {
            Some(neighbor) if (robust_range.low..=robust_range.high).contains(&neighbor) => {
                neighbor.midpoint(height)
            }
            _ => height,
        };
        let mut spread = Span {
            low: find_midpoint(lower),
            high: find_midpoint(higher),
        };
        if spread.width() == 0.0 {
            spread.high = higher.map_or(height + height.abs().max(1.0), |higher| {
                higher.midpoint(height)
            });
        }
        Self {
            height,
            lowest_height: height,
            start: level.start,
            count: level.count(),
            neighbors: [lower, higher],
            needs_detail: false,
            spread,
            shifts: [0.0; 2],
        }
    }

    pub fn contains_rank(&self, rank: u64) -> bool {
        (self.start..self.start + self.count).contains(&rank)
    }

    #[inline]
    pub(super) fn get_spread_height(&self, rank_in_level: u64) -> f64 {
        self.spread
            .lerp((rank_in_level as f64 + 0.5) / self.count as f64)
    }

    fn absorb_lower_levels(&mut self, ranks: OrderStatistics) {
        self.lowest_height = ranks.exact_level(0).low;
        self.count += self.start;
        self.start = 0;
        self.neighbors[0] = None;
    }

    /// The span that gives a flat about the slopes of the other texels.
    fn compute_flat_span(&self, ranks: OrderStatistics) -> f64 {
        let other_count = ranks.texel_count() - self.count;
        if other_count == 0 {
            return 0.0;
        }
        let [low, high] = RELIEF_QUANTILES.map(|quantile| {
            let rank = compute_cut(other_count - 1, quantile);
            ranks.height_at(if rank < self.start {
                rank
            } else {
                rank + self.count
            })
        });
        (high - low) * (self.count as f64 / other_count as f64).min(1.0)
    }
}

/// The rank nearest to `cut` that separates no equal heights; the lower one if both are as near.
pub(super) fn find_nearest_level_boundary(ranks: OrderStatistics, cut: u64) -> u64 {
    match ranks.exact_level(ranks.find_level(cut)) {
        level if !level.is_exact() => cut,
        Level { start, end, .. } if cut - start <= end - cut => start,
        Level { end, .. } => end,
    }
}

pub(super) struct LevelSelector<'a> {
    pub ranks: OrderStatistics<'a>,
    pub cuts: &'a [u64],
    pub options: &'a Options,
    /// Values that have no neighbours have no water either.
    pub is_map: bool,
}

impl LevelSelector<'_> {
    fn has_share(&self, index: usize, share: f64) -> bool {
        self.ranks.level(index).count() as f64 >= share * self.ranks.texel_count() as f64
    }

    /// Small levels are not tested, since that would refine the neighbours of every one.
    fn is_water(&self, index: usize) -> bool {
        let count = self.ranks.level(index).count();
        let neighbors = [index.wrapping_sub(1), index + 1].into_iter();
        self.is_map
            && self.has_share(index, CUT_TOLERANCE)
            && neighbors
                .filter(|neighbor| *neighbor < self.ranks.level_count())
                .all(|neighbor| count >= WATER_RATIO * self.ranks.exact_level(neighbor).count())
    }

    fn list_larger_than(&self, share: f64) -> Vec<usize> {
        let min_count = (share * self.ranks.texel_count() as f64).max(1.0);
        let is_large = |level: Level| level.count() as f64 > min_count && level.is_exact();
        Vec::from_iter(
            (0..self.ranks.level_count()).filter(|index| is_large(self.ranks.level(*index))),
        )
    }

    /// The indices of the levels to split, in ascending order.
    fn select_indices(&self) -> Vec<usize> {
        let Self { ranks, options, .. } = *self;
        let keeps_heights = options.target.keeps_heights();
        let (mut indices, tolerance) = match options.ties {
            Ties::Keep => return Vec::new(),
            Ties::Auto if keeps_heights => return Vec::new(),
            Ties::Split if ranks.iter().all(|level| level.is_exact()) => {
                (self.list_larger_than(0.0), 0.0)
            }
            // Splitting a level refines its neighbours, so splitting every float level would
            // cascade.
            Ties::Split => (self.list_larger_than(RANK_TOLERANCE), 0.0),
            Ties::Auto if options.is_by_rank() => {
                let mut indices = self.list_larger_than(TERRACE_SHARE);
                indices
                    .retain(|index| self.has_share(*index, FLAT_SHARE) || !self.is_water(*index));
                (indices, CUT_TOLERANCE)
            }
            Ties::Auto => (Vec::new(), CUT_TOLERANCE),
        };
        for &cut in self.cuts {
            let error = cut.abs_diff(find_nearest_level_boundary(ranks, cut));
            if error as f64 > tolerance * ranks.texel_count() as f64 {
                indices.push(ranks.find_level(cut));
            }
        }
        if keeps_heights {
            indices.retain(|index| !self.is_water(*index));
        }
        indices.sort_unstable();
        indices.dedup();
        indices
    }

    /// The split levels in ascending order.
    pub fn select(&self, robust_range: RobustRange) -> Vec<SplitLevel> {
        let ranks = self.ranks;
        let mut splits = Vec::new();
        let mut shift = 0.0;
        for index in self.select_indices() {
            let mut split = SplitLevel::new(ranks, index, robust_range);
            let is_flat = self.has_share(index, FLAT_SHARE) && self.is_water(index);
            let has_cut = self
                .cuts
                .iter()
                .any(|cut| *cut > split.start && split.contains_rank(*cut));
            split.needs_detail = is_flat || has_cut && self.is_water(index);
            split.shifts[0] = shift;
            split.spread.low += shift;
            if is_flat {
                let is_lowest = (split.start as f64) < ABSORBED_FRACTION * split.count as f64;
                if is_lowest && self.options.strength > 0.0 {
                    split.absorb_lower_levels(ranks);
                    splits.clear();
                }
                shift += split.compute_flat_span(ranks);
            }
            split.shifts[1] = shift;
            split.spread.high += shift;
            splits.push(split);
        }
        splits
    }
}

/// The split level that holds `rank`.
pub(super) fn find_split(splits: &[SplitLevel], rank: u64) -> Option<&SplitLevel> {
    let index = splits.partition_point(|split| split.start + split.count <= rank);
    splits.get(index).filter(|split| split.contains_rank(rank))
}

/// What flats add to the spread height of an input `height` that is not split.
pub(super) fn find_shift(splits: &[SplitLevel], height: f64) -> f64 {
    let count_below = splits.partition_point(|split| split.height < height);
    splits[..count_below]
        .last()
        .map_or(0.0, |split| split.shifts[1])
}
