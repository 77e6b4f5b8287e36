//! NumPy arrays, in format versions 1 to 3.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::PathBuf;

use positioned_io::ReadAt;

use super::Endian;
use super::descriptor::{Format, FormatDescriptor, WriterDescriptor};
use super::pixel_format::{ChannelType, PixelFormat, PixelLayout};
use super::read::{Dataset, Decoder, InputFile, OpenResult, validate_size};
use super::uncompressed::{UncompressedDecoder, UncompressedEncoder};
use crate::raster::{DecodeRequirements, Size};
use crate::{Problem, Sample};

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor {
    has_gdal_sidecars: false,
    writers: &[WriterDescriptor::new(
        Format::Npy,
        &[
            Sample::F32,
            Sample::U8,
            Sample::U16,
            Sample::I16,
            Sample::F64,
        ],
        |info, _| Box::new(create_encoder(info.size, info.sample)),
    )],
    ..FormatDescriptor::new(&["npy"], open)
};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy itself refuses a longer dictionary than 10,000 bytes.
const MAX_HEADER_BYTES: u64 = 10_016;
/// With this length of dictionary, the samples start at offset 128.
const WRITTEN_DICTIONARY_BYTES: usize = 118;
const MAX_CHANNELS: u64 = 4;
/// Each column of a Fortran-order block is one read, so blocks are tall.
const FORTRAN_BLOCK_BYTES: usize = 16 << 20;
const MAX_FORTRAN_BLOCK_ROWS: usize = 4096;
/// Columns that are transposed together, so that each row gets a whole cache line at a time.
const TRANSPOSED_COLUMNS: usize = 32;

struct Header {
    /// Such as `<f4`.
    dtype: String,
    is_fortran_order: bool,
    shape: Vec<u64>,
    data_offset: u64,
}

/// The text after `'key':` in a Python dictionary literal.
fn find_value<'a>(dictionary: &'a str, key: &str) -> Option<&'a str> {
    let (_, after_key) = dictionary.split_once(&format!("'{key}'"))?;
    Some(after_key.trim_start().strip_prefix(':')?.trim_start())
}

fn parse_dictionary(dictionary: &str, data_offset: u64) -> Option<Header> {
    let dtype = match find_value(dictionary, "descr")?.strip_prefix('\'') {
        Some(quoted) => quoted.split_once('\'')?.0,
        None => "record",
    };
    let order = find_value(dictionary, "fortran_order")?;
    let is_fortran_order = order.starts_with("True");
    let (shape, _) = find_value(dictionary, "shape")?
        .strip_prefix('(')?
        .split_once(')')?;
    // Python 2 wrote long integers with an L.
    let sides = shape
        .split(',')
        .map(|side| side.trim().trim_end_matches('L'));
    let shape = sides
        .filter(|side| !side.is_empty())
        .map(|side| side.parse().ok())
        .collect::<Option<_>>()?;
    (is_fortran_order || order.starts_with("False")).then(|| Header {
        dtype: dtype.into(),
        is_fortran_order,
        shape,
        data_offset,
    })
}

fn parse_header(bytes: &[u8]) -> Result<Header, Problem> {
    let (length, remainder) = match bytes.strip_prefix(MAGIC) {
        Some([1, _, a, b, remainder @ ..]) => (u32::from_le_bytes([*a, *b, 0, 0]), remainder),
        Some([2 | 3, _, a, b, c, d, remainder @ ..]) => {
            (u32::from_le_bytes([*a, *b, *c, *d]), remainder)
        }
        _ => return Err(Problem::damaged("it does not start with a NumPy header")),
    };
    let dictionary = remainder
        .get(..length as usize)
        .ok_or_else(Problem::truncated)?;
    let data_offset = (bytes.len() - remainder.len() + dictionary.len()) as u64;
    parse_dictionary(
        &String::from_utf8_lossy(dictionary).replace('"', "'"),
        data_offset,
    )
    .ok_or_else(|| Problem::damaged("the header lacks a valid descr, fortran_order or shape"))
}

fn parse_dtype(dtype: &str) -> Option<(ChannelType, Endian)> {
    let endian = if dtype.starts_with('>') {
        Endian::Big
    } else {
        Endian::Little
    };
    let (kind, byte_count) = dtype
        .trim_start_matches(['<', '>', '|', '='])
        .split_at_checked(1)?;
    let byte_count = byte_count.parse::<u8>().ok()?.into();
    match kind {
        "u" | "b" => Some((ChannelType::Unsigned(byte_count), endian)),
        "i" => Some((ChannelType::Signed(byte_count), endian)),
        "f" => Some((ChannelType::Float(byte_count), endian)),
        _ => None,
    }
}

/// The height, width and channel count.
fn interpret_shape(shape: &[u64]) -> Option<[u64; 3]> {
    // Batches and channels of one, as machine learning code saves them, are dropped.
    let mut shape = shape.to_vec();
    if shape.len() > 3 {
        while shape.len() > 2
            && let Some(axis) = shape.iter().position(|side| *side == 1)
        {
            shape.remove(axis);
        }
    }
    match *shape {
        [width] => Some([1, width, 1]),
        [height, width] => Some([height, width, 1]),
        [height, width, channel_count @ 1..=MAX_CHANNELS] => Some([height, width, channel_count]),
        [1, height, width] | [height, 1, width] => Some([height, width, 1]),
        _ => None,
    }
}

