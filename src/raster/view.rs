//! Maps that are borrowed from the caller's memory.

use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use bytemuck::{cast_slice, cast_slice_mut};

use super::{RasterInfo, RasterSink, RasterSource, Size, Strip, StripWriter};
use crate::error::invalid;
use crate::exec::Scratch;
use crate::sample::with_value;
use crate::{Error, Result, Sample, Value};

/// A borrowed 2-D map of any [`Value`] type, in row-major order.
///
/// Unsigned values are a picture's codes; signed and float values are heights as they are.
#[derive(Clone)]
pub struct View<'a> {
    bytes: &'a [u8],
    /// From one row to the next, or from one column to the next.
    stride_bytes: usize,
    is_column_major: bool,
    pub(crate) info: RasterInfo,
}

/// A [`View`] that can be written to.
pub struct ViewMut<'a> {
    bytes: &'a mut [u8],
    stride_bytes: usize,
    pub(crate) info: RasterInfo,
}

fn check_layout(value_count: usize, size: Size, row_stride: usize) -> Result<()> {
    if row_stride < size.width {
        invalid!(
            "row_stride is {row_stride}; expected at least the width, {}",
            size.width
        );
    }
    let required = row_stride
        .saturating_mul(size.height - 1)
        .saturating_add(size.width);
    if value_count < required {
        invalid!(
            "a {size} view with row_stride {row_stride} needs {required} values, \
             found {value_count}"
        );
    }
    Ok(())
}

fn check_packed(value_count: usize, size: Size) -> Result<()> {
    if value_count as u64 != size.texel_count() {
        invalid!(
            "a {size} view needs {} values, found {value_count}",
            size.texel_count()
        );
    }
    Ok(())
}

impl<'a> View<'a> {
    /// Tightly packed rows.
    ///
    /// # Errors
    /// Unless `values` has exactly one value for each texel.
    pub fn new<T: Value>(values: &'a [T], size: Size) -> Result<Self> {
        check_packed(values.len(), size)?;
        Self::with_stride(values, size, size.width)
    }

    /// Rows that start `row_stride` values apart, such as a window of a larger map.
    ///
    /// # Errors
    /// If `row_stride` is less than the width, or `values` ends before the last row does.
    pub fn with_stride<T: Value>(values: &'a [T], size: Size, row_stride: usize) -> Result<Self> {
        check_layout(values.len(), size, row_stride)?;
        let stride_bytes = row_stride.min(values.len()) * size_of::<T>();
        Ok(Self {
            bytes: cast_slice(values),
            stride_bytes,
            is_column_major: false,
            info: RasterInfo::new(size, T::SAMPLE),
        })
    }

    /// Tightly packed columns, as in a Fortran array.
    ///
    /// # Errors
    /// As [`View::new`].
    pub fn column_major<T: Value>(values: &'a [T], size: Size) -> Result<Self> {
        Ok(Self {
            stride_bytes: size.height * size_of::<T>(),
            is_column_major: true,
            ..Self::new(values, size)?
        })
    }

    /// Any number of values that have no neighbours, and are treated as by
    /// [`reshape`](crate::reshape).
    ///
    /// # Errors
    /// If there are none.
    pub fn from_values<T: Value>(values: &'a [T]) -> Result<Self> {
        if values.is_empty() {
            return Err(Error::NoHeights);
        }
        Ok(Self::from_packed(
            cast_slice(values),
            RasterInfo::for_values(values.len(), T::SAMPLE),
        ))
    }

    pub(crate) fn from_packed(bytes: &'a [u8], info: RasterInfo) -> Self {
        Self {
            bytes,
            is_column_major: false,
            stride_bytes: info.row_bytes(),
            info,
        }
    }

    /// Declares a no-data value. NaN, infinity and magnitudes from 3e38 up always are no-data.
    #[must_use]
    pub fn nodata(mut self, value: f64) -> Self {
        self.info.declared_nodata = Some(value);
        self
    }

    /// Declares a grid of degrees, by the centres of its first and last column and row.
    ///
    /// As for a georeferenced file, this decides wrapping and area weights, and unsigned values are
    /// heights as they are.
    #[must_use]
    pub fn geographic(mut self, longitudes: [f64; 2], latitudes: [f64; 2]) -> Self {
        self.info.set_geographic(longitudes, latitudes);
        self
    }

    /// The width and height.
    pub fn size(&self) -> Size {
        self.info.size
    }

    /// The type of the values.
    pub fn sample(&self) -> Sample {
        self.info.sample
    }
}

impl<'a> ViewMut<'a> {
    /// As [`View::new`].
    ///
    /// # Errors
    /// As [`View::new`].
    pub fn new<T: Value>(values: &'a mut [T], size: Size) -> Result<Self> {
        check_packed(values.len(), size)?;
        Self::with_stride(values, size, size.width)
    }

    /// As [`View::with_stride`]. The values between rows are never changed.
    ///
    /// # Errors
    /// As [`View::with_stride`].
    pub fn with_stride<T: Value>(
        values: &'a mut [T],
        size: Size,
        row_stride: usize,
    ) -> Result<Self> {
        let View {
            stride_bytes, info, ..
        } = View::with_stride(values, size, row_stride)?;
        Ok(Self {
            bytes: cast_slice_mut(values),
            stride_bytes,
            info,
        })
    }

