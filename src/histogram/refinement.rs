//! Counting a map in passes, until its histogram is as fine as a query needs.

use std::cmp::Reverse;

use super::request::count_unresolved_bits;
use super::{CountRequest, KeyBin, Levels, count_roots, split_key};
use crate::error::{invalid, unfit};
use crate::sample::{SampleEncoding, Value, with_value};
use crate::{Result, Sample};

/// Bounds on the new bins of one pass. For a small map, clearing more costs more than another pass.
const MIN_BINS_PER_PASS: u64 = 1 << 15;
const MAX_BINS_PER_PASS: u64 = 1 << 20;

/// f64 takes four passes this way, which cost less than three that each fill a million bins.
const MAX_WIDE_DIVISION_BITS: u32 = 12;

/// A histogram that is refined in further passes. Integers are exact after the first.
#[derive(Clone, Debug)]
pub(crate) struct AdaptiveHistogram {
    request: CountRequest,
}

impl AdaptiveHistogram {
    /// A histogram whose first pass is pending.
    pub fn new(sample: Sample) -> Self {
        Self {
            request: CountRequest::first_pass(sample),
        }
    }

    pub fn count_first_pass(
        sample: Sample,
        count: impl FnOnce(&CountRequest) -> Result<Vec<u64>>,
    ) -> Result<Self> {
        let mut histogram = Self::new(sample);
        histogram.count_pending(count)?;
        Ok(histogram)
    }

    pub fn pending_request(&self) -> Option<&CountRequest> {
        (self.request.bin_count() > 0).then_some(&self.request)
    }

    /// Takes the answer to [`AdaptiveHistogram::pending_request`].
    pub fn record_counts(&mut self, counts: Vec<u64>) -> Result<()> {
        if counts.len() != self.request.bin_count() {
            invalid!(
                "expected counts of {} bins, found {}",
                self.request.bin_count(),
                counts.len()
            );
        }
        let Some(actual) = counts
            .iter()
            .try_fold(0u64, |sum, count| sum.checked_add(*count))
        else {
            invalid!("the sum of the counts exceeds 64 bits")
        };
        if let Some(expected) = self.request.expected_total
            && expected != actual
        {
            unfit!("the input changed: refinement counted {actual} texels, expected {expected}");
        }
        self.request.bins.record_counts(counts);
        Ok(())
    }

    pub fn count_pending(
        &mut self,
        count: impl FnOnce(&CountRequest) -> Result<Vec<u64>>,
    ) -> Result<()> {
        match self.pending_request() {
            Some(request) => self.record_counts(count(request)?),
            None => Ok(()),
        }
    }

    /// Keeps only the first pass.
    pub fn discard_refinements(&mut self) {
        let roots = self
            .request
            .bins
            .counts()
            .get(..count_roots(self.request.sample))
            .map(<[u64]>::to_vec);
        self.request = CountRequest::first_pass(self.request.sample);
        if let Some(counts) = roots {
            self.request.bins.record_counts(counts);
        }
    }

    /// Every value counted, including no-data.
    pub fn total(&self) -> u64 {
        let counts = self.request.bins.counts().iter();
        counts.take(count_roots(self.request.sample)).sum()
    }

    fn count_occupied_bins(&self) -> usize {
        self.request
            .bins
            .counts()
            .iter()
            .filter(|count| **count > 0)
            .count()
    }

    /// Visits the non-empty leaves in ascending order. `T` is the histogram's sample type.
    #[inline(always)]
    fn visit_bins<T: Value>(&self, mut visit: impl FnMut(KeyBin)) {
        let unresolved_bits = count_unresolved_bits(T::SAMPLE);
        for root in 0..count_roots(T::SAMPLE) {
            self.request.bins.visit_leaves(root, &mut |leaf| {
                if leaf.count > 0 {
                    let low_bits = leaf.first_key.unbounded_shr(u128::BITS - unresolved_bits);
                    let first = (root as u64) << unresolved_bits | low_bits as u64;
                    let last = first + ((1 << (unresolved_bits - leaf.depth)) - 1);
                    visit(KeyBin {
                        first,
                        last,
                        count: leaf.count,
                    });
                }
            });
        }
    }

    /// The non-empty leaves, in ascending order.
    pub fn list_bins(&self) -> Vec<KeyBin> {
        let mut bins = Vec::with_capacity(self.count_occupied_bins());
        with_value!(self.request.sample, T => self.visit_bins::<T>(|bin| bins.push(bin)));
        bins
    }

    pub fn compute_levels(&self, encoding: SampleEncoding) -> Levels {
        if encoding.sample.is_float() {
            let mut levels = Levels::with_capacity(self.count_occupied_bins());
            with_value!(encoding.sample, T => {
                self.visit_bins::<T>(|bin| levels.push_bin::<T>(bin, encoding))
            });
            levels
        } else {
            Levels::from_integer_counts(self.request.bins.counts(), encoding)
        }
    }

    /// The result of `query`, or `None` if it needs finer bins, which are then pending.
    pub fn try_query<T>(
        &mut self,
        encoding: SampleEncoding,
        query: impl FnOnce(&Levels) -> T,
    ) -> Option<T> {
        let levels = self.compute_levels(encoding);
        let result = query(&levels);
        let requests = levels.into_requests();
        if requests.is_empty() {
            return Some(result);
        }
        let keys = requests
            .into_iter()
            .map(|(height, bits)| (encoding.nearest_key(height), bits));
        let max_new_bins = (self.total() / 4).clamp(MIN_BINS_PER_PASS, MAX_BINS_PER_PASS);
        self.divide_bins(keys.collect(), max_new_bins as usize);
        None
    }

    /// Evaluates `query`, and counts again for as long as it needs finer bins.
    pub fn refine_until_resolved<T>(
        mut self,
        encoding: SampleEncoding,
        mut count: impl FnMut(&CountRequest) -> Result<Vec<u64>>,
        query: impl Fn(&Levels) -> Result<T>,
    ) -> Result<T> {
        loop {
            self.count_pending(&mut count)?;
            if let Some(result) = self.try_query(encoding, &query) {
                return result;
            }
        }
    }

    /// Divides the leaf of each `(key, bits)` by up to that many bits.
    pub fn divide_bins(&mut self, mut requests: Vec<(u64, u32)>, max_new_bins: usize) {
        let CountRequest {
            sample,
            bins,
            expected_total,
        } = &mut self.request;
        requests.sort_unstable_by_key(|&(key, bits)| (key, Reverse(bits)));
        requests.dedup_by_key(|(key, _)| *key);
        // A sentinel after the key's last bit shows how many bits the leaf leaves unresolved.
        let sentinel = 1 << (u64::BITS - 1 - count_unresolved_bits(*sample));
        let max_bits = if *sample == Sample::F64 {
            MAX_WIDE_DIVISION_BITS
        } else {
            u32::MAX
        };
        let mut leaves = Vec::with_capacity(requests.len());
        for (key, bits) in requests {
            let (root, remaining_bits) = split_key(*sample, key);
            let (leaf, remaining_bits) = bins.find_leaf((root, remaining_bits | sentinel));
            leaves.push((
                leaf,
                bits.min(u64::BITS - 1 - remaining_bits.trailing_zeros())
                    .min(max_bits),
            ));
        }
        *expected_total = Some(leaves.iter().map(|(leaf, _)| bins.counts()[*leaf]).sum());
        bins.divide_all(&leaves, max_new_bins);
    }
}
