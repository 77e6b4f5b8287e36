//! JPEG, BMP, TGA and WebP, which the `image` crate decodes whole.

use std::fs::File;
use std::io::BufReader;
use std::ops::Range;
use std::path::{Path, PathBuf};

use image::{ImageDecoder, ImageError, ImageFormat, ImageReader};

use super::Endian;
use super::descriptor::FormatDescriptor;
use super::pixel_format::{ChannelType, PixelFormat, PixelLayout};
use super::read::{Dataset, Decoder, InputFile, OpenResult, catch_decoder_panic, validate_size};
use super::unsupported::advise_gdal;
use crate::Problem;
use crate::raster::DecodeRequirements;

pub(super) const DESCRIPTOR: FormatDescriptor =
    FormatDescriptor::new(&["jpg", "jpeg", "bmp", "tga", "webp"], open);

/// A JPEG block of 64 texels takes at least one bit. Run-length coding compresses less.
const MAX_TEXELS_PER_BYTE: u64 = 512;
/// A decoder's own buffers, such as a progressive JPEG's coefficients, as a multiple of the pixels.
const DECODER_COPIES: usize = 3;

impl From<ImageError> for Problem {
    fn from(error: ImageError) -> Self {
        match error {
            ImageError::IoError(error) => error.into(),
            ImageError::Unsupported(feature) => {
                advise_gdal(format_args!("this variant ({feature})"))
            }
            other => Self::from_decoder(other),
        }
    }
}

struct WholeImageDecoder {
    path: PathBuf,
    format: ImageFormat,
    height: usize,
    pixels: PixelFormat,
}

fn create_decoder(path: &Path, format: ImageFormat) -> Result<impl ImageDecoder, Problem> {
    let mut reader = ImageReader::with_format(
        BufReader::new(File::open(path).map_err(Problem::Read)?),
        format,
    );
    // The job's memory budget applies instead.
    reader.no_limits();
    catch_decoder_panic(|| reader.into_decoder())
}

/// The decoder pads a truncated JPEG with grey, so its end marker is checked here.
fn has_jpeg_end_marker(bytes: &[u8]) -> bool {
    let mut remainder = bytes.get(2..).unwrap_or_default();
    loop {
        remainder = match *remainder {
            [0xff, 0xd9, ..] => return true,
            // A segment with a length, which may hold a whole thumbnail.
            [0xff, 0xc0..=0xcf | 0xda..=0xfe, high, low, ..] => remainder
                .get(2 + usize::from(u16::from_be_bytes([high, low]))..)
                .unwrap_or_default(),
            [_, ref tail @ ..] => tail,
            [] => return false,
        }
    }
}

fn open(input: InputFile) -> OpenResult {
    let format = ImageFormat::from_path(input.path)?;
    let mut decoder = create_decoder(input.path, format)?;
    let (width, height) = decoder.dimensions();
    let size = validate_size(width.into(), height.into())?;
    // A flat lossless WebP of any size takes a few bytes.
    if format != ImageFormat::WebP {
        input.check_declared_size(size.texel_count(), MAX_TEXELS_PER_BYTE)?;
    }
    let color = decoder.color_type();
    let layout = PixelLayout {
        channel_type: ChannelType::Unsigned(
            (color.bytes_per_pixel() / color.channel_count()).into(),
        ),
        channel_count: color.channel_count().into(),
        has_alpha: color.has_alpha(),
        endian: Endian::NATIVE,
    };
    let pixels = layout.resolve(input.options)?;
    let orientation = catch_decoder_panic(|| decoder.orientation())?.to_exif();
    let decoder = WholeImageDecoder {
        path: input.path.to_owned(),
        format,
        height: size.height,
        pixels,
    };
    Ok(Dataset {
        orientation,
        ..Dataset::new(pixels.create_info(size), decoder)
    })
}

impl Decoder for WholeImageDecoder {
    fn requirements(&self) -> DecodeRequirements {
        DecodeRequirements {
            block_rows: Some(self.height),
            scratch_per_texel: self.pixels.scratch_bytes()
                + DECODER_COPIES * self.pixels.pixel_bytes(),
        }
    }

    fn decode(
        &self,
        _: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        if self.format == ImageFormat::Jpeg
            && !has_jpeg_end_marker(&std::fs::read(&self.path).map_err(Problem::Read)?)
        {
            return Err(Problem::truncated());
        }
        let decoder = create_decoder(&self.path, self.format)?;
        self.pixels.read(scratch, out, |bytes| {
            catch_decoder_panic(|| decoder.read_image(bytes))
        })
    }
}
