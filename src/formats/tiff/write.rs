//! Writes strips in order and then the directory, as BigTIFF only if the offsets need it.
//! The `tiff` crate's encoder cannot take strips that other threads have compressed.

use std::fs::File;
use std::io::{self, Seek, Write};

use tiff::tags::{Tag, Type};

use super::{BLACK_IS_ZERO, FLOAT, GDAL_METADATA, SIGNED, UNSIGNED, codec, predictor};
use crate::Sample;
use crate::formats::uncompressed::convert_byte_order;
use crate::formats::write::{EncodeBuffers, EncodedStrip, Encoder, StripRecord};
use crate::formats::{Compression, Endian};
use crate::raster::{GeoTransform, Georeference, RasterInfo};

/// The size of BigTIFF's header, which is the longer of the two.
const HEADER_BYTES: u64 = 16;
const DEFLATE_LEVEL: u8 = 2;
const ZSTD_LEVEL: i32 = 1;

pub(super) struct TiffEncoder {
    pub info: RasterInfo,
    pub compression: Compression,
}

struct Field {
    tag: Tag,
    value_type: Type,
    count: usize,
    bytes: Vec<u8>,
}

impl Field {
    fn new<T: Copy, const N: usize>(
        tag: Tag,
        value_type: Type,
        values: &[T],
        encode: fn(T) -> [u8; N],
    ) -> Self {
        Self {
            tag,
            value_type,
            count: values.len(),
            bytes: values.iter().copied().flat_map(encode).collect(),
        }
    }

    fn shorts(tag: Tag, values: &[u16]) -> Self {
        Self::new(tag, Type::SHORT, values, u16::to_le_bytes)
    }

    fn longs(tag: Tag, values: &[u64], is_64_bit: bool) -> Self {
        if is_64_bit {
            Self::new(tag, Type::LONG8, values, u64::to_le_bytes)
        } else {
            Self::new(tag, Type::LONG, values, |value| {
                (value as u32).to_le_bytes()
            })
        }
    }

    fn doubles(tag: Tag, values: &[f64]) -> Self {
        Self::new(tag, Type::DOUBLE, values, f64::to_le_bytes)
    }

    fn text(tag: Tag, bytes: &[u8]) -> Self {
        Self::new(tag, Type::ASCII, bytes, u8::to_le_bytes)
    }
}

fn create_geo_fields(geo: &Georeference) -> Vec<Field> {
    let mut fields = match geo.transform {
        Some(GeoTransform {
            origin: [x, y],
            column_step: [dx, 0.0],
            row_step: [0.0, dy],
        }) if dy < 0.0 => vec![
            Field::doubles(Tag::ModelPixelScaleTag, &[dx, -dy, 0.0]),
            Field::doubles(Tag::ModelTiepointTag, &[0.0, 0.0, 0.0, x, y, 0.0]),
        ],
        Some(GeoTransform {
            origin: [x, y],
            column_step: [a, d],
            row_step: [b, e],
        }) => {
            let matrix = [
                [a, b, 0.0, x],
                [d, e, 0.0, y],
                [0.0; 4],
                [0.0, 0.0, 0.0, 1.0],
            ];
            vec![Field::doubles(
                Tag::ModelTransformationTag,
                matrix.as_flattened(),
            )]
        }
        None => vec![Field::doubles(Tag::ModelTiepointTag, &geo.control_points)],
    };
    fields.extend([
        Field::shorts(Tag::GeoKeyDirectoryTag, &geo.keys.directory),
        Field::doubles(Tag::GeoDoubleParamsTag, &geo.keys.doubles),
        Field::text(Tag::GeoAsciiParamsTag, &geo.keys.text),
    ]);
    fields
}