    /// As [`View::from_values`].
    ///
    /// # Errors
    /// As [`View::from_values`].
    pub fn from_values<T: Value>(values: &'a mut [T]) -> Result<Self> {
        let info = View::from_values(values)?.info;
        Ok(Self::from_packed(cast_slice_mut(values), info))
    }

    /// As [`View::geographic`].
    #[must_use]
    pub fn geographic(mut self, longitudes: [f64; 2], latitudes: [f64; 2]) -> Self {
        self.info.set_geographic(longitudes, latitudes);
        self
    }

    pub(crate) fn from_packed(bytes: &'a mut [u8], info: RasterInfo) -> Self {
        Self {
            bytes,
            stride_bytes: info.row_bytes(),
            info,
        }
    }

    /// As [`View::nodata`]. No-data is written as this value, and no height is.
    #[must_use]
    pub fn nodata(mut self, value: f64) -> Self {
        self.info.declared_nodata = Some(value);
        self
    }
}

/// Copies `row_count` rows of `row_bytes` between buffers, each given with its stride in bytes.
fn copy_rows(
    (from, from_stride): (&[u8], usize),
    (to, to_stride): (&mut [u8], usize),
    row_bytes: usize,
    row_count: usize,
) {
    if from_stride == row_bytes && to_stride == row_bytes {
        let byte_count = row_bytes * row_count;
        return to[..byte_count].copy_from_slice(&from[..byte_count]);
    }
    for (to, from) in to
        .chunks_mut(to_stride)
        .zip(from.chunks(from_stride))
        .take(row_count)
    {
        to[..row_bytes].copy_from_slice(&from[..row_bytes]);
    }
}

fn transpose_rows<T: Copy>(columns: &[T], size: Size, rows: Range<usize>, out: &mut [T]) {
    /// Columns that are read together, whose cache lines then serve every row.
    const BLOCK_COLUMNS: usize = 8;
    for (block, columns) in columns.chunks(BLOCK_COLUMNS * size.height).enumerate() {
        for (row, out) in rows.clone().zip(out.chunks_exact_mut(size.width)) {
            let values = columns[row..].iter().step_by(size.height);
            for (out, value) in out[block * BLOCK_COLUMNS..].iter_mut().zip(values) {
                *out = *value;
            }
        }
    }
}

impl RasterSource for View<'_> {
    fn info(&self) -> &RasterInfo {
        &self.info
    }

    fn borrow_rows(&self, rows: Range<usize>) -> Option<&[u8]> {
        let row_bytes = self.info.row_bytes();
        let is_packed = !self.is_column_major && self.stride_bytes == row_bytes;
        is_packed.then(|| &self.bytes[rows.start * row_bytes..rows.end * row_bytes])
    }

    fn read_rows(&self, rows: Range<usize>, _: &mut Scratch, out: &mut [u8]) -> Result<()> {
        if self.is_column_major {
            with_value!(self.info.sample, T => {
                transpose_rows::<T>(
                    cast_slice(self.bytes),
                    self.info.size,
                    rows,
                    cast_slice_mut(out),
                );
            });
            return Ok(());
        }
        let row_bytes = self.info.row_bytes();
        let from = (
            &self.bytes[rows.start * self.stride_bytes..],
            self.stride_bytes,
        );
        copy_rows(from, (out, row_bytes), row_bytes, rows.len());
        Ok(())
    }
}

/// A mutable view with a lock for each strip, so that it can be both a source and a sink.
pub(crate) struct SharedView<'a> {
    strips: Vec<RwLock<&'a mut [u8]>>,
    stride_bytes: usize,
    info: RasterInfo,
}

impl<'a> From<ViewMut<'a>> for SharedView<'a> {
    fn from(
        ViewMut {
            bytes,
            stride_bytes,
            info,
        }: ViewMut<'a>,
    ) -> Self {
        let strips = bytes
            .chunks_mut(info.size.strip_rows() * stride_bytes)
            .map(RwLock::new);
        Self {
            strips: strips.collect(),
            stride_bytes,
            info,
        }
    }
}

impl RasterSource for SharedView<'_> {
    fn info(&self) -> &RasterInfo {
        &self.info
    }

    fn read_rows(&self, rows: Range<usize>, _: &mut Scratch, out: &mut [u8]) -> Result<()> {
        let strip_rows = self.info.size.strip_rows();
        let row_bytes = self.info.row_bytes();
        let mut row = rows.start;
        while row < rows.end {
            let strip = self.strips[row / strip_rows]
                .read()
                .unwrap_or_else(PoisonError::into_inner);
            let row_count = (strip_rows - row % strip_rows).min(rows.end - row);
            let from = (
                &strip[row % strip_rows * self.stride_bytes..],
                self.stride_bytes,
            );
            let to = (&mut out[(row - rows.start) * row_bytes..], row_bytes);
            copy_rows(from, to, row_bytes, row_count);
            row += row_count;
        }
        Ok(())
    }
}

impl RasterSink for SharedView<'_> {
    fn begin_strip<'a>(&'a self, strip: &'a Strip) -> StripWriter<'a> {
        Box::new(move |texels, _| {
            let mut rows = self.strips[strip.index]
                .write()
                .unwrap_or_else(PoisonError::into_inner);
            let row_bytes = self.info.row_bytes();
            let row_count = strip.rect.rows.len();
            copy_rows(
                (texels, row_bytes),
                (&mut rows, self.stride_bytes),
                row_bytes,
                row_count,
            );
            Ok(())
        })
    }
}
