//! Each texel's rank in its split level, without sorting the map.
//!
//! Each level is a histogram over its texels' sort keys. Bins are divided until all are small and
//! every cut falls between two, so cuts are exact and ranks nearly so.

use std::sync::OnceLock;

use super::level_index::SplitLevelIndex;
use super::scores::{ScorePyramid, ScratchBuffers};
use super::sort_key::{Block, CHUNK_COLUMNS, SortKeyGenerator};
use crate::Result;
use crate::exec::{Executor, Stage};
use crate::histogram::{BinTree, Leaf, add_counts};
use crate::mapping::{FitResult, RANK_TOLERANCE};
use crate::raster::pyramid::{Grid, PlaneBuilder};
use crate::raster::{Selection, StripBuffers};
use crate::sample::with_value;

/// About how many bins one pass counts into.
const BINS_PER_PASS: u64 = 1 << 17;
/// With this few texels unresolved, their keys are collected and the map is not read again.
const MAX_COLLECTED_TEXELS: u64 = 1 << 17;
/// Maximum refinement passes for oversized bins. Any that remain hold equal scores.
const MAX_OVERSIZED_PASSES: usize = 3;
const MAX_BITS_PER_PASS: u32 = 20;
const MAX_BITS_IN_MEMORY: u32 = 8;

/// A leaf that must be divided, and the index of its level.
type UnresolvedLeaf = (usize, Leaf);

pub(crate) struct TieRanker<'a> {
    pub(super) selection: Selection<'a>,
    fit: &'a FitResult,
    pub(super) keys: SortKeyGenerator<'a>,
    /// One root for each split level.
    pub(super) bins: BinTree,
    /// For each chunk of each strip, the lowest and highest bin that the first pass met. Later
    /// passes skip the chunks that cannot hold one of their bins.
    chunk_bins: Vec<OnceLock<Vec<[u32; 2]>>>,
}

/// The texels that a pass must visit.
struct PassScope {
    levels: SplitLevelIndex,
    /// Children of the roots, in ascending order.
    bins: Vec<u32>,
}

fn create_level_index(
    selection: Selection,
    fit: &FitResult,
    bins: &BinTree,
    levels: impl Iterator<Item = usize>,
) -> SplitLevelIndex {
    let encoding = selection.map.encoding;
    let to_entry = |level: usize| {
        let split = &fit.splits[level];
        let keys = encoding.nearest_key(split.lowest_height)..=encoding.nearest_key(split.height);
        (keys, bins.nodes()[level])
    };
    SplitLevelIndex::new(levels.map(to_entry), encoding.sample)
}

impl<'a> TieRanker<'a> {
    pub fn new(
        selection: Selection<'a>,
        fit: &'a FitResult,
        grid: Grid,
        builder: PlaneBuilder,
    ) -> Result<Self> {
        let executor = builder.executor;
        let splits = &fit.splits;
        let mut bins = BinTree::new(splits.len());
        bins.record_counts(splits.iter().map(|split| split.count).collect());
        let tied_count: u64 = splits.iter().map(|split| split.count).sum();
        for (root, split) in splits.iter().enumerate() {
            let proportional =
                (split.count as f64 / tied_count as f64 * BINS_PER_PASS as f64) as u64;
            let bin_count = proportional + BINS_PER_PASS / splits.len() as u64;
            bins.divide(root, bin_count.min(2 * split.count).max(2).ilog2());
        }
        let all_levels = create_level_index(selection, fit, &bins, 0..splits.len());
        let pyramid = ScorePyramid::new(selection.map, grid, fit, builder)?;
        let keys = SortKeyGenerator::new(selection.map, pyramid, &all_levels, executor)?;
        let mut ranker = Self {
            selection,
            fit,
            keys,
            bins,
            chunk_bins: vec![OnceLock::new(); selection.map.strips.len()],
        };
        let scope = PassScope {
            levels: all_levels,
            bins: Vec::new(),
        };
        ranker.count(&scope, executor, |_, block, lane| block.bins[lane] as usize)?;
        ranker.refine(executor)?;
        Ok(ranker)
    }

    pub(super) fn create_level_index(
        &self,
        levels: impl Iterator<Item = usize>,
    ) -> SplitLevelIndex {
        create_level_index(self.selection, self.fit, &self.bins, levels)
    }

