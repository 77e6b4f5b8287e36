//! Fractal detail in the order of a split flat, so that the new ground looks like terrain.
//!
//! Its proximity to a shore alone would order a flat into ruled coasts and discs. Each proximity
//! becomes its quantile in the flat, and noise is added to that. The noise fades towards the
//! old shore, so that no cliff appears there, and its octaves fall off as those of the land do.

use bytemuck::cast_slice_mut;

use crate::Result;
use crate::exec::vectorized;
use crate::mapping::SplitLevel;
use crate::math::{GOLDEN_GAMMA, PiecewiseLinear, SearchCursor, mix_bits};
use crate::raster::pyramid::{Bounds, HeightBuffers, HeightPyramid, PlaneBuilder, UpsampledWindow};
use crate::raster::{Plane, Rect, ValueTransform};
use crate::sample::{Keyed, SampleEncoding, with_value};

/// The coarsest octave has at most this many cells on the longer side.
const MAX_COARSEST_CELLS: usize = 16;
/// The amplitude, in quantiles, of the octave that shapes the coast. Its size follows the flat's.
const MAIN_AMPLITUDE: f32 = 0.28;
const MAIN_DEPTH_OFFSET: f32 = 0.5;
const MIN_MAIN_DEPTH: usize = 3;
/// Bounds on an octave's amplitude over that of the coarser one. Above them the ground is gravel.
const MIN_FALLOFF: f32 = 0.4;
const MAX_FALLOFF: f32 = 0.56;
/// The next finer octave and the coarser ones shape the coast too, so they do not follow the land.
const COAST_FALLOFF: f32 = 0.62;

/// The noise has a third of its amplitude at this quantile from a shore.
const SHORE_QUANTILES: f64 = 0.09;
/// Scales the new scores below those of any texel that touches the shore.
const SCORE_SCALE: f32 = 1.0 / (1 << 20) as f32;
/// A level's statistics come from evenly spaced rows of about this many texels in all.
const SAMPLED_TEXELS: usize = 1 << 16;
const MIN_SAMPLED_ROWS: usize = 16;
/// The table from scores to quantiles has an entry for each value of this many bits of their keys.
const TABLE_BITS: u32 = 13;
/// The table joins this many evenly spaced quantiles, and at each end as many halvings of the step.
const KNOT_COUNT: u32 = 12;

/// A split level that gets detail.
pub(super) struct FlatLevel {
    /// In the pyramid's units.
    pub value: f32,
    /// Whether there is ground below it, and above it.
    has_shores: [bool; 2],
}

impl FlatLevel {
    pub fn new(split: &SplitLevel, encoding: SampleEncoding, transform: ValueTransform) -> Self {
        let mut value = [0.0];
        with_value!(encoding.sample, T => {
            let texel = T::from_wide_key(encoding.nearest_key(split.height));
            transform.convert(&[texel], None, &mut value);
        });
        Self {
            value: value[0],
            has_shores: split.neighbors.map(|neighbor| neighbor.is_some()),
        }
    }

    /// Stretches quantiles towards each shore, so that added noise moves them less there.
    fn stretch_quantile(&self, quantile: f64) -> f64 {
        let get_stretch = |has_shore: bool, distance: f64| {
            if has_shore {
                SHORE_QUANTILES * (libm::log(distance) - SHORE_QUANTILES / distance)
            } else {
                0.0
            }
        };
        quantile + get_stretch(self.has_shores[0], quantile)
            - get_stretch(self.has_shores[1], 1.0 - quantile)
    }

    /// A smooth table from score keys to stretched quantiles. A rough one would draw contours.
    fn create_quantile_table(&self, mut scores: Vec<f32>) -> Vec<f32> {
        let entry_count = (1 << TABLE_BITS) + 1;
        if scores.is_empty() {
            return vec![0.0; entry_count];
        }
        // Scores span dozens of powers of two, and may cross 0.
        let low_index = scores.len() / 10;
        let by_magnitude = |a: &f32, b: &f32| a.abs().total_cmp(&b.abs());
        let unit = scores
            .select_nth_unstable_by(low_index, by_magnitude)
            .1
            .abs();
        let to_logarithm = {
            let unit = f64::from(unit.max(f32::MIN_POSITIVE));
            move |score: f32| libm::asinh(f64::from(score) / unit)
        };
        scores.sort_unstable_by_key(|score| score.key());

        let step = f64::from(KNOT_COUNT).recip();
        let tails = (1..=KNOT_COUNT).map(|halving| step / f64::from(1 << halving));
        let quantiles = tails
            .clone()
            .rev()
            .chain((1..KNOT_COUNT).map(|index| f64::from(index) * step))
            .chain(tails.map(|tail| 1.0 - tail));
        let to_knot = |quantile: f64| {
            let score = scores[(quantile * scores.len() as f64) as usize];
            [to_logarithm(score), self.stretch_quantile(quantile)]
        };
        let mut knots = Vec::from_iter(quantiles.map(to_knot));
        knots.dedup_by_key(|knot| knot[0]);
        let function = PiecewiseLinear(knots).interpolate_monotone_cubic();
        let [lowest, highest] = [scores[0].key(), scores[scores.len() - 1].key()].map(u64::from);
        let mut cursor = SearchCursor::default();
        let compute_entry = |index: usize| {
            let key = ((index as u64) << (u32::BITS - TABLE_BITS)).clamp(lowest, highest);
            function.evaluate(to_logarithm(f32::from_wide_key(key)), &mut cursor) as f32
        };
        (0..entry_count).map(compute_entry).collect()
    }
}

