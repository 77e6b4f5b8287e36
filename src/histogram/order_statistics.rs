//! Order statistics over a histogram.
//!
//! A query that falls in a bin of several heights gets an estimate, and logs a request to divide
//! that bin. The result of a query is final only if it logged none.

use std::cell::RefCell;

use crate::sample::{SampleEncoding, Value, with_value};

/// Requests as many bits as it takes to separate every height.
const ALL_BITS: u32 = u32::MAX;
/// A bin is narrow if its width is under this fraction of its magnitude.
const NARROW_BIN_RATIO: f64 = 1.0 / 512.0;
/// Spikes are among the outer 1 in this many texels at one end.
const SPIKE_RATIO: u64 = 10_000;

/// The number of texels whose keys are in `first..=last`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct KeyBin {
    pub first: u64,
    pub last: u64,
    pub count: u64,
}

/// The texels whose heights are in `low..=high`, which have the ranks `start..end`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Level {
    pub low: f64,
    pub high: f64,
    pub start: u64,
    pub end: u64,
}

impl Level {
    pub fn is_exact(&self) -> bool {
        self.low == self.high
    }

    pub fn count(&self) -> u64 {
        self.end - self.start
    }
}

/// A map's heights in ascending order, without no-data.
#[derive(Default)]
pub(crate) struct Levels {
    levels: Vec<Level>,
    /// The low end of each bin to divide, and by how many bits.
    refinement_requests: RefCell<Vec<(f64, u32)>>,
}

impl Levels {
    pub fn with_capacity(level_count: usize) -> Self {
        Self {
            levels: Vec::with_capacity(level_count),
            ..Self::default()
        }
    }

    #[inline(always)]
    fn push(&mut self, low: f64, high: f64, count: u64) {
        let start = self.levels.last().map_or(0, |level| level.end);
        self.levels.push(Level {
            low,
            high,
            start,
            end: start + count,
        });
    }

    /// `T` is the encoding's sample type, which as a constant removes its branches.
    #[inline(always)]
    pub fn push_bin<T: Value>(
        &mut self,
        KeyBin { first, last, count }: KeyBin,
        encoding: SampleEncoding,
    ) {
        let encoding = SampleEncoding {
            sample: T::SAMPLE,
            ..encoding
        };
        let low = encoding.key_to_height(first);
        match (encoding.is_nodata(first), encoding.is_nodata(last)) {
            (false, false) => self.push(low, encoding.key_to_height(last), count),
            (true, true) => {}
            _ => self.refinement_requests.get_mut().push((low, ALL_BITS)),
        }
    }

    pub fn from_bins(bins: &[KeyBin], encoding: SampleEncoding) -> Self {
        let mut levels = Self::with_capacity(bins.len());
        with_value!(encoding.sample, T => for bin in bins {
            levels.push_bin::<T>(*bin, encoding);
        });
        levels
    }

    /// `counts` has one entry for each key.
    pub fn from_integer_counts(counts: &[u64], encoding: SampleEncoding) -> Self {
        let mut levels = Self::with_capacity(counts.iter().filter(|count| **count > 0).count());
        let first_value = encoding.sample.key_to_value(0);
        for (key, count) in (0u32..).zip(counts) {
            if *count > 0 && encoding.nodata_key != Some(key.into()) {
                let height = encoding.value_to_height(first_value + f64::from(key));
                levels.push(height, height, *count);
            }
        }
        levels
    }

    pub fn from_sorted(heights: impl ExactSizeIterator<Item = f64>) -> Self {
        let mut levels = Self::with_capacity(heights.len().min(1 << 16));
        for height in heights {
            match levels.levels.last_mut() {
                Some(level) if level.low == height => level.end += 1,
                _ => levels.push(height, height, 1),
            }
        }
        levels
    }

    /// `None` if there are no heights.
    pub fn order_statistics(&self) -> Option<OrderStatistics<'_>> {
        let Self {
            levels,
            refinement_requests,
        } = self;
        (!levels.is_empty()).then_some(OrderStatistics {
            levels,
            refinement_requests,
        })
    }

    pub fn into_requests(self) -> Vec<(f64, u32)> {
        self.refinement_requests.into_inner()
    }
}

/// A run of at least one level. Ranks count from its own first texel.
#[derive(Clone, Copy)]
pub(crate) struct OrderStatistics<'a> {
    levels: &'a [Level],
    refinement_requests: &'a RefCell<Vec<(f64, u32)>>,
}

/// The lowest and highest heights that are not spikes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RobustRange {
    pub low: f64,
    pub high: f64,
    pub spike_count: u64,
}

impl RobustRange {
    pub fn from_extremes(ranks: OrderStatistics) -> Self {
        let (low, high) = ranks.find_extremes();
        Self {
            low,
            high,
            spike_count: 0,
        }
    }
}

