//! The distribution of the counted texels as they are written.

use bytemuck::cast_slice;

use super::slopes::{SlopeSample, compute_slope_ratios};
use crate::backend::cpu::Counter;
use crate::exec::vectorized;
use crate::histogram::{CountRequest, add_counts};
use crate::mapping::{FitResult, Quantizer, REPORTED_PERCENTS};
use crate::math::Span;
use crate::sample::{AlignedBuffer, Key, Sample, Value, with_value};

/// With more band edges than this, a binary search is faster than a pass for each.
const MAX_SCANNED_EDGES: usize = 32;
const MAX_CODE: f64 = u16::MAX as f64;

/// What all workers' counters share.
pub(crate) struct OutputCounterConfig<'a> {
    fit: &'a FitResult,
    quantizer: &'a Quantizer,
    /// For a target without bands, a bin for each code. Floats are counted as 16-bit codes.
    code_request: Option<CountRequest>,
    band_edges: Vec<u64>,
}

/// One worker's counts of output texels.
pub(crate) struct OutputCounter<'a> {
    config: &'a OutputCounterConfig<'a>,
    /// The texels that hold a height, whatever they weigh. Every other count is of weights.
    height_count: u64,
    texel_count: u64,
    nodata_count: u64,
    pub slopes: Vec<SlopeSample>,
    /// For each band edge, including no-data.
    counts_below: Vec<u64>,
    codes: Option<Counter<'a>>,
    scratch: AlignedBuffer,
}

pub(crate) struct OutputStatistics {
    pub texel_count: u64,
    pub band_shares: Vec<f64>,
    /// The most by which the share below any height differs from the target's.
    pub largest_gap: Option<f64>,
    /// Fractions of the range at [`REPORTED_PERCENTS`], if there is a `largest_gap`.
    pub percentiles: Vec<f64>,
    pub slopes: Vec<Option<f64>>,
}

/// The first output key of each band but the lowest, or of a planet's land.
pub(crate) fn find_band_edges(fit: &FitResult, quantizer: &Quantizer) -> Vec<u64> {
    let mut edges = Vec::from_iter(
        fit.function
            .bands
            .iter()
            .map(|band| quantizer.first_key_from(band.top)),
    );
    edges.pop();
    edges.extend(fit.sea_level.map(|level| quantizer.first_key_from(level)));
    edges
}

/// A function from a float to its nearest 16-bit code in `range`.
fn create_float_coder(range: Span) -> impl Fn(f64) -> u16 {
    // Adding 2⁵² leaves the rounded integer in the low bits, which vectorizes where a cast does
    // not.
    const ROUNDING_OFFSET: f64 = (1u64 << 52) as f64;
    let scale = MAX_CODE / range.width();
    move |value| {
        let code = (value - range.low) * scale;
        let code = if code > 0.0 { code } else { 0.0 };
        let code = if code < MAX_CODE { code } else { MAX_CODE };
        (code + ROUNDING_OFFSET).to_bits() as u16
    }
}

impl<'a> OutputCounterConfig<'a> {
    pub fn new(fit: &'a FitResult, quantizer: &'a Quantizer) -> Self {
        let code_sample = if quantizer.sample.is_float() {
            Sample::U16
        } else {
            quantizer.sample
        };
        let has_gap = fit.function.bands.is_empty() && fit.target.is_some();
        let code_request = has_gap.then(|| CountRequest::first_pass(code_sample));
        Self {
            fit,
            quantizer,
            code_request,
            band_edges: find_band_edges(fit, quantizer),
        }
    }

