//! A map, halved down to one texel. Levels are in whole-map coordinates, so tiles cannot affect
//! them.

mod window;

use std::sync::Arc;

use bytemuck::cast_slice;
pub(crate) use window::{Bounds, Grid, PaddedWindow, UpsampledWindow};

use super::{Mosaic, Plane, Rect, Size, SpillStore, ValueTransform};
use crate::Result;
use crate::exec::{Executor, Scratch, Stage, vectorized};
use crate::sample::AlignedBuffer;

/// Output rows that are downsampled from one read.
const DOWNSAMPLE_ROWS: usize = 4;
/// Windows are at most this many columns wide, which bounds the buffers on a wide map.
pub(crate) const BLOCK_COLUMNS: usize = 1 << 15;

/// Where and how the planes of a pyramid are computed.
#[derive(Clone, Copy)]
pub(crate) struct PlaneBuilder<'a> {
    pub store: &'a Arc<SpillStore>,
    pub executor: Executor<'a>,
    pub stage: Stage,
}

impl PlaneBuilder<'_> {
    pub fn allocate(&self, size: Size) -> Plane {
        self.store
            .allocate_plane(size_of::<f32>() * size.width, size.height)
    }

    /// Writes every strip of `plane` from `compute`, and returns whether any value is no-data.
    pub fn fill(
        &self,
        size: Size,
        plane: &Plane,
        compute: impl Fn(&Rect, &mut Scratch, &mut [f32]) -> Result<()> + Sync,
    ) -> Result<bool> {
        let strips = size.list_strips();
        let workers = self.executor.run_pass(
            self.stage,
            strips.len(),
            || Ok((Scratch::default(), Vec::new(), false)),
            |(scratch, out, has_any_nodata), index| {
                let rect = &strips[index].rect;
                out.resize(rect.texel_count(), 0.0);
                compute(rect, scratch, out)?;
                *has_any_nodata |= vectorized!(has_nodata(out));
                plane.write(rect.rows.start, cast_slice(out))
            },
        )?;
        Ok(workers.iter().any(|(.., has_any_nodata)| *has_any_nodata))
    }
}

/// Depth 0 is the map itself. Every other level has its no-data filled from the coarser one.
pub(crate) struct HeightPyramid<'a> {
    map: &'a Mosaic<'a>,
    transform: ValueTransform,
    grids: Vec<Grid>,
    /// Depth d is `planes[d - 1]`.
    planes: Vec<Plane>,
    /// Smoothing steps for the filled texels of each level.
    relaxation_steps: usize,
    /// If set, depth 1 is read as the sign of its difference from this.
    sign_origin: Option<f32>,
}

/// Per-thread buffers.
#[derive(Default)]
pub(crate) struct HeightBuffers {
    pub heights: PaddedWindow,
    pub coarse_heights: UpsampledWindow,
    texels: AlignedBuffer,
    is_void: Vec<bool>,
    relaxed: Vec<f32>,
}

#[inline(always)]
pub(crate) fn has_nodata(values: &[f32]) -> bool {
    values.iter().fold(false, |any, value| any | value.is_nan())
}

#[inline(always)]
pub(crate) fn replace_nodata(values: &mut [f32], replacements: &[f32]) {
    for (value, replacement) in values.iter_mut().zip(replacements) {
        *value = if value.is_nan() { *replacement } else { *value };
    }
}

/// The mean of each 2×2 square, without its no-data. It is exact where the values are equal.
#[inline(always)]
fn downsample_rows(upper: &[f32], lower: &[f32], out: &mut [f32]) {
    let first_valid = |first: f32, second: f32| if first.is_nan() { second } else { first };
    let count = |value: &f32| if value.is_nan() { 0.0 } else { 1.0 };
    for ((out, [a, b]), [c, d]) in out
        .iter_mut()
        .zip(upper.as_chunks().0)
        .zip(lower.as_chunks().0)
    {
        let base = first_valid(first_valid(*a, *b), first_valid(*c, *d));
        let rise = |value: &f32| first_valid(*value, base) - base;
        let total_rise = (rise(a) + rise(b)) + (rise(c) + rise(d));
        *out = base + total_rise / ((count(a) + count(b)) + (count(c) + count(d)));
    }
}

