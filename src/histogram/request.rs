//! One counting pass: the bins to count, and the counts that answer it.

use serde::{Deserialize, Serialize};

use super::BinTree;
use crate::error::invalid;
use crate::{Error, Result, Sample};

/// The most significant bits of a key select its root bin.
const MAX_ROOT_BITS: u32 = 16;

/// The bits of a key that its root bin leaves to later passes.
#[inline(always)]
pub(super) const fn count_unresolved_bits(sample: Sample) -> u32 {
    (8 * sample.bytes() as u32).saturating_sub(MAX_ROOT_BITS)
}

#[inline(always)]
pub(crate) const fn count_roots(sample: Sample) -> usize {
    (sample.last_key() >> count_unresolved_bits(sample)) as usize + 1
}

/// The root bin of a key, and its remaining bits as [`BinTree::find_leaf`] takes them.
#[inline(always)]
pub(crate) fn split_key(sample: Sample, key: u64) -> (usize, u64) {
    let bits = count_unresolved_bits(sample);
    ((key >> bits) as usize, key.unbounded_shl(u64::BITS - bits))
}

/// The bins that a [`Fitter`](crate::Fitter) needs counted. It serialises, for other processes.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "SerializedRequest", into = "SerializedRequest")]
pub struct CountRequest {
    pub(crate) sample: Sample,
    pub(crate) bins: BinTree,
    /// The sum that the counts must have. The first pass does not know it.
    pub(crate) expected_total: Option<u64>,
}

impl CountRequest {
    pub(crate) fn first_pass(sample: Sample) -> Self {
        Self {
            sample,
            bins: BinTree::new(count_roots(sample)),
            expected_total: None,
        }
    }

    pub(crate) fn is_first_pass(&self) -> bool {
        self.bins.uncounted_range().start == 0
    }

    /// The length of its [`Counts`].
    pub fn bin_count(&self) -> usize {
        self.bins.uncounted_range().len()
    }
}

#[derive(Serialize, Deserialize)]
struct SerializedRequest {
    sample: Sample,
    nodes: Vec<u32>,
    first_uncounted_bin: usize,
}

impl From<CountRequest> for SerializedRequest {
    fn from(CountRequest { sample, bins, .. }: CountRequest) -> Self {
        let first_uncounted_bin = bins.uncounted_range().start;
        Self {
            sample,
            nodes: bins.nodes().to_vec(),
            first_uncounted_bin,
        }
    }
}

impl TryFrom<SerializedRequest> for CountRequest {
    type Error = Error;

    fn try_from(request: SerializedRequest) -> Result<Self> {
        let SerializedRequest {
            sample,
            nodes,
            first_uncounted_bin,
        } = request;
        if first_uncounted_bin == 0 {
            return Ok(Self::first_pass(sample));
        }
        let is_refinement = sample.is_float() && first_uncounted_bin >= count_roots(sample);
        match BinTree::from_nodes(nodes, first_uncounted_bin) {
            Some(bins) if is_refinement => Ok(Self {
                sample,
                bins,
                expected_total: None,
            }),
            _ => invalid!("the request's nodes are not a bin tree of {sample} values"),
        }
    }
}

/// The answer to a [`CountRequest`] for some of the values. The answers of all shards add up.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Counts(pub(crate) Vec<u64>);

impl From<Vec<u64>> for Counts {
    fn from(counts: Vec<u64>) -> Self {
        Self(counts)
    }
}

impl From<Counts> for Vec<u64> {
    fn from(counts: Counts) -> Self {
        counts.0
    }
}

impl Counts {
    /// Adds another shard's answer to the same request.
    ///
    /// # Errors
    /// If the two have different numbers of bins.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        if self.0.len() != other.0.len() {
            invalid!(
                "counts of {} bins cannot be added to {}",
                other.0.len(),
                self.0.len()
            );
        }
        for (total, count) in self.0.iter_mut().zip(&other.0) {
            *total = total.saturating_add(*count);
        }
        Ok(())
    }
}
