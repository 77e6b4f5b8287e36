//! A deflate block of literals, runs of zeros and given matches, with codes fitted to its own data
//! (RFC 1951).

use std::ops::Range;

use super::lz77::{MAX_MATCH_BYTES, Match};
use crate::exec::vectorized;

const LITERALS: usize = 256;
/// Shorter rows are coded as one run, with their filters' bytes.
const MIN_ALIGNED_ROW_BYTES: usize = 512;
const END_OF_BLOCK: usize = 256;
/// Literals and lengths.
const SYMBOLS: usize = 286;
const DISTANCES: usize = 30;
/// Four codes and seven pending bits then fit a 64-bit word.
const MAX_CODE_BITS: u8 = 14;
/// Bytes that are sampled together.
const SAMPLE_BYTES: usize = 256;

/// The symbol for a match's length, and its extra bits with their number.
fn encode_length(len: usize) -> (usize, u64, u32) {
    match len - 3 {
        255 => (285, 0, 0),
        over @ 0..8 => (257 + over, 0, 0),
        over => {
            let extra = over.ilog2() - 2;
            (
                257 + 4 * extra as usize + (over >> extra),
                over as u64 % (1 << extra),
                extra,
            )
        }
    }
}

/// The same for its distance.
fn encode_distance(distance: usize) -> (usize, u64, u32) {
    let over = distance - 1;
    let extra = (over | 2).ilog2() - 1;
    (
        2 * extra as usize + (over >> extra),
        over as u64 % (1 << extra),
        extra,
    )
}

trait Sink {
    /// One to four bytes.
    fn literals<const N: usize>(&mut self, bytes: [u8; N]);
    /// Eight bytes.
    #[inline(always)]
    fn literal_word(&mut self, [a, b, c, d, e, f, g, h]: [u8; 8]) {
        self.literals([a, b, c, d]);
        self.literals([e, f, g, h]);
    }

    /// 3 to 258 bytes again, from `distance` before.
    fn copy(&mut self, len: usize, distance: usize);
}

/// A run starts only where a whole word is zero, which is one well-predicted test for eight bytes.
#[inline(always)]
fn tokenize_unmatched(data: &[u8], sink: &mut impl Sink) {
    let mut remainder = data;
    while let Some((word, later)) = remainder.split_first_chunk::<8>() {
        if *word != [0; 8] {
            sink.literal_word(*word);
            remainder = later;
            continue;
        }
        let words = remainder
            .as_chunks::<8>()
            .0
            .iter()
            .take_while(|word| **word == [0; 8])
            .count();
        // Whole pairs, so that the literals after the run stay aligned with the texels.
        let later_pairs = remainder[8 * words..].as_chunks::<2>().0.iter();
        let zeros = 8 * words + 2 * later_pairs.take_while(|pair| **pair == [0; 2]).count();
        sink.literals([0]);
        let mut left = zeros - 1;
        while left >= 3 {
            sink.copy(left.min(MAX_MATCH_BYTES), 1);
            left -= left.min(MAX_MATCH_BYTES);
        }
        for _ in 0..left {
            sink.literals([0]);
        }
        remainder = &remainder[zeros..];
    }
    let (pairs, odd) = remainder.as_chunks::<2>();
    for pair in pairs.iter() {
        sink.literals(*pair);
    }
    for byte in odd.iter() {
        sink.literals([*byte]);
    }
}

/// The matches that start in `span`, and the bytes of it that no match covers.
#[inline(always)]
fn tokenize(data: &[u8], matches: &[Match], span: Range<usize>, sink: &mut impl Sink) {
    let (earlier, later) =
        matches.split_at(matches.partition_point(|found| (found.start as usize) < span.start));
    let mut done = earlier
        .last()
        .map_or(span.start, |found| found.end().max(span.start));
    for found in later
        .iter()
        .take_while(|found| (found.start as usize) < span.end)
    {
        tokenize_unmatched(&data[done..found.start as usize], sink);
        sink.copy(found.len.into(), found.distance.into());
        done = found.end();
    }
    tokenize_unmatched(&data[done.min(span.end)..span.end], sink);
}

