//! Each texel's score: how far its surroundings lie above it, at every scale up to the whole map.
//!
//! The map is downsampled by halves to one texel. Going back up, a level's surroundings are a blur
//! of ⅞ of its own heights and ⅛ of the coarser level's surroundings. Only their difference from
//! the level's height is stored: in a flat it is tiny, and a sum with the height would round it
//! off.
//!
//! With ½ in place of ⅛ terraces remain; any fixed radius stripes the open sea; and a narrow blur
//! on the coarse levels, or one without the coarser level's part, shows their grid on the sea
//! floor.

use super::flat_detail::FlatLevel;
use crate::Result;
use crate::exec::vectorized;
use crate::mapping::FitResult;
use crate::raster::pyramid::{
    BLOCK_COLUMNS, Bounds, Grid, HeightBuffers, HeightPyramid, PlaneBuilder, UpsampledWindow,
    replace_nodata,
};
use crate::raster::{Mosaic, Plane, Rect, ValueTransform};

const COARSE_WEIGHT: f32 = 0.125;
/// Heights are scaled to span about 2 to this power, which leaves f32 room in both directions.
const SPAN_EXPONENT: f64 = 30.0;
const MIN_SPAN: f64 = 1e-25;
/// The map's own blocks are wider than a level's, since its source may read whole rows.
const MAP_BLOCK_COLUMNS: usize = 1 << 18;
/// Blur widths. The first level is large, and its texels are too small for their grid to show.
const MAP_TAPS: usize = 3;
const FIRST_LEVEL_TAPS: usize = 9;
const COARSE_LEVEL_TAPS: usize = 15;

pub(super) struct ScorePyramid<'a> {
    heights: HeightPyramid<'a>,
    /// The scores at depth 1, from which the map's are computed on demand.
    first_level: Plane,
}

/// Per-thread buffers.
#[derive(Default)]
pub(super) struct ScratchBuffers {
    pyramid: HeightBuffers,
    coarse_scores: UpsampledWindow,
    /// The last few rows, blurred horizontally.
    ring: Vec<f32>,
    scores: Vec<f32>,
}

/// A binomial blur, along one axis, of heights plus scores, less the center height.
/// `get_tap` returns a row of both.
#[inline(always)]
fn blur<'a, const TAPS: usize>(get_tap: impl Fn(usize) -> (&'a [f32], &'a [f32]), out: &mut [f32]) {
    let width = out.len();
    let mut weight = 0.5f32.powi(TAPS as i32 - 1);
    let mut taps = [(0.0, &[][..], &[][..]); TAPS];
    for (index, tap) in taps.iter_mut().enumerate() {
        *tap = (
            weight,
            &get_tap(index).0[..width],
            &get_tap(index).1[..width],
        );
        weight = weight * (TAPS - 1 - index) as f32 / (index + 1) as f32;
    }
    // Three taps at a time, which is as many as the compiler vectorizes.
    let center = &taps[TAPS / 2].1[..width];
    for (group, [a, b, c]) in taps.as_chunks::<3>().0.iter().enumerate() {
        let a = (a.0, &a.1[..width], &a.2[..width]);
        let b = (b.0, &b.1[..width], &b.2[..width]);
        let c = (c.0, &c.1[..width], &c.2[..width]);
        for x in 0..width {
            let term = |(weight, heights, scores): (f32, &[f32], &[f32])| {
                weight * (scores[x] + (heights[x] - center[x]))
            };
            out[x] = if group == 0 { 0.0 } else { out[x] } + (term(a) + term(c) + term(b));
        }
    }
}

/// Turns the upsampled coarse scores into their contribution to this level's.
#[inline(always)]
fn add_coarse_contribution(scores: &mut [f32], coarse_heights: &[f32], heights: &[f32]) {
    for ((score, coarse_height), height) in scores.iter_mut().zip(coarse_heights).zip(heights) {
        *score = COARSE_WEIGHT * (*score + (coarse_height - height));
    }
}

/// Clamps spikes and the texels under a flat, and moves the origin to the largest split level,
/// where precision matters most.
fn create_transform(map: &Mosaic, fit: &FitResult) -> ValueTransform {
    let range = fit.statistics.robust_range;
    let largest = fit.splits.iter().max_by_key(|split| split.count);
    let origin = largest
        .map_or(0.0, |split| split.height)
        .clamp(range.low, range.high);
    let absorbing = fit
        .splits
        .first()
        .filter(|split| split.lowest_height < split.height);
    let low = absorbing.map_or(range.low, |split| split.height.min(origin));
    let [low, high, origin] =
        [low, range.high, origin].map(|height| map.encoding.height_to_value(height));
    ValueTransform {
        low,
        high,
        origin,
        divisor: libm::exp2(libm::log2((high - low).max(MIN_SPAN)).round() - SPAN_EXPONENT),
    }
}