/// One damped Jacobi step of Laplace's equation, for the void texels of the middle one of `rows`.
#[inline(always)]
fn relax_row(rows: &[f32], is_void: &[bool], out: &mut [f32]) {
    const DAMPED_WEIGHT: f32 = 0.2;
    let width = out.len();
    let length = width - 2;
    let [above, left, center, right, below] =
        [1, width, width + 1, width + 2, 2 * width + 1].map(|start| &rows[start..][..length]);
    let is_void = &is_void[1..][..length];
    let out = &mut out[1..][..length];
    for x in 0..length {
        let rise = |neighbor: f32| neighbor - center[x];
        let total_rise = (rise(left[x]) + rise(right[x])) + (rise(above[x]) + rise(below[x]));
        out[x] = center[x]
            + if is_void[x] {
                DAMPED_WEIGHT * total_rise
            } else {
                0.0
            };
    }
}

impl<'a> HeightPyramid<'a> {
    /// `grid` is the map's, without a repeated edge.
    pub fn new(
        map: &'a Mosaic,
        grid: Grid,
        transform: ValueTransform,
        relaxation_steps: usize,
        builder: PlaneBuilder,
    ) -> Result<Self> {
        let mut pyramid = Self {
            map,
            transform,
            grids: vec![grid],
            planes: Vec::new(),
            relaxation_steps,
            sign_origin: None,
        };
        let mut void_depths = pyramid.add_coarser_levels(builder)?;
        void_depths.retain(|depth| *depth < pyramid.max_depth());
        for depth in void_depths.into_iter().rev() {
            let size = pyramid.grids[depth].size;
            let plane = builder.allocate(size);
            builder.fill(size, &plane, |rect, scratch, out| {
                pyramid.read_filled(depth, rect, scratch.get(), out)
            })?;
            pyramid.planes[depth - 1] = plane;
        }
        Ok(pyramid)
    }

    /// Returns the depths of the new levels that have no-data.
    fn add_coarser_levels(&mut self, builder: PlaneBuilder) -> Result<Vec<usize>> {
        let mut void_depths = Vec::new();
        while self.planes.is_empty() || self.grids[self.max_depth()].size.texel_count() > 1 {
            let finer_depth = self.max_depth();
            let grid = self.grids[finer_depth].halve();
            let plane = builder.allocate(grid.size);
            if builder.fill(grid.size, &plane, |rect, scratch, out| {
                self.downsample(finer_depth, rect, scratch.get(), out)
            })? {
                void_depths.push(finer_depth + 1);
            }
            self.grids.push(grid);
            self.planes.push(plane);
        }
        Ok(void_depths)
    }

    /// The pyramid of the sign of each height at depth 1, relative to `level`.
    pub fn to_signs(&self, level: f32, builder: PlaneBuilder) -> Result<Self> {
        let mut signs = Self {
            grids: self.grids[..2].to_vec(),
            planes: self.planes[..1].to_vec(),
            sign_origin: Some(level),
            ..*self
        };
        signs.add_coarser_levels(builder)?;
        Ok(signs)
    }

    /// The depth of the level that has one texel.
    pub fn max_depth(&self) -> usize {
        self.planes.len()
    }

    pub fn get_grid(&self, depth: usize) -> Grid {
        self.grids[depth]
    }

    fn read_grid(
        &self,
        depth: usize,
        grid: Grid,
        bounds: &Bounds,
        buffers: &mut HeightBuffers,
    ) -> Result<()> {
        let HeightBuffers {
            heights, texels, ..
        } = buffers;
        match depth.checked_sub(1) {
            Some(index) => heights.read_plane(bounds, grid, &self.planes[index]),
            None => heights.fill(bounds, grid, |rect, frame, out| {
                self.map
                    .read_floats(rect, frame, self.transform, texels, out)
            }),
        }?;
        if let Some(origin) = self.sign_origin.filter(|_| depth == 1) {
            vectorized!(for value in &mut heights.values {
                *value = f32::from(*value > origin) - f32::from(*value < origin);
            });
        }
        Ok(())
    }