/// How often each symbol occurs in some data.
pub(super) struct Frequencies {
    /// Separate counters for even and odd indices, so that an increment seldom waits for the one
    /// before.
    counts: [[u32; SYMBOLS]; 2],
    distances: [u32; DISTANCES],
    extra_bits: u64,
}

impl Sink for Frequencies {
    #[inline(always)]
    fn literals<const N: usize>(&mut self, bytes: [u8; N]) {
        for (index, byte) in bytes.iter().enumerate() {
            self.counts[index / 2][usize::from(*byte)] += 1;
        }
    }

    #[inline(always)]
    fn copy(&mut self, len: usize, distance: usize) {
        let (len, _, len_extra) = encode_length(len);
        let (distance, _, distance_extra) = encode_distance(distance);
        self.counts[0][len] += 1;
        self.distances[distance] += 1;
        self.extra_bits += u64::from(len_extra + distance_extra);
    }
}

impl Frequencies {
    pub fn new() -> Self {
        Self {
            counts: [[0; SYMBOLS]; 2],
            distances: [0; DISTANCES],
            extra_bits: 0,
        }
    }

    pub fn of(data: &[u8], matches: &[Match]) -> Self {
        let mut frequencies = Self::new();
        tokenize(data, matches, 0..data.len(), &mut frequencies);
        frequencies
    }

    pub fn add(&mut self, data: &[u8]) {
        tokenize_unmatched(data, self);
    }

    fn counts(&self) -> [u32; SYMBOLS] {
        std::array::from_fn(|symbol| self.counts[0][symbol] + self.counts[1][symbol])
    }

    /// About how many bits the data takes: its entropy, but at least one bit a symbol.
    pub fn estimate(&self) -> f32 {
        let bits = |counts: &[u32]| {
            let total = counts.iter().sum::<u32>() as f32;
            let used_symbols = counts
                .iter()
                .filter(|count| **count > 0)
                .map(|count| *count as f32);
            used_symbols
                .map(|count| count * libm::log2f(total / count).max(1.0))
                .sum::<f32>()
        };
        bits(&self.counts()) + bits(&self.distances) + self.extra_bits as f32
    }
}

/// Huffman's code lengths, with the counts of rare symbols raised until no code is too long.
/// Every symbol gets a code, since the counts come from a sample.
fn compute_code_lengths<const N: usize>(counts: [u32; N]) -> [u8; N] {
    let mut order: [u16; N] = std::array::from_fn(|symbol| symbol as u16);
    order.sort_by_key(|symbol| counts[usize::from(*symbol)]);
    let mut floor = counts
        .iter()
        .map(|count| u64::from(*count))
        .sum::<u64>()
        .max(1);
    loop {
        // Leaves in ascending order, and then the internal nodes, which are also created in that
        // order.
        let weights = &mut [0; 2 * SYMBOLS][..2 * N - 1];
        for (weight, symbol) in weights.iter_mut().zip(order) {
            *weight = floor.max(u64::from(counts[usize::from(symbol)]) << MAX_CODE_BITS)
        }
        let mut parents = [0; 2 * SYMBOLS];
        let mut leaf = 0;
        let mut joined = N;
        for node in N..weights.len() {
            for _ in 0..2 {
                let queue = if leaf < N && (joined == node || weights[leaf] <= weights[joined]) {
                    &mut leaf
                } else {
                    &mut joined
                };
                weights[node] += weights[*queue];
                parents[*queue] = node;
                *queue += 1;
            }
        }
        let mut depths = [0; 2 * SYMBOLS];
        for node in (0..weights.len() - 1).rev() {
            depths[node] = depths[parents[node]] + 1;
        }
        if depths.iter().all(|depth| *depth <= MAX_CODE_BITS) {
            let mut lengths = [0; N];
            for (symbol, depth) in order.iter().zip(depths) {
                lengths[usize::from(*symbol)] = depth;
            }
            return lengths;
        }
        floor += floor.div_ceil(4);
    }
}

struct Code<const N: usize> {
    /// In the order that they are written, lowest bit first.
    words: [u32; N],
    lengths: [u8; N],
}