/// Visits each row's scores at `depth`. `TAPS` is an odd multiple of three.
fn compute_scores<const TAPS: usize>(
    (pyramid, coarser_scores): (&HeightPyramid, &Plane),
    depth: usize,
    rect: &Rect,
    scratch: &mut ScratchBuffers,
    mut visit: impl FnMut(usize, &[f32]),
) -> Result<()> {
    let padding = TAPS / 2;
    let width = rect.columns.len();
    let bounds = Bounds::pad(rect, padding);
    let ScratchBuffers {
        pyramid: buffers,
        coarse_scores,
        ring,
        scores: out,
    } = scratch;
    pyramid.read(depth, &bounds, buffers)?;
    pyramid.read_coarser(depth, &bounds, buffers)?;
    coarse_scores.read(&bounds, pyramid.get_grid(depth), coarser_scores)?;
    let HeightBuffers {
        heights,
        coarse_heights,
        ..
    } = buffers;
    ring.resize(TAPS * width, 0.0);
    out.resize(width, 0.0);
    for row in 0..rect.rows.len() + TAPS - 1 {
        vectorized!({
            let heights = heights.row_mut(row);
            let upsampled_heights = coarse_heights.compute_row(row);
            let scores = coarse_scores.compute_row(row);
            if depth == 0 {
                replace_nodata(heights, upsampled_heights);
            }
            add_coarse_contribution(scores, upsampled_heights, heights);
            let out = &mut ring[row % TAPS * width..][..width];
            blur::<TAPS>(|tap| (&heights[tap..], &scores[tap..]), out);
        });
        if let Some(top) = row.checked_sub(TAPS - 1) {
            let get_tap = |tap| {
                (
                    &heights.row(top + tap)[padding..],
                    &ring[(top + tap) % TAPS * width..],
                )
            };
            vectorized!(blur::<TAPS>(get_tap, out));
            visit(top, out);
        }
    }
    Ok(())
}

/// The scores at depth 1.
fn compute_first_level(heights: &HeightPyramid, builder: PlaneBuilder) -> Result<Plane> {
    let mut scores = builder.allocate(heights.get_grid(heights.max_depth()).size);
    scores.write(0, &0f32.to_ne_bytes())?;
    for depth in (1..heights.max_depth()).rev() {
        let size = heights.get_grid(depth).size;
        let finer_scores = builder.allocate(size);
        builder.fill(size, &finer_scores, |rect, scratch, out| {
            for block in rect.split_columns(BLOCK_COLUMNS) {
                let store_row = |row: usize, scores: &[f32]| {
                    out[row * size.width + block.columns.start..][..scores.len()]
                        .copy_from_slice(scores)
                };
                let inputs = (heights, &scores);
                if depth == 1 {
                    compute_scores::<FIRST_LEVEL_TAPS>(
                        inputs,
                        depth,
                        &block,
                        scratch.get(),
                        store_row,
                    )?
                } else {
                    compute_scores::<COARSE_LEVEL_TAPS>(
                        inputs,
                        depth,
                        &block,
                        scratch.get(),
                        store_row,
                    )?
                }
            }
            Ok(())
        })?;
        scores = finer_scores;
    }
    Ok(scores)
}

impl<'a> ScorePyramid<'a> {
    pub fn new(
        map: &'a Mosaic,
        grid: Grid,
        fit: &FitResult,
        builder: PlaneBuilder,
    ) -> Result<Self> {
        let transform = create_transform(map, fit);
        let heights = HeightPyramid::new(map, grid, transform, 0, builder)?;
        let has_terraces = fit.splits.iter().any(|split| !split.needs_detail);
        let mut first_level = has_terraces
            .then(|| compute_first_level(&heights, builder))
            .transpose()?;
        for split in fit.splits.iter().filter(|split| split.needs_detail) {
            let flat = FlatLevel::new(split, map.encoding, transform);
            let temporary = PlaneBuilder {
                store: &builder.store.create_temporary(),
                ..builder
            };
            // A low shore attracts as much as a high one, or it would end in a cliff.
            let proximities =
                compute_first_level(&heights.to_signs(flat.value, temporary)?, temporary)?;
            first_level =
                Some(flat.add_detail(&heights, proximities, first_level, fit.seed, temporary)?);
        }
        Ok(Self {
            heights,
            first_level: first_level.expect("a level is split"),
        })
    }

    /// The map's size without a repeated edge.
    pub fn get_period(&self) -> crate::Size {
        self.heights.get_grid(0).size
    }

    /// Visits runs of the scores of `rect` in the map, each with its row and column in `rect`.
    pub fn visit_scores(
        &self,
        rect: &Rect,
        scratch: &mut ScratchBuffers,
        mut visit: impl FnMut(usize, usize, &[f32]),
    ) -> Result<()> {
        for block in rect.split_columns(MAP_BLOCK_COLUMNS) {
            let column = block.columns.start - rect.columns.start;
            let inputs = (&self.heights, &self.first_level);
            compute_scores::<MAP_TAPS>(inputs, 0, &block, scratch, |row, scores| {
                visit(row, column, scores)
            })?;
        }
        Ok(())
    }
}