    pub fn create_counter(&self) -> OutputCounter<'_> {
        OutputCounter {
            config: self,
            height_count: 0,
            slopes: Vec::new(),
            texel_count: 0,
            nodata_count: 0,
            counts_below: vec![0; self.band_edges.len()],
            codes: self.code_request.as_ref().map(Counter::new),
            scratch: AlignedBuffer::default(),
        }
    }

    pub fn sum<'c>(&self, counters: impl Iterator<Item = OutputCounter<'c>>) -> OutputStatistics {
        let mut texel_count = 0;
        let mut nodata_count = 0;
        let mut counts_below = vec![0; self.band_edges.len()];
        let mut code_counters = Vec::new();
        let mut height_count = 0;
        let mut slopes = Vec::new();
        for counter in counters {
            height_count += counter.height_count;
            slopes.extend(counter.slopes);
            texel_count += counter.texel_count - counter.nodata_count;
            nodata_count += counter.nodata_count;
            add_counts(&mut counts_below, &counter.counts_below);
            code_counters.extend(counter.codes);
        }

        let nodata_key = self.quantizer.nodata_key.unwrap_or(0);
        let mut band_starts = vec![0];
        for (count, edge) in counts_below.iter().zip(&self.band_edges) {
            band_starts.push(count - if nodata_key < *edge { nodata_count } else { 0 });
        }
        band_starts.push(texel_count);
        let to_share = |&[start, end]: &[u64; 2]| (end - start) as f64 / texel_count.max(1) as f64;
        let band_shares = band_starts.array_windows().map(to_share).collect();
        let (largest_gap, percentiles) = self
            .analyze_codes(Counter::sum(code_counters), texel_count, nodata_count)
            .unzip();
        OutputStatistics {
            texel_count: height_count,
            band_shares,
            largest_gap,
            percentiles: percentiles.unwrap_or_default(),
            slopes: compute_slope_ratios(slopes, self.fit.function.bands.len()),
        }
    }

    /// The largest gap to the target, and the percentiles.
    fn analyze_codes(
        &self,
        mut code_counts: Vec<u64>,
        texel_count: u64,
        nodata_count: u64,
    ) -> Option<(f64, Vec<f64>)> {
        self.code_request.as_ref()?;
        let function = &self.fit.function;
        let sample = self.quantizer.sample;
        let mut nodata_code = self.quantizer.nodata_key.unwrap_or(0);
        if sample.is_float() {
            nodata_code =
                create_float_coder(function.range)(sample.key_to_value(nodata_code)).into();
        }
        code_counts[nodata_code as usize] -= nodata_count;

        let to_fraction = |code: u32| {
            if sample.is_float() {
                f64::from(code) / MAX_CODE
            } else {
                self.quantizer.key_to_fraction(code.into())
            }
        };
        let half_step = (to_fraction(1) - to_fraction(0)) / 2.0;
        let window = function.output_window();
        let upper_edges = (0..code_counts.len() as u32)
            .map(|code| window.normalize(function.range.lerp(to_fraction(code) + half_step)));
        let expected_shares = self.fit.target.as_ref()?.evaluate_cdf(upper_edges);
        let mut count_below = 0;
        let mut largest_gap = 0f64;
        let mut percentiles = Vec::new();
        let mut percents = REPORTED_PERCENTS.iter().peekable();
        for ((count, expected), code) in code_counts.iter().zip(expected_shares).zip(0..) {
            count_below += count;
            while percents
                .next_if(|percent| {
                    100 * u128::from(count_below) > u128::from(**percent) * u128::from(texel_count)
                })
                .is_some()
            {
                percentiles.push(to_fraction(code));
            }
            largest_gap =
                largest_gap.max((count_below as f64 / texel_count as f64 - expected).abs());
        }
        Some((largest_gap, percentiles))
    }
}

#[inline(always)]
fn count_matching<T: Value>(texels: &[T], predicate: impl Fn(T) -> bool) -> u64 {
    let mut total = 0;
    // 16-bit sums fit more lanes in a vector.
    for texels in texels.chunks(1 << 15) {
        total += u64::from(
            texels
                .iter()
                .map(|texel| u16::from(predicate(*texel)))
                .fold(0, u16::wrapping_add),
        );
    }
    total
}

impl OutputCounter<'_> {
    pub fn add(&mut self, texels: &[u8], width: usize, weight: u32) {
        with_value!(self.config.quantizer.sample, T => {
            self.count_bands::<T>(cast_slice(texels), weight.into());
            self.count_codes::<T>(cast_slice(texels), width, weight);
        });
    }

    fn count_codes<T: Value>(&mut self, texels: &[T], width: usize, weight: u32) {
        let Some(counter) = &mut self.codes else {
            return;
        };
        if !T::SAMPLE.is_float() {
            return counter.add(cast_slice(texels), width, weight);
        }
        let to_code = create_float_coder(self.config.fit.function.range);
        let codes = self.scratch.resize_as::<u16>(texels.len());
        vectorized!(for (code, texel) in codes.iter_mut().zip(texels) {
            *code = to_code(texel.to_f64());
        });
        counter.add(self.scratch.bytes(), width, weight);
    }

    fn count_bands<T: Value>(&mut self, texels: &[T], weight: u64) {
        let edges = &self.config.band_edges;
        self.height_count += texels.len() as u64;
        self.texel_count += texels.len() as u64 * weight;
        if let Some(nodata_key) = self.config.quantizer.nodata_key.map(T::Key::truncate) {
            let count = vectorized!(count_matching(texels, |texel| texel.key() == nodata_key));
            self.height_count -= count;
            self.nodata_count += count * weight;
        }
        if edges.len() <= MAX_SCANNED_EDGES {
            for (count, edge) in self
                .counts_below
                .iter_mut()
                .zip(edges)
                .filter(|(_, edge)| **edge > 0)
            {
                // A bound of the texels' own type keeps the comparison as narrow as they are.
                let last = T::from_wide_key((edge - 1).min(T::SAMPLE.last_key()));
                *count +=
                    weight * vectorized!(count_matching(texels, |texel| texel.key() <= last.key()));
            }
            return;
        }
        let mut band_counts = vec![0; edges.len() + 1];
        for texel in texels {
            band_counts[edges.partition_point(|edge| *edge <= texel.wide_key())] += weight;
        }
        let mut cumulative_count = 0;
        for (count, band_count) in self.counts_below.iter_mut().zip(band_counts) {
            cumulative_count += band_count;
            *count += cumulative_count;
        }
    }
}
