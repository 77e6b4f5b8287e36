//! Finds the split level of a texel.

use std::ops::RangeInclusive;

use crate::histogram::{count_roots, split_key};
use crate::sample::{Sample, Value};

/// Some split levels, each with a tag that is never 0: the node of its root bin.
pub(super) struct SplitLevelIndex {
    /// For integers, the tag of every key. For floats, the tag of each of `keys`.
    tags: Vec<u32>,
    keys: Vec<u64>,
    /// For each root bin of the sample type, how many of `keys` come before it.
    root_offsets: Vec<u32>,
    /// The keys that count as the first of `keys`: its own, and those under a flat.
    first_level_keys: RangeInclusive<u64>,
}

impl SplitLevelIndex {
    /// `levels` are keys and tags, in ascending order. Only the first may have several keys.
    pub fn new(levels: impl Iterator<Item = (RangeInclusive<u64>, u32)>, sample: Sample) -> Self {
        let (key_ranges, mut tags): (Vec<_>, Vec<u32>) = levels.unzip();
        let keys = Vec::from_iter(key_ranges.iter().map(|keys| *keys.end()));
        let first_level_keys = key_ranges
            .first()
            .cloned()
            .unwrap_or(RangeInclusive::new(1, 0));
        let mut root_offsets = vec![0; count_roots(sample) + 1];
        for key in &keys {
            root_offsets[split_key(sample, *key).0 + 1] += 1;
        }
        for root in 1..root_offsets.len() {
            root_offsets[root] += root_offsets[root - 1];
        }
        if !sample.is_float() {
            let mut tags_by_key = vec![0; count_roots(sample)];
            for (keys, tag) in key_ranges.iter().zip(tags) {
                tags_by_key[*keys.start() as usize..=*keys.end() as usize].fill(tag);
            }
            tags = tags_by_key;
        }
        Self {
            tags,
            keys,
            root_offsets,
            first_level_keys,
        }
    }

    /// 0 if the texel is in none of the levels.
    #[inline(always)]
    pub fn find_tag<T: Value>(&self, texel: T) -> u32 {
        let key = texel.wide_key();
        if !T::SAMPLE.is_float() {
            // A constant length removes the bounds check.
            return self.tags[..count_roots(T::SAMPLE)][key as usize];
        }
        if self.first_level_keys.contains(&key) {
            return self.tags[0];
        }
        let root = split_key(T::SAMPLE, key).0;
        let first = self.root_offsets[root] as usize;
        let end = self.root_offsets[root + 1] as usize;
        self.keys[first..end]
            .binary_search(&key)
            .map_or(0, |index| self.tags[first + index])
    }

    /// False only if none of `texels`, which is not empty, is in one of the levels.
    #[inline(always)]
    pub fn may_contain_any<T: Value>(&self, texels: &[T]) -> bool {
        let mut low = texels[0].key();
        let mut high = low;
        for texel in texels {
            low = low.min(texel.key());
            high = high.max(texel.key());
        }
        let first_root = split_key(T::SAMPLE, low.into()).0;
        let last_root = split_key(T::SAMPLE, high.into()).0;
        let first_level = &self.first_level_keys;
        self.root_offsets[first_root] != self.root_offsets[last_root + 1]
            || low.into() <= *first_level.end() && high.into() >= *first_level.start()
    }
}
