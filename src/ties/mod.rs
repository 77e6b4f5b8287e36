//! Orders equal heights: by the terrain around them, or by a shuffle where there is no terrain.

mod flat_detail;
mod level_index;
mod ranking;
mod scores;
mod shuffle;
mod sort_key;
mod splitter;

pub(crate) use ranking::TieRanker;
pub(crate) use shuffle::{ShuffleSplitter, ShuffledLevels, shuffle};

use crate::Result;
use crate::exec::Scratch;
use crate::mapping::{FitResult, LookupTable, Quantizer, SplitLevel};
use crate::math::SearchCursor;
use crate::raster::Strip;
use crate::sample::SampleEncoding;

/// Takes a strip's input texels, and replaces the outputs of those that are in split levels.
pub(crate) type StripSplitter<'a> =
    Box<dyn FnOnce(&[u8], &mut [u8], &mut Scratch) -> Result<()> + 'a>;

pub(crate) trait TieSplitter: Sync {
    /// Must be called before any step of the strip's task that can fail, as for a sink.
    fn begin_strip<'a>(&'a self, strip: &'a Strip) -> StripSplitter<'a>;
}

/// Maps the ranks inside split levels to output keys.
#[derive(Clone, Copy)]
pub(crate) struct SplitOutputs<'a> {
    pub fit: &'a FitResult,
    pub encoding: SampleEncoding,
    pub quantizer: &'a Quantizer,
    pub table: &'a LookupTable,
}

impl<'a> SplitOutputs<'a> {
    /// A function from a rank in `split` to its output key.
    fn create_evaluator(self, split: &'a SplitLevel) -> impl FnMut(u64) -> u64 + use<'a> {
        // The table may differ by 1 ULP, so this clamps to its outputs for the adjacent levels.
        let look_up = |height: f64| self.table.look_up(self.encoding.nearest_key(height));
        let lowest = split.neighbors[0].map_or(0, look_up);
        let highest = split.neighbors[1].map_or(u64::MAX, look_up);
        let mut cursor = SearchCursor::default();
        move |rank_in_level| {
            let mapped = self.fit.evaluate_split(split, rank_in_level, &mut cursor);
            self.quantizer.quantize(mapped).max(lowest).min(highest)
        }
    }
}