impl<const N: usize> Code<N> {
    fn from_frequencies(counts: [u32; N]) -> Self {
        let lengths = compute_code_lengths(counts);
        let mut next = [0u32; MAX_CODE_BITS as usize + 2];
        for len in lengths.iter() {
            next[usize::from(*len) + 1] += 1;
        }
        for len in 2..next.len() {
            next[len] = (next[len - 1] + next[len]) << 1;
        }
        let words = lengths.map(|len| {
            next[usize::from(len)] += 1;
            (next[usize::from(len)] - 1).reverse_bits() >> (32 - len)
        });
        Self { words, lengths }
    }

    #[inline(always)]
    fn of(&self, symbol: usize) -> (u64, u32) {
        (self.words[symbol].into(), self.lengths[symbol].into())
    }

    #[inline(always)]
    fn with_extra(&self, (symbol, extra, extra_count): (usize, u64, u32)) -> (u64, u32) {
        let (word, count) = self.of(symbol);
        (word | extra << count, count + extra_count)
    }
}

/// The codes of every two literals, by their big-endian value. A filtered texel's upper byte is
/// nearly always close to 0, so the entries in use fit the first-level cache.
#[derive(Clone, Copy, bytemuck::Zeroable)]
pub(super) struct PairCodes {
    words: [[u32; LITERALS]; LITERALS],
    lengths: [[u8; LITERALS]; LITERALS],
}

impl PairCodes {
    #[inline(always)]
    fn fill(&mut self, code: &Code<SYMBOLS>) {
        for first in 0..LITERALS {
            let (word, length) = (code.words[first], code.lengths[first]);
            for second in 0..LITERALS {
                self.words[first][second] = word | code.words[second] << length;
                self.lengths[first][second] = length + code.lengths[second];
            }
        }
    }

    #[inline(always)]
    fn get_code(&self, pair: u16) -> (u64, u32) {
        let index = usize::from(pair);
        (
            self.words.as_flattened()[index].into(),
            self.lengths.as_flattened()[index].into(),
        )
    }
}

struct BitWriter<'a> {
    out: &'a mut [u8],
    written: usize,
    pending: u64,
    count: u32,
    symbols: &'a Code<SYMBOLS>,
    distances: &'a Code<DISTANCES>,
    pairs: &'a PairCodes,
}

impl BitWriter<'_> {
    /// Up to 56 bits. A whole word is always stored, so there is no branch on how many bytes are
    /// full.
    #[inline(always)]
    fn put(&mut self, bits: u64, count: u32) {
        self.pending |= bits << self.count;
        self.count += count;
        self.out[self.written..][..8].copy_from_slice(&self.pending.to_le_bytes());
        self.written += self.count as usize / 8;
        self.pending >>= self.count & 56;
        self.count %= 8;
    }
}

impl Sink for BitWriter<'_> {
    #[inline(always)]
    fn literal_word(&mut self, bytes: [u8; 8]) {
        const MAX_PUT_BITS: u32 = 56;
        let word = u64::from_be_bytes(bytes);
        let get_code = |shift: u32| self.pairs.get_code((word >> shift) as u16);
        let join = |(first, count): (u64, u32), (second, second_count): (u64, u32)| {
            (first | second << count, count + second_count)
        };
        let first = join(get_code(48), get_code(32));
        let second = join(get_code(16), get_code(0));
        if first.1 + second.1 <= MAX_PUT_BITS {
            let (bits, count) = join(first, second);
            self.put(bits, count);
        } else {
            self.put(first.0, first.1);
            self.put(second.0, second.1);
        }
    }

    #[inline(always)]
    fn literals<const N: usize>(&mut self, bytes: [u8; N]) {
        let codes = bytes.iter().map(|byte| self.symbols.of(usize::from(*byte)));
        let (bits, count) = codes.fold((0, 0), |(bits, count), (code, len)| {
            (bits | code << count, count + len)
        });
        self.put(bits, count);
    }

    #[inline(always)]
    fn copy(&mut self, len: usize, distance: usize) {
        let (len, len_count) = self.symbols.with_extra(encode_length(len));
        let (distance, distance_count) = self.distances.with_extra(encode_distance(distance));
        self.put(len | distance << len_count, len_count + distance_count);
    }
}

/// The most bytes that [`compress`] needs.
pub(super) fn get_max_compressed_bytes(len: usize) -> usize {
    len * usize::from(MAX_CODE_BITS) / 8 + 256
}

