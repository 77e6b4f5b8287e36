//! Filters and deflates a strip with the fastest strategy that compresses like zlib level 6.

use std::ops::Range;

use simd_adler32::adler32;
use sirocco::deflate::{Encoder, Flush, Level};

use super::filter::{AVERAGE, PAETH, PaddedRows, SUB, UP};
use super::huffman::{self, Frequencies, PairCodes};
use super::lz77::{self, Match};

/// How many bytes of a strip each strategy is tried on.
const TRIAL_BYTES: usize = 32 << 10;

/// A strip that shrinks this much is mostly long matches, which a general compressor codes better
/// and finds quickly.
const MIN_SEARCH_RATIO: usize = 16;

/// From the fastest to the slowest.
#[derive(Clone, Copy, PartialEq)]
enum DeflateStrategy {
    /// Literals and runs of zeros. Rough ground has no other matches.
    Literals,
    /// For smooth ground.
    Matches,
    /// For terraces, whose matches are long and repay a general compressor.
    Search,
    /// For 16-bit terraces and ramps, where a strip needs this to match zlib on the whole image.
    ThoroughSearch,
}

/// A worker's buffers.
#[derive(Default)]
pub(crate) struct Deflater {
    rows: Vec<u8>,
    filtered: Vec<u8>,
    coder: Coder,
}

#[derive(Default)]
struct Coder {
    matches: Vec<Match>,
    /// For `Search` and `ThoroughSearch`.
    searchers: [Option<Encoder>; 2],
    pairs: Option<Box<PairCodes>>,
}

/// The filter that leaves the least entropy in a few samples of the strip.
fn choose_filter(rows: &PaddedRows) -> u8 {
    const SAMPLE_COUNT: usize = 8;
    let len = rows.row_bytes.min(256);
    let mut sample_bytes = [0; 256 + 32];
    let mut estimate = |filter: u8| {
        let mut frequencies = Frequencies::new();
        for index in 0..SAMPLE_COUNT {
            let row = rows.rows - 1 - (rows.rows - 1) * index / SAMPLE_COUNT;
            rows.filter(
                filter,
                row,
                ((rows.row_bytes - len) * (index * 3 % SAMPLE_COUNT) / (SAMPLE_COUNT - 1)) & !1,
                len,
                &mut sample_bytes,
            );
            frequencies.add(&sample_bytes[..len]);
        }
        // Paeth suits most terrain, so another filter must be clearly better on so small a sample.
        frequencies.estimate() * if filter == PAETH { 0.98 } else { 1.0 }
    };
    let estimates = [PAETH, AVERAGE, UP, SUB].map(|filter| (filter, estimate(filter)));
    estimates
        .into_iter()
        .min_by(|a, b| a.1.total_cmp(&b.1))
        .map_or(PAETH, |(filter, _)| filter)
}

/// Whether a few thousand texels from all over a strip have about as few levels as an 8-bit map.
fn is_terraced(texels: &[u8], texel_bytes: usize) -> bool {
    let mut seen = [0u64; 1 << 10];
    for pair in texels
        .as_chunks()
        .0
        .iter()
        .step_by(texels.len() / 8192 + 1)
        .map(|pair| usize::from(u16::from_ne_bytes(*pair)))
    {
        seen[pair / 64] |= 1 << (pair % 64);
    }
    texel_bytes == 1 || seen.iter().map(|bits| bits.count_ones()).sum::<u32>() <= 400
}

/// The middle of a strip: from the start of a row, or the middle of one that is longer than the
/// trial.
fn select_trial_span(rows: &PaddedRows) -> Range<usize> {
    let stride = 1 + rows.row_bytes;
    let start = (rows.rows * stride - TRIAL_BYTES) / 2 / stride * stride
        + stride.saturating_sub(TRIAL_BYTES) / 4 * 2;
    start..start + TRIAL_BYTES
}

