//! Opens a file of any format as a source.

use std::fs::{File, Metadata};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::descriptor::{FormatDescriptor, resolve_descriptor};
use super::{ReadOptions, sidecars, tiff};
use crate::error::catch_panic;
use crate::exec::Scratch;
use crate::raster::{
    BoxedSource, DecodeRequirements, NoData, NoDataSource, RasterInfo, RasterSource, Size,
    apply_orientation, apply_validity_mask, convert_to_floats, invert_codes, unify_encodings,
};
use crate::{Error, Problem, Result, Sample};

/// Turns rows of a file into samples. It holds no file open between blocks if it can reopen it.
pub(super) trait Decoder: Send + Sync {
    fn requirements(&self) -> DecodeRequirements;
    /// Threads call this concurrently, each with its own `scratch`.
    fn decode(
        &self,
        rows: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem>;
}

/// What a format finds in a file's header.
pub(super) struct Dataset {
    pub info: RasterInfo,
    pub decoder: Box<dyn Decoder>,
    /// Zero where the map has no data.
    pub mask_band: Option<Box<Dataset>>,
    /// The value of the tag that TIFF and Exif share.
    pub orientation: u8,
    pub is_white_zero: bool,
}

impl Dataset {
    pub fn new(info: RasterInfo, decoder: impl Decoder + 'static) -> Self {
        Self {
            info,
            decoder: Box::new(decoder),
            mask_band: None,
            orientation: 1,
            is_white_zero: false,
        }
    }
}

pub(super) type OpenResult = Result<Dataset, Problem>;

/// A file that is being opened.
pub(super) struct InputFile<'a> {
    pub path: &'a Path,
    pub file: File,
    pub byte_count: u64,
    pub options: &'a ReadOptions,
}

impl InputFile<'_> {
    /// Rejects a header that declares more than the file can hold at the best compression ratio.
    pub fn check_declared_size(
        &self,
        decoded_bytes: u64,
        max_compression_ratio: u64,
    ) -> Result<(), Problem> {
        if decoded_bytes / max_compression_ratio > self.byte_count {
            Err(Problem::truncated())
        } else {
            Ok(())
        }
    }
}

pub(super) fn validate_size(width: u64, height: u64) -> Result<Size, Problem> {
    let [width, height] = [width, height].map(|side| usize::try_from(side).unwrap_or(usize::MAX));
    Size::new(width, height).map_err(|error| Problem::unsupported(error.to_string()))
}

/// Runs a call into another crate's decoder, which may panic on damaged input.
pub(super) fn catch_decoder_panic<T, E: Into<Problem>>(
    call: impl FnOnce() -> Result<T, E>,
) -> Result<T, Problem> {
    catch_panic(call)
        .map_err(Problem::damaged)?
        .map_err(Into::into)
}

/// The first `length` bytes of `buffer`. New pages take no memory until a decoder writes them.
pub(super) fn reserve_bytes(buffer: &mut Vec<u8>, length: usize) -> &mut [u8] {
    if buffer.len() < length {
        *buffer = vec![0; length];
    }
    &mut buffer[..length]
}

/// What changes when a file is replaced or rewritten.
#[derive(Clone, Copy, PartialEq)]
struct FileVersion {
    byte_count: u64,
    modified: Option<SystemTime>,
    #[cfg(unix)]
    inode: u64,
}

impl From<Metadata> for FileVersion {
    fn from(metadata: Metadata) -> Self {
        Self {
            byte_count: metadata.len(),
            modified: metadata.modified().ok(),
            #[cfg(unix)]
            inode: std::os::unix::fs::MetadataExt::ino(&metadata),
        }
    }
}

struct FileSource {
    info: RasterInfo,
    decoder: Box<dyn Decoder>,
    path: PathBuf,
    version: FileVersion,
}

impl FileSource {
    fn new(path: &Path, version: FileVersion, info: RasterInfo, decoder: Box<dyn Decoder>) -> Self {
        Self {
            info: RasterInfo {
                path: Some(path.into()),
                ..info
            },
            decoder,
            path: path.into(),
            version,
        }
    }
}

impl RasterSource for FileSource {
    fn info(&self) -> &RasterInfo {
        &self.info
    }

    fn requirements(&self) -> DecodeRequirements {
        self.decoder.requirements()
    }

    fn read_rows(&self, rows: Range<usize>, scratch: &mut Scratch, out: &mut [u8]) -> Result<()> {
        let mut result = self.decoder.decode(rows, scratch.get(), out);
        if self.path.metadata().ok().map(FileVersion::from) != Some(self.version) {
            result = Err(Problem::unsuited(
                "the file changed while it was being read",
            ));
        }
        result.map_err(|problem| problem.at(&self.path))
    }
}