fn open(input: InputFile) -> OpenResult {
    let mut bytes = Vec::new();
    (&input.file)
        .take(MAX_HEADER_BYTES)
        .read_to_end(&mut bytes)?;
    let Header {
        dtype,
        is_fortran_order,
        shape,
        data_offset,
    } = parse_header(&bytes)?;
    let (channel_type, endian) = parse_dtype(&dtype).ok_or_else(|| {
        Problem::unsupported(format!(
            "the dtype is '{dtype:.40}'; expected integers, floats or bool"
        ))
    })?;
    let [height, width, channel_count] = interpret_shape(&shape).ok_or_else(|| {
        Problem::unsupported(format!("the shape is {shape:?}; expected rows by columns"))
    })?;
    let size = validate_size(width, height)?;
    let has_alpha = channel_count == MAX_CHANNELS;
    let pixels = PixelLayout {
        channel_type,
        channel_count: channel_count as usize,
        has_alpha,
        endian,
    }
    .resolve(input.options)?;
    let mut info = pixels.create_info(size);
    if dtype.ends_with("b1") {
        info.largest_code = Some(1.0);
    }
    if !is_fortran_order {
        return Ok(Dataset::new(
            info,
            UncompressedDecoder::new(&input, size, pixels, data_offset)?,
        ));
    }
    input.check_declared_size(
        data_offset + size.texel_count() * pixels.pixel_bytes() as u64,
        1,
    )?;
    let path = input.path.to_owned();
    Ok(Dataset::new(
        info,
        FortranOrderDecoder {
            path,
            size,
            pixels,
            data_offset,
        },
    ))
}

/// Each channel's columns, one after another.
struct FortranOrderDecoder {
    path: PathBuf,
    size: Size,
    pixels: PixelFormat,
    data_offset: u64,
}

impl FortranOrderDecoder {
    /// `N` is the size of one number in bytes.
    fn transpose<const N: usize>(&self, rows: Range<usize>, out: &mut [u8]) -> Result<(), Problem> {
        let file = File::open(&self.path).map_err(Problem::Read)?;
        let Size { width, height } = self.size;
        let channel_count = self.pixels.pixel_bytes() / N;
        let out = out.as_chunks_mut::<N>().0;
        let mut group = vec![[0; N]; TRANSPOSED_COLUMNS * rows.len()];
        for channel in 0..channel_count {
            for left in (0..width).step_by(TRANSPOSED_COLUMNS) {
                let columns = left..width.min(left + TRANSPOSED_COLUMNS);
                for (x, column) in columns.clone().zip(group.chunks_exact_mut(rows.len())) {
                    let index = (channel * width + x) as u64 * height as u64 + rows.start as u64;
                    file.read_exact_at(
                        self.data_offset + index * N as u64,
                        column.as_flattened_mut(),
                    )?;
                }
                for (y, row) in out.chunks_exact_mut(width * channel_count).enumerate() {
                    for x in columns.clone() {
                        row[x * channel_count + channel] = group[(x - left) * rows.len() + y];
                    }
                }
            }
        }
        Ok(())
    }
}

impl Decoder for FortranOrderDecoder {
    fn requirements(&self) -> DecodeRequirements {
        let row_count = FORTRAN_BLOCK_BYTES / (self.size.width * self.pixels.pixel_bytes());
        DecodeRequirements {
            block_rows: Some(row_count.clamp(1, MAX_FORTRAN_BLOCK_ROWS)),
            scratch_per_texel: self.pixels.scratch_bytes(),
        }
    }

    fn decode(
        &self,
        rows: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        self.pixels.read(scratch, out, |bytes| {
            match self.pixels.layout.channel_type.bytes() {
                1 => self.transpose::<1>(rows, bytes),
                2 => self.transpose::<2>(rows, bytes),
                4 => self.transpose::<4>(rows, bytes),
                _ => self.transpose::<8>(rows, bytes),
            }
        })
    }
}

fn create_encoder(Size { width, height }: Size, sample: Sample) -> UncompressedEncoder {
    let dtype = match sample {
        Sample::U8 => "|u1",
        Sample::U16 => "<u2",
        Sample::I16 => "<i2",
        Sample::F32 => "<f4",
        Sample::F64 => "<f8",
    };
    let dictionary =
        format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': ({height}, {width}), }}");
    let dictionary = format!("{dictionary:0$}\n", WRITTEN_DICTIONARY_BYTES - 1);
    let version_and_length = [1, 0, WRITTEN_DICTIONARY_BYTES as u8, 0];
    let header = [MAGIC, &version_and_length, dictionary.as_bytes()].concat();
    UncompressedEncoder {
        header,
        sample,
        endian: Endian::Little,
    }
}
