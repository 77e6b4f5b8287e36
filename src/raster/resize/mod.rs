//! Resamples a map: along its rows first, and then along its columns.

mod filter;

use std::ops::Range;

use bytemuck::cast_slice_mut;
use fearless_simd::{Level, Simd, dispatch};
use filter::{Accumulator, AxisFilter, LANES, Lanes};

use super::pyramid::PlaneBuilder;
use super::{EdgeMode, Mosaic, RasterInfo, Rect, Size, ValueTransform};
use crate::Result;
use crate::exec::vectorized;
use crate::sample::{AlignedBuffer, Keyed, Sample, with_value};

/// Per-thread buffers.
#[derive(Default)]
struct ResizeBuffers {
    texels: AlignedBuffer,
    /// `LANES` rows of the input.
    input: Vec<f32>,
    /// The same, with one lane for each row.
    columns: Vec<Lanes>,
    /// Those rows at the output's width, each padded to whole groups of lanes.
    filtered: Vec<Lanes>,
    /// The sums of the output rows that need further input.
    partial_sums: Vec<Accumulator>,
    /// One output row.
    output: Vec<Lanes>,
}

struct Resizer<'a> {
    map: &'a Mosaic<'a>,
    transform: ValueTransform,
    filters: [AxisFilter; 2],
    width: usize,
}

/// The bytes that one thread needs to resize a map from `input` to `output`.
pub(crate) fn estimate_resize_bytes(input: Size, output: Size) -> u64 {
    let input_bytes = input.width * LANES * (2 * size_of::<f32>() + size_of::<f64>());
    let row_bytes = size_of::<Accumulator>() / LANES + size_of::<f64>();
    (input_bytes + output.width * (LANES * size_of::<f32>() + output.strip_rows() * row_bytes))
        as u64
}

impl Resizer<'_> {
    /// Reads up to `LANES` rows, in runs of adjacent ones.
    fn read_rows(&self, rows: Range<isize>, buffers: &mut ResizeBuffers) -> Result<()> {
        let width = self.map.size.width;
        buffers.input.resize(LANES * width, 0.0);
        let rows = Vec::from_iter(rows.map(|row| self.filters[1].resolve_index(row)));
        let mut offset = 0;
        for run in rows.chunk_by(|upper, lower| upper + 1 == *lower) {
            let rect = Rect::new(
                0,
                run[0],
                Size {
                    width,
                    height: run.len(),
                },
            );
            let out = &mut buffers.input[offset..];
            self.map
                .read_floats(&rect, &rect, self.transform, &mut buffers.texels, out)?;
            offset += rect.texel_count();
        }
        Ok(())
    }

    /// From `buffers.input` to `buffers.filtered`.
    #[inline(always)]
    fn filter_rows<S: Simd>(&self, simd: S, buffers: &mut ResizeBuffers) {
        let input_width = self.map.size.width;
        let filter = &self.filters[0];
        buffers.columns.resize(input_width, [0.0; LANES]);
        // In square blocks, since rows that are a power of two apart share their cache sets.
        for (block, columns) in buffers.columns.chunks_mut(LANES).enumerate() {
            for lane in 0..LANES {
                let row = &buffers.input[lane * input_width + block * LANES..];
                for (column, value) in columns.iter_mut().zip(row) {
                    column[lane] = *value;
                }
            }
        }
        let group_count = self.width.div_ceil(LANES);
        buffers.filtered.resize(LANES * group_count, [0.0; LANES]);
        let mut block = [[0.0; LANES]; LANES];
        for group in 0..group_count {
            for (column, x) in block.iter_mut().zip(group * LANES..self.width) {
                let (first, weights) = filter.get_taps(x);
                let mut accumulator = Accumulator::EMPTY;
                for (weight, index) in weights.iter().zip(first..) {
                    accumulator.add(simd, &buffers.columns[filter.resolve_index(index)], *weight);
                }
                *column = accumulator.finish(simd);
            }
            for lane in 0..LANES {
                let out = &mut buffers.filtered[lane * group_count + group];
                for (out, column) in out.iter_mut().zip(&block) {
                    *out = column[lane];
                }
            }
        }
    }

    /// Adds the filtered `input_rows` to output row `y`, which is row `row` of its strip.
    /// Returns whether that completed it in `buffers.output`.
    #[inline(always)]
    fn filter_columns<S: Simd>(
        &self,
        simd: S,
        input_rows: &Range<isize>,
        y: usize,
        row: usize,
        buffers: &mut ResizeBuffers,
    ) -> bool {
        let (first, weights) = self.filters[1].get_taps(y);
        let end = first + weights.len() as isize;
        let taps = first.max(input_rows.start)..end.min(input_rows.end);
        if taps.is_empty() {
            return false;
        }
        let weights = &weights[(taps.start - first) as usize..][..taps.len()];
        let first_lane = (taps.start - input_rows.start) as usize;
        let group_count = buffers.output.len();
        let partial_sums = &mut buffers.partial_sums[row * group_count..][..group_count];
        for (group, partial_sum) in partial_sums.iter_mut().enumerate() {
            let mut accumulator = if taps.start == first {
                Accumulator::EMPTY
            } else {
                *partial_sum
            };
            for (weight, lane) in weights.iter().zip(first_lane..) {
                accumulator.add(simd, &buffers.filtered[lane * group_count + group], *weight);
            }
            if taps.end == end {
                buffers.output[group] = accumulator.finish(simd);
            } else {
                *partial_sum = accumulator;
            }
        }
        taps.end == end
    }

    /// Visits each output row of `rows` with its index among them.
    fn visit_rows(
        &self,
        rows: &Range<usize>,
        buffers: &mut ResizeBuffers,
        mut visit: impl FnMut(usize, &[f32]),
    ) -> Result<()> {
        let group_count = self.width.div_ceil(LANES);
        buffers.output.resize(group_count, [0.0; LANES]);
        buffers
            .partial_sums
            .resize(rows.len() * group_count, Accumulator::EMPTY);
        let support = self.filters[1].get_support(rows);
        let mut pending_rows = rows.clone();
        for top in support.clone().step_by(LANES) {
            let input_rows = top..support.end.min(top + LANES as isize);
            self.read_rows(input_rows.clone(), buffers)?;
            dispatch!(Level::new(), simd => self.filter_rows(simd, buffers));
            for y in pending_rows.clone() {
                if self.filters[1].get_taps(y).0 >= input_rows.end {
                    break;
                }
                let is_complete = dispatch!(Level::new(), simd => {
                    self.filter_columns(simd, &input_rows, y, y - rows.start, buffers)
                });
                if is_complete {
                    visit(y - rows.start, &buffers.output.as_flattened()[..self.width]);
                    pending_rows.start += usize::from(y == pending_rows.start);
                }
            }
        }
        Ok(())
    }
}

