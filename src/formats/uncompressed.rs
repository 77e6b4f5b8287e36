//! Uncompressed pixels at known offsets, which several formats have.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;

use positioned_io::ReadAt;

use super::Endian;
use super::pixel_format::{PixelFormat, swap_unless_native};
use super::read::{Decoder, InputFile};
use super::write::{EncodeBuffers, EncodedStrip, Encoder};
use crate::raster::{DecodeRequirements, Size};
use crate::{Problem, Sample};

/// Reads rows that are stored in runs of equal length.
pub(super) struct UncompressedDecoder {
    path: PathBuf,
    pixels: PixelFormat,
    row_bytes: usize,
    rows_per_run: usize,
    run_offsets: Vec<u64>,
}

impl UncompressedDecoder {
    /// All rows are contiguous from `offset`.
    pub fn new(
        input: &InputFile,
        size: Size,
        pixels: PixelFormat,
        offset: u64,
    ) -> Result<Self, Problem> {
        Self::from_runs(input, size, pixels, size.height, vec![offset])
    }

    pub fn from_runs(
        input: &InputFile,
        size: Size,
        pixels: PixelFormat,
        rows_per_run: usize,
        run_offsets: Vec<u64>,
    ) -> Result<Self, Problem> {
        let row_bytes = size.width * pixels.pixel_bytes();
        for (run, first_row) in (0..size.height).step_by(rows_per_run).enumerate() {
            let run_bytes = rows_per_run.min(size.height - first_row) as u64 * row_bytes as u64;
            let offset = run_offsets.get(run).ok_or_else(Problem::truncated)?;
            input.check_declared_size(offset.saturating_add(run_bytes), 1)?;
        }
        Ok(Self {
            path: input.path.to_owned(),
            pixels,
            row_bytes,
            rows_per_run,
            run_offsets,
        })
    }

    fn get_row_offset(&self, row: usize) -> u64 {
        self.run_offsets[row / self.rows_per_run]
            + (row % self.rows_per_run) as u64 * self.row_bytes as u64
    }
}

impl Decoder for UncompressedDecoder {
    fn requirements(&self) -> DecodeRequirements {
        // Pixels that need conversion are converted once and cached.
        let scratch_per_texel = self.pixels.scratch_bytes();
        DecodeRequirements {
            block_rows: (scratch_per_texel > 0).then_some(1),
            scratch_per_texel,
        }
    }

    fn decode(
        &self,
        rows: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        let file = File::open(&self.path).map_err(Problem::Read)?;
        let follows_previous = |row: &usize| {
            self.get_row_offset(*row) == self.get_row_offset(row - 1) + self.row_bytes as u64
        };
        self.pixels.read(scratch, out, |bytes| {
            let mut row = rows.start;
            while row < rows.end {
                let next_run = (row + 1).next_multiple_of(self.rows_per_run);
                let mut run_starts = (next_run..rows.end).step_by(self.rows_per_run);
                let row_count = run_starts
                    .find(|start| !follows_previous(start))
                    .unwrap_or(rows.end)
                    - row;
                let run =
                    &mut bytes[(row - rows.start) * self.row_bytes..][..row_count * self.row_bytes];
                file.read_exact_at(self.get_row_offset(row), run)?;
                row += row_count;
            }
            Ok(())
        })
    }
}

/// Writes a header and then every sample.
pub(super) struct UncompressedEncoder {
    pub header: Vec<u8>,
    pub sample: Sample,
    pub endian: Endian,
}

impl Encoder for UncompressedEncoder {
    fn encode_header(&self) -> Vec<u8> {
        self.header.clone()
    }

    fn encode_strip<'a>(
        &self,
        _: usize,
        texels: &'a [u8],
        buffers: &'a mut EncodeBuffers,
    ) -> std::io::Result<EncodedStrip<'a>> {
        Ok(convert_byte_order(self.endian, self.sample, texels, &mut buffers.encoded).into())
    }
}

/// `texels` in the given byte order, copied into `scratch` if that is not this machine's.
pub(super) fn convert_byte_order<'a>(
    endian: Endian,
    sample: Sample,
    texels: &'a [u8],
    scratch: &'a mut Vec<u8>,
) -> &'a [u8] {
    if endian == Endian::NATIVE {
        return texels;
    }
    texels.clone_into(scratch);
    swap_unless_native(endian, sample.bytes(), scratch);
    scratch
}