/// Writes `data` as blocks that are not final and end on a byte, and returns their length.
/// Its rows are `stride` bytes long.
pub(super) fn compress(
    data: &[u8],
    stride: usize,
    matches: &[Match],
    pairs: &mut PairCodes,
    out: &mut [u8],
) -> usize {
    // A sixteenth of the data fits its codes to within a few parts in a thousand. The samples are
    // scattered, since an even step would meet only a few columns at some widths.
    let mut frequencies = Frequencies::new();
    for part in 0..data.len().div_ceil(16 * SAMPLE_BYTES) {
        let scatter =
            (part as u32).wrapping_mul(0x9e37_79b9).swap_bytes() as usize % (15 * SAMPLE_BYTES);
        let start = data.len().min(part * 16 * SAMPLE_BYTES + scatter);
        tokenize(
            data,
            matches,
            start..data.len().min(start + SAMPLE_BYTES),
            &mut frequencies,
        );
    }
    let symbols = &Code::from_frequencies(frequencies.counts());
    let distances = &Code::from_frequencies(frequencies.distances);

    vectorized!({
        pairs.fill(symbols);
        let mut bits = BitWriter {
            out: &mut *out,
            written: 0,
            pending: 0,
            count: 0,
            symbols,
            distances,
            pairs,
        };
        // A dynamic block with every literal, length and distance, and all 19 code-length codes.
        bits.put(0b100 | 29 << 3 | 29 << 8 | 15 << 13, 17);
        // Lengths are written in four bits each, with no repeat codes, which come first in this
        // list.
        for index in 0..19 {
            bits.put(if index < 3 { 0 } else { 4 }, 3);
        }
        for len in symbols.lengths.iter().chain(&distances.lengths) {
            bits.put((len.reverse_bits() >> 4).into(), 4);
        }
        let stride = if stride < MIN_ALIGNED_ROW_BYTES {
            data.len().max(1)
        } else {
            stride
        };
        for start in (0..data.len()).step_by(stride) {
            for span in [start..start + 1, start + 1..data.len().min(start + stride)] {
                tokenize(data, matches, span, &mut bits);
            }
        }
        let (end, count) = symbols.of(END_OF_BLOCK);
        // An empty stored block pads to a byte, so that the next strip can simply follow.
        bits.put(end, count + 3);
        bits.put(0, bits.count.wrapping_neg() % 8);
        bits.put(0xffff_0000, 32);
        bits.written
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn create_runs() -> impl Strategy<Value = Vec<(u8, usize)>> {
        let byte = prop_oneof![Just(0u8), any::<u8>()];
        prop::collection::vec((byte, prop_oneof![1..4usize, 1..600usize]), 0..80)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn output_is_read_by_another_decoder(
            runs in create_runs(),
            noise in prop::collection::vec(prop_oneof![0..3u8, any::<u8>()], 0..3000),
            gap in prop_oneof![0..70_000usize, 32_700..32_800usize],
            stride in 2..5000usize,
        ) {
            let mut data = Vec::from_iter(runs.into_iter().flat_map(|(byte, len)| vec![byte; len]));
            data.extend([&noise[..], &vec![0; gap.saturating_sub(noise.len())], &noise].concat());
            let mut matches = Vec::new();
            let matches = super::super::lz77::find(&data, stride, &mut matches);
            let mut out = vec![0; get_max_compressed_bytes(data.len())];
            let len = compress(&data, stride, matches, &mut bytemuck::zeroed_box(), &mut out);
            let stream = [&out[..len], &[3, 0]].concat();
            prop_assert_eq!(miniz_oxide::inflate::decompress_to_vec(&stream).unwrap(), data);
        }
    }

    #[test]
    fn skewed_counts_give_complete_length_limited_code() {
        let lengths = compute_code_lengths::<SYMBOLS>(std::array::from_fn(|symbol| {
            1 << (symbol % 24) >> (symbol / 4).min(31)
        }));
        assert!(lengths.iter().all(|len| (1..=MAX_CODE_BITS).contains(len)));
        assert_eq!(
            lengths
                .iter()
                .map(|len| 1u32 << (MAX_CODE_BITS - len))
                .sum::<u32>(),
            1 << MAX_CODE_BITS
        );
    }
}
