//! Binary grids with a `.hdr` file, in ESRI's or ENVI's form.

use std::path::{Path, PathBuf};

use super::ascii_samples::parse_named_float;
use super::descriptor::FormatDescriptor;
use super::header_fields::{HeaderFields, split_esri_line};
use super::pixel_format::{ChannelType, PixelLayout};
use super::read::{Dataset, InputFile, OpenResult};
use super::sidecars::{find_sibling, find_suffixed};
use super::text::read_text;
use super::uncompressed::UncompressedDecoder;
use super::unsupported::advise_gdal;
use super::{Endian, get_extension};
use crate::Problem;
use crate::raster::{GeoKeys, GeoTransform, Georeference, RasterInfo, Size, WGS84};
use crate::sample::Scaling;

pub(super) const DESCRIPTOR: FormatDescriptor =
    FormatDescriptor::new(&["bil", "bip", "bsq", "flt"], open);

/// The EPSG codes of WGS 84's UTM zones, less the zone number.
const UTM_NORTH: u16 = 32600;
const UTM_SOUTH: u16 = 32700;

struct Header {
    size: Size,
    band_count: u64,
    channel_type: ChannelType,
    endian: Endian,
    data_offset: u64,
    /// Set if the header gives it, in which case rows may be padded.
    row_stride: Option<u64>,
    nodata: Option<f64>,
    scaling: Option<Scaling>,
    geo: Option<Georeference>,
}

pub(super) fn find_header(path: &Path) -> Option<PathBuf> {
    find_suffixed(path, "hdr").or_else(|| find_sibling(path, "hdr"))
}

fn parse_esri_header(text: &str, input: &InputFile) -> Result<Header, Problem> {
    let mut fields = HeaderFields::default();
    for (key, value) in text.split(['\r', '\n']).filter_map(split_esri_line) {
        if !key.starts_with('#') {
            fields.insert(&key, &value.to_lowercase())?;
        }
    }
    let size = fields.get_size("ncols", "nrows")?;
    let band_count = fields.get_count("nbands")?.unwrap_or(1);
    let data_offset = fields.get_count("skipbytes")?.unwrap_or(0);
    let nodata = fields.get_number("nodata_value")?;
    let is_flt = get_extension(input.path) == "flt";
    let number_bytes = match fields.get_count("nbits")? {
        Some(bit_count) if bit_count % 8 != 0 => {
            return Err(advise_gdal(format_args!("NBITS {bit_count}")));
        }
        Some(bit_count) => bit_count as usize / 8,
        None if is_flt => size_of::<f32>(),
        None => (input.byte_count.saturating_sub(data_offset) / size.texel_count()).max(1) as usize,
    };
    let channel_type = match fields
        .get_text("pixeltype")
        .and_then(|text| text.chars().next())
    {
        Some('f') => ChannelType::Float(number_bytes),
        Some('s') => ChannelType::Signed(number_bytes),
        None if is_flt => ChannelType::Float(number_bytes),
        // GDAL makes the same inference.
        None if nodata.is_some_and(|value| value < 0.0) => ChannelType::Signed(number_bytes),
        _ => ChannelType::Unsigned(number_bytes),
    };
    let endian = match fields
        .get_text("byteorder")
        .and_then(|text| text.chars().next())
    {
        Some('m') => Endian::Big,
        Some('i' | 'l') => Endian::Little,
        _ if number_bytes == 1 => Endian::NATIVE,
        _ => {
            return Err(Problem::ambiguous(
                "the byte order is not given; add BYTEORDER I (little-endian) or M (big-endian)",
            ));
        }
    };
    let row_stride = fields.get_count("totalrowbytes")?;
    let geo = fields.get_esri_grid(size)?;
    Ok(Header {
        size,
        band_count,
        channel_type,
        endian,
        data_offset,
        row_stride,
        nodata,
        scaling: None,
        geo,
    })
}

/// Each field is `key = value`, where a value in braces may span lines.
fn parse_envi_fields(text: &str) -> Result<HeaderFields, Problem> {
    let mut fields = HeaderFields::default();
    let mut remainder = text;
    while let Some((before, after)) = remainder.split_once('=') {
        let key = before.rsplit(['\r', '\n']).next().unwrap_or_default();
        let after = after.trim_start_matches([' ', '\t']);
        let parts = match after.strip_prefix('{') {
            Some(inside) => inside.split_once('}'),
            None => after.split_once(['\r', '\n']),
        };
        let (value, tail) = parts.unwrap_or((after, ""));
        fields.insert(&key.trim().to_lowercase(), value.trim())?;
        remainder = tail;
    }
    Ok(fields)
}

