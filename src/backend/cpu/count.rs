//! Counts keys into bins. The GPU twin is shaders/count.wgsl.

use bytemuck::cast_slice;
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::refine::{RefinementPass, list_pending_keys};
use super::{
    BLOCK, MAX_COMPARED_RANGES, NO_ROWS, compute_keys, count_dropped_bits, find_extremes,
    find_lanes_inside, iterate_columns,
};
use crate::histogram::{CountRequest, add_counts, count_roots, split_key};
use crate::raster::{Rect, iterate_weight_runs};
use crate::sample::{Sample, Value, with_value};

/// An increment waits for the last one of its counter, so neighbours use different copies.
const COPY_COUNT: usize = 4;
/// Keeps the texels of one call to a kernel below the counters' limit.
const MAX_CHUNK_BYTES: usize = 1 << 30;

/// One worker's counts for one pass.
pub(crate) struct Counter<'a> {
    request: &'a CountRequest,
    /// 32-bit, so that twice as many fit the cache.
    counts: Vec<u32>,
    /// The weight added since `counts` was last drained into `totals`.
    pending_weight: u64,
    totals: Vec<u64>,
    pending_keys: Vec<[u32; 2]>,
}

/// Adjacent 16-bit texels seldom share a bin.
const fn count_root_copies(sample: Sample) -> usize {
    if sample.bytes() == 2 { 1 } else { COPY_COUNT }
}

#[inline(always)]
fn find_root(sample: Sample, key: impl Into<u64>) -> usize {
    split_key(sample, key.into()).0
}

impl<'a> Counter<'a> {
    pub fn new(request: &'a CountRequest) -> Self {
        let copy_count = if request.is_first_pass() {
            count_root_copies(request.sample)
        } else {
            1
        };
        Self {
            request,
            counts: vec![0; request.bin_count() * copy_count],
            pending_weight: 0,

            totals: Vec::new(),
            pending_keys: list_pending_keys(request),
        }
    }

    /// `width` is the length of the rows that the texels are in, which only affects the speed.
    pub fn add(&mut self, texels: &[u8], width: usize, weight: u32) {
        let CountRequest { sample, bins, .. } = self.request;
        for texels in texels.chunks(MAX_CHUNK_BYTES / weight.next_power_of_two() as usize) {
            let texel_count = texels.len() / sample.bytes();
            let total_weight = texel_count as u64 * u64::from(weight);
            if self.pending_weight + total_weight > u64::from(u32::MAX) {
                self.drain();
                self.counts.fill(0);
            }
            self.pending_weight += total_weight;
            // Floats meet few counters, so they are read in the order that prefetches best.
            let spans =
                iterate_columns(texel_count, if sample.is_float() { NO_ROWS } else { width });
            let counts = &mut self.counts;
            if self.request.is_first_pass() {
                with_value!(sample, T => dispatch!(Level::new(), simd => for span in spans {
                    count_first_pass::<_, T>(simd, &cast_slice(texels)[span], weight, counts);
                }));
                continue;
            }
            let pass = RefinementPass {
                bins,
                pending_keys: &self.pending_keys,
                weight,
            };
            dispatch!(Level::new(), simd => for span in spans {
                if *sample == Sample::F64 {
                    pass.count::<_, f64>(simd, &cast_slice(texels)[span], counts);
                } else {
                    pass.count::<_, f32>(simd, &cast_slice(texels)[span], counts);
                }
            });
        }
    }

    /// Adds the texels of `rect`. `row_weights` has a weight for each row of the map, or none.
    pub fn add_rect(&mut self, texels: &[u8], rect: &Rect, row_weights: &[u32]) {
        let texel_bytes = self.request.sample.bytes();
        for (span, weight) in iterate_weight_runs(row_weights, rect) {
            let run = &texels[span.start * texel_bytes..span.end * texel_bytes];
            self.add(run, rect.columns.len(), weight);
        }
    }

    fn drain(&mut self) {
        self.totals.resize(self.request.bin_count(), 0);
        if self.counts.len() == self.totals.len() {
            add_counts(&mut self.totals, &self.counts);
        } else {
            for (total, copies) in self
                .totals
                .iter_mut()
                .zip(self.counts.as_chunks::<COPY_COUNT>().0)
            {
                *total += copies.iter().map(|count| u64::from(*count)).sum::<u64>();
            }
        }
        self.pending_weight = 0;
    }

    /// The total counts of all workers; empty if there are none.
    pub fn sum(counters: impl IntoIterator<Item = Self>) -> Vec<u64> {
        let mut totals = Vec::new();
        for mut counter in counters {
            if counter.totals.is_empty() {
                counter.totals = totals;
            } else {
                add_counts(&mut counter.totals, &totals);
            }
            counter.drain();
            totals = counter.totals;
        }
        totals
    }
}

#[inline(always)]
fn count_first_pass<S: Simd, T: Value>(simd: S, texels: &[T], weight: u32, counts: &mut [u32]) {
    let copy_count = count_root_copies(T::SAMPLE);
    let find_texel_root = |texel: &T| find_root(T::SAMPLE, texel.wide_key());
    // A constant length removes every bounds check below.
    let counts = &mut counts[..count_roots(T::SAMPLE) * copy_count];
    let (blocks, remainder) = texels.as_chunks::<BLOCK>();
    for block in blocks {
        let first_root = find_texel_root(&block[0]);
        // Among integers, comparing the two ends nearly always rejects a block.
        if !T::SAMPLE.is_float() && first_root != find_texel_root(&block[BLOCK - 1]) {
            for (lane, texel) in block.iter().enumerate() {
                counts[find_texel_root(texel) * copy_count + lane % copy_count] += weight;
            }
            continue;
        }
        let keys = compute_keys(block);
        let find_key_root =
            |key: u32| find_root(T::SAMPLE, u64::from(key) << count_dropped_bits(T::SAMPLE));
        let (low, high) = find_extremes(simd, &keys);
        let roots = find_key_root(low)..find_key_root(high) + 1;
        if roots.len() == 1 {
            counts[first_root * copy_count] += BLOCK as u32 * weight;
        } else if T::SAMPLE.is_float() && roots.len() <= MAX_COMPARED_RANGES {
            for root in roots {
                let first_key = (root as u32) << u16::BITS;
                let lanes =
                    find_lanes_inside(simd, &keys, [first_key, first_key | u32::from(u16::MAX)]);
                counts[root * copy_count] += lanes.count_ones() * weight;
            }
        } else {
            for (lane, key) in keys.iter().enumerate() {
                counts[find_key_root(*key) * copy_count + lane % copy_count] += weight;
            }
        }
    }
    for texel in remainder {
        counts[find_texel_root(texel) * copy_count] += weight;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counters_drain_before_they_overflow() {
        for sample in [Sample::U8, Sample::U16] {
            let request = CountRequest::first_pass(sample);
            let create_counter = || {
                let mut counter = Counter::new(&request);
                // The state after 2³² − 50 zeros, which would take seconds to count.
                counter.counts[0] = u32::MAX - 49;
                counter.pending_weight = counter.counts[0].into();
                counter.add(cast_slice(&[0u16; 100]), 0, 1);
                counter
            };
            let expected = (1 << 32) - 50 + 200 / sample.bytes() as u64;
            assert_eq!(
                Counter::sum([create_counter(), create_counter()])[0],
                2 * expected
            );
        }
    }
}
