//! The public histogram, whose bins are fixed so that shards add up.

use serde::{Deserialize, Serialize};

use super::{AdaptiveHistogram, CountRequest, KeyBin, Levels};
use crate::error::invalid;
use crate::math::compute_cut;
use crate::sample::SampleEncoding;
use crate::{Error, Result, Sample};

/// The unversioned form has no `flats`.
const VERSION: u32 = 2;
/// A bin of floats leaves this many low bits of its keys unresolved.
const FLOAT_BIN_BITS: u32 = 8;
/// A float value is a flat if it has at least this many texels, and 1 in `FLAT_RATIO` of all.
const MIN_FLAT_COUNT: u64 = 3;
const FLAT_RATIO: u64 = 4096;
/// In the unversioned form, a bin with this many times the count of both neighbours is a flat.
const NEIGHBOR_RATIO: u64 = 8;

/// How often each value occurs. Histograms serialise and merge, so a map can be counted in shards.
///
/// Integers are counted exactly. Floats are counted in bins of at most 1 part in 32,768 of their
/// value, and a value that makes up 1 in 4,096 of a shard is also counted exactly. A
/// [`Fitter`](crate::Fitter), which can count again, is exact for all floats.
///
/// ```
/// use hypso::Histogram;
///
/// let mut world = Histogram::of(&[3u16, 1, 4]);
/// let shard = serde_json::to_string(&Histogram::of(&[1u16, 5]))?;
/// world.merge(&serde_json::from_str(&shard)?)?;
/// assert_eq!(world, Histogram::of(&[3u16, 1, 4, 1, 5]));
/// assert_eq!(world.quantiles(&[0.0, 0.5, 1.0])?, [1.0, 4.0, 5.0]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "UnvalidatedHistogram")]
pub struct Histogram {
    version: u32,
    sample: Sample,
    /// First key, last key and count.
    bins: Vec<(u32, u32, u64)>,
    /// The key and count of common float values, which their bins also include.
    flats: Vec<(u32, u64)>,
}

#[derive(Deserialize)]
struct UnvalidatedHistogram {
    version: Option<u32>,
    sample: Sample,
    bins: Vec<(u32, u32, u64)>,
    #[serde(default)]
    flats: Vec<(u32, u64)>,
}

impl TryFrom<UnvalidatedHistogram> for Histogram {
    type Error = Error;

    fn try_from(unvalidated: UnvalidatedHistogram) -> Result<Self> {
        let UnvalidatedHistogram {
            version,
            sample,
            bins,
            flats,
        } = unvalidated;
        if let Some(version) = version.filter(|version| *version != VERSION) {
            invalid!("the histogram has format version {version}; this hypso reads {VERSION}");
        }
        let mut histogram = Self {
            version: VERSION,
            sample,
            bins,
            flats,
        };
        histogram.validate()?;
        if version.is_none() && sample == Sample::F32 {
            histogram.flats = histogram.infer_flats();
        }
        Ok(histogram)
    }
}

fn get_min_flat_count(total: u64) -> u64 {
    (total / FLAT_RATIO).max(MIN_FLAT_COUNT)
}

/// Sorts entries by key, and adds the counts of those with equal keys.
fn sum_by_key<T>(entries: &mut Vec<T>, get_key: fn(&T) -> u32, get_count: fn(&mut T) -> &mut u64) {
    entries.sort_by_key(get_key);
    entries.dedup_by(|entry, kept| {
        let is_duplicate = get_key(entry) == get_key(kept);
        if is_duplicate {
            *get_count(kept) += *get_count(entry);
        }
        is_duplicate
    });
}

impl Histogram {
    /// Counts integers in one pass and floats in up to three. `count` makes a pass.
    pub(crate) fn count_with(
        sample: Sample,
        mut count: impl FnMut(&CountRequest) -> Result<Vec<u64>>,
    ) -> Result<Self> {
        let mut histogram = AdaptiveHistogram::count_first_pass(sample, &mut count)?;
        let mut divide = |histogram: &mut AdaptiveHistogram, min_count: u64| {
            let bins = histogram
                .list_bins()
                .into_iter()
                .filter(|bin| bin.count >= min_count);
            histogram.divide_bins(
                bins.map(|bin| (bin.first, FLOAT_BIN_BITS)).collect(),
                usize::MAX,
            );
            histogram.count_pending(&mut count)
        };
        if sample == Sample::F32 {
            divide(&mut histogram, 1)?;
        }
        let bins = histogram.list_bins().into_iter();
        let bins = bins
            .map(|bin| (bin.first as u32, bin.last as u32, bin.count))
            .collect();
        let mut flats = Vec::new();
        if sample == Sample::F32 {
            let min_count = get_min_flat_count(histogram.total());
            divide(&mut histogram, min_count)?;
            let common = histogram
                .list_bins()
                .into_iter()
                .filter(|bin| bin.count >= min_count);
            flats.extend(common.map(|bin| (bin.first as u32, bin.count)));
        }
        Ok(Self {
            version: VERSION,
            sample,
            bins,
            flats,
        })
    }

    fn total(&self) -> Option<u64> {
        self.bins
            .iter()
            .try_fold(0u64, |total, (.., count)| total.checked_add(*count))
    }

    fn find_flats(&self, first: u32, last: u32) -> &[(u32, u64)] {
        let start = self.flats.partition_point(|(key, _)| *key < first);
        &self.flats[start..self.flats.partition_point(|(key, _)| *key <= last)]
    }