/// `map info` has the projection, a reference texel (from 1), its coordinates and the cell size.
fn parse_envi_grid(fields: &HeaderFields) -> Result<Option<Georeference>, Problem> {
    let Some(map_info) = fields.get_text("map info") else {
        return Ok(None);
    };
    let map_info = map_info.to_lowercase().replace(char::is_whitespace, "");
    let items = Vec::from_iter(map_info.split(','));
    let get_number = |index: usize| parse_named_float("map info", items.get(index).unwrap_or(&""));
    if let Some(angle) = items.iter().find_map(|item| item.strip_prefix("rotation="))
        && parse_named_float("rotation", angle)? != 0.0
    {
        return Err(advise_gdal("a rotated ENVI grid"));
    }
    let transform = GeoTransform::north_up(
        [get_number(3)?, get_number(4)?],
        [get_number(5)?, get_number(6)?],
    );
    let mut geo = Georeference {
        transform: Some(transform.translate(1.0 - get_number(1)?, 1.0 - get_number(2)?)),
        ..Georeference::default()
    };
    match (fields.get_text("coordinate system string"), items[0]) {
        (Some(wkt), _) => geo.set_wkt(wkt),
        (None, "geographiclat/lon") if items.contains(&"wgs-84") => {
            geo.keys = GeoKeys::from_epsg(WGS84, true)
        }
        (None, "utm") if items.contains(&"wgs-84") => {
            let base = if items.contains(&"south") {
                UTM_SOUTH
            } else {
                UTM_NORTH
            };
            geo.keys = GeoKeys::from_epsg(base + u16::from(get_number(7)? as u8), false);
        }
        _ => {}
    }
    Ok(Some(geo))
}

fn parse_envi_header(text: &str) -> Result<Header, Problem> {
    let fields = parse_envi_fields(text)?;
    let channel_type = match fields.get_count("data type")?.unwrap_or(1) {
        1 => ChannelType::Unsigned(1),
        2 => ChannelType::Signed(2),
        3 => ChannelType::Signed(4),
        4 => ChannelType::Float(4),
        5 => ChannelType::Float(8),
        12 => ChannelType::Unsigned(2),
        13 => ChannelType::Unsigned(4),
        14 => ChannelType::Signed(8),
        15 => ChannelType::Unsigned(8),
        other => return Err(advise_gdal(format_args!("ENVI data type {other}"))),
    };
    if fields.get_count("file compression")?.unwrap_or(0) != 0 {
        return Err(advise_gdal("a compressed ENVI file"));
    }
    let band_count = fields.get_count("bands")?.unwrap_or(1);
    let get_band_value = |key| {
        if band_count == 1 {
            fields.get_number(key)
        } else {
            Ok(None)
        }
    };
    Ok(Header {
        size: fields.get_size("samples", "lines")?,
        band_count,
        channel_type,
        endian: if fields.get_count("byte order")? == Some(1) {
            Endian::Big
        } else {
            Endian::Little
        },
        data_offset: fields.get_count("header offset")?.unwrap_or(0),
        row_stride: None,
        nodata: fields.get_number("data ignore value")?,
        scaling: Scaling::from_parts(
            get_band_value("data gain values")?,
            get_band_value("data offset values")?,
        ),
        geo: parse_envi_grid(&fields)?,
    })
}

fn read_header(input: &InputFile) -> Result<Header, Problem> {
    let Some(path) = find_header(input.path) else {
        let expected = input.path.with_extension("hdr");
        return Err(Problem::unsuited(format!(
            "the header {} is missing; without one, set `sample` and `size`",
            expected.display()
        )));
    };
    let text = read_text(&path).map_err(|error| Problem::unsuited(error.to_string()))?;
    let is_envi = text
        .trim_start()
        .get(..4)
        .is_some_and(|start| start.eq_ignore_ascii_case("envi"));
    let header = if is_envi {
        parse_envi_header(&text)
    } else {
        parse_esri_header(&text, input)
    };
    header.map_err(|problem| Problem::unsuited(format!("in {}: {problem}", path.display())))
}

fn open(input: InputFile) -> OpenResult {
    let Header {
        size,
        band_count,
        channel_type,
        endian,
        data_offset,
        row_stride,
        nodata,
        scaling,
        geo,
    } = read_header(&input)?;
    if band_count != 1 {
        return Err(Problem::unsupported(format!(
            "the file has {band_count} bands; extract one with: \
             gdal_translate -b 1 INPUT converted.tif"
        )));
    }
    let pixels = PixelLayout::single_channel(channel_type, endian).resolve(input.options)?;
    let row_stride = row_stride
        .unwrap_or(0)
        .max((size.width * pixels.pixel_bytes()) as u64);
    let row_offsets = (0..size.height as u64).map(|row| data_offset + row * row_stride);
    let decoder = UncompressedDecoder::from_runs(&input, size, pixels, 1, row_offsets.collect())?;
    Ok(Dataset::new(
        RasterInfo {
            declared_nodata: nodata,
            scaling,
            geo,
            ..pixels.create_info(size)
        },
        decoder,
    ))
}