fn create_gdal_fields(info: &RasterInfo) -> Vec<Field> {
    let format_item = |role: &str, value: String| {
        format!(
            "<Item name=\"{}\" sample=\"0\" role=\"{role}\">{value}</Item>",
            role.to_uppercase()
        )
    };
    let mut items = String::new();
    if let Some(scaling) = info.scaling {
        items += &format_item("offset", scaling.offset.to_string());
        items += &format_item("scale", scaling.scale.to_string());
    }
    if let Some(unit) = info.unit {
        items += &format_item("unittype", unit.name.into());
    }
    let mut fields = Vec::new();
    if !items.is_empty() {
        fields.push(Field::text(
            GDAL_METADATA,
            format!("<GDALMetadata>{items}</GDALMetadata>\0").as_bytes(),
        ));
    }
    if let Some(nodata) = info.declared_nodata {
        // The debug form has an exponent for large values.
        let text = format!("{nodata:?}").to_lowercase();
        fields.push(Field::text(
            Tag::GdalNodata,
            format!("{}\0", text.trim_end_matches(".0")).as_bytes(),
        ));
    }
    fields
}

/// The header, and the directory for `offset`, followed by the values that do not fit its entries.
fn encode_directory(fields: Vec<Field>, offset: u64, is_bigtiff: bool) -> (Vec<u8>, Vec<u8>) {
    let (magic, word_bytes, count_bytes): (&[u8], _, _) = if is_bigtiff {
        (b"II\x2b\0\x08\0\0\0", 8, 8)
    } else {
        (b"II\x2a\0", 4, 2)
    };
    let encode_word = |value: u64| value.to_le_bytes()[..word_bytes].to_vec();
    let entry_bytes = 2 * size_of::<u16>() + 2 * word_bytes;
    let values_offset = offset + (count_bytes + fields.len() * entry_bytes + word_bytes) as u64;
    let mut entries = (fields.len() as u64).to_le_bytes()[..count_bytes].to_vec();
    let mut values = Vec::new();
    for Field {
        tag,
        value_type,
        count,
        mut bytes,
    } in fields
    {
        entries.extend(tag.to_u16().to_le_bytes());
        entries.extend(value_type.to_u16().to_le_bytes());
        entries.extend(encode_word(count as u64));
        bytes.resize(bytes.len().next_multiple_of(word_bytes), 0);
        if bytes.len() == word_bytes {
            entries.extend(bytes);
        } else {
            entries.extend(encode_word(values_offset + values.len() as u64));
            values.extend(bytes);
        }
    }
    (
        [magic, &encode_word(offset)].concat(),
        [entries, encode_word(0), values].concat(),
    )
}

impl TiffEncoder {
    fn create_fields(&self, strips: &[StripRecord], is_bigtiff: bool) -> Vec<Field> {
        let RasterInfo { size, sample, .. } = self.info;
        let lengths = Vec::from_iter(strips.iter().map(|strip| strip.byte_count));
        let mut offsets = vec![HEADER_BYTES];
        for length in &lengths[..lengths.len() - 1] {
            offsets.push(offsets[offsets.len() - 1] + length);
        }
        let compression = match self.compression {
            Compression::None => codec::UNCOMPRESSED,
            Compression::Lzw => codec::LZW,
            Compression::Deflate => codec::DEFLATE,
            Compression::Zstd => codec::ZSTD,
        };
        let (sample_format, predictor) = match sample {
            Sample::U8 | Sample::U16 => (UNSIGNED, predictor::HORIZONTAL),
            Sample::I16 => (SIGNED, predictor::HORIZONTAL),
            Sample::F32 | Sample::F64 => (FLOAT, predictor::FLOAT),
        };
        let mut fields = vec![
            Field::longs(Tag::ImageWidth, &[size.width as u64], false),
            Field::longs(Tag::ImageLength, &[size.height as u64], false),
            Field::shorts(Tag::BitsPerSample, &[8 * sample.bytes() as u16]),
            Field::shorts(Tag::Compression, &[compression]),
            Field::shorts(Tag::PhotometricInterpretation, &[BLACK_IS_ZERO]),
            Field::longs(Tag::StripOffsets, &offsets, is_bigtiff),
            Field::shorts(Tag::SamplesPerPixel, &[1]),
            Field::longs(Tag::RowsPerStrip, &[size.strip_rows() as u64], false),
            Field::longs(Tag::StripByteCounts, &lengths, is_bigtiff),
            Field::shorts(Tag::PlanarConfiguration, &[1]),
            Field::shorts(Tag::SampleFormat, &[sample_format]),
        ];
        if !self.is_uncompressed() {
            fields.push(Field::shorts(Tag::Predictor, &[predictor]));
        }
        fields.extend(self.info.geo.iter().flat_map(create_geo_fields));
        fields.extend(create_gdal_fields(&self.info));
        fields.retain(|field| field.count > 0);
        fields.sort_by_key(|field| field.tag.to_u16());
        fields
    }

