//! Counts floats into the bins that a later pass has added, and skips all others.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::{BLOCK, MAX_COMPARED_RANGES, compute_keys, find_extremes, find_lanes_inside};
use crate::histogram::{BinTree, CHILD_SHIFT, CountRequest, count_roots, split_key};
use crate::sample::{Sample, Value};

const ROOT_COUNT: usize = count_roots(Sample::F32);

/// The upper 32 bits of the keys of the bins that a refinement counts, as ascending ranges.
pub(super) fn list_pending_keys(request: &CountRequest) -> Vec<[u32; 2]> {
    let mut ranges: Vec<[u32; 2]> = Vec::new();
    if request.is_first_pass() {
        return ranges;
    }
    for root in 0..ROOT_COUNT {
        request
            .bins
            .visit_pending_parents(root, [0, u64::MAX], &mut |keys| {
                let [first, last] = keys.map(|key| {
                    (root as u32) << u16::BITS | (key >> (u64::BITS - u16::BITS)) as u32
                });
                match ranges.last_mut() {
                    Some(previous) if first.saturating_sub(previous[1]) <= 1 => previous[1] = last,
                    _ => ranges.push([first, last]),
                }
            });
    }
    ranges
}

/// Replaces keys with their roots' children, or with 0 where the root is not divided.
/// This is [`BinTree::find_child`] in 32 bits, sixteen lanes at a time.
#[inline(always)]
fn find_children<S: Simd>(simd: S, keys: &mut [u32; BLOCK], bins: &BinTree) {
    let roots = &bins.nodes()[..ROOT_COUNT];
    let mut nodes = [0; BLOCK];
    for (node, key) in nodes.iter_mut().zip(&*keys) {
        *node = roots[(key >> u16::BITS) as usize];
    }
    for (keys, nodes) in keys.as_chunks_mut().0.iter_mut().zip(nodes.as_chunks().0) {
        let low_half = u32x16::load_array_ref(simd, keys) & u32::from(u16::MAX);
        let node = u32x16::load_array_ref(simd, nodes);
        let bit_count = node & ((1 << CHILD_SHIFT) - 1);
        ((node >> CHILD_SHIFT) + (low_half << bit_count >> u16::BITS)).store_array(keys);
    }
}

#[inline(always)]
fn iterate_lanes(mut lanes: u32) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then_some(lanes.trailing_zeros() as usize % BLOCK);
        lanes &= lanes.wrapping_sub(1);
        lane
    })
}

pub(super) struct RefinementPass<'a> {
    pub bins: &'a BinTree,
    pub pending_keys: &'a [[u32; 2]],
    pub weight: u32,
}

impl RefinementPass<'_> {
    /// Adds to a leaf's counter, unless the leaf was counted in an earlier pass.
    #[inline(always)]
    fn add(&self, counts: &mut [u32], leaf: usize, texel_count: u32) {
        if let Some(counter) = counts.get_mut(leaf.wrapping_sub(self.bins.uncounted_range().start))
        {
            *counter += texel_count * self.weight;
        }
    }

    #[inline(always)]
    pub fn count<S: Simd, T: Value>(&self, simd: S, texels: &[T], counts: &mut [u32]) {
        let is_second_pass = self.bins.uncounted_range().start == ROOT_COUNT;
        let find_leaf = |texel: &T| {
            self.bins
                .find_leaf(split_key(T::SAMPLE, texel.wide_key()))
                .0
        };
        let (blocks, remainder) = texels.as_chunks::<BLOCK>();
        for block in blocks {
            let mut keys = compute_keys(block);
            let (low, high) = find_extremes(simd, &keys);
            let ranges =
                &self.pending_keys[self.pending_keys.partition_point(|[_, last]| *last < low)..];
            let is_met = |index: usize| ranges.get(index).is_some_and(|[first, _]| *first <= high);
            if !is_met(0) {
                continue;
            }
            if low == high
                && block
                    .iter()
                    .fold(true, |all, texel| all & (texel.key() == block[0].key()))
            {
                self.add(counts, find_leaf(&block[0]), BLOCK as u32);
                continue;
            }
            let mut lanes = u32::MAX;
            if !is_met(MAX_COMPARED_RANGES) {
                lanes = 0;
                for range in ranges.iter().take_while(|[first, _]| *first <= high) {
                    lanes |= find_lanes_inside(simd, &keys, *range);
                }
            }
            if is_second_pass && lanes.count_ones() > BLOCK as u32 / 4 {
                // All lookups precede the increments, since a load may stall behind a store.
                find_children(simd, &mut keys, self.bins);
                for lane in iterate_lanes(find_lanes_inside(simd, &keys, [1, u32::MAX])) {
                    self.add(counts, keys[lane] as usize, 1);
                }
            } else {
                for lane in iterate_lanes(lanes) {
                    self.add(counts, find_leaf(&block[lane]), 1);
                }
            }
        }
        for texel in remainder {
            self.add(counts, find_leaf(texel), 1);
        }
    }
}
