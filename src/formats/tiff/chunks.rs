//! Decodes the strips or tiles of a TIFF, which are both called chunks.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use positioned_io::ReadAt;

use super::codec::Codec;
use super::predictor::RowFormat;
use crate::Problem;
use crate::formats::pixel_format::PixelFormat;
use crate::formats::read::{Decoder, InputFile, reserve_bytes};
use crate::raster::{DecodeRequirements, Rect, Size};

/// No compression more than doubles a chunk, apart from headers and tables of this size.
const MAX_OVERHEAD_BYTES: u64 = 1 << 18;

pub(super) struct TiffDecoder {
    pub path: PathBuf,
    pub size: Size,
    pub chunk_size: Size,
    pub plane_count: usize,
    /// Where each chunk is in the file. Those of a sparse file may be empty.
    pub extents: Vec<Range<u64>>,
    pub codec: Codec,
    pub row_format: RowFormat,
    pub pixels: PixelFormat,
    /// As in GDAL, an empty chunk holds the no-data value, or 0 if there is none.
    pub sparse_value: f64,
}

struct Chunk {
    index: usize,
    plane: usize,
    /// Without the padding of a tile at the map's edge.
    rect: Rect,
}

impl TiffDecoder {
    fn iterate_chunks(&self, rows: Range<usize>) -> impl Iterator<Item = Chunk> {
        let Self {
            size, chunk_size, ..
        } = *self;
        let column_count = size.width.div_ceil(chunk_size.width);
        let chunks_per_plane = column_count * size.height.div_ceil(chunk_size.height);
        let indices = rows.start / chunk_size.height * column_count
            ..rows.end.div_ceil(chunk_size.height) * column_count;
        (0..self.plane_count).flat_map(move |plane| {
            indices.clone().map(move |index| {
                let x = index % column_count * chunk_size.width;
                let y = index / column_count * chunk_size.height;
                let rect = Rect {
                    columns: x..size.width.min(x + chunk_size.width),
                    rows: y..size.height.min(y + chunk_size.height),
                };
                Chunk {
                    index: plane * chunks_per_plane + index,
                    plane,
                    rect,
                }
            })
        })
    }

    fn stored_row_bytes(&self) -> usize {
        self.row_format.count_row_bytes(self.chunk_size.width)
    }

    fn limit_stored_bytes(&self, extent: &Range<u64>) -> usize {
        let chunk_bytes = self.stored_row_bytes() as u64 * self.chunk_size.height as u64;
        (extent.end - extent.start).min(2 * chunk_bytes + MAX_OVERHEAD_BYTES) as usize
    }

    /// Rejects chunks that lie outside the file, or are too short for their texels.
    pub fn check_extents(&self, input: &InputFile) -> Result<(), Problem> {
        for chunk in self.iterate_chunks(0..self.size.height) {
            let extent = self
                .extents
                .get(chunk.index)
                .ok_or_else(Problem::truncated)?;
            let decoded_bytes = self.stored_row_bytes() as u64 * chunk.rect.rows.len() as u64;
            let is_too_short =
                decoded_bytes / self.codec.max_compression_ratio() > extent.end - extent.start;
            if !extent.is_empty() && (is_too_short || extent.end > input.byte_count) {
                return Err(Problem::truncated());
            }
        }
        Ok(())
    }

    /// Copies one plane's native-endian numbers into a row of whole pixels.
    fn paste_row(&self, chunk: &Chunk, numbers: &[u8], row: &mut [u8]) {
        let pixel_bytes = self.pixels.pixel_bytes();
        let pixels =
            &mut row[chunk.rect.columns.start * pixel_bytes..chunk.rect.columns.end * pixel_bytes];
        if self.plane_count == 1 {
            return pixels.copy_from_slice(&numbers[..pixels.len()]);
        }
        let number_bytes = pixel_bytes / self.plane_count;
        for (pixel, number) in pixels
            .chunks_exact_mut(pixel_bytes)
            .zip(numbers.chunks_exact(number_bytes))
        {
            pixel[chunk.plane * number_bytes..][..number_bytes].copy_from_slice(number);
        }
    }

    fn decode_pixels(&self, rows: Range<usize>, out: &mut [u8]) -> Result<(), Problem> {
        let file = File::open(&self.path).map_err(Problem::Read)?;
        let stored_row_bytes = self.stored_row_bytes();
        let out_row_bytes = self.size.width * self.pixels.pixel_bytes();
        let mut decompress = self
            .codec
            .create_decompressor(self.chunk_size, self.row_format)?;
        let [mut compressed, mut decoded, mut scratch] = [const { Vec::new() }; 3];
        for chunk in self.iterate_chunks(rows.clone()) {
            let extent = &self.extents[chunk.index];
            let top = chunk.rect.rows.start.max(rows.start);
            let bottom = chunk.rect.rows.end.min(rows.end);
            let out_rows = out
                [(top - rows.start) * out_row_bytes..(bottom - rows.start) * out_row_bytes]
                .chunks_exact_mut(out_row_bytes);
            if extent.is_empty() {
                let number = self.pixels.layout.channel_type.encode(self.sparse_value);
                let numbers =
                    number.repeat(chunk.rect.columns.len() * self.row_format.channel_count);
                for row in out_rows {
                    self.paste_row(&chunk, &numbers, row);
                }
                continue;
            }
            let compressed = reserve_bytes(&mut compressed, self.limit_stored_bytes(extent));
            file.read_exact_at(extent.start, compressed)?;
            let decoded = reserve_bytes(&mut decoded, chunk.rect.rows.len() * stored_row_bytes);
            if decompress(compressed, decoded)? < decoded.len() {
                return Err(Problem::truncated());
            }
            let stored_rows = decoded
                .chunks_exact_mut(stored_row_bytes)
                .skip(top - chunk.rect.rows.start);
            for (stored_row, row) in stored_rows.zip(out_rows) {
                self.paste_row(
                    &chunk,
                    self.row_format.decode_row(stored_row, &mut scratch),
                    row,
                );
            }
        }
        Ok(())
    }
}

impl Decoder for TiffDecoder {
    fn requirements(&self) -> DecodeRequirements {
        let stored_bytes = self
            .extents
            .iter()
            .map(|extent| self.limit_stored_bytes(extent))
            .max()
            .unwrap_or(0);
        let bytes_per_row = self.codec.count_chunk_copies() * self.stored_row_bytes()
            + stored_bytes.div_ceil(self.chunk_size.height);
        DecodeRequirements {
            block_rows: Some(self.chunk_size.height),
            scratch_per_texel: self.pixels.scratch_bytes()
                + bytes_per_row.div_ceil(self.size.width),
        }
    }

    fn decode(
        &self,
        rows: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        self.pixels
            .read(scratch, out, |bytes| self.decode_pixels(rows, bytes))
    }
}
