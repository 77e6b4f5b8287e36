//! One tile or many as a single map, whose rows any thread can read at any time.

use std::ops::{Range, RangeInclusive};

use super::pyramid::PlaneBuilder;
use super::{BoxedSource, Georeference, Plane, RasterInfo, Rect, Size, Strip};
use crate::Result;
use crate::exec::{Scratch, vectorized};
use crate::sample::{
    AlignedBuffer, Key, Keyed, Sample, SampleEncoding, Scaling, Value, with_value,
};

pub(crate) enum RowSource<'a> {
    /// Read from a random-access source each time.
    Direct(BoxedSource<'a>),
    Cached(Plane),
}

/// One file or view of a map.
pub(crate) struct Tile<'a> {
    pub info: RasterInfo,
    pub rows: RowSource<'a>,
    pub bounds: Rect,
    /// The texels that an earlier tile also holds, and counts.
    pub duplicates: Vec<Rect>,
    /// If set, other keys are read as no-data.
    valid_keys: Option<RangeInclusive<u64>>,
}

impl<'a> Tile<'a> {
    pub fn new(info: RasterInfo, rows: RowSource<'a>) -> Self {
        Self {
            bounds: Rect::new(0, 0, info.size),
            info,
            rows,
            duplicates: Vec::new(),
            valid_keys: None,
        }
    }

    /// `rows` must already have any discarded heights removed.
    pub fn replace_rows(&mut self, rows: RowSource<'a>) {
        self.rows = rows;
        self.valid_keys = None;
    }

    pub fn borrow_rows(&self, rows: Range<usize>) -> Option<&[u8]> {
        match &self.rows {
            RowSource::Direct(source) if self.valid_keys.is_none() => source.borrow_rows(rows),
            _ => None,
        }
    }

    /// Reads at least `requested` into `out`, and returns the rectangle that `out` holds.
    pub fn read(&self, requested: &Rect, out: &mut AlignedBuffer) -> Result<Rect> {
        let available = self.read_stored(requested, out)?;
        if let Some(keys) = &self.valid_keys {
            with_value!(self.info.sample, T => {
                let nodata = T::nearest(self.info.strip_nodata.unwrap_or(f64::NAN));
                for texel in bytemuck::cast_slice_mut::<u8, T>(out.bytes_mut()) {
                    *texel = if keys.contains(&texel.wide_key()) { *texel } else { nodata };
                }
            });
        }
        Ok(available)
    }

    fn read_stored(&self, requested: &Rect, out: &mut AlignedBuffer) -> Result<Rect> {
        let sample_bytes = self.info.sample.bytes();
        let first_row = requested.rows.start - self.bounds.rows.start;
        let rows = first_row..first_row + requested.rows.len();
        let source = match &self.rows {
            RowSource::Direct(source) => source,
            RowSource::Cached(plane) => {
                let offset = (requested.columns.start - self.bounds.columns.start) * sample_bytes;
                let row_bytes = requested.columns.len() * sample_bytes;
                plane.read_rect(
                    rows.clone(),
                    offset..offset + row_bytes,
                    out.resize(rows.len() * row_bytes),
                    row_bytes,
                )?;
                return Ok(requested.clone());
            }
        };
        let whole_rows = Rect {
            columns: self.bounds.columns.clone(),
            rows: requested.rows.clone(),
        };
        let out = out.resize(whole_rows.texel_count() * sample_bytes);
        source.read_rows(rows, &mut Scratch::default(), out)?;
        Ok(whole_rows)
    }
}

pub(crate) struct Mosaic<'a> {
    pub tiles: Vec<Tile<'a>>,
    pub size: Size,
    pub encoding: SampleEncoding,
    /// False if the tiles only share a distribution, and were laid out with gaps between them.
    pub is_placed: bool,
    /// Each tile's strips, in the order of the tiles.
    pub strips: Vec<Strip>,
    /// Tile indices in row-major order.
    sorted_indices: Vec<usize>,
    max_tile_height: usize,
}