/// `transform` gives the values that are filtered. A picture without no-data becomes 16-bit, f64
/// stays so, and any other map becomes f32.
pub(crate) fn resize_map(
    map: &Mosaic,
    size: Size,
    edges: [EdgeMode; 2],
    transform: ValueTransform,
    has_nodata: bool,
    builder: PlaneBuilder,
) -> Result<Mosaic<'static>> {
    let filters =
        [0, 1].map(|axis| AxisFilter::new(map.size.sides()[axis], size.sides()[axis], edges[axis]));
    let offset = filters.each_ref().map(|filter| filter.offset);
    let scale = filters.each_ref().map(|filter| filter.scale);
    let mut info = RasterInfo {
        size,
        geo: map
            .compute_georeference()
            .map(|geo| geo.resample(offset, scale)),
        ..map.info().to_float_heights()
    };
    if map.encoding.largest_code.is_some() && !has_nodata {
        info.sample = Sample::U16;
        info.largest_code = Sample::U16.largest_code();
    }
    let sample = info.sample;
    // From filtered values to those of the output, which is linear.
    let to_output = |value: f32| {
        let height = map.encoding.value_to_height(transform.invert(value));
        height * sample.largest_code().unwrap_or(1.0)
    };
    let intercept = to_output(0.0);
    let slope = to_output(1.0) - intercept;
    let resizer = Resizer {
        map,
        transform,
        filters,
        width: size.width,
    };
    Mosaic::compute(info, builder, |strip, scratch, out| {
        resizer.visit_rows(&strip.rows, scratch.get(), |row, values| {
            with_value!(sample, T => {
                let texels = &mut cast_slice_mut::<u8, T>(out)[row * size.width..];
                vectorized!(for (texel, value) in texels.iter_mut().zip(values) {
                    *texel = T::nearest(intercept + slope * f64::from(*value));
                });
            });
        })
    })
}