#[inline(always)]
fn look_up_quantile(table: &[f32], score: f32) -> f32 {
    const STEP: u32 = 1 << (u32::BITS - TABLE_BITS);
    let table = &table[..=1 << TABLE_BITS];
    let index = (score.key() / STEP) as usize;
    let fraction = (score.key() % STEP) as i32 as f32 / STEP as f32;
    table[index] + (table[index + 1] - table[index]) * fraction
}

/// Visits the index and the heights of evenly spaced rows of a level.
fn visit_sampled_rows(
    pyramid: &HeightPyramid,
    depth: usize,
    mut visit: impl FnMut(usize, &[f32]) -> Result<()>,
) -> Result<()> {
    let size = pyramid.get_grid(depth).size;
    let step = size
        .height
        .div_ceil((SAMPLED_TEXELS / size.width).max(MIN_SAMPLED_ROWS));
    let mut buffers = HeightBuffers::default();
    for y in (step / 2..size.height).step_by(step) {
        let row = Rect {
            columns: 0..size.width,
            rows: y..y + 1,
        };
        pyramid.read(depth, &Bounds::pad(&row, 0), &mut buffers)?;
        visit(y, buffers.heights.row(0))?;
    }
    Ok(())
}

/// The mean magnitude of the second differences of the ground outside a flat. NaN without any.
fn measure_roughness(pyramid: &HeightPyramid, depth: usize, flat_value: f32) -> Result<f32> {
    let is_land = |height: &f32| *height != flat_value;
    let mut total = 0.0;
    let mut count = 0.0;
    visit_sampled_rows(pyramid, depth, |_, heights| {
        for [left, center, right] in heights
            .array_windows()
            .filter(|three| three.iter().all(is_land))
        {
            total += f64::from((left - center + (right - center)).abs());
            count += 1.0;
        }
        Ok(())
    })?;
    Ok((total / count) as f32)
}

/// One level of the noise: white noise, plus the upsampled sum of the coarser octaves.
struct Octave {
    depth: usize,
    amplitude: f32,
    seed: u64,
    coarser_sum: Option<Plane>,
}

impl Octave {
    fn compute(
        &self,
        pyramid: &HeightPyramid,
        rect: &Rect,
        coarser: &mut UpsampledWindow,
        out: &mut [f32],
    ) -> Result<()> {
        if let Some(plane) = &self.coarser_sum {
            coarser.read(&Bounds::pad(rect, 0), pyramid.get_grid(self.depth), plane)?;
        }
        let scale = self.amplitude / i32::MAX as f32;
        for (row, out) in out.chunks_exact_mut(rect.columns.len()).enumerate() {
            let row_index = ((self.depth as u64) << u32::BITS) + (rect.rows.start + row) as u64;
            let row_seed = mix_bits(self.seed.wrapping_add(row_index.wrapping_mul(GOLDEN_GAMMA)));
            vectorized!({
                for (x, out) in out.iter_mut().enumerate() {
                    let x = (row_seed as u32).wrapping_add(x as u32);
                    *out = scale * hash_u32(x, (row_seed >> u32::BITS) as u32) as i32 as f32;
                }
                if self.coarser_sum.is_some() {
                    for (out, coarser) in out.iter_mut().zip(&*coarser.compute_row(row)) {
                        *out += coarser;
                    }
                }
            });
        }
        Ok(())
    }
}

/// A 32-bit hash, which vectorizes where a 64-bit one does not.
#[inline(always)]
fn hash_u32(value: u32, key: u32) -> u32 {
    let mixed = (value ^ value >> 16).wrapping_mul(0x7feb_352d) ^ key;
    let mixed = (mixed ^ mixed >> 15).wrapping_mul(0x846c_a68b);
    mixed ^ mixed >> 16
}