    fn find_max_weight(&self) -> u64 {
        self.selection
            .row_weights
            .iter()
            .copied()
            .max()
            .unwrap_or(1)
            .into()
    }

    fn refine(&mut self, executor: Executor) -> Result<()> {
        let max_collected_weight = MAX_COLLECTED_TEXELS * self.find_max_weight().isqrt();
        let mut pass_count = 0;
        loop {
            let unresolved = self.find_unresolved_leaves(pass_count < MAX_OVERSIZED_PASSES);
            let levels = self.create_level_index(
                unresolved
                    .chunk_by(|a, b| a.0 == b.0)
                    .map(|leaves| leaves[0].0),
            );
            let find_bin = |(level, leaf): &UnresolvedLeaf| {
                BinTree::find_child(
                    self.bins.nodes()[*level],
                    (leaf.first_key >> u64::BITS) as u64,
                )
                .0 as u32
            };
            let mut bins = Vec::from_iter(unresolved.iter().map(find_bin));
            bins.sort_unstable();
            let scope = PassScope { levels, bins };
            if unresolved.iter().map(|(_, leaf)| leaf.count).sum::<u64>() <= max_collected_weight {
                return self.resolve_in_memory(unresolved, &scope, executor);
            }
            let leaves = Vec::from_iter(
                unresolved
                    .iter()
                    .map(|(_, leaf)| (leaf.index, MAX_BITS_PER_PASS)),
            );
            self.bins.divide_all(&leaves, BINS_PER_PASS as usize);
            self.count(&scope, executor, |bins, block, lane| {
                bins.find_leaf_below(block.tags[lane], block.get_sort_key(lane))
                    .0
            })?;
            pass_count += 1;
        }
    }

    /// Visits each leaf of a level with the rank in that level of its first texel.
    pub(super) fn visit_leaves(&self, level: usize, mut visit: impl FnMut(Leaf, u64)) {
        let mut rank_in_level = 0;
        self.bins.visit_leaves(level, &mut |leaf| {
            visit(leaf, rank_in_level);
            rank_in_level += leaf.count;
        });
    }

    /// The leaves that contain a cut, and optionally those that are too large to rank accurately.
    fn find_unresolved_leaves(&self, include_oversized: bool) -> Vec<UnresolvedLeaf> {
        let max_count =
            ((self.fit.counted_texels as f64 * RANK_TOLERANCE) as u64).max(self.find_max_weight());
        let mut leaves = Vec::new();
        let mut cuts = self.fit.cuts.iter().peekable();
        for (level, split) in self.fit.splits.iter().enumerate() {
            self.visit_leaves(level, |leaf, rank_in_level| {
                let start = split.start + rank_in_level;
                while cuts.next_if(|cut| **cut <= start).is_some() {}
                let contains_cut = cuts.peek().is_some_and(|cut| **cut < start + leaf.count);
                let is_oversized = include_oversized && leaf.count > max_count;
                if (contains_cut || is_oversized) && leaf.depth < self.keys.key_bits() {
                    leaves.push((level, leaf));
                }
            });
        }
        leaves
    }

    /// Counts the uncounted bins, which all lie in `scope`.
    fn count(
        &mut self,
        scope: &PassScope,
        executor: Executor,
        find_leaf: impl Fn(&BinTree, &Block, usize) -> usize + Sync,
    ) -> Result<()> {
        let uncounted = self.bins.uncounted_range();
        let add = |counts: &mut Vec<u64>, block: &Block, lane| {
            let leaf = find_leaf(&self.bins, block, lane);
            if let Some(count) = counts.get_mut(leaf.wrapping_sub(uncounted.start)) {
                *count += u64::from(self.selection.get_weight(block.row));
            }
        };
        let mut totals = vec![0; uncounted.len()];
        for counts in self.visit_tied_texels(scope, executor, || vec![0; uncounted.len()], add)? {
            add_counts(&mut totals, &counts);
        }
        self.bins.record_counts(totals);
        Ok(())
    }