fn open_dataset(
    path: &Path,
    descriptor: FormatDescriptor,
    options: &ReadOptions,
) -> Result<(Dataset, FileVersion), Problem> {
    let metadata = path.metadata().map_err(Problem::Read)?;
    if !metadata.is_file() {
        return Err(Problem::unsuited("not a regular file"));
    }
    let byte_count = metadata.len();
    if byte_count == 0 {
        return Err(Problem::Damaged("the file is empty".into()));
    }
    let file = File::open(path).map_err(Problem::Read)?;
    Ok((
        (descriptor.open)(InputFile {
            path,
            file,
            byte_count,
            options,
        })?,
        metadata.into(),
    ))
}

fn open_mask_sidecar(path: &Path) -> Result<FileSource> {
    let (dataset, version) = open_dataset(path, tiff::DESCRIPTOR, &ReadOptions::default())
        .map_err(|problem| problem.at(path))?;
    Ok(FileSource::new(
        path,
        version,
        dataset.info,
        dataset.decoder,
    ))
}

/// Applies the scaling here if keys of the stored type would not order as heights do.
fn resolve_scaling(source: BoxedSource) -> Result<BoxedSource> {
    let info = source.info();
    match info.scaling {
        Some(scaling) if !scaling.scale.is_normal() || !scaling.offset.is_finite() => Err(info
            .to_error(Problem::damaged(format!(
                "the scale is {} and the offset {}",
                scaling.scale, scaling.offset
            )))),
        Some(scaling) if info.sample.is_float() || scaling.scale < 0.0 => {
            Ok(convert_to_floats(source, Sample::F64))
        }
        _ => Ok(source),
    }
}

pub(crate) fn open_source(path: &Path, options: &ReadOptions) -> Result<BoxedSource<'static>> {
    let descriptor = resolve_descriptor(path, options).map_err(|problem| problem.at(path))?;
    let (dataset, version) =
        open_dataset(path, descriptor, options).map_err(|problem| problem.at(path))?;
    let Dataset {
        mut info,
        decoder,
        mask_band,
        orientation,
        is_white_zero,
    } = dataset;
    let mut mask_sidecar = None;
    if descriptor.has_gdal_sidecars {
        sidecars::apply_sidecars(path, &mut info)?;
        mask_sidecar = sidecars::find_mask_sidecar(path);
    }
    if let Some(encoding) = options.encoding {
        // A texel is no-data if all of its channels have the declared value.
        info.declared_nodata = info.declared_nodata.map(|code| encoding.decode([code; 3]));
    }
    if let NoData::Value(value) = options.nodata
        && value.is_finite()
        && info.stored_sample.exact_key(value).is_none()
    {
        let message = format!(
            "the no-data value {value} is not a {} value",
            info.stored_sample
        );
        return Err(Problem::unsuited(message).at(path));
    }

    let mut source = NoDataSource::wrap(
        FileSource::new(path, version, info, decoder),
        options.nodata,
    );
    let validity = match (mask_band, mask_sidecar) {
        _ if options.nodata == NoData::None => None,
        (Some(band), _) => Some(FileSource::new(path, version, band.info, band.decoder)),
        (None, sidecar) => sidecar.as_deref().map(open_mask_sidecar).transpose()?,
    };
    if let Some(validity) = validity {
        source = apply_validity_mask(source, Box::new(validity))?;
    }
    // Viewers honour these tags. GDAL, which defines a georeferenced file's meaning, does not.
    if let Some(largest_code) = source
        .info()
        .encoding()
        .largest_code
        .filter(|_| is_white_zero)
    {
        source = invert_codes(source, largest_code);
    }
    if source.info().geo.is_none() {
        source = apply_orientation(source, orientation);
    }
    resolve_scaling(source)
}

/// Opens the tiles of one map.
pub(crate) fn open_sources(
    files: &[PathBuf],
    options: &ReadOptions,
) -> Result<Vec<BoxedSource<'static>>> {
    unify_encodings(
        files
            .iter()
            .map(|file| open_source(file, options))
            .collect::<Result<_>>()?,
    )
}

/// Reads a mask or a reference, which has its own `nodata`.
///
/// The job's options for raw files apply if they fit the file. Its other options apply only if the
/// file is ambiguous without them.
pub(crate) fn read_secondary_input<T>(
    job_options: &ReadOptions,
    nodata: Option<NoData>,
    mut read: impl FnMut(&ReadOptions) -> Result<T>,
) -> Result<T> {
    let own_options = ReadOptions {
        nodata: nodata.unwrap_or_default(),
        spikes: job_options.spikes,
        ..ReadOptions::default()
    };
    let ReadOptions {
        size,
        sample,
        endian,
        ..
    } = *job_options;
    let raw_options = ReadOptions {
        size,
        sample,
        endian,
        ..own_options.clone()
    };
    let all_options = ReadOptions {
        nodata: nodata.unwrap_or(job_options.nodata),
        ..job_options.clone()
    };
    let mut candidates = vec![raw_options, own_options, all_options];
    candidates.dedup();

    let mut first_error = None;
    for options in candidates {
        match read(&options) {
            Err(
                error @ Error::File {
                    problem: Problem::Ambiguous(_),
                    ..
                },
            ) => first_error.get_or_insert(error),
            result => return result,
        };
    }
    Err(first_error.expect("there is a candidate"))
}
