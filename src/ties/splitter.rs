//! Gives the texels of split levels their outputs, from their ranks.

use bytemuck::{cast_slice, cast_slice_mut};

use super::level_index::SplitLevelIndex;
use super::sort_key::{BLOCK, Block};
use super::{SplitOutputs, StripSplitter, TieRanker, TieSplitter};
use crate::exec::vectorized;
use crate::mapping::Quantizer;
use crate::raster::Strip;
use crate::sample::{Key, Value, with_value};

struct TerrainSplitter<'a, O: Value> {
    ranker: TieRanker<'a>,
    levels: SplitLevelIndex,
    quantizer: &'a Quantizer,
    /// For each bin, its first output key and how many it spans, which is 0 if it is divided.
    bin_outputs: Vec<[O::Key; 2]>,
}

impl<'a> TieRanker<'a> {
    pub fn into_splitter(self, outputs: SplitOutputs<'a>) -> Box<dyn TieSplitter + 'a> {
        with_value!(outputs.quantizer.sample, O => {
            Box::new(TerrainSplitter::<O>::new(self, outputs))
        })
    }
}

impl<'a, O: Value> TerrainSplitter<'a, O> {
    fn new(ranker: TieRanker<'a>, outputs: SplitOutputs<'a>) -> Self {
        let splits = &outputs.fit.splits;
        let mut bin_outputs = vec![[Key::truncate(0); 2]; ranker.bins.nodes().len()];
        for (level, split) in splits.iter().enumerate() {
            let mut evaluate = outputs.create_evaluator(split);
            ranker.visit_leaves(level, |leaf, rank_in_level| {
                // An empty leaf is reached by texels that a mask moves but does not count.
                let first = evaluate(rank_in_level.min(split.count - 1));
                let last = if leaf.count > 1 {
                    evaluate(rank_in_level + leaf.count - 1)
                } else {
                    first
                };
                bin_outputs[leaf.index] =
                    [first, last.saturating_sub(first) + 1].map(Key::truncate);
            });
        }
        let levels = ranker.create_level_index(0..splits.len());
        Self {
            ranker,
            levels,
            quantizer: outputs.quantizer,
            bin_outputs,
        }
    }

    #[inline(always)]
    fn write_block(&self, block: &Block, output: &mut [O]) {
        let zero = O::Key::truncate(0);
        let mut outputs = [[zero; 2]; BLOCK];
        let mut fractions = block.remaining_bits;
        for (output, bin) in outputs.iter_mut().zip(&block.bins) {
            *output = self.bin_outputs[*bin as usize];
        }
        let mut has_divided_bin = false;
        for ([_, key_count], tag) in outputs.iter().zip(&block.tags) {
            has_divided_bin |= (*key_count == zero) & (*tag != 0);
        }
        if has_divided_bin {
            let bins = &self.ranker.bins;
            for lane in block
                .tied_lanes()
                .filter(|lane| bins.is_divided(block.bins[*lane] as usize))
            {
                let (leaf, remaining_bits) =
                    bins.find_leaf_below(block.tags[lane], block.get_sort_key(lane));
                outputs[lane] = self.bin_outputs[leaf];
                fractions[lane] = (remaining_bits >> (u128::BITS - u32::BITS)) as u32;
            }
        }
        let avoid_nodata = self.quantizer.create_nodata_guard();
        let lanes = outputs.iter().zip(&fractions).zip(&block.tags);
        for (texel, (([first, key_count], fraction), tag)) in output.iter_mut().zip(lanes) {
            let split = O::from_key(avoid_nodata(first.wrapping_add(key_count.scale(*fraction))));
            *texel = if *tag == 0 { *texel } else { split };
        }
    }
}

impl<O: Value> TieSplitter for TerrainSplitter<'_, O> {
    fn begin_strip<'a>(&'a self, strip: &'a Strip) -> StripSplitter<'a> {
        Box::new(move |input, output, scratch| {
            let output: &mut [O] = cast_slice_mut(output);
            let mut write_block = |block: &Block| {
                vectorized!(self.write_block(block, &mut output[block.span.clone()]));
            };
            // One call for each block is cheap, and avoids an instance for each pair of types.
            let write_block: &mut dyn FnMut(&Block) = &mut write_block;
            with_value!(self.ranker.selection.map.encoding.sample, I => {
                let input: &[I] = cast_slice(input);
                let texels = (&strip.rect, input);
                self.ranker.keys.visit_blocks(
                    &self.levels,
                    texels,
                    |_| true,
                    scratch.get(),
                    write_block,
                )
            })
        })
    }
}
