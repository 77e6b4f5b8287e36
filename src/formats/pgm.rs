//! Netpbm greymaps, binary and plain.

use std::io::{BufReader, Seek};

use image::codecs::pnm::{PnmDecoder, PnmSubtype, SampleEncoding};

use super::Endian;
use super::ascii_samples::AsciiDecoder;
use super::descriptor::FormatDescriptor;
use super::pixel_format::PixelLayout;
use super::read::{Dataset, InputFile, OpenResult, catch_decoder_panic, validate_size};
use super::uncompressed::UncompressedDecoder;
use crate::raster::RasterInfo;
use crate::{Problem, Sample};

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor::new(&["pgm"], open);

fn open(input: InputFile) -> OpenResult {
    // `image` reads only the header, since it would rescale the samples and cannot stream them.
    let (mut reader, header) =
        catch_decoder_panic(|| PnmDecoder::new(BufReader::new(&input.file)))?.into_inner();
    let offset = reader.stream_position()?;
    let size = validate_size(header.width().into(), header.height().into())?;
    let largest_code = header.maximal_sample();
    let sample = if largest_code <= u8::MAX.into() {
        Sample::U8
    } else {
        Sample::U16
    };
    let info = RasterInfo {
        largest_code: Some(largest_code.into()),
        ..RasterInfo::new(size, sample)
    };
    match header.subtype() {
        PnmSubtype::Graymap(SampleEncoding::Ascii) => Ok(Dataset::new(
            info,
            AsciiDecoder::new(&input, size, sample, offset)?,
        )),
        PnmSubtype::Graymap(SampleEncoding::Binary) => {
            let pixels = PixelLayout::single_channel(sample, Endian::Big).resolve(input.options)?;
            Ok(Dataset::new(
                info,
                UncompressedDecoder::new(&input, size, pixels, offset)?,
            ))
        }
        other => Err(Problem::unsupported(format!(
            "the type is {}; expected a greymap (P2 or P5)",
            other.magic_constant().escape_ascii()
        ))),
    }
}
