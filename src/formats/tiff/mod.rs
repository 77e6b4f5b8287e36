//! TIFF, GeoTIFF and BigTIFF.

mod chunks;
mod codec;
mod directory;
mod lerc;
mod lzw;
mod metadata;
mod predictor;
mod read;
mod write;

use tiff::tags::Tag;

use super::descriptor::{Format, FormatDescriptor, WriterDescriptor};
use super::write::create_pam_sidecar;
use crate::Sample;

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor {
    writers: &[WriterDescriptor {
        picture_sample: Some(Sample::U16),
        has_compression: true,
        declares_nodata: true,
        create_sidecar: |path, info| {
            Ok(create_pam_sidecar(path, info)
                .filter(|_| info.geo.as_ref().is_some_and(|geo| geo.wkt.is_some())))
        },
        ..WriterDescriptor::new(
            Format::Tiff,
            &[
                Sample::F32,
                Sample::U8,
                Sample::U16,
                Sample::I16,
                Sample::F64,
            ],
            |info, options| {
                Box::new(write::TiffEncoder {
                    info,
                    compression: options.compression,
                })
            },
        )
    }],
    ..FormatDescriptor::new(
        &["tif", "tiff", "geotiff", "gtiff", "gtif", "cog"],
        read::open,
    )
};

const GDAL_METADATA: Tag = Tag::Unknown(42112);

/// The values of the SampleFormat tag.
const UNSIGNED: u16 = 1;
const SIGNED: u16 = 2;
const FLOAT: u16 = 3;
/// The values of the PhotometricInterpretation tag.
const WHITE_IS_ZERO: u16 = 0;
const BLACK_IS_ZERO: u16 = 1;
const RGB: u16 = 2;
const PALETTE: u16 = 3;
const TRANSPARENCY_MASK: u16 = 4;
