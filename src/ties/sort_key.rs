//! The key that orders the texels of a split level: their score, and then their position.

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u32x16};

use super::level_index::SplitLevelIndex;
use super::scores::{ScorePyramid, ScratchBuffers};
use crate::Result;
use crate::exec::{Executor, Stage, vectorized};
use crate::histogram::{BinTree, add_counts};
use crate::raster::{Mosaic, Rect};
use crate::sample::{AlignedBuffer, Keyed, Value, with_value};

pub(super) const BLOCK: usize = 64;
/// A strip is searched for split levels in chunks of this many columns.
pub(super) const CHUNK_COLUMNS: usize = 4 * BLOCK;
const SCORE_BITS: u32 = 40;
/// The upper half of a score's f32 key selects a step of the CDF.
const CDF_STEP_BITS: u32 = 16;
const CDF_STEP_COUNT: usize = 1 << CDF_STEP_BITS;
/// The CDF is estimated from about this many texels, in at least this many rows.
const CDF_SAMPLE_TEXELS: usize = 1 << 18;
const MIN_CDF_SAMPLE_ROWS: usize = 32;

/// Adjacent texels of a row, of which some are in split levels. Other lanes hold arbitrary values.
pub(super) struct Block {
    /// Their indices in the strip.
    pub span: Range<usize>,
    /// In the map.
    pub row: usize,
    /// A bit for each lane that is in a split level.
    tied_mask: u64,
    /// Each lane's level, as the node of its root bin.
    pub tags: [u32; BLOCK],
    /// The child of that node that holds the lane's key, and the key's remaining bits.
    pub bins: [u32; BLOCK],
    pub remaining_bits: [u32; BLOCK],
    /// Scores and positions are aligned to the most significant bit.
    scores: [u64; BLOCK],
    row_position: u64,
    pub first_column: usize,
    /// A column from here on repeats the first, and takes its position.
    period_width: usize,
    position_step: u64,
}

impl Block {
    #[inline(always)]
    pub fn tied_lanes(&self) -> impl Iterator<Item = usize> + use<> {
        let mut mask = self.tied_mask;
        std::iter::from_fn(move || {
            let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % BLOCK);
            mask &= mask.wrapping_sub(1);
            lane
        })
    }

    pub fn get_sort_key(&self, lane: usize) -> u128 {
        let column = self.first_column + lane;
        let column = if column < self.period_width {
            column
        } else {
            0
        };
        let position = (self.row_position + column as u64) * self.position_step;
        u128::from(self.scores[lane]) << u64::BITS
            | u128::from(position) << (u64::BITS - SCORE_BITS)
    }

    /// Computes every lane, and returns whether any is tied.
    /// Lookups and arithmetic are in separate loops, so that the arithmetic is vectorized.
    #[inline(always)]
    fn fill<S: Simd, T: Value>(
        &mut self,
        simd: S,
        levels: &SplitLevelIndex,
        cdf: &ScoreCdf,
        texels: &[T],
        scores: &[f32],
    ) -> bool {
        if !levels.may_contain_any(texels) {
            return false;
        }
        for (tag, texel) in self.tags.iter_mut().zip(texels) {
            *tag = levels.find_tag(*texel);
        }
        self.tied_mask = 0;
        for tags in self.tags.as_chunks().0.iter().rev() {
            let is_tied = u32x16::load_array_ref(simd, tags).simd_ne(0);
            self.tied_mask = self.tied_mask << tags.len() | is_tied.to_bitmask();
        }
        self.tied_mask &= u64::MAX >> (BLOCK - texels.len());
        if self.tied_mask == 0 {
            return false;
        }
        let mut keys = [0; BLOCK];
        let mut steps = [[0; 2]; BLOCK];
        for (key, score) in keys.iter_mut().zip(scores) {
            *key = score.key();
        }
        for (step, key) in steps.iter_mut().zip(&keys) {
            step.copy_from_slice(&cdf[(key >> CDF_STEP_BITS) as usize..][..2]);
        }
        for (lane, [low, high]) in steps.iter().enumerate() {
            let fraction = u64::from(keys[lane] % CDF_STEP_COUNT as u32);
            let score = (u64::from(*low) << CDF_STEP_BITS) + fraction * u64::from(high - low);
            self.scores[lane] = score << (u64::BITS - SCORE_BITS);
            let (bin, remaining_bits) = BinTree::find_child(self.tags[lane], self.scores[lane]);
            self.bins[lane] = bin as u32;
            self.remaining_bits[lane] = (remaining_bits >> u32::BITS) as u32;
        }
        true
    }
}

/// The share of scores below each step, in 24 bits and strictly increasing.
/// Scores span dozens of powers of two, and this spreads them evenly over a level's bins.
type ScoreCdf = [u32; CDF_STEP_COUNT + 1];

pub(super) struct SortKeyGenerator<'a> {
    map: &'a Mosaic<'a>,
    pyramid: ScorePyramid<'a>,
    cdf: Box<ScoreCdf>,
}