    /// Reads into `buffers.heights`.
    pub fn read(&self, depth: usize, bounds: &Bounds, buffers: &mut HeightBuffers) -> Result<()> {
        self.read_grid(depth, self.grids[depth], bounds, buffers)
    }

    /// Reads the coarser level under `bounds` into `buffers.coarse_heights`.
    pub fn read_coarser(
        &self,
        depth: usize,
        bounds: &Bounds,
        buffers: &mut HeightBuffers,
    ) -> Result<()> {
        buffers
            .coarse_heights
            .read(bounds, self.grids[depth], &self.planes[depth])
    }

    fn downsample(
        &self,
        finer_depth: usize,
        rect: &Rect,
        buffers: &mut HeightBuffers,
        out: &mut [f32],
    ) -> Result<()> {
        let width = rect.columns.len();
        // The last texel of an odd side is paired with its own repeat.
        let grid = Grid {
            wraps: [false; 2],
            ..self.grids[finer_depth]
        };
        let tops = rect.rows.clone().step_by(DOWNSAMPLE_ROWS);
        for (out, top) in out.chunks_mut(DOWNSAMPLE_ROWS * width).zip(tops) {
            let finer_rect = Rect {
                columns: 0..2 * width,
                rows: 2 * top..2 * rect.rows.end.min(top + DOWNSAMPLE_ROWS),
            };
            self.read_grid(finer_depth, grid, &Bounds::pad(&finer_rect, 0), buffers)?;
            let heights = &buffers.heights;
            for (row, out) in out.chunks_exact_mut(width).enumerate() {
                vectorized!(downsample_rows(
                    heights.row(2 * row),
                    heights.row(2 * row + 1),
                    out
                ));
            }
        }
        Ok(())
    }

    /// Writes `rect` into `out`, with its no-data interpolated from the surroundings.
    pub fn read_filled(
        &self,
        depth: usize,
        rect: &Rect,
        buffers: &mut HeightBuffers,
        out: &mut [f32],
    ) -> Result<()> {
        // Each step reads one texel further, so the result does not depend on `rect`.
        let padding = self.relaxation_steps;
        for block in rect.split_columns(BLOCK_COLUMNS) {
            let bounds = Bounds::pad(&block, padding);
            self.read(depth, &bounds, buffers)?;
            if vectorized!(has_nodata(&buffers.heights.values)) {
                self.read_coarser(depth, &bounds, buffers)?;
                vectorized!(buffers.interpolate_voids(padding));
            }
            for (row, span) in rect.row_spans(&block).enumerate() {
                let heights = &buffers.heights.row(row + padding)[padding..];
                out[span].copy_from_slice(&heights[..block.columns.len()]);
            }
        }
        Ok(())
    }
}

impl HeightBuffers {
    #[inline(always)]
    fn interpolate_voids(&mut self, step_count: usize) {
        let width = self.heights.width;
        let height = self.heights.values.len() / width;
        self.is_void.clear();
        self.is_void
            .extend(self.heights.values.iter().map(|value| value.is_nan()));
        let mut void_rows = Vec::new();
        for row in 0..height {
            if has_nodata(self.heights.row(row)) {
                replace_nodata(
                    self.heights.row_mut(row),
                    self.coarse_heights.compute_row(row),
                );
                void_rows.push(row);
            }
        }
        for step in 1..=step_count {
            if step == 1 {
                self.relaxed.clone_from(&self.heights.values);
            }
            for row in void_rows
                .iter()
                .filter(|row| (step..height - step).contains(row))
            {
                relax_row(
                    &self.heights.values[(row - 1) * width..][..3 * width],
                    &self.is_void[row * width..][..width],
                    &mut self.relaxed[row * width..][..width],
                );
            }
            std::mem::swap(&mut self.heights.values, &mut self.relaxed);
        }
    }
}