impl<'a> Mosaic<'a> {
    /// Takes tiles whose bounds are set, and finds where they overlap.
    pub fn new(tiles: Vec<Tile<'a>>, is_placed: bool) -> Self {
        let mut size = Size {
            width: 0,
            height: 0,
        };
        let mut max_tile_height = 0;
        let mut strips = Vec::new();
        for (index, Tile { bounds, .. }) in tiles.iter().enumerate() {
            size.width = size.width.max(bounds.columns.end);
            size.height = size.height.max(bounds.rows.end);
            max_tile_height = max_tile_height.max(bounds.rows.len());
            Strip::append_tile(&mut strips, index, bounds);
        }
        let mut sorted_indices = Vec::from_iter(0..tiles.len());
        sorted_indices.sort_by_key(|index| {
            let bounds = &tiles[*index].bounds;
            (bounds.rows.start, bounds.columns.start)
        });
        let encoding = tiles[0].info.encoding();
        let mut mosaic = Self {
            tiles,
            size,
            encoding,
            is_placed,
            strips,
            sorted_indices,
            max_tile_height,
        };
        for index in 0..mosaic.tiles.len() {
            let overlaps = mosaic.find_tiles(&mosaic.tiles[index].bounds);
            let earlier = overlaps.take_while(|(other, _)| *other != index);
            mosaic.tiles[index].duplicates = earlier.map(|(_, overlap)| overlap).collect();
        }
        mosaic
    }

    /// A map of one tile, whose strips `compute` writes.
    pub fn compute(
        info: RasterInfo,
        builder: PlaneBuilder,
        compute: impl Fn(&Rect, &mut Scratch, &mut [u8]) -> Result<()> + Sync,
    ) -> Result<Self> {
        let plane = builder
            .store
            .allocate_plane(info.row_bytes(), info.size.height);
        let strips = info.size.list_strips();
        builder.executor.run_pass(
            builder.stage,
            strips.len(),
            || Ok((Scratch::default(), AlignedBuffer::default())),
            |(scratch, texels), index| {
                let rect = &strips[index].rect;
                compute(
                    rect,
                    scratch,
                    texels.resize(rect.rows.len() * info.row_bytes()),
                )?;
                plane.write(rect.rows.start, texels.bytes())
            },
        )?;
        Ok(Self::new(
            vec![Tile::new(info, RowSource::Cached(plane))],
            true,
        ))
    }

    /// The whole map's georeferencing, if its first tile has any.
    pub fn compute_georeference(&self) -> Option<Georeference> {
        let Tile { info, bounds, .. } = &self.tiles[0];
        let offset = [bounds.columns.start, bounds.rows.start].map(|start| -(start as f64));
        let geo = info.geo.clone().filter(|_| self.is_placed)?;
        Some(geo.resample(offset, [1.0; 2]))
    }

    /// Whether some texels belong to no tile.
    pub fn has_gaps(&self) -> bool {
        self.size.list_strips().iter().any(|strip| {
            let overlaps = Vec::from_iter(self.find_tiles(&strip.rect).map(|(_, rect)| rect));
            // Coverage changes only at the first row and below the end of a tile.
            let mut rows = Vec::from_iter(overlaps.iter().map(|rect| rect.rows.end));
            rows.push(strip.rect.rows.start);
            rows.retain(|row| *row < strip.rect.rows.end);
            rows.sort_unstable();
            rows.dedup();
            rows.into_iter().any(|row| {
                let in_row = overlaps.iter().filter(|rect| rect.rows.contains(&row));
                let mut spans = Vec::from_iter(in_row.map(|rect| &rect.columns));
                spans.sort_by_key(|span| span.start);
                let extend = |end: usize, span: &&Range<usize>| {
                    if span.start <= end {
                        end.max(span.end)
                    } else {
                        end
                    }
                };
                spans.iter().fold(0, extend) < self.size.width
            })
        })
    }

    /// The first tile's description, which stands for the whole map in messages.
    pub fn info(&self) -> &RasterInfo {
        &self.tiles[0].info
    }

    /// The index of each tile that intersects `rect`, in row-major order, and the intersection.
    pub fn find_tiles(&self, rect: &Rect) -> impl DoubleEndedIterator<Item = (usize, Rect)> {
        let count_above = |row: usize| {
            self.sorted_indices
                .partition_point(|index| self.tiles[*index].bounds.rows.start < row)
        };
        let first = count_above(rect.rows.start.saturating_sub(self.max_tile_height));
        let candidates = &self.sorted_indices[first..count_above(rect.rows.end)];
        candidates
            .iter()
            .filter_map(move |index| Some((*index, self.tiles[*index].bounds.intersect(rect)?)))
    }

