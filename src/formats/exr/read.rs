//! Reads the full-size level of an OpenEXR file's first part, in scan lines or tiles.

use std::fs::File;
use std::io::{BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use exr::block::UncompressedBlock;
use exr::block::chunk::{Chunk, CompressedBlock};
use exr::compression::Compression;
use exr::meta::MetaData;
use exr::meta::attribute::SampleType;
use exr::meta::header::Header;

use super::channels::{SelectedChannels, select_channels};
use crate::formats::read::{
    Dataset, Decoder, InputFile, OpenResult, catch_decoder_panic, validate_size,
};
use crate::raster::{DecodeRequirements, NoData, RasterInfo, Size};
use crate::{Problem, Sample};

/// A block is held compressed, and twice more while it is decompressed.
const BLOCK_COPIES: usize = 3;
/// Above what any compression but DWA reaches on a flat block.
const MAX_COMPRESSION_RATIO: u64 = 2048;
/// One DC coefficient of DWA stands for 8×8 floats.
const BYTES_PER_DC_COEFFICIENT: u64 = 256;
const DC_COUNT_INDEX: usize = 9;
/// Limits the no-data that a header alone can declare.
const MAX_WINDOW_RATIO: u64 = 1 << 10;

impl From<exr::error::Error> for Problem {
    fn from(error: exr::error::Error) -> Self {
        match error {
            exr::error::Error::NotSupported(feature) => advise_conversion(feature),
            exr::error::Error::Invalid(cause) if cause.contains("compression attribute") => {
                advise_conversion("an unknown compression")
            }
            exr::error::Error::Io(error) => error.into(),
            other => Self::from_decoder(other),
        }
    }
}

fn advise_conversion(feature: impl std::fmt::Display) -> Problem {
    Problem::unsupported(format!(
        "this OpenEXR feature is not supported: {feature}; \
         convert the file with: oiiotool INPUT --compression zip -o converted.exr"
    ))
}

struct ExrDecoder {
    path: PathBuf,
    metadata: MetaData,
    size: Size,
    /// The corner of the data window in the map.
    data_origin: [i64; 2],
    block_size: Size,
    /// Of the full-size blocks, in row-major order.
    block_offsets: Vec<u64>,
    channels: SelectedChannels,
}

/// The map's size, and the data window's corner in it. The map is the display window, as
/// compositors show it, unless that is only a shifted copy of the data window.
fn resolve_windows(header: &Header, data_size: Size) -> Result<(Size, [i64; 2]), Problem> {
    let display = header.shared_attributes.display_window;
    let data_position = header.own_attributes.layer_position;
    if display.size == header.layer_size {
        return Ok((data_size, [0, 0]));
    }
    let size = validate_size(display.size.0 as u64, display.size.1 as u64)?;
    if size.texel_count() / MAX_WINDOW_RATIO > data_size.texel_count() {
        return Err(Problem::damaged(format!(
            "the display window is {size}, but the data window only {data_size}"
        )));
    }
    Ok((
        size,
        [
            i64::from(data_position.0) - i64::from(display.position.0),
            i64::from(data_position.1) - i64::from(display.position.1),
        ],
    ))
}

pub(super) fn open(input: InputFile) -> OpenResult {
    let mut file = BufReader::new(&input.file);
    let metadata = catch_decoder_panic(|| MetaData::read_from_buffered(&mut file, false))?;
    catch_decoder_panic(|| MetaData::validate(&metadata.headers, false))?;
    let header = metadata
        .headers
        .first()
        .ok_or_else(|| Problem::damaged("it has no parts"))?;
    if matches!(
        header.compression,
        Compression::HTJ2K32 | Compression::HTJ2K256
    ) {
        return Err(advise_conversion("HTJ2K compression"));
    }
    let data_size = validate_size(header.layer_size.0 as u64, header.layer_size.1 as u64)?;
    let block_size = header.max_block_pixel_size();
    let block_size = validate_size(block_size.0 as u64, block_size.1 as u64)?;
    let block_count = data_size.width.div_ceil(block_size.width) as u64
        * data_size.height.div_ceil(block_size.height) as u64;
    input.check_declared_size(size_of::<u64>() as u64 * block_count, 1)?;

    let mut table = vec![[0; size_of::<u64>()]; block_count as usize];
    file.read_exact(table.as_flattened_mut())?;

    let names = Vec::from_iter(
        header
            .channels
            .list
            .iter()
            .map(|channel| channel.name.to_string()),
    );
    let mut channels = select_channels(&names, input.options.channel)?;
    channels.alpha = channels
        .alpha
        .filter(|_| input.options.nodata != NoData::None);
    if let Some(encoding) = input.options.encoding {
        return Err(Problem::unsuited(format!(
            "`encoding={encoding}` needs 8-bit red, green and blue channels"
        )));
    }
    let (size, data_origin) = resolve_windows(header, data_size)?;
    let block_offsets = table.into_iter().map(u64::from_le_bytes).collect();
    let decoder = ExrDecoder {
        path: input.path.to_owned(),
        metadata,
        size,
        data_origin,
        block_size,
        block_offsets,
        channels,
    };
    Ok(Dataset::new(RasterInfo::new(size, Sample::F32), decoder))
}

fn convert_line(sample_type: SampleType, bytes: &[u8], values: &mut Vec<f32>) {
    values.clear();
    match sample_type {
        SampleType::F16 => values.extend(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|bytes| half::f16::from_ne_bytes(*bytes).to_f32_const()),
        ),
        SampleType::F32 => values.extend(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|bytes| f32::from_ne_bytes(*bytes)),
        ),
        SampleType::U32 => values.extend(
            bytes
                .as_chunks()
                .0
                .iter()
                .map(|bytes| u32::from_ne_bytes(*bytes) as f32),
        ),
    }
}