impl OrderStatistics<'_> {
    pub fn texel_count(&self) -> u64 {
        self.level(self.level_count() - 1).end
    }

    pub fn level_count(&self) -> usize {
        self.levels.len()
    }

    /// A level, which may hold several heights.
    #[inline]
    pub fn level(&self, index: usize) -> Level {
        let level = self.levels[index];
        let offset = self.levels[0].start;
        Level {
            start: level.start - offset,
            end: level.end - offset,
            ..level
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = Level> {
        (0..self.level_count()).map(|index| self.level(index))
    }

    /// A level that is requested to be a single height.
    pub fn exact_level(&self, index: usize) -> Level {
        let level = self.level(index);
        if !level.is_exact() {
            self.refinement_requests
                .borrow_mut()
                .push((level.low, ALL_BITS));
        }
        level
    }

    /// Requests that no bin of several heights hold more than `share` of the texels.
    pub fn request_max_bin_share(&self, share: f64) {
        let limit = (self.texel_count() as f64 * share).max(1.0);
        for level in self
            .iter()
            .filter(|level| !level.is_exact() && level.count() as f64 > limit)
        {
            // A narrow bin over `limit` probably holds one value, so it is refined fully.
            let is_narrow = level.high - level.low < level.low.abs() * NARROW_BIN_RATIO;
            let excess_bits = (level.count() as f64 / limit).log2() as u32;
            let bits = if is_narrow { ALL_BITS } else { excess_bits + 2 };
            self.refinement_requests
                .borrow_mut()
                .push((level.low, bits));
        }
    }

    /// The index of the level that holds `rank`.
    pub fn find_level(&self, rank: u64) -> usize {
        let rank = rank + self.levels[0].start;
        self.levels
            .partition_point(|level| level.end <= rank)
            .min(self.level_count() - 1)
    }

    pub fn height_at(&self, rank: u64) -> f64 {
        self.exact_level(self.find_level(rank));
        self.estimate_height_at(rank)
    }

    /// As [`OrderStatistics::height_at`], without a request to refine its bin.
    pub fn estimate_height_at(&self, rank: u64) -> f64 {
        let level = self.level(self.find_level(rank));
        let offset = (rank - level.start) as f64 + 0.5;
        level.low + (level.high - level.low) * offset / level.count() as f64
    }

    /// How many texels are lower than `height`.
    pub fn count_below(&self, height: f64) -> u64 {
        let index = self.levels.partition_point(|level| level.high < height);
        if self
            .levels
            .get(index)
            .is_some_and(|level| level.low < height)
        {
            self.exact_level(index);
        }
        self.estimate_count_below(height, 0.0) as u64
    }

    /// How many would be lower if each level were spread uniformly to `margin` beyond its ends.
    pub fn estimate_count_below(&self, height: f64, margin: f64) -> f64 {
        let index = self
            .levels
            .partition_point(|level| level.high + margin < height);
        if index == self.level_count() {
            return self.texel_count() as f64;
        }
        let level = self.level(index);
        let fraction = (height - (level.low - margin)) / (level.high - level.low + 2.0 * margin);
        let inside = if fraction > 0.0 {
            level.count() as f64 * fraction.min(1.0)
        } else {
            0.0
        };
        level.start as f64 + inside
    }

    /// The heights strictly between `low` and `high`.
    pub fn select_between(&self, low: f64, high: f64) -> Option<Self> {
        let first = self.levels.partition_point(|level| level.high <= low);
        let end = self.levels.partition_point(|level| level.low < high);
        let levels = self.levels.get(first..end)?;
        let selected = Self { levels, ..*self };
        if levels.first()?.low <= low {
            selected.exact_level(0);
        }
        if levels.last()?.high >= high {
            selected.exact_level(levels.len() - 1);
        }
        Some(selected)
    }

    /// The heights that are not spikes.
    pub fn select_robust(&self, range: RobustRange) -> Option<Self> {
        self.select_between(range.low.next_down(), range.high.next_up())
    }

    /// The lowest and highest heights, including spikes.
    pub fn find_extremes(&self) -> (f64, f64) {
        (
            self.exact_level(0).low,
            self.exact_level(self.level_count() - 1).high,
        )
    }

    /// Excludes the outer texels that lie beyond a gap wider than the inner ones span.
    pub fn find_robust_range(&self) -> RobustRange {
        let texel_count = self.texel_count();
        let outer_count = texel_count / SPIKE_RATIO;
        let first_inner = self.find_level(outer_count);
        let last_inner = self.find_level(texel_count - 1 - outer_count);
        let inner_span = self.exact_level(last_inner).high - self.exact_level(first_inner).low;
        let has_gap_below = |index: &usize| {
            inner_span > 0.0
                && self.levels[*index].high - self.levels[index - 1].low > inner_span
                && self.exact_level(*index).low - self.exact_level(index - 1).high > inner_span
        };
        let first = (1..=first_inner).rfind(has_gap_below).unwrap_or(0);
        let end = (last_inner + 1..self.level_count()).find(has_gap_below);
        let lowest = self.exact_level(first);
        let highest = self.exact_level(end.unwrap_or(self.level_count()) - 1);
        let spike_count = lowest.start + texel_count - highest.end;
        RobustRange {
            low: lowest.low,
            high: highest.high,
            spike_count,
        }
    }
}