    fn validate(&self) -> Result<()> {
        let sample = self.sample;
        let low_bits = if sample == Sample::F32 {
            (1 << FLOAT_BIN_BITS) - 1
        } else {
            0
        };
        let is_valid = |&(first, last, count): &(u32, u32, u64)| {
            let is_aligned = first & low_bits == 0 && last == first | low_bits;
            is_aligned && u64::from(last) <= sample.last_key() && count > 0
        };
        let is_sorted = self.bins.is_sorted_by(|a, b| a.1 < b.0);
        if sample == Sample::F64 || !is_sorted || !self.bins.iter().all(is_valid) {
            invalid!("the histogram's bins are empty, unsorted or not those of {sample} values");
        }
        if self.total().is_none() {
            invalid!("the sum of the histogram's counts exceeds 64 bits");
        }
        if !self.flats.is_sorted_by(|a, b| a.0 < b.0) {
            invalid!("the histogram's flats are not in ascending order");
        }
        let mut matched_count = 0;
        for &(first, last, count) in &self.bins {
            let flats = self.find_flats(first, last);
            if flats.iter().map(|flat| u128::from(flat.1)).sum::<u128>() <= u128::from(count) {
                matched_count += flats.len();
            }
        }
        if matched_count < self.flats.len() {
            invalid!("the histogram's flats exceed the counts of their bins");
        }
        Ok(())
    }

    /// A bin that far exceeds its neighbours is taken as its first key, which zero and every
    /// integer up to 65,536 is.
    fn infer_flats(&self) -> Vec<(u32, u64)> {
        let min_count = get_min_flat_count(self.total().unwrap_or(u64::MAX));
        let mut flats = Vec::new();
        for (index, &(first, _, count)) in self.bins.iter().enumerate() {
            let neighbors = [index.wrapping_sub(1), index + 1].map(|index| self.bins.get(index));
            let is_isolated = neighbors.into_iter().flatten().all(|neighbor| {
                neighbor.0.abs_diff(first) > 1 << FLOAT_BIN_BITS
                    || neighbor.2 <= count / NEIGHBOR_RATIO
            });
            if count >= min_count && is_isolated {
                flats.push((first, count));
            }
        }
        flats
    }

    /// The type of the values counted.
    pub fn sample(&self) -> Sample {
        self.sample
    }

    /// How many values are heights.
    pub fn texels(&self) -> u64 {
        self.compute_levels()
            .order_statistics()
            .map_or(0, |ranks| ranks.texel_count())
    }

    /// For each share p from 0 to 1, the stored value at rank round(n × p) of the n heights.
    ///
    /// # Errors
    /// If there are no heights, or a share is outside 0 to 1.
    pub fn quantiles(&self, shares: &[f64]) -> Result<Vec<f64>> {
        let levels = self.compute_levels();
        let ranks = levels.order_statistics().ok_or(Error::NoHeights)?;
        let texel_count = ranks.texel_count();
        let mut values = Vec::new();
        for (index, share) in shares.iter().enumerate() {
            if !(0.0..=1.0).contains(share) {
                invalid!("shares[{index}] is {share}; expected 0 to 1");
            }
            let height = ranks.height_at(compute_cut(texel_count, *share).min(texel_count - 1));
            values.push(SampleEncoding::new(self.sample).height_to_value(height));
        }
        Ok(values)
    }

    /// Adds another histogram's counts to this one.
    ///
    /// # Errors
    /// If the two have different sample types, or their counts overflow.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.sample != other.sample {
            invalid!(
                "a histogram of {} values cannot be added to one of {}",
                other.sample,
                self.sample
            );
        }
        if self
            .total()
            .zip(other.total())
            .and_then(|(a, b)| a.checked_add(b))
            .is_none()
        {
            invalid!("the sum of the histograms' counts exceeds 64 bits");
        }
        self.bins.extend(&other.bins);
        self.flats.extend(&other.flats);
        sum_by_key(&mut self.bins, |bin| bin.0, |bin| &mut bin.2);
        sum_by_key(&mut self.flats, |flat| flat.0, |flat| &mut flat.1);
        Ok(())
    }

    /// Each flat is a level, and the remainder of its bin is spread uniformly around it.
    pub(crate) fn compute_levels(&self) -> Levels {
        let mut bins = Vec::with_capacity(self.bins.len());
        let mut push = |first: u64, end: u64, count: u64| {
            if count > 0 {
                bins.push(KeyBin {
                    first,
                    last: end - 1,
                    count,
                });
            }
        };
        for &(first, last, count) in &self.bins {
            let flats = self.find_flats(first, last);
            let mut remainder = count - flats.iter().map(|flat| flat.1).sum::<u64>();
            let mut next_key = u64::from(first);
            let end = u64::from(last) + 1;
            for &(key, flat_count) in flats {
                let key = u64::from(key);
                let below =
                    u128::from(remainder) * u128::from(key - next_key) / u128::from(end - next_key);
                remainder -= below as u64;
                push(next_key, key, below as u64);
                next_key = key + 1;
                let overflow = if next_key == end {
                    std::mem::take(&mut remainder)
                } else {
                    0
                };
                push(key, next_key, flat_count + overflow);
            }
            push(next_key, end, remainder);
        }
        Levels::from_bins(&bins, SampleEncoding::new(self.sample))
    }
}
