//! A seeded order for equal values that have no neighbours.

use bytemuck::cast_slice_mut;

use super::{SplitOutputs, StripSplitter, TieSplitter};
use crate::Value;
use crate::exec::OrderedMutex;
use crate::mapping::{FitResult, SplitLevel};
use crate::math::{GOLDEN_GAMMA, mix_bits};
use crate::raster::Strip;
use crate::sample::{SampleEncoding, get_key};

/// A Fisher–Yates shuffle on SplitMix64.
pub(crate) fn shuffle<T>(items: &mut [T], state: &mut u64) {
    for last in (1..items.len()).rev() {
        *state = state.wrapping_add(GOLDEN_GAMMA);
        items.swap(
            last,
            ((u128::from(mix_bits(*state)) * (last as u128 + 1)) >> 64) as usize,
        );
    }
}

/// The outputs of each split level, in shuffled order.
pub(crate) struct ShuffledLevels<T> {
    heights: Vec<f64>,
    shuffled_outputs: Vec<Vec<T>>,
}

impl<T> ShuffledLevels<T> {
    /// `create_evaluator` gives a function from a rank in a level to its output.
    pub fn new<'a, F: FnMut(u64) -> T>(
        fit: &'a FitResult,
        create_evaluator: impl Fn(&'a SplitLevel) -> F,
    ) -> Self {
        let mut state = fit.seed;
        let mut shuffled_outputs = Vec::new();
        for split in &fit.splits {
            let mut outputs: Vec<T> = (0..split.count).map(create_evaluator(split)).collect();
            shuffle(&mut outputs, &mut state);
            shuffled_outputs.push(outputs);
        }
        Self {
            heights: fit.splits.iter().map(|split| split.height).collect(),
            shuffled_outputs,
        }
    }

    /// The output of the next value of this height, if its level is split.
    #[inline]
    pub fn next_output(&mut self, height: f64) -> Option<T> {
        let level = self.heights.partition_point(|split| *split < height);
        if self.heights.get(level) == Some(&height) {
            self.shuffled_outputs[level].pop()
        } else {
            None
        }
    }
}

/// Splits a slice into values of `T`. Strips take their outputs in order.
pub(crate) struct ShuffleSplitter<T> {
    levels: OrderedMutex<ShuffledLevels<T>>,
    encoding: SampleEncoding,
}

impl<T: Value> ShuffleSplitter<T> {
    pub fn new(outputs: SplitOutputs) -> Self {
        let levels = ShuffledLevels::new(outputs.fit, |split| {
            let mut evaluate = outputs.create_evaluator(split);
            move |rank_in_level| T::from_wide_key(evaluate(rank_in_level))
        });
        Self {
            levels: OrderedMutex::new(levels),
            encoding: outputs.encoding,
        }
    }
}

impl<T: Value> TieSplitter for ShuffleSplitter<T> {
    fn begin_strip<'a>(&'a self, strip: &'a Strip) -> StripSplitter<'a> {
        let ticket = self.levels.ticket(strip.index..strip.index + 1);
        let encoding = self.encoding;
        Box::new(move |input, output, _| {
            ticket.run(|levels| {
                for (index, output) in cast_slice_mut::<u8, T>(output).iter_mut().enumerate() {
                    let height = encoding.key_to_height(get_key(encoding.sample, input, index));
                    *output = levels.next_output(height).unwrap_or(*output);
                }
                Ok(())
            })
        })
    }
}
