//! Headerless samples: `.r8`, `.r16`, `.r32`, `.raw`, and any other extension with `sample`.

use std::path::{Path, PathBuf};

use positioned_io::ReadAt;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::descriptor::{Format, FormatDescriptor, WriterDescriptor};
use super::pixel_format::{PixelLayout, swap_unless_native};
use super::read::{Dataset, InputFile, OpenResult, validate_size};
use super::sidecars::find_sibling;
use super::text::read_text;
use super::uncompressed::{UncompressedDecoder, UncompressedEncoder};
use super::write::Sidecar;
use super::{Endian, get_extension};
use crate::raster::{RasterInfo, Size};
use crate::sample::{AlignedBuffer, Sample, get_key};
use crate::{Problem, Result};

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor {
    is_raw: true,
    has_gdal_sidecars: false,
    writers: &[
        describe_writer(Format::R16, &[Sample::U16, Sample::I16]),
        describe_writer(Format::R32, &[Sample::F32]),
        describe_writer(
            Format::Raw,
            &[
                Sample::U16,
                Sample::U8,
                Sample::I16,
                Sample::F32,
                Sample::F64,
            ],
        ),
    ],
    ..FormatDescriptor::new(&["r8", "r16", "r32", "raw"], open)
};

/// A file is probably big-endian if it is this many times smoother in that order.
const SMOOTHNESS_RATIO: f64 = 3.0;
const SAMPLED_RUN_COUNT: u64 = 32;
const SAMPLED_RUN_TEXELS: u64 = 512;

/// What Unreal writes beside a raw heightmap.
#[derive(Deserialize)]
struct UnrealSidecar {
    width: u64,
    height: u64,
    /// Bits per texel.
    bbp: Option<u64>,
}

/// The fields of a JSON file, with keys in lower case. `None` for another kind of JSON file.
fn read_sidecar_fields(path: &Path) -> Result<Option<Map<String, Value>>, String> {
    let text = read_text(path).map_err(|error| error.to_string())?;
    let Value::Object(fields) = serde_json::from_str(&text).map_err(|error| error.to_string())?
    else {
        return Ok(None);
    };
    let fields: Map<_, _> = fields
        .into_iter()
        .map(|(key, value)| (key.to_lowercase(), value))
        .collect();
    // A report from `json` has a width too.
    Ok((fields.contains_key("width") && !fields.contains_key("texels")).then_some(fields))
}

/// The sidecar, unless the file of its name is another kind of JSON, such as a saved mapping.
pub(super) fn find_sidecar(path: &Path) -> Option<PathBuf> {
    find_sibling(path, "json").filter(|path| !matches!(read_sidecar_fields(path), Ok(None)))
}

fn read_sidecar(raw_path: &Path) -> Result<Option<UnrealSidecar>, Problem> {
    let Some(path) = find_sibling(raw_path, "json") else {
        return Ok(None);
    };
    let parse =
        |fields| serde_json::from_value(Value::Object(fields)).map_err(|error| error.to_string());
    read_sidecar_fields(&path)
        .and_then(|fields| fields.map(parse).transpose())
        .map_err(|cause| {
            Problem::ambiguous(format!(
                "cannot parse sidecar {}: {cause}; correct it, or set `size=WxH`",
                path.display()
            ))
        })
}

fn find_square_side(texel_count: u64) -> Option<u64> {
    Some(texel_count.isqrt()).filter(|side| side * side == texel_count)
}

fn find_sample_of_size(byte_count: u64) -> Option<Sample> {
    [Sample::U8, Sample::U16, Sample::F32, Sample::F64]
        .into_iter()
        .find(|sample| sample.bytes() as u64 == byte_count)
}

fn resolve_layout(input: &InputFile) -> Result<(Size, Sample), Problem> {
    let InputFile {
        byte_count,
        options,
        ..
    } = *input;
    let sidecar = if options.size.is_none() {
        read_sidecar(input.path)?
    } else {
        None
    };
    let size = match &sidecar {
        Some(sidecar) => Some(validate_size(sidecar.width, sidecar.height)?),
        None => options.size,
    };
    let from_extension = match get_extension(input.path).as_str() {
        "r8" => Some(Sample::U8),
        "r16" => Some(Sample::U16),
        "r32" => Some(Sample::F32),
        _ => None,
    };
    let from_sidecar = sidecar.and_then(|sidecar| find_sample_of_size(sidecar.bbp? / 8));
    let from_size = size.and_then(|size| find_sample_of_size(byte_count / size.texel_count()));
    // Two raw files of one stem share a sidecar, so its bit count is trusted only if it fits.
    let from_sidecar = from_sidecar.filter(|_| from_sidecar == from_size);
    let sample = match (
        options
            .sample
            .or(from_sidecar)
            .or(from_extension)
            .or(from_size),
        size,
        find_square_side(byte_count),
    ) {
        (Some(sample), ..) => sample,
        (None, None, Some(side)) if side % 2 == 1 => Sample::U8,
        (None, None, Some(side)) => {
            let half = side / 2;
            return Err(Problem::ambiguous(format!(
                "{byte_count} bytes could be {side}x{side} u8, {side}x{half} u16 or \
                 {half}x{half} f32; set `size=WxH` or `sample`"
            )));
        }
        _ => Sample::U16,
    };
    let sample_bytes = sample.bytes() as u64;
    match (
        size,
        find_square_side(byte_count / sample_bytes).filter(|_| byte_count % sample_bytes == 0),
    ) {
        (Some(size), _) if size.texel_count() * sample_bytes == byte_count => Ok((size, sample)),
        (Some(size), _) => Err(Problem::ambiguous(format!(
            "expected {} bytes for {size} {sample} samples, found {byte_count}; \
             check `size` and `sample`, or the sidecar",
            size.texel_count() * sample_bytes
        ))),
        (None, Some(side)) => Ok((validate_size(side, side)?, sample)),
        (None, None) => Err(Problem::ambiguous(format!(
            "{byte_count} bytes are not a square of {sample} samples; set `size=WxH` or `sample`"
        ))),
    }
}

