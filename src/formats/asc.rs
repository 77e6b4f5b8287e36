//! ESRI ASCII grids.

use std::io::Read;

use super::ascii_samples::{AsciiDecoder, parse_float};
use super::descriptor::FormatDescriptor;
use super::header_fields::{HeaderFields, split_esri_line};
use super::read::{Dataset, InputFile, OpenResult};
use crate::raster::RasterInfo;
use crate::{Problem, Sample};

pub(super) const DESCRIPTOR: FormatDescriptor = FormatDescriptor::new(&["asc"], open);

const KEYS: [&str; 11] = [
    "ncols",
    "nrows",
    "xllcorner",
    "yllcorner",
    "xllcenter",
    "yllcenter",
    "cellsize",
    "dx",
    "dy",
    "nodata_value",
    "byteorder",
];
const MAX_HEADER_BYTES: u64 = 1 << 16;

/// The header's fields, and the offset of the first height.
fn parse_header(bytes: &[u8]) -> Result<(HeaderFields, u64), Problem> {
    let mut fields = HeaderFields::default();
    let mut offset = 0;
    for line in bytes.split_inclusive(|byte| b"\r\n".contains(byte)) {
        match split_esri_line(&String::from_utf8_lossy(line)) {
            Some((key, value)) if KEYS.contains(&key.as_str()) => fields.insert(&key, value)?,
            // A title above the header is harmless, but a misspelt key could be the no-data value.
            Some((token, _)) if !fields.is_empty() && !token.starts_with('#') => {
                if parse_float(token.as_bytes()).is_some() {
                    break;
                }
                return Err(Problem::damaged(format!(
                    "'{token:.40}' is neither a number nor one of {}",
                    KEYS.join(", ")
                )));
            }
            _ => {}
        }
        offset += line.len() as u64;
    }
    if fields.is_empty() {
        return Err(Problem::damaged(
            "no ESRI grid header (ncols, nrows) in ASCII or UTF-8",
        ));
    }
    Ok((fields, offset))
}

fn open(input: InputFile) -> OpenResult {
    let mut bytes = Vec::new();
    (&input.file)
        .take(MAX_HEADER_BYTES)
        .read_to_end(&mut bytes)?;
    let (fields, offset) = parse_header(&bytes)?;
    let size = fields.get_size("ncols", "nrows")?;
    let info = RasterInfo {
        declared_nodata: fields.get_number("nodata_value")?,
        geo: fields.get_esri_grid(size)?,
        ..RasterInfo::new(size, Sample::F32)
    };
    Ok(Dataset::new(
        info,
        AsciiDecoder::new(&input, size, Sample::F32, offset)?,
    ))
}
