//! SRTM tiles: big-endian 16-bit metres over one degree, named for their south-west corner.

use std::fs::File;
use std::io::{BufReader, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};

use positioned_io::ReadAt;
use zip::ZipArchive;

use super::descriptor::FormatDescriptor;
use super::pixel_format::{PixelFormat, PixelLayout};
use super::read::{Dataset, Decoder, InputFile, OpenResult, catch_decoder_panic, validate_size};
use super::sidecars::find_sibling;
use super::uncompressed::UncompressedDecoder;
use super::{Endian, MAX_DEFLATE_RATIO, get_extension};
use crate::raster::{
    DecodeRequirements, GeoKeys, GeoTransform, Georeference, RasterInfo, Size, WGS84,
};
use crate::{Problem, Sample};

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor::new(&["hgt"], open);

const NODATA: f64 = -32768.0;
/// Tiles beyond 50 degrees of latitude may have half as many columns.
const NARROW_TILE: [u64; 2] = [1801, 3601];
const NAME_LENGTH: usize = "N43E007".len();

/// The longitude and latitude in a name such as `N43E007`.
fn parse_corner(name: &str) -> Option<[f64; 2]> {
    let name = name.to_ascii_uppercase();
    let parse_degrees = |text: &str, [positive, negative]: [&str; 2]| {
        let (letter, digits) = text.split_at_checked(1)?;
        let degrees = f64::from(digits.parse::<u8>().ok()?);
        (letter == positive)
            .then_some(degrees)
            .or((letter == negative).then_some(-degrees))
    };
    Some([
        parse_degrees(name.get(3..NAME_LENGTH)?, ["E", "W"])?,
        parse_degrees(name.get(..3)?, ["N", "S"])?,
    ])
}

fn get_name(path: &Path) -> String {
    path.file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub(super) fn is_archive(path: &Path) -> bool {
    let inner_path = path.with_extension("");
    let is_tile = match get_extension(&inner_path).as_str() {
        "hgt" => true,
        "" => parse_corner(&get_name(path)).is_some(),
        _ => false,
    };
    is_tile && ["zip", "gz"].contains(&get_extension(path).as_str())
}

/// Whether the archive's tile also lies beside it.
pub(super) fn is_extracted_archive(path: &Path) -> bool {
    let name = get_name(path);
    is_archive(path)
        && find_sibling(
            &path.with_file_name(name.split('.').next().unwrap_or_default()),
            "hgt",
        )
        .is_some()
}

impl From<zip::result::ZipError> for Problem {
    fn from(error: zip::result::ZipError) -> Self {
        match error {
            zip::result::ZipError::Io(error) => error.into(),
            other => Self::from_decoder(other),
        }
    }
}

/// Calls `visit` with the name, the size and the contents of the tile in an archive.
fn visit_archived_tile<T>(
    path: &Path,
    visit: impl FnOnce(&str, u64, &mut dyn Read) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let file = File::open(path).map_err(Problem::Read)?;
    if get_extension(path) == "gz" {
        // A gzip file ends with its uncompressed size.
        let mut size = [0; 4];
        file.read_exact_at(file.metadata()?.len().saturating_sub(4), &mut size)?;
        return visit(
            &get_name(path),
            u32::from_le_bytes(size).into(),
            &mut flate2::read::GzDecoder::new(file),
        );
    }
    let mut archive = catch_decoder_panic(|| ZipArchive::new(BufReader::new(file)))?;
    let mut tiles = Vec::new();
    for index in 0..archive.len() {
        let entry_path = archive.by_index_raw(index)?.mangled_name()?;
        // macOS adds hidden entries of the same extension.
        if get_extension(&entry_path) == "hgt" && !get_name(&entry_path).starts_with('.') {
            tiles.push((index, get_name(&entry_path)));
        }
    }
    let [(index, name)] = &tiles[..] else {
        return Err(Problem::unsupported(format!(
            "expected one .hgt file in the archive, found {}; extract it first",
            tiles.len()
        )));
    };
    let mut entry = archive.by_index(*index)?;
    visit(name, entry.size(), &mut entry)
}

fn create_info(name: &str, byte_count: u64, pixels: PixelFormat) -> Result<RasterInfo, Problem> {
    let texel_count = byte_count / 2;
    let sides = if texel_count == NARROW_TILE[0] * NARROW_TILE[1] {
        NARROW_TILE
    } else {
        [texel_count.isqrt(); 2]
    };
    if sides[0] < 2 || 2 * sides[0] * sides[1] != byte_count {
        return Err(Problem::damaged(format!(
            "{byte_count} bytes are not a square of 16-bit heights"
        )));
    }
    // The edge texels are centred on the whole degrees.
    let cell_size = sides.map(|side| 1.0 / (side - 1) as f64);
    let geo = parse_corner(name).map(|[west, south]| Georeference {
        transform: Some(
            GeoTransform::north_up([west, south + 1.0], cell_size).translate(-0.5, -0.5),
        ),
        keys: GeoKeys::from_epsg(WGS84, true),
        ..Georeference::default()
    });
    Ok(RasterInfo {
        declared_nodata: Some(NODATA),
        geo,
        ..pixels.create_info(validate_size(sides[0], sides[1])?)
    })
}

fn open(input: InputFile) -> OpenResult {
    let pixels = PixelLayout::single_channel(Sample::I16, Endian::Big).resolve(input.options)?;
    if !is_archive(input.path) {
        let info = create_info(&get_name(input.path), input.byte_count, pixels)?;
        let decoder = UncompressedDecoder::new(&input, info.size, pixels, 0)?;
        return Ok(Dataset::new(info, decoder));
    }
    let info = visit_archived_tile(input.path, |name, byte_count, _| {
        input.check_declared_size(byte_count, MAX_DEFLATE_RATIO)?;
        create_info(name, byte_count, pixels)
    })?;
    let decoder = ArchiveDecoder {
        path: input.path.to_owned(),
        size: info.size,
        pixels,
    };
    Ok(Dataset::new(info, decoder))
}

/// Decodes a tile whole, which takes at most 26 MB.
struct ArchiveDecoder {
    path: PathBuf,
    size: Size,
    pixels: PixelFormat,
}

impl Decoder for ArchiveDecoder {
    fn requirements(&self) -> DecodeRequirements {
        DecodeRequirements {
            block_rows: Some(self.size.height),
            scratch_per_texel: 0,
        }
    }

    fn decode(
        &self,
        _: Range<usize>,
        scratch: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        self.pixels.read(scratch, out, |bytes| {
            visit_archived_tile(&self.path, |_, _, contents| {
                contents.read_exact(bytes)?;
                // Reading to the end verifies the checksum.
                match contents.read(&mut [0])? {
                    0 => Ok(()),
                    _ => Err(Problem::damaged(
                        "the tile is longer than the archive declares",
                    )),
                }
            })
        })
    }
}
