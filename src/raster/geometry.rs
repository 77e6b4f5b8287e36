//! Sizes, rectangles and strips.

use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use crate::error::invalid;
use crate::{Error, Result};

const MAX_SIDE_TEXELS: usize = 1 << 20;
/// A strip has 2¹⁶ to 2¹⁸ texels: it fits a core's cache, and a small map still has several.
const MIN_STRIP_BITS: u32 = 16;
const MAX_STRIP_BITS: u32 = 18;
/// PNG rows are unfiltered in groups of this many.
const STRIP_ROW_MULTIPLE: usize = 16;

/// A width and height in texels: `4097` or `1440x720`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Size {
    pub(crate) width: usize,
    pub(crate) height: usize,
}

impl Size {
    /// # Errors
    /// Unless each side is from 1 to 1,048,576.
    pub fn new(width: usize, height: usize) -> Result<Self> {
        if ![width, height]
            .iter()
            .all(|side| (1..=MAX_SIDE_TEXELS).contains(side))
        {
            invalid!("the size is {width}x{height}; a side must be 1 to {MAX_SIDE_TEXELS} texels");
        }
        Ok(Self { width, height })
    }

    /// The number of columns.
    pub fn width(self) -> usize {
        self.width
    }

    /// The number of rows.
    pub fn height(self) -> usize {
        self.height
    }

    /// The width times the height.
    pub fn texel_count(self) -> u64 {
        self.width as u64 * self.height as u64
    }

    pub(crate) fn sides(self) -> [usize; 2] {
        [self.width, self.height]
    }

    /// Rows in each strip. This depends on the size alone, so that output bytes are reproducible.
    pub(crate) fn strip_rows(self) -> usize {
        let strip_bits = (self.texel_count() / 8).max(1).ilog2();
        let row_count = (1 << strip_bits.clamp(MIN_STRIP_BITS, MAX_STRIP_BITS)) / self.width;
        let row_count = if row_count >= STRIP_ROW_MULTIPLE {
            (row_count + STRIP_ROW_MULTIPLE / 2) / STRIP_ROW_MULTIPLE * STRIP_ROW_MULTIPLE
        } else {
            (MAX_SIDE_TEXELS / self.width).clamp(1, STRIP_ROW_MULTIPLE)
        };
        row_count.min(self.height)
    }

    /// The strips of a map that is one tile of this size.
    pub(crate) fn list_strips(self) -> Vec<Strip> {
        let mut strips = Vec::new();
        Strip::append_tile(&mut strips, 0, &Rect::new(0, 0, self));
        strips
    }
}

impl FromStr for Size {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (width, height) = text.split_once(['x', 'X', '×']).unwrap_or((text, text));
        match (width.trim().parse(), height.trim().parse()) {
            (Ok(width), Ok(height)) => Self::new(width, height),
            _ => invalid!("'{text}' is not a size; expected W or WxH, as in 4097 or 1440x720"),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}x{}", self.width, self.height)
    }
}

/// A rectangle in the whole map's coordinates.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Rect {
    pub columns: Range<usize>,
    pub rows: Range<usize>,
}

impl Rect {
    pub fn new(x: usize, y: usize, size: Size) -> Self {
        Self {
            columns: x..x + size.width,
            rows: y..y + size.height,
        }
    }

    pub fn size(&self) -> Size {
        Size {
            width: self.columns.len(),
            height: self.rows.len(),
        }
    }

    pub fn texel_count(&self) -> usize {
        self.columns.len() * self.rows.len()
    }

    pub fn intersect(&self, other: &Self) -> Option<Self> {
        let intersect = |a: &Range<usize>, b: &Range<usize>| a.start.max(b.start)..a.end.min(b.end);
        let columns = intersect(&self.columns, &other.columns);
        let rows = intersect(&self.rows, &other.rows);
        (!columns.is_empty() && !rows.is_empty()).then_some(Self { columns, rows })
    }

    pub fn split_columns(&self, max_width: usize) -> impl Iterator<Item = Self> {
        self.columns
            .clone()
            .step_by(max_width)
            .map(move |left| Self {
                columns: left..self.columns.end.min(left + max_width),
                rows: self.rows.clone(),
            })
    }

    pub fn split_rows(&self, max_height: usize) -> impl Iterator<Item = Self> {
        self.rows.clone().step_by(max_height).map(move |top| Self {
            columns: self.columns.clone(),
            rows: top..self.rows.end.min(top + max_height),
        })
    }

    /// The index range of each row of `inner` in a buffer that holds this rectangle.
    pub fn row_spans(&self, inner: &Self) -> impl Iterator<Item = Range<usize>> + use<> {
        let stride = self.columns.len();
        let top = self.rows.start;
        let left = inner.columns.start - self.columns.start;
        let width = inner.columns.len();
        inner.rows.clone().map(move |y| {
            let start = (y - top) * stride + left;
            start..start + width
        })
    }
}

/// A run of whole rows of one tile: the unit of work of every pass.
pub(crate) struct Strip {
    /// Its position among the strips of all tiles.
    pub index: usize,
    pub tile_index: usize,
    /// Relative to the tile.
    pub first_row: usize,
    pub rect: Rect,
}

impl Strip {
    pub fn append_tile(strips: &mut Vec<Self>, tile_index: usize, bounds: &Rect) {
        let row_count = bounds.size().strip_rows();
        for top in bounds.rows.clone().step_by(row_count) {
            let rows = top..bounds.rows.end.min(top + row_count);
            strips.push(Self {
                index: strips.len(),
                tile_index,
                first_row: top - bounds.rows.start,
                rect: Rect {
                    columns: bounds.columns.clone(),
                    rows,
                },
            });
        }
    }
}