/// The most bytes that a block can decode to.
fn get_max_decoded_bytes(compressed: &[u8], compression: Compression) -> u64 {
    let limit = compressed.len() as u64 * MAX_COMPRESSION_RATIO;
    if !matches!(compression, Compression::DWAA(_) | Compression::DWAB(_)) {
        return limit;
    }
    // A DWA block starts with the sizes of its parts, of which one is its DC coefficients.
    let dc_count = compressed
        .as_chunks()
        .0
        .get(DC_COUNT_INDEX)
        .map_or(0, |count| u64::from_le_bytes(*count));
    limit + dc_count.min(limit) * BYTES_PER_DC_COEFFICIENT
}

impl ExrDecoder {
    /// The decompressors allocate whatever the header declares, so that is checked first.
    fn check_compressed_size(
        &self,
        chunk: &Chunk,
        column: usize,
        row: usize,
    ) -> Result<(), Problem> {
        let header = &self.metadata.headers[0];
        let compressed = match &chunk.compressed_block {
            CompressedBlock::ScanLine(block) => &block.compressed_pixels_le,
            CompressedBlock::Tile(block) => &block.compressed_pixels_le,
            _ => return Err(advise_conversion("deep data")),
        };
        let Size { width, height } = self.block_size;
        let width = width.min(header.layer_size.0 - column * width);
        let height = height.min(header.layer_size.1 - row * height);
        let decoded_bytes = width as u64 * height as u64 * header.channels.bytes_per_pixel as u64;
        if decoded_bytes > get_max_decoded_bytes(compressed, header.compression) {
            return Err(Problem::truncated());
        }
        Ok(())
    }

    fn read_block(
        &self,
        file: &mut BufReader<File>,
        column: usize,
        row: usize,
    ) -> Result<UncompressedBlock, Problem> {
        let column_count = self.metadata.headers[0]
            .layer_size
            .0
            .div_ceil(self.block_size.width);
        file.seek(SeekFrom::Start(
            self.block_offsets[row * column_count + column],
        ))?;
        let chunk = catch_decoder_panic(|| Chunk::read(file, &self.metadata))?;
        self.check_compressed_size(&chunk, column, row)?;
        let block = catch_decoder_panic(|| {
            UncompressedBlock::decompress_chunk(chunk, &self.metadata, true)
        })?;
        let expected_corner = (column * self.block_size.width, row * self.block_size.height);
        if (
            block.index.layer,
            block.index.level.into(),
            block.index.pixel_position.into(),
        ) != (0, (0, 0), expected_corner)
        {
            return Err(Problem::damaged(
                "the table of block offsets is out of order",
            ));
        }
        Ok(block)
    }

    /// Combines each value of one channel of a block with its texel, if that is in `rows`.
    fn merge_channel(
        &self,
        block: &UncompressedBlock,
        channel: usize,
        rows: &Range<usize>,
        out: &mut [f32],
        merge: impl Fn(f32, f32) -> f32,
    ) {
        let channels = &self.metadata.headers[0].channels;
        let mut values = Vec::new();
        for line in block
            .lines(channels)
            .filter(|line| line.location.channel == channel)
        {
            let x = line.location.position.0 as i64 + self.data_origin[0];
            let y = line.location.position.1 as i64 + self.data_origin[1];
            if (rows.start as i64..rows.end as i64).contains(&y) {
                convert_line(channels.list[channel].sample_type, line.value, &mut values);
                let row =
                    &mut out[(y as usize - rows.start) * self.size.width..][..self.size.width];
                let texels = row.iter_mut().skip(x.max(0) as usize);
                for (texel, value) in texels.zip(values.iter().skip((-x).max(0) as usize)) {
                    *texel = merge(*texel, *value);
                }
            }
        }
    }
}

impl Decoder for ExrDecoder {
    fn requirements(&self) -> DecodeRequirements {
        let block_row_bytes =
            self.metadata.headers[0].channels.bytes_per_pixel * self.block_size.width;
        DecodeRequirements {
            block_rows: Some(self.block_size.height),
            scratch_per_texel: (BLOCK_COPIES * block_row_bytes).div_ceil(self.size.width),
        }
    }

    fn decode(&self, rows: Range<usize>, _: &mut Vec<u8>, out: &mut [u8]) -> Result<(), Problem> {
        let mut file = BufReader::new(File::open(&self.path).map_err(Problem::Read)?);
        let out: &mut [f32] = bytemuck::cast_slice_mut(out);
        let data_size = self.metadata.headers[0].layer_size;
        if (self.size.width, self.size.height) != data_size.into() {
            out.fill(f32::NAN);
        }
        let [top, bottom] = [rows.start, rows.end]
            .map(|y| (y as i64 - self.data_origin[1]).clamp(0, data_size.1 as i64) as usize);
        for row in top / self.block_size.height..bottom.div_ceil(self.block_size.height) {
            for column in 0..data_size.0.div_ceil(self.block_size.width) {
                let block = self.read_block(&mut file, column, row)?;
                self.merge_channel(&block, self.channels.heights, &rows, out, |_, height| {
                    height
                });
                if let Some(alpha) = self.channels.alpha {
                    self.merge_channel(&block, alpha, &rows, out, |height, alpha| {
                        if alpha == 0.0 { f32::NAN } else { height }
                    });
                }
            }
        }
        Ok(())
    }
}
