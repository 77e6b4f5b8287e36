//! Opens a TIFF's first image and its mask band.

use std::io::BufReader;

use tiff::tags::{ByteOrder, Tag};

use super::chunks::TiffDecoder;
use super::codec::{Codec, UNCOMPRESSED};
use super::directory::Directory;
use super::metadata::read_metadata;
use super::predictor::{self, RowFormat};
use super::{
    BLACK_IS_ZERO, FLOAT, PALETTE, RGB, SIGNED, TRANSPARENCY_MASK, UNSIGNED, WHITE_IS_ZERO,
};
use crate::Problem;
use crate::formats::pixel_format::{ChannelType, PixelLayout};
use crate::formats::read::{Dataset, InputFile, OpenResult, catch_decoder_panic, validate_size};
use crate::formats::uncompressed::UncompressedDecoder;
use crate::formats::unsupported::advise_gdal;
use crate::formats::{Endian, ReadOptions};
use crate::raster::Size;

/// The NewSubfileType of a mask at full resolution.
const MASK_SUBFILE: u64 = 4;
/// A mask follows the overviews, of which there are at most 20. This also ends a cycle.
const MAX_SCANNED_DIRECTORIES: usize = 64;
const SEPARATE_PLANES: u16 = 2;
const REVERSED_FILL_ORDER: u16 = 2;
const UNSPECIFIED_EXTRA_SAMPLE: u16 = 0;

fn read_size(directory: &mut Directory, [width, height]: [Tag; 2]) -> Result<Size, Problem> {
    validate_size(
        directory.read_integer(width)?.unwrap_or(0),
        directory.read_integer(height)?.unwrap_or(0),
    )
}

fn read_layout(
    directory: &mut Directory,
    bit_count: usize,
    endian: Endian,
) -> Result<PixelLayout, Problem> {
    let byte_count = bit_count.div_ceil(8);
    let channel_type = match (
        directory.read_short(Tag::SampleFormat, UNSIGNED)?,
        bit_count,
    ) {
        (UNSIGNED, 1..=16 | 32 | 64) => ChannelType::Unsigned(byte_count),
        (SIGNED, 8 | 16 | 32 | 64) => ChannelType::Signed(byte_count),
        (FLOAT, 16 | 32 | 64) => ChannelType::Float(byte_count),
        (format, _) => {
            return Err(advise_gdal(format_args!(
                "a {bit_count}-bit TIFF of sample format {format}"
            )));
        }
    };
    let photometric = directory.read_short(Tag::PhotometricInterpretation, BLACK_IS_ZERO)?;
    match photometric {
        WHITE_IS_ZERO | BLACK_IS_ZERO | RGB | TRANSPARENCY_MASK => {}
        PALETTE => return Err(advise_gdal("a TIFF with a palette")),
        _ => return Err(advise_gdal("a TIFF in colours other than grey or RGB")),
    }
    if directory.read_short(Tag::FillOrder, 1)? == REVERSED_FILL_ORDER {
        return Err(advise_gdal("a TIFF with reversed bit order"));
    }
    let channel_count = directory.read_short(Tag::SamplesPerPixel, 1)?.max(1).into();
    // OpenCV and Photoshop do not declare the fourth channel of RGB as alpha.
    let is_rgba = photometric == RGB && channel_count == 4;
    let declares_alpha = directory.read_short(Tag::ExtraSamples, UNSPECIFIED_EXTRA_SAMPLE)?
        != UNSPECIFIED_EXTRA_SAMPLE;
    let has_alpha = is_rgba || declares_alpha && matches!(channel_count, 2 | 4);
    Ok(PixelLayout {
        channel_type,
        channel_count,
        has_alpha,
        endian,
    })
}