    fn resolve_in_memory(
        &mut self,
        mut unresolved: Vec<UnresolvedLeaf>,
        scope: &PassScope,
        executor: Executor,
    ) -> Result<()> {
        if unresolved.is_empty() {
            return Ok(());
        }
        let mut is_unresolved = vec![false; self.bins.nodes().len()];
        for (_, leaf) in &unresolved {
            is_unresolved[leaf.index] = true;
        }
        let collect = |collected: &mut Vec<(u32, u32, u128)>, block: &Block, lane: usize| {
            let tag = block.tags[lane];
            let mut leaf = block.bins[lane] as usize;
            if self.bins.is_divided(leaf) {
                leaf = self.bins.find_leaf_below(tag, block.get_sort_key(lane)).0;
            }
            if is_unresolved[leaf] {
                collected.push((
                    tag,
                    self.selection.get_weight(block.row),
                    block.get_sort_key(lane),
                ));
            }
        };
        let mut collected = self
            .visit_tied_texels(scope, executor, Vec::new, collect)?
            .concat();
        while !unresolved.is_empty() {
            let to_request = |(_, leaf): &UnresolvedLeaf| {
                (leaf.index, (leaf.count.ilog2() + 2).min(MAX_BITS_IN_MEMORY))
            };
            self.bins.divide_all(
                &Vec::from_iter(unresolved.iter().map(to_request)),
                BINS_PER_PASS as usize / 8,
            );
            let uncounted = self.bins.uncounted_range();
            let mut counts = vec![0; uncounted.len()];
            collected.retain(|(tag, weight, key)| {
                let leaf = self.bins.find_leaf_below(*tag, *key).0;
                let is_new = uncounted.contains(&leaf);
                if is_new {
                    counts[leaf - uncounted.start] += u64::from(*weight);
                }
                is_new
            });
            self.bins.record_counts(counts);
            unresolved = self.find_unresolved_leaves(true);
            unresolved.retain(|(_, leaf)| uncounted.contains(&leaf.index));
        }
        Ok(())
    }

    /// Visits the block and lane of each counted texel in `scope`. Returns the workers' states.
    fn visit_tied_texels<S: Send>(
        &self,
        scope: &PassScope,
        executor: Executor,
        create_state: impl Fn() -> S + Sync,
        visit: impl Fn(&mut S, &Block, usize) + Sync,
    ) -> Result<Vec<S>> {
        let map = self.selection.map;
        let workers = executor.run_pass(
            Stage::Ties,
            map.strips.len(),
            || {
                Ok((
                    create_state(),
                    StripBuffers::default(),
                    ScratchBuffers::default(),
                ))
            },
            |(state, buffers, scratch), index| {
                let strip = &map.strips[index];
                self.selection.load_strip(strip, buffers)?;
                let known_bins = self.chunk_bins[index].get();
                let is_needed = |chunk: usize| {
                    known_bins.is_none_or(|known_bins| {
                        let [lowest, highest] = known_bins[chunk];
                        let next = scope.bins.partition_point(|bin| *bin < lowest);
                        scope.bins.get(next).is_some_and(|bin| *bin <= highest)
                    })
                };
                let columns = &strip.rect.columns;
                let mut met_bins = vec![[u32::MAX, 0]; columns.len().div_ceil(CHUNK_COLUMNS)];
                let visit_block = |block: &Block| {
                    let is_counted = buffers.is_counted.get(block.span.clone());
                    let chunk = (block.first_column - columns.start) / CHUNK_COLUMNS;
                    let [mut lowest, mut highest] = met_bins[chunk];
                    for lane in block.tied_lanes() {
                        lowest = lowest.min(block.bins[lane]);
                        highest = highest.max(block.bins[lane]);
                        if is_counted.is_none_or(|flags| flags[lane]) {
                            visit(state, block, lane);
                        }
                    }
                    met_bins[chunk] = [lowest, highest];
                };
                with_value!(map.encoding.sample, T => {
                    let texels = (&strip.rect, buffers.texels.texels::<T>());
                    self.keys.visit_blocks(&scope.levels, texels, is_needed, scratch, visit_block)?
                });
                self.chunk_bins[index].get_or_init(|| met_bins);
                Ok(())
            },
        )?;
        Ok(workers.into_iter().map(|(state, ..)| state).collect())
    }
}
