//! Windows of a grid of floats, which may reach beyond its edges.

use std::ops::Range;

use crate::Result;
use crate::math::upsample_row;
use crate::raster::{Plane, Rect, Size};

/// The extent of a pyramid level. Beyond it, an axis wraps or repeats its edge.
#[derive(Clone, Copy)]
pub(crate) struct Grid {
    pub size: Size,
    pub wraps: [bool; 2],
}

impl Grid {
    pub fn halve(self) -> Self {
        let size = Size {
            width: self.size.width.div_ceil(2),
            height: self.size.height.div_ceil(2),
        };
        Self { size, ..self }
    }

    fn get_side(self, axis: usize) -> isize {
        self.size.sides()[axis] as isize
    }

    /// The index in the grid that a window's `index` reads.
    fn resolve_index(self, axis: usize, index: isize) -> isize {
        if self.wraps[axis] {
            index.rem_euclid(self.get_side(axis))
        } else {
            index.clamp(0, self.get_side(axis) - 1)
        }
    }

    /// The parts of `range` that are read from the grid: one in each period, or the part inside.
    fn list_runs(self, axis: usize, range: &Range<isize>) -> Vec<Range<isize>> {
        let side = self.get_side(axis);
        let periods = if self.wraps[axis] {
            range.start.div_euclid(side)..=(range.end - 1).div_euclid(side)
        } else {
            0..=0
        };
        periods
            .map(|period| range.start.max(period * side)..range.end.min((period + 1) * side))
            .collect()
    }

    /// An index in the halved grid once it is doubled, where an odd period has one more texel.
    fn to_upsampled_index(self, axis: usize, index: isize) -> isize {
        let side = self.get_side(axis);
        if self.wraps[axis] && side % 2 == 1 {
            index + index.div_euclid(side)
        } else {
            index
        }
    }
}

/// Columns and rows of a grid, of which at least one texel is inside it.
#[derive(Clone, Default)]
pub(crate) struct Bounds([Range<isize>; 2]);

impl Bounds {
    pub fn pad(rect: &Rect, padding: usize) -> Self {
        let pad = |range: &Range<usize>| {
            range.start as isize - padding as isize..(range.end + padding) as isize
        };
        Self([pad(&rect.columns), pad(&rect.rows)])
    }
}

/// The values inside some [`Bounds`]. Rows and columns count from their corner.
#[derive(Default)]
pub(crate) struct PaddedWindow {
    pub width: usize,
    pub values: Vec<f32>,
}

impl PaddedWindow {
    #[inline(always)]
    pub fn row(&self, row: usize) -> &[f32] {
        &self.values[row * self.width..][..self.width]
    }

    #[inline(always)]
    pub fn row_mut(&mut self, row: usize) -> &mut [f32] {
        &mut self.values[row * self.width..][..self.width]
    }

