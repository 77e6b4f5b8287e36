//! The table of formats, and what each can do.

use std::path::Path;

use super::read::{InputFile, OpenResult};
use super::unsupported::identify_unsupported;
use super::write::{Encoder, Sidecar};
use super::{
    Compression, ReadOptions, WriteOptions, asc, bil, exr, hgt, image_file, npy, pgm, png, raw,
    tiff,
};
use crate::error::invalid;
use crate::raster::RasterInfo;
use crate::string_enum::string_enum;
use crate::{Problem, Result, Sample};

const FORMATS: [FormatDescriptor; 10] = [
    png::DESCRIPTOR,
    tiff::DESCRIPTOR,
    exr::DESCRIPTOR,
    npy::DESCRIPTOR,
    raw::DESCRIPTOR,
    hgt::DESCRIPTOR,
    asc::DESCRIPTOR,
    pgm::DESCRIPTOR,
    bil::DESCRIPTOR,
    image_file::DESCRIPTOR,
];

string_enum! {
    /// A format that can be written, by its extension.
    Format, "a format that can be written" {
        /// Grey PNG.
        Png = "png",
        /// TIFF, GeoTIFF or BigTIFF.
        Tiff = "tif" | "tiff" | "geotiff" | "gtiff" | "gtif",
        /// OpenEXR.
        Exr = "exr",
        /// A NumPy array.
        Npy = "npy",
        /// Raw 16-bit samples.
        R16 = "r16",
        /// Raw floats.
        R32 = "r32",
        /// Raw samples of any type.
        Raw = "raw",
    }
}

#[derive(Clone, Copy)]
pub(super) struct FormatDescriptor {
    /// In lower case.
    pub extensions: &'static [&'static str],
    pub open: fn(InputFile) -> OpenResult,
    pub writers: &'static [WriterDescriptor],
    /// Whether `size`, `sample` and `endian` apply.
    pub is_raw: bool,
    /// Whether `.aux.xml`, `.msk`, `.prj` and world files apply.
    pub has_gdal_sidecars: bool,
}

impl FormatDescriptor {
    /// A self-describing format that is only read.
    pub const fn new(
        extensions: &'static [&'static str],
        open: fn(InputFile) -> OpenResult,
    ) -> Self {
        Self {
            extensions,
            open,
            writers: &[],
            is_raw: false,
            has_gdal_sidecars: true,
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct WriterDescriptor {
    pub format: Format,
    /// The default comes first.
    pub samples: &'static [Sample],
    /// The default if the input is a picture, where that differs.
    pub picture_sample: Option<Sample>,
    pub has_compression: bool,
    pub has_byte_order: bool,
    /// Whether the file can declare any value as no-data.
    pub declares_nodata: bool,
    /// Whether it can mark code 0 as no-data in another way.
    pub has_transparency: bool,
    pub create_encoder: fn(RasterInfo, &WriteOptions) -> Box<dyn Encoder>,
    /// The file that holds what the output at a path cannot.
    pub create_sidecar: fn(&Path, &RasterInfo) -> Result<Option<Sidecar>>,
}

impl WriterDescriptor {
    /// A writer with none of the optional capabilities.
    pub const fn new(
        format: Format,
        samples: &'static [Sample],
        create_encoder: fn(RasterInfo, &WriteOptions) -> Box<dyn Encoder>,
    ) -> Self {
        Self {
            format,
            samples,
            picture_sample: None,
            has_compression: false,
            has_byte_order: false,
            declares_nodata: false,
            has_transparency: false,
            create_encoder,
            create_sidecar: |_, _| Ok(None),
        }
    }
}

/// In lower case.
pub(crate) fn get_extension(path: &Path) -> String {
    path.extension()
        .unwrap_or_default()
        .to_string_lossy()
        .to_ascii_lowercase()
}

pub(super) fn find_descriptor(path: &Path) -> Option<FormatDescriptor> {
    if hgt::is_archive(path) {
        return Some(hgt::DESCRIPTOR);
    }
    let extension = get_extension(path);
    FORMATS
        .into_iter()
        .find(|descriptor| descriptor.extensions.contains(&extension.as_str()))
}

/// With `sample`, a file that has no known extension or lacks its header file is raw.
pub(super) fn resolve_descriptor(
    path: &Path,
    options: &ReadOptions,
) -> Result<FormatDescriptor, Problem> {
    let lacks_header = |format: &FormatDescriptor| {
        format.extensions == bil::DESCRIPTOR.extensions && bil::find_header(path).is_none()
    };
    match find_descriptor(path) {
        format if options.sample.is_some() && format.as_ref().is_none_or(lacks_header) => {
            Ok(raw::DESCRIPTOR)
        }
        Some(format) => Ok(format),
        None => {
            path.metadata().map_err(Problem::Read)?;
            if bil::find_header(path).is_some() && get_extension(path) != "hdr" {
                return Ok(bil::DESCRIPTOR);
            }
            Err(identify_unsupported(path).unwrap_or_else(|| {
                Problem::ambiguous(format!(
                    "the extension is none of {}; if the file is raw, set `sample=u8|u16|i16|f32`",
                    list_readable_extensions()
                ))
            }))
        }
    }
}

pub(super) fn iterate_extensions() -> impl Iterator<Item = &'static str> {
    FORMATS
        .into_iter()
        .flat_map(|descriptor| descriptor.extensions)
        .copied()
}

pub(super) fn list_readable_extensions() -> String {
    Vec::from_iter(iterate_extensions()).join(", ")
}

fn list_writers() -> impl Iterator<Item = &'static WriterDescriptor> {
    FORMATS
        .into_iter()
        .flat_map(|descriptor| descriptor.writers)
}

impl Format {
    pub(crate) fn from_path(path: &Path) -> Result<Self> {
        let Ok(format) = get_extension(path).parse() else {
            let expected = Vec::from_iter(list_writers().map(|writer| writer.format.to_string()));
            invalid!(
                "{}: an output's extension must be one of {}",
                path.display(),
                expected.join(", ")
            )
        };
        Ok(format)
    }

    pub(super) fn writer(self) -> &'static WriterDescriptor {
        list_writers()
            .find(|writer| writer.format == self)
            .expect("every format has a writer")
    }

    pub(crate) fn can_hold(self, sample: Sample) -> bool {
        self.writer().samples.contains(&sample)
    }

    pub(crate) fn declares_nodata(self) -> bool {
        self.writer().declares_nodata
    }

    /// Whether a reader can tell no-data from the heights in a file of `sample`s.
    pub(crate) fn marks_nodata(self, sample: Sample) -> bool {
        sample.largest_code().is_none() || self.declares_nodata() || self.writer().has_transparency
    }

    /// Checks `options` against the format, and returns the sample type to write.
    pub(crate) fn resolve_sample(self, options: &WriteOptions, is_picture: bool) -> Result<Sample> {
        let writer = self.writer();
        if options.compression != Compression::None && !writer.has_compression {
            invalid!("`compress` applies to TIFF output, not to .{self}");
        }
        if options.endian.is_some() && !writer.has_byte_order {
            invalid!("`out_endian` applies to raw output, not to .{self}");
        }
        let default = writer
            .picture_sample
            .filter(|_| is_picture)
            .unwrap_or(writer.samples[0]);
        let sample = options.sample.unwrap_or(default);
        if !writer.samples.contains(&sample) {
            let expected =
                Vec::from_iter(writer.samples.iter().map(Sample::to_string)).join(" or ");
            invalid!("a .{self} file cannot hold {sample}; `out_sample` may be {expected}");
        }
        Ok(sample)
    }
}
