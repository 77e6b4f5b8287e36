//! A Catmull–Rom filter along one axis, which skips no-data and never overshoots.

use std::ops::Range;

use fearless_simd::f32x16;
use fearless_simd::prelude::*;

use crate::raster::EdgeMode;

/// Lines that are filtered together.
pub(super) const LANES: usize = 16;
pub(super) type Lanes = [f32; LANES];
/// The filter's radius, in texels of the coarser grid.
const RADIUS: f64 = 2.0;
/// An output is no-data unless valid texels have this much of its weight.
const MIN_VALID_WEIGHT: f32 = 0.5;

fn evaluate_catmull_rom(distance: f64) -> f64 {
    let x = distance.abs();
    if x < 1.0 {
        (1.5 * x - 2.5) * x * x + 1.0
    } else {
        ((-0.5 * x + 2.5) * x - 4.0) * x + 2.0
    }
}

/// The input texels of each output texel. Indices may lie beyond the input's edges.
pub(super) struct AxisFilter {
    edge: EdgeMode,
    /// Without a repeated texel.
    input_side: usize,
    /// Input texels for each output texel.
    pub scale: f64,
    /// The position of the output's outer edge in the input.
    pub offset: f64,
    /// For each output texel, its first input index and its part of `weights`.
    taps: Vec<(isize, Range<u32>)>,
    weights: Vec<f32>,
}

impl AxisFilter {
    pub fn new(input_side: usize, output_side: usize, edge: EdgeMode) -> Self {
        let input_side = edge.count_distinct(input_side);
        let period = edge.count_distinct(output_side);
        let scale = input_side as f64 / period as f64;
        // With a repeated edge, the centres of the first texels coincide, and not their corners.
        let offset = if edge == EdgeMode::Repeated {
            0.5 - 0.5 * scale
        } else {
            0.0
        };
        let stretch = scale.max(1.0);
        let mut taps = Vec::with_capacity(output_side);
        let mut weights = Vec::new();
        for output in 0..output_side {
            // A repeated texel takes the first one's weights, so that the two come out equal.
            let center = offset + ((output % period) as f64 + 0.5) * scale - 0.5;
            let first = (center - RADIUS * stretch).floor() as isize + 1;
            let inputs = first..(center + RADIUS * stretch).ceil() as isize;
            let get_weight = |input: isize| evaluate_catmull_rom((input as f64 - center) / stretch);
            let total: f64 = inputs.clone().map(get_weight).sum();
            let start = weights.len() as u32;
            weights.extend(inputs.map(|input| (get_weight(input) / total) as f32));
            let first = first + (output / period * input_side) as isize;
            taps.push((first, start..weights.len() as u32));
        }
        Self {
            edge,
            input_side,
            scale,
            offset,
            taps,
            weights,
        }
    }

    /// The first input index of an output texel, and the weights from there on.
    #[inline(always)]
    pub fn get_taps(&self, output: usize) -> (isize, &[f32]) {
        let (first, span) = &self.taps[output];
        (
            *first,
            &self.weights[span.start as usize..span.end as usize],
        )
    }

    /// The input indices that some outputs read.
    pub fn get_support(&self, outputs: &Range<usize>) -> Range<isize> {
        let (last_first, last_weights) = self.get_taps(outputs.end - 1);
        self.get_taps(outputs.start).0..last_first + last_weights.len() as isize
    }

    /// The texel that an input index reads.
    #[inline(always)]
    pub fn resolve_index(&self, index: isize) -> usize {
        let side = self.input_side as isize;
        if (0..side).contains(&index) {
            index as usize
        } else if self.edge == EdgeMode::Clamp {
            index.clamp(0, side - 1) as usize
        } else {
            index.rem_euclid(side) as usize
        }
    }
}

/// The weighted sums of one output texel in each lane.
#[derive(Clone, Copy)]
pub(super) struct Accumulator {
    sum: Lanes,
    valid_weight: Lanes,
    /// Of the texels with a positive weight.
    lowest: Lanes,
    highest: Lanes,
}

impl Accumulator {
    pub const EMPTY: Self = Self {
        sum: [0.0; LANES],
        valid_weight: [0.0; LANES],
        lowest: [f32::INFINITY; LANES],
        highest: [f32::NEG_INFINITY; LANES],
    };

    /// In explicit vectors, since plain conditions compile to masked stores, which are slow.
    #[inline(always)]
    pub fn add<S: Simd>(&mut self, simd: S, values: &Lanes, weight: f32) {
        let values = f32x16::load_array_ref(simd, values);
        let weights = f32x16::splat(simd, weight);
        let zero = f32x16::splat(simd, 0.0);
        let is_valid = values.simd_eq(values);
        let sum = f32x16::load_array(simd, self.sum);
        let valid_weight = f32x16::load_array(simd, self.valid_weight);
        self.sum = (sum + is_valid.select(weights * values, zero)).to_array();
        self.valid_weight = (valid_weight + is_valid.select(weights, zero)).to_array();
        if weight > 0.0 {
            let lowest = f32x16::load_array(simd, self.lowest);
            let highest = f32x16::load_array(simd, self.highest);
            // NaN fails both comparisons.
            self.lowest = values.simd_lt(lowest).select(values, lowest).to_array();
            self.highest = values.simd_gt(highest).select(values, highest).to_array();
        }
    }

    /// The clamp also keeps a flat exactly flat, up to its shore.
    #[inline(always)]
    pub fn finish<S: Simd>(&self, simd: S) -> Lanes {
        let lowest = f32x16::load_array(simd, self.lowest);
        let highest = f32x16::load_array(simd, self.highest);
        let valid_weight = f32x16::load_array(simd, self.valid_weight);
        let mean = f32x16::load_array(simd, self.sum) / valid_weight;
        let mean = mean.simd_lt(lowest).select(lowest, mean);
        let mean = mean.simd_gt(highest).select(highest, mean);
        let is_valid = valid_weight.simd_ge(MIN_VALID_WEIGHT);
        is_valid
            .select(mean, f32x16::splat(simd, f32::NAN))
            .to_array()
    }
}