/// The mean step between neighbours over the mean absolute deviation, in sampled runs.
fn measure_roughness(input: &InputFile, sample: Sample, endian: Endian) -> Result<f64, Problem> {
    let texel_count = input.byte_count / sample.bytes() as u64;
    let run_length = texel_count
        .div_ceil(SAMPLED_RUN_COUNT)
        .min(SAMPLED_RUN_TEXELS) as usize;
    let mut buffer = AlignedBuffer::default();
    let mut keys = Vec::new();
    for run in 0..SAMPLED_RUN_COUNT {
        let start = (texel_count - run_length as u64) * run / (SAMPLED_RUN_COUNT - 1);
        let bytes = buffer.resize(run_length * sample.bytes());
        input
            .file
            .read_exact_at(start * sample.bytes() as u64, bytes)?;
        swap_unless_native(endian, sample.bytes(), bytes);
        keys.extend((0..run_length).map(|index| get_key(sample, bytes, index) as f64));
    }
    let mean = keys.iter().sum::<f64>() / keys.len() as f64;
    let pairs = keys.chunks(run_length).flat_map(|run| run.array_windows());
    let total_step: f64 = pairs.map(|[key, next]| (next - key).abs()).sum();
    Ok(total_step / keys.iter().map(|key| (key - mean).abs()).sum::<f64>())
}

fn open(input: InputFile) -> OpenResult {
    let (size, sample) = resolve_layout(&input)?;
    let endian = input.options.endian;
    if endian.is_none()
        && SMOOTHNESS_RATIO * measure_roughness(&input, sample, Endian::Big)?
            < measure_roughness(&input, sample, Endian::Little)?
    {
        return Err(Problem::ambiguous(
            "the map is far smoother as big-endian; set `endian=big` or `endian=little`",
        ));
    }
    let pixels = PixelLayout::single_channel(sample, endian.unwrap_or(Endian::Little))
        .resolve(input.options)?;
    Ok(Dataset::new(
        pixels.create_info(size),
        UncompressedDecoder::new(&input, size, pixels, 0)?,
    ))
}

/// A sidecar is written if the map is not square or has one. Its other fields are kept.
fn create_sidecar(raw_path: &Path, info: &RasterInfo) -> Result<Option<Sidecar>> {
    let Size { width, height } = info.size;
    let (path, old_fields) = match find_sibling(raw_path, "json") {
        None if width == height => return Ok(None),
        None => (raw_path.with_extension("json"), Map::new()),
        Some(path) => match read_sidecar_fields(&path) {
            Ok(Some(fields)) => (path, fields),
            _ if width != height && find_square_side(info.size.texel_count()).is_some() => {
                let message = format!(
                    "a {} raw file needs a sidecar of this name, or it is read as a square; \
                     rename this file or the output",
                    info.size
                );
                return Err(Problem::unsuited(message).at(&path));
            }
            _ => return Ok(None),
        },
    };
    let mut fields = old_fields.clone();
    for (key, value) in [
        ("width", width),
        ("height", height),
        ("bbp", 8 * info.sample.bytes()),
    ] {
        fields.insert(key.into(), value.into());
    }
    Ok((fields != old_fields).then(|| Sidecar {
        path,
        text: format!("{:#}\n", Value::Object(fields)),
    }))
}

const fn describe_writer(format: Format, samples: &'static [Sample]) -> WriterDescriptor {
    let writer = WriterDescriptor::new(format, samples, |info, options| {
        let endian = options.endian.unwrap_or(Endian::Little);
        Box::new(UncompressedEncoder {
            header: Vec::new(),
            sample: info.sample,
            endian,
        })
    });
    WriterDescriptor {
        has_byte_order: true,
        create_sidecar,
        ..writer
    }
}
