//! Finds runs of three or more filtered 16-bit texels that have occurred before.
//!
//! Smooth ground has few different residuals, so short runs repeat by chance. A general matcher
//! takes the shortest of them, which save nothing, and mispredicts a branch at each.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};

const MIN_MATCH_BYTES: usize = 6;
const MAX_DISTANCE_BYTES: u32 = 1 << 15;
pub(super) const MAX_MATCH_BYTES: usize = 258;
const HASH_BITS: u32 = 14;
/// Texels that are looked up together, one bit each of a word.
const BLOCK: usize = 64;

/// `len` bytes from `start` that are the same as those `distance` before them.
#[derive(Clone, Copy)]
pub(super) struct Match {
    pub start: u32,
    pub len: u16,
    pub distance: u16,
}

impl Match {
    pub fn end(self) -> usize {
        self.start as usize + usize::from(self.len)
    }
}

#[inline(always)]
fn read_word(data: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytemuck::pod_read_unaligned(&data[at..at + 8]))
}

/// How long the match at `start` is, in whole texels' bytes.
#[inline(always)]
fn measure_match(data: &[u8], start: usize, distance: usize) -> usize {
    let mut len = 0;
    while len < MAX_MATCH_BYTES && start + len + 8 <= data.len() {
        let differing = read_word(data, start + len) ^ read_word(data, start + len - distance);
        len += differing.trailing_zeros() as usize / 16 * 2;
        if differing != 0 {
            break;
        }
    }
    len.min(MAX_MATCH_BYTES)
}

/// A hash of the shortest match from each of a block's texels, which is 0 for zeros.
#[inline(always)]
fn compute_hashes(bytes: &[u8; 2 * BLOCK + MIN_MATCH_BYTES]) -> [u32; BLOCK] {
    let mut hashes = [0u32; BLOCK];
    for (ahead, factor) in [0x9e37_79b1_u32, 0x85eb_ca77, 0xc2b2_ae3d]
        .into_iter()
        .enumerate()
    {
        for (hash, texel) in hashes.iter_mut().zip(bytes[2 * ahead..].as_chunks().0) {
            *hash = hash.wrapping_add(u32::from(u16::from_le_bytes(*texel)).wrapping_mul(factor));
        }
    }
    hashes
}

/// Records a block's hashes in `latest`. Returns how far back each was last seen, and a bit for
/// each that is probably a match.
#[inline(always)]
fn look_up<S: Simd>(
    simd: S,
    hashes: &[u32; BLOCK],
    first: u32,
    latest: &mut [u32; 1 << HASH_BITS],
) -> ([u32; BLOCK], u64) {
    // An entry is a position plus a hash, so two with one hash differ by their distance, and others
    // by far more.
    let mut entries = [0; BLOCK];
    let mut distances = [0; BLOCK];
    let mut candidates = 0;
    for (texel, entry) in entries.iter_mut().enumerate() {
        *entry = (hashes[texel] << HASH_BITS).wrapping_add(first + 2 * texel as u32);
    }
    for texel in 0..BLOCK {
        let slot = &mut latest[(hashes[texel] >> (32 - HASH_BITS)) as usize];
        distances[texel] = entries[texel].wrapping_sub(std::mem::replace(slot, entries[texel]));
    }
    for (group, (distances, hashes)) in distances
        .as_chunks()
        .0
        .iter()
        .zip(hashes.as_chunks().0)
        .enumerate()
    {
        let is_near = (u32x16::load_array_ref(simd, distances) - 1).simd_lt(MAX_DISTANCE_BYTES);
        candidates |= (is_near & u32x16::load_array_ref(simd, hashes).simd_gt(0)).to_bitmask()
            << (16 * group);
    }
    (distances, candidates)
}

/// Lists matches in order, without overlaps. `data` is rows of `stride` bytes, each a filter's byte
/// and its texels. Runs of zeros are left to the coder.
pub(super) fn find<'a>(data: &[u8], stride: usize, matches: &'a mut Vec<Match>) -> &'a [Match] {
    let mut latest = [0; 1 << HASH_BITS];
    let mut matched_to = 0usize;
    matches.clear();
    dispatch!(Level::new(), simd => for row in (0..data.len()).step_by(stride) {
        for first in (row + 1..row + stride).step_by(2 * BLOCK) {
            let Some(bytes) = data.get(first..).and_then(<[u8]>::first_chunk) else { break };
            let hashes = compute_hashes(bytes);
            let (distances, mut candidates) = look_up(simd, &hashes, first as u32, &mut latest);
            let matched_texels = matched_to.saturating_sub(first).div_ceil(2);
            candidates &= u64::MAX.unbounded_shl(matched_texels as u32);
            while candidates != 0 {
                let texel = candidates.trailing_zeros();
                let start = first + 2 * texel as usize;
                let distance = distances[texel as usize] as usize;
                let len = if distance <= start { measure_match(data, start, distance) } else { 0 };
                if len < MIN_MATCH_BYTES {
                    candidates &= candidates - 1;
                    continue;
                }
                let [length, distance] = [len, distance].map(|bytes| bytes as u16);
                matches.push(Match { start: start as u32, len: length, distance });
                matched_to = start + len;
                candidates &= u64::MAX.unbounded_shl(texel + len as u32 / 2);
            }
        }
    });
    matches
}