    fn write_directory(
        &self,
        file: &mut File,
        strips: &[StripRecord],
        max_classic_bytes: u64,
    ) -> io::Result<()> {
        let end = file.stream_position()?;
        let offset = end.next_multiple_of(size_of::<u64>() as u64);
        let encode = |is_bigtiff| {
            encode_directory(self.create_fields(strips, is_bigtiff), offset, is_bigtiff)
        };
        let (header, directory) = encode(offset + encode(false).1.len() as u64 > max_classic_bytes);
        file.write_all(&[vec![0; (offset - end) as usize], directory].concat())?;
        file.rewind()?;
        file.write_all(&header)
    }
}

impl Encoder for TiffEncoder {
    fn is_uncompressed(&self) -> bool {
        self.compression == Compression::None
    }

    fn encode_header(&self) -> Vec<u8> {
        vec![0; HEADER_BYTES as usize]
    }

    fn encode_strip<'a>(
        &self,
        _: usize,
        texels: &'a [u8],
        buffers: &'a mut EncodeBuffers,
    ) -> io::Result<EncodedStrip<'a>> {
        let EncodeBuffers { rows, encoded, .. } = buffers;
        if !self.is_uncompressed() {
            predictor::apply_predictor(texels, self.info.size.width, self.info.sample, rows);
        }
        *encoded = match self.compression {
            Compression::None => {
                return Ok(
                    convert_byte_order(Endian::Little, self.info.sample, texels, rows).into(),
                );
            }
            Compression::Deflate => sirocco::compress(
                sirocco::Format::Zlib,
                sirocco::deflate::Level::new(DEFLATE_LEVEL),
                rows,
            ),
            Compression::Lzw => {
                let mut compressed = std::mem::take(encoded);
                super::lzw::compress(rows, &mut compressed);
                compressed
            }
            Compression::Zstd => zstd::bulk::compress(rows, ZSTD_LEVEL)?,
        };
        Ok(encoded.as_slice().into())
    }

    fn write_trailer(&self, file: &mut File, strips: &[StripRecord]) -> io::Result<()> {
        self.write_directory(file, strips, u32::MAX.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Size;

    #[test]
    fn bigtiff_directory_is_read_by_another_decoder() {
        let info = RasterInfo {
            declared_nodata: Some(0.0),
            ..RasterInfo::new(Size::new(3, 2).unwrap(), Sample::U8)
        };
        let encoder = TiffEncoder {
            info,
            compression: Compression::None,
        };
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(&[encoder.encode_header(), vec![1, 2, 3, 4, 5, 6]].concat())
            .unwrap();
        encoder
            .write_directory(
                &mut file,
                &[StripRecord {
                    byte_count: 6,
                    checksum: 0,
                }],
                0,
            )
            .unwrap();
        file.rewind().unwrap();
        let mut tiff = tiff::decoder::Decoder::new(file).unwrap();
        assert_eq!(tiff.get_tag_ascii_string(Tag::GdalNodata).unwrap(), "0");
        assert_eq!(
            tiff.read_image().unwrap().as_buffer(0).as_bytes(),
            [1, 2, 3, 4, 5, 6]
        );
    }
}