    /// Makes every height outside `low..=high` no-data. At least one must lie outside.
    pub fn discard_outside(&mut self, low: f64, high: f64) {
        let sample = self.encoding.sample;
        let keys = self.encoding.nearest_key(low)..=self.encoding.nearest_key(high);
        if !sample.is_float() {
            let unused_key = if *keys.start() > 0 {
                0
            } else {
                sample.last_key()
            };
            self.encoding.nodata_key.get_or_insert(unused_key);
        }
        for tile in &mut self.tiles {
            tile.info.strip_nodata = self.encoding.nodata_key.map(|key| sample.key_to_value(key));
            tile.valid_keys = Some(keys.clone());
        }
    }

    /// Whether a part of a row can be read without the remainder.
    pub fn is_cached(&self) -> bool {
        self.tiles
            .iter()
            .all(|tile| matches!(tile.rows, RowSource::Cached(_)))
    }

    pub fn has_duplicates(&self) -> bool {
        self.tiles.iter().any(|tile| !tile.duplicates.is_empty())
    }

    /// Writes the transformed values of `rect` into `out`, which holds `frame`. No-data is NaN.
    pub fn read_floats(
        &self,
        rect: &Rect,
        frame: &Rect,
        transform: ValueTransform,
        scratch: &mut AlignedBuffer,
        out: &mut [f32],
    ) -> Result<()> {
        if self.tiles.len() > 1 {
            for span in frame.row_spans(rect) {
                out[span].fill(f32::NAN);
            }
        }
        // In reverse, so that a duplicated texel ends with the value of the tile that counts it.
        for (index, overlap) in self.find_tiles(rect).rev() {
            let available = self.tiles[index].read(&overlap, scratch)?;
            let spans = available.row_spans(&overlap).zip(frame.row_spans(&overlap));
            with_value!(self.encoding.sample, T => vectorized!(for (from, to) in spans {
                transform.convert::<T>(
                    &scratch.texels()[from],
                    self.encoding.nodata_key,
                    &mut out[to],
                );
            }));
        }
        Ok(())
    }
}

/// `(clamp(value, low, high) − origin) / divisor`, on stored values.
#[derive(Clone, Copy)]
pub(crate) struct ValueTransform {
    pub low: f64,
    pub high: f64,
    pub origin: f64,
    pub divisor: f64,
}

impl ValueTransform {
    /// The transform that gives the heights.
    pub fn to_heights(encoding: SampleEncoding) -> Self {
        let scaling = encoding.scaling.unwrap_or(Scaling::IDENTITY);
        Self {
            low: f64::NEG_INFINITY,
            high: f64::INFINITY,
            origin: scaling.invert(0.0),
            divisor: encoding.largest_code.unwrap_or(1.0) / scaling.scale,
        }
    }

    /// The transform that clamps spikes, and keeps the precision of f64 values far from 0.
    pub fn clamp_to(encoding: SampleEncoding, low: f64, high: f64) -> Self {
        let [low, high] = [low, high].map(|height| encoding.height_to_value(height));
        let is_offset = encoding.sample == Sample::F64 && low.abs() > high - low;
        Self {
            low,
            high,
            origin: if is_offset { low } else { 0.0 },
            divisor: 1.0,
        }
    }

    /// The stored value that gives `transformed`.
    #[inline(always)]
    pub fn invert(self, transformed: f32) -> f64 {
        f64::from(transformed) * self.divisor + self.origin
    }

    #[inline(always)]
    pub fn convert<T: Value>(self, texels: &[T], nodata_key: Option<u64>, out: &mut [f32]) {
        macro_rules! apply {
            ($F:ty, $texel:expr) => {{
                let value = $texel.to_f64() as $F;
                let value = if value < self.low as $F {
                    self.low as $F
                } else {
                    value
                };
                let value = if value > self.high as $F {
                    self.high as $F
                } else {
                    value
                };
                ((value - self.origin as $F) / self.divisor as $F) as f32
            }};
        }
        let (first, last) = T::SAMPLE.height_keys();
        let [first, last, nodata] =
            [first, last, nodata_key.unwrap_or(u64::MAX)].map(T::Key::truncate);
        for (out, texel) in out.iter_mut().zip(texels) {
            let value = if T::SAMPLE == Sample::F64 {
                apply!(f64, texel)
            } else {
                apply!(f32, texel)
            };
            let key = texel.key();
            *out = if (key != nodata) & (first <= key) & (key <= last) {
                value
            } else {
                f32::NAN
            };
        }
    }
}