/// The depth whose cells are about half the flat's median distance from a shore.
fn estimate_main_depth(proximities: &mut [f32]) -> usize {
    if proximities.is_empty() {
        return usize::MAX;
    }
    let by_magnitude = |a: &f32, b: &f32| a.abs().total_cmp(&b.abs());
    let median = proximities
        .select_nth_unstable_by(proximities.len() / 2, by_magnitude)
        .1
        .abs();
    // A proximity is 8 times smaller at twice the distance.
    (MAIN_DEPTH_OFFSET - libm::log2f(median) / 3.0).round() as usize
}

/// Sums the octaves down to depth 2, and returns the one for depth 1.
fn build_noise(
    pyramid: &HeightPyramid,
    flat_value: f32,
    main_depth: usize,
    seed: u64,
    builder: PlaneBuilder,
) -> Result<Octave> {
    let is_coarse = |depth: &usize| {
        pyramid
            .get_grid(*depth)
            .size
            .sides()
            .iter()
            .all(|side| *side <= MAX_COARSEST_CELLS)
    };
    let coarsest_depth = (1..pyramid.max_depth())
        .find(is_coarse)
        .unwrap_or(pyramid.max_depth());
    let main_depth = main_depth.max(MIN_MAIN_DEPTH).min(coarsest_depth);
    let mut octave = Octave {
        depth: coarsest_depth,
        amplitude: 0.0,
        seed: mix_bits(seed),
        coarser_sum: None,
    };
    let mut coarser_roughness = f32::NAN;
    loop {
        let roughness = measure_roughness(pyramid, octave.depth, flat_value)?;
        let falloff = roughness / coarser_roughness;
        coarser_roughness = roughness;
        octave.amplitude = match main_depth.checked_sub(octave.depth) {
            None => MAIN_AMPLITUDE * COAST_FALLOFF,
            Some(0) => MAIN_AMPLITUDE,
            Some(1) => MAIN_AMPLITUDE * COAST_FALLOFF,
            Some(_) if falloff.is_nan() => octave.amplitude * MAX_FALLOFF,
            Some(_) => octave.amplitude * falloff.clamp(MIN_FALLOFF, MAX_FALLOFF),
        };
        if octave.depth == 1 {
            return Ok(octave);
        }
        let size = pyramid.get_grid(octave.depth).size;
        let sum = builder.allocate(size);
        builder.fill(size, &sum, |rect, scratch, out| {
            octave.compute(pyramid, rect, scratch.get(), out)
        })?;
        octave.coarser_sum = Some(sum);
        octave.depth -= 1;
    }
}

#[derive(Default)]
struct DetailBuffers {
    pyramid: HeightBuffers,
    coarser_noise: UpsampledWindow,
    noise: Vec<f32>,
    others: Vec<f32>,
}

impl FlatLevel {
    /// The scores at depth 1: those of this flat's texels from their `proximities` to a shore, and
    /// the others from `other_scores`.
    pub fn add_detail(
        &self,
        pyramid: &HeightPyramid,
        proximities: Plane,
        other_scores: Option<Plane>,
        seed: u64,
        builder: PlaneBuilder,
    ) -> Result<Plane> {
        let size = pyramid.get_grid(1).size;
        let mut samples = Vec::new();
        let mut row = vec![0f32; size.width];
        visit_sampled_rows(pyramid, 1, |y, heights| {
            proximities.read(y, 0, cast_slice_mut(&mut row))?;
            let in_flat = row
                .iter()
                .zip(heights)
                .filter(|(_, height)| **height == self.value);
            samples.extend(in_flat.map(|(proximity, _)| *proximity));
            Ok(())
        })?;
        let main_depth = estimate_main_depth(&mut samples);
        let table = self.create_quantile_table(samples);
        let octave = build_noise(pyramid, self.value, main_depth, seed, builder)?;
        builder.fill(size, &proximities, |rect, scratch, out| {
            let DetailBuffers {
                pyramid: buffers,
                coarser_noise,
                noise,
                others,
            } = scratch.get();
            proximities.read(rect.rows.start, 0, cast_slice_mut(out))?;
            pyramid.read(1, &Bounds::pad(rect, 0), buffers)?;
            others.resize(out.len(), 0.0);
            if let Some(plane) = &other_scores {
                plane.read(rect.rows.start, 0, cast_slice_mut(others))?;
            }
            noise.resize(out.len(), 0.0);
            octave.compute(pyramid, rect, coarser_noise, noise)?;
            let texels = buffers.heights.values.iter().zip(&*noise).zip(&*others);
            vectorized!(
                for (score, ((height, noise), other)) in out.iter_mut().zip(texels) {
                    let detailed = SCORE_SCALE * (look_up_quantile(&table, *score) + noise);
                    *score = if *height == self.value {
                        detailed
                    } else {
                        *other
                    };
                }
            );
            Ok(())
        })?;
        Ok(proximities)
    }
}