impl Coder {
    fn write(
        &mut self,
        strategy: DeflateStrategy,
        data: &[u8],
        stride: usize,
        out: &mut [u8],
    ) -> usize {
        let pairs = self.pairs.get_or_insert_with(bytemuck::zeroed_box);
        match strategy {
            DeflateStrategy::Literals => huffman::compress(data, stride, &[], pairs, out),
            DeflateStrategy::Matches => huffman::compress(
                data,
                stride,
                lz77::find(data, stride, &mut self.matches),
                pairs,
                out,
            ),
            DeflateStrategy::Search | DeflateStrategy::ThoroughSearch => {
                let index = usize::from(strategy == DeflateStrategy::ThoroughSearch);
                let level = [Level::new(5), Level::BEST][index];
                let searcher = self.searchers[index]
                    .get_or_insert_with(|| Encoder::new(sirocco::Format::Deflate, level));
                searcher.reset();
                searcher.compress(data, out, Flush::Sync).output.len()
            }
        }
    }

    /// About how many bits `trial` takes, or `None` if it has too few matches to be worth counting.
    fn estimate(
        &mut self,
        strategy: DeflateStrategy,
        trial: &[u8],
        stride: usize,
        out: &mut [u8],
    ) -> Option<f32> {
        let matches = lz77::find(trial, stride, &mut self.matches);
        if strategy == DeflateStrategy::Search {
            return (!matches.is_empty())
                .then(|| 8.0 * self.write(strategy, trial, stride, out) as f32);
        }
        let matched: usize = matches.iter().map(|found| usize::from(found.len)).sum();
        (matched > trial.len() / 8).then(|| Frequencies::of(trial, matches).estimate())
    }

    /// Filters the rows, and selects `preferred` only where that saves 2% over literals.
    fn choose_strategy<'a>(
        &mut self,
        preferred: DeflateStrategy,
        rows: &PaddedRows,
        filtered: &'a mut Vec<u8>,
        out: &mut [u8],
    ) -> (DeflateStrategy, &'a [u8]) {
        let filter = choose_filter(rows);
        let stride = 1 + rows.row_bytes;
        let len = rows.filter_rows(filter, filtered).len();
        if len < 2 * TRIAL_BYTES {
            return (DeflateStrategy::Search, &filtered[..len]);
        }
        let trial = select_trial_span(rows);
        let own = self.estimate(preferred, &filtered[trial.clone()], stride, out);
        let literals = own.map(|_| Frequencies::of(&filtered[trial.clone()], &[]).estimate());
        let Some((own, literals)) = own.zip(literals).filter(|(own, literals)| own < literals)
        else {
            return (DeflateStrategy::Literals, &filtered[..len]);
        };
        // Differences from the row above often make longer matches than a better predictor's.
        let up = self.estimate(
            preferred,
            &rows.filter_rows(UP, filtered)[trial],
            stride,
            out,
        );
        if up.is_some_and(|up| up < own.min(0.98 * literals)) {
            return (preferred, &filtered[..len]);
        }
        (
            if own < 0.98 * literals {
                preferred
            } else {
                DeflateStrategy::Literals
            },
            rows.filter_rows(filter, filtered),
        )
    }
}

impl Deflater {
    /// Writes blocks that are not final and end on a byte. Returns their length and the data's
    /// Adler-32.
    pub(super) fn deflate(
        &mut self,
        texels: &[u8],
        width: usize,
        texel_bytes: usize,
        out: &mut [u8],
    ) -> (usize, u32) {
        let Self {
            rows,
            filtered,
            coder,
        } = self;
        let rows = PaddedRows::new(texels, width, texel_bytes, rows);
        let preferred = if is_terraced(texels, texel_bytes) {
            DeflateStrategy::Search
        } else {
            DeflateStrategy::Matches
        };

        let (strategy, data) = coder.choose_strategy(preferred, &rows, filtered, out);
        let stride = 1 + rows.row_bytes;
        let is_thorough =
            preferred == DeflateStrategy::Search && strategy == preferred && texel_bytes > 1;
        let strategy = if is_thorough {
            DeflateStrategy::ThoroughSearch
        } else {
            strategy
        };
        let mut length = coder.write(strategy, data, stride, out);
        if !is_thorough && length * MIN_SEARCH_RATIO < data.len() {
            length = coder.write(DeflateStrategy::ThoroughSearch, data, stride, out);
        }
        (length, adler32(&data))
    }
}