    /// `read` writes a rectangle of the grid into a buffer that holds a frame with the same corner.
    pub fn fill(
        &mut self,
        Bounds([columns, rows]): &Bounds,
        grid: Grid,
        mut read: impl FnMut(&Rect, &Rect, &mut [f32]) -> Result<()>,
    ) -> Result<()> {
        let frame_size = Size {
            width: columns.len(),
            height: rows.len(),
        };
        self.width = frame_size.width;
        self.values
            .resize(frame_size.width * frame_size.height, 0.0);
        // Padding is copied from the window itself where that holds its source.
        let is_whole_row = columns.start <= 0 && columns.end >= grid.get_side(0);
        let source_grid = Grid {
            wraps: [grid.wraps[0] && !is_whole_row, grid.wraps[1]],
            ..grid
        };
        let column_runs = source_grid.list_runs(0, columns);
        let row_runs = source_grid.list_runs(1, rows);
        for row_run in &row_runs {
            for column_run in &column_runs {
                let x = grid.resolve_index(0, column_run.start) as usize;
                let y = grid.resolve_index(1, row_run.start) as usize;
                let rect = Rect {
                    columns: x..x + column_run.len(),
                    rows: y..y + row_run.len(),
                };
                let top = (row_run.start - rows.start) as usize;
                let left = (column_run.start - columns.start) as usize;
                let out = &mut self.values[top * frame_size.width + left..];
                read(&rect, &Rect::new(x, y, frame_size), out)?;
            }
        }

        let list_unread = |range: &Range<isize>, runs: &[Range<isize>]| {
            (range.start..runs[0].start).chain(runs[runs.len() - 1].end..range.end)
        };
        for row in self.values.chunks_exact_mut(frame_size.width) {
            for x in list_unread(columns, &column_runs) {
                let source = grid.resolve_index(0, x);
                row[(x - columns.start) as usize] = row[(source - columns.start) as usize];
            }
        }
        let get_offset = |y: isize| (y - rows.start) as usize * frame_size.width;
        for y in list_unread(rows, &row_runs) {
            let source = get_offset(grid.resolve_index(1, y));
            self.values
                .copy_within(source..source + frame_size.width, get_offset(y));
        }
        Ok(())
    }

    pub fn read_plane(&mut self, bounds: &Bounds, grid: Grid, plane: &Plane) -> Result<()> {
        self.fill(bounds, grid, |rect, frame, out| {
            let to_bytes = |texels: usize| size_of::<f32>() * texels;
            let span = to_bytes(rect.columns.start)..to_bytes(rect.columns.end);
            plane.read_rect(
                rect.rows.clone(),
                span,
                bytemuck::cast_slice_mut(out),
                to_bytes(frame.columns.len()),
            )
        })
    }
}

/// A plane of the halved grid, upsampled row by row over some bounds of the grid itself.
#[derive(Default)]
pub(crate) struct UpsampledWindow {
    coarse: PaddedWindow,
    /// Each row's index among the upsampled rows of `coarse`.
    row_indices: Vec<usize>,
    /// The parts of an upsampled row that are inside the bounds.
    column_runs: Vec<Range<usize>>,
    blended: Vec<f32>,
    row: Vec<f32>,
}

impl UpsampledWindow {
    pub fn read(&mut self, Bounds(ranges): &Bounds, grid: Grid, plane: &Plane) -> Result<()> {
        let coarse_ranges = [0, 1].map(|axis| {
            let to_coarse = |index: isize| grid.to_upsampled_index(axis, index).div_euclid(2);
            to_coarse(ranges[axis].start) - 1..to_coarse(ranges[axis].end - 1) + 2
        });
        // Upsampling drops one coarse texel from each end.
        let get_offset = |axis: usize, index: isize| {
            (grid.to_upsampled_index(axis, index) - 2 * (coarse_ranges[axis].start + 1)) as usize
        };
        self.row_indices.clear();
        self.row_indices
            .extend(ranges[1].clone().map(|y| get_offset(1, y)));
        let runs = if grid.wraps[0] && grid.size.width % 2 == 1 {
            grid.list_runs(0, &ranges[0])
        } else {
            vec![ranges[0].clone()]
        };
        self.column_runs.clear();
        for run in runs {
            let start = get_offset(0, run.start);
            self.column_runs.push(start..start + run.len());
        }
        self.coarse
            .read_plane(&Bounds(coarse_ranges), grid.halve(), plane)
    }

    #[inline(always)]
    pub fn compute_row(&mut self, row: usize) -> &mut [f32] {
        let index = self.row_indices[row];
        let near = index / 2 + 1;
        let far = near + 2 * (index % 2) - 1;
        let coarse = &self.coarse;
        upsample_row(
            coarse.row(near),
            coarse.row(far),
            &mut self.blended,
            &mut self.row,
        );
        let mut span = self.column_runs[0].clone();
        for run in &self.column_runs[1..] {
            self.row.copy_within(run.clone(), span.end);
            span.end += run.len();
        }
        &mut self.row[span]
    }
}