fn open_image(
    input: &InputFile,
    directory: &mut Directory,
    endian: Endian,
    options: &ReadOptions,
) -> OpenResult {
    let size = read_size(directory, [Tag::ImageWidth, Tag::ImageLength])?;
    let codec = Codec::read(directory)?;
    let bit_count = directory.read_short(Tag::BitsPerSample, 1)?.into();
    let layout = read_layout(directory, bit_count, endian)?;
    let is_planar = directory.read_short(Tag::PlanarConfiguration, 1)? == SEPARATE_PLANES;
    let plane_count = if is_planar { layout.channel_count } else { 1 };
    let row_format = RowFormat {
        predictor: if codec.takes_predictor() {
            directory.read_short(Tag::Predictor, predictor::NONE)?
        } else {
            predictor::NONE
        },
        endian,
        bit_count,
        channel_count: layout.channel_count / plane_count,
    };

    let is_tiled = directory.read_integer(Tag::TileWidth)?.is_some();
    let chunk_size = if is_tiled {
        read_size(directory, [Tag::TileWidth, Tag::TileLength])?
    } else {
        let row_count = directory
            .read_integer(Tag::RowsPerStrip)?
            .unwrap_or(u64::MAX);
        validate_size(size.width as u64, row_count.min(size.height as u64))?
    };
    let [offset_tag, length_tag] = if is_tiled {
        [Tag::TileOffsets, Tag::TileByteCounts]
    } else {
        [Tag::StripOffsets, Tag::StripByteCounts]
    };
    let offsets = directory.read_offsets(offset_tag)?;
    let lengths = directory.read_offsets(length_tag)?;
    let has_plain_rows = codec.id == UNCOMPRESSED
        && plane_count == 1
        && !is_tiled
        && !row_format.is_packed()
        && !lengths.contains(&0);

    let pixels = PixelLayout {
        endian: if has_plain_rows {
            endian
        } else {
            Endian::NATIVE
        },
        ..layout
    }
    .resolve(options)?;
    let mut info = pixels.create_info(size);
    if row_format.is_packed() {
        info.largest_code = Some(f64::from((1u32 << bit_count) - 1));
    }
    read_metadata(directory, &mut info)?;
    if has_plain_rows {
        return Ok(Dataset::new(
            info,
            UncompressedDecoder::from_runs(input, size, pixels, chunk_size.height, offsets)?,
        ));
    }
    let decoder = TiffDecoder {
        path: input.path.to_owned(),
        size,
        chunk_size,
        plane_count,
        extents: offsets
            .iter()
            .zip(lengths)
            .map(|(offset, length)| *offset..offset.saturating_add(length))
            .collect(),
        codec,
        row_format,
        pixels,
        sparse_value: info.declared_nodata.unwrap_or(0.0),
    };
    decoder.check_extents(input)?;
    Ok(Dataset::new(info, decoder))
}

pub(super) fn open(input: InputFile) -> OpenResult {
    let file_bytes = input.byte_count;
    let mut tiff =
        catch_decoder_panic(|| tiff::decoder::Decoder::new(BufReader::new(&input.file)))?;
    let endian = match tiff.byte_order() {
        ByteOrder::BigEndian => Endian::Big,
        ByteOrder::LittleEndian => Endian::Little,
    };
    let mut directory = Directory {
        tags: tiff.image_ifd(),
        file_bytes,
    };
    let mut dataset = open_image(&input, &mut directory, endian, input.options)?;
    dataset.orientation = directory
        .read_short(Tag::Orientation, 1)?
        .try_into()
        .unwrap_or(1);
    dataset.is_white_zero =
        directory.read_short(Tag::PhotometricInterpretation, BLACK_IS_ZERO)? == WHITE_IS_ZERO;

    let mut next_pointer = directory.tags.directory().next();
    for _ in 0..MAX_SCANNED_DIRECTORIES {
        let Some(pointer) = next_pointer else { break };
        let entries = catch_decoder_panic(|| tiff.read_directory(pointer))?;
        let mut directory = Directory {
            tags: tiff.read_directory_tags(&entries),
            file_bytes,
        };
        if directory.read_integer(Tag::NewSubfileType)? == Some(MASK_SUBFILE) {
            dataset.mask_band =
                Some(open_image(&input, &mut directory, endian, &ReadOptions::default())?.into());
            break;
        }
        next_pointer = entries.next();
    }
    Ok(dataset)
}