/// Counts the scores of the texels of `levels` in evenly spaced rows of the whole map.
fn sample_scores<T: Value>(
    map: &Mosaic,
    pyramid: &ScorePyramid,
    levels: &SplitLevelIndex,
    executor: Executor,
) -> Result<Vec<u64>> {
    let row_count = (CDF_SAMPLE_TEXELS / map.size.width).max(MIN_CDF_SAMPLE_ROWS);
    let row_count = row_count.min(map.size.height.div_ceil(8));
    let workers = executor.run_pass(
        Stage::Ties,
        row_count,
        || {
            Ok((
                vec![0u32; CDF_STEP_COUNT],
                Vec::new(),
                ScratchBuffers::default(),
                AlignedBuffer::default(),
            ))
        },
        |(counts, row_scores, scratch, texels), index| {
            let y = (2 * index + 1) * map.size.height / (2 * row_count);
            let row = Rect {
                columns: 0..map.size.width,
                rows: y..y + 1,
            };
            row_scores.clear();
            pyramid.visit_scores(&row, scratch, |_, _, scores| {
                row_scores.extend_from_slice(scores)
            })?;
            for (tile, overlap) in map.find_tiles(&row) {
                let available = map.tiles[tile].read(&overlap, texels)?;
                let duplicates = Vec::from_iter(
                    map.tiles[tile]
                        .duplicates
                        .iter()
                        .filter_map(|rect| rect.intersect(&row)),
                );
                for x in overlap.columns {
                    let texel: T = texels.texels()[x - available.columns.start];
                    if levels.find_tag(texel) != 0
                        && !duplicates.iter().any(|rect| rect.columns.contains(&x))
                    {
                        counts[(row_scores[x].key() >> CDF_STEP_BITS) as usize] += 1;
                    }
                }
            }
            Ok(())
        },
    )?;
    let mut totals = vec![0; CDF_STEP_COUNT];
    for (counts, ..) in &workers {
        add_counts(&mut totals, counts);
    }
    Ok(totals)
}

impl<'a> SortKeyGenerator<'a> {
    pub fn new(
        map: &'a Mosaic,
        pyramid: ScorePyramid<'a>,
        levels: &SplitLevelIndex,
        executor: Executor,
    ) -> Result<Self> {
        let counts = with_value!(map.encoding.sample, T => {
            sample_scores::<T>(map, &pyramid, levels, executor)?
        });
        let total = counts.iter().sum::<u64>().max(1);
        // Every step also gets one unit of its own.
        let shared_units = (1 << (SCORE_BITS - CDF_STEP_BITS)) - CDF_STEP_COUNT as u64;
        let mut cdf = bytemuck::zeroed_box::<ScoreCdf>();
        let mut count_below = 0;
        for (step, count) in counts.iter().enumerate() {
            count_below += count;
            cdf[step + 1] = (count_below * shared_units / total) as u32 + step as u32 + 1;
        }
        Ok(Self { map, pyramid, cdf })
    }

    fn position_bits(&self) -> u32 {
        self.map.size.texel_count().bit_width()
    }

    /// How many bits of a key distinguish all texels.
    pub fn key_bits(&self) -> u32 {
        SCORE_BITS + self.position_bits()
    }

    /// The runs of a strip's columns that have texels in `levels` and whose chunks are needed.
    fn list_column_runs<T: Value>(
        &self,
        levels: &SplitLevelIndex,
        width: usize,
        texels: &[T],
        is_needed: impl Fn(usize) -> bool,
    ) -> Vec<Range<usize>> {
        let max_gap = if self.map.is_cached() { 0 } else { width };
        let mut runs: Vec<Range<usize>> = Vec::new();
        for chunk in (0..width.div_ceil(CHUNK_COLUMNS)).filter(|chunk| is_needed(*chunk)) {
            let columns = chunk * CHUNK_COLUMNS..width.min((chunk + 1) * CHUNK_COLUMNS);
            let mut rows = texels.chunks(width);
            if vectorized!(rows.any(|row| levels.may_contain_any(&row[columns.clone()]))) {
                match runs.last_mut() {
                    Some(run) if columns.start - run.end <= max_gap => run.end = columns.end,
                    _ => runs.push(columns),
                }
            }
        }
        runs
    }

    /// Visits each block of a strip that has texels in `levels`, at least in the needed chunks.
    pub fn visit_blocks<T: Value>(
        &self,
        levels: &SplitLevelIndex,
        (rect, texels): (&Rect, &[T]),
        is_needed: impl Fn(usize) -> bool,
        scratch: &mut ScratchBuffers,
        mut visit: impl FnMut(&Block),
    ) -> Result<()> {
        let width = rect.columns.len();
        let position_step = 1 << (u64::BITS - self.position_bits());
        let mut block = Block {
            span: 0..0,
            tied_mask: 0,
            tags: [0; BLOCK],
            bins: [0; BLOCK],
            remaining_bits: [0; BLOCK],
            scores: [0; BLOCK],
            row: 0,
            row_position: 0,
            first_column: 0,
            period_width: self.pyramid.get_period().width,
            position_step,
        };
        let period = self.pyramid.get_period();
        for run in self.list_column_runs(levels, width, texels, is_needed) {
            let part = Rect {
                columns: rect.columns.start + run.start..rect.columns.start + run.end,
                rows: rect.rows.clone(),
            };
            let visit_row = |row: usize, column: usize, scores: &[f32]| {
                block.row = rect.rows.start + row;
                block.row_position =
                    (block.row % period.height) as u64 * self.map.size.width as u64;
                let columns = (run.start + column..).step_by(BLOCK);
                let blocks = scores.chunks(BLOCK).zip(columns);
                dispatch!(Level::new(), simd => for (scores, x) in blocks {
                    block.span = row * width + x..row * width + x + scores.len();
                    block.first_column = rect.columns.start + x;
                    if block.fill(simd, levels, &self.cdf, &texels[block.span.clone()], scores) {
                        visit(&block);
                    }
                });
            };
            self.pyramid.visit_scores(&part, scratch, visit_row)?;
        }
        Ok(())
    }
}
