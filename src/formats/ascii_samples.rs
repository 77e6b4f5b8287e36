//! Heights as numbers in text, separated by white space.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::path::PathBuf;

use bytemuck::cast_slice_mut;

use super::read::{Decoder, InputFile};
use crate::Problem;
use crate::exec::OrderedMutex;
use crate::raster::{DecodeRequirements, Size};
use crate::sample::{Sample, Value, with_value};

/// Far more than any number and its padding take.
const MAX_BYTES_PER_NUMBER: usize = 256;
const TYPICAL_BYTES_PER_NUMBER: usize = 32;
const MAX_PADDING_BYTES: usize = 1 << 20;
const READ_BUFFER_BYTES: usize = 1 << 16;
/// How GRASS, R and other programs spell no-data.
const NODATA_TOKENS: [&str; 4] = ["null", "*", "na", "none"];
/// The endings with which Microsoft's C library prints infinity and NaN.
const NON_FINITE_MARKS: [&str; 5] = [".#inf", ".#ind", ".#qnan", ".#snan", "nan("];

pub(super) struct AsciiDecoder {
    path: PathBuf,
    size: Size,
    sample: Sample,
    /// Where the next block's text starts.
    offset: OrderedMutex<u64>,
}

/// Control characters are included, for the end-of-file mark that DOS programs write.
fn is_separator(byte: &u8) -> bool {
    *byte <= b' ' || *byte == b';'
}

/// Parses a number with a decimal point or a decimal comma. Any spelling of no-data is NaN.
#[inline]
pub(super) fn parse_float(token: &[u8]) -> Option<f64> {
    fast_float2::parse(token).ok().or_else(|| {
        let text = String::from_utf8_lossy(token)
            .to_lowercase()
            .replace(',', ".");
        let is_nodata = NODATA_TOKENS.contains(&text.as_str())
            || NON_FINITE_MARKS.iter().any(|mark| text.contains(mark));
        if is_nodata {
            Some(f64::NAN)
        } else {
            text.parse().ok()
        }
    })
}

/// Takes the next token off `text`, and parses it.
#[inline(always)]
fn split_number<'a>(text: &mut &'a [u8]) -> (&'a [u8], Option<f64>) {
    let start = &text[text.iter().take_while(|byte| is_separator(byte)).count()..];
    // Most tokens are plain numbers, whose end the parser finds itself.
    let (length, value) = match fast_float2::parse_partial(start) {
        Ok((value, length)) if start.get(length).is_none_or(is_separator) => (length, Some(value)),
        _ => {
            let length = start.iter().position(is_separator).unwrap_or(start.len());
            (length, parse_float(&start[..length]))
        }
    };
    *text = &start[length..];
    (&start[..length], value)
}

pub(super) fn parse_named_float(name: &str, text: &str) -> Result<f64, Problem> {
    parse_float(text.trim().as_bytes())
        .ok_or_else(|| Problem::damaged(format!("{name} is '{text:.40}'; expected a number")))
}

impl AsciiDecoder {
    pub fn new(
        input: &InputFile,
        size: Size,
        sample: Sample,
        offset: u64,
    ) -> Result<Self, Problem> {
        input.check_declared_size(offset + 2 * size.texel_count() - 1, 1)?;
        Ok(Self {
            path: input.path.to_owned(),
            size,
            sample,
            offset: OrderedMutex::new(offset),
        })
    }

    /// Copies the text of up to `max_count` tokens, and returns how many there were.
    fn read_tokens(
        &self,
        offset: &mut u64,
        max_count: usize,
        text: &mut Vec<u8>,
    ) -> Result<usize, Problem> {
        let mut file = BufReader::with_capacity(
            READ_BUFFER_BYTES,
            File::open(&self.path).map_err(Problem::Read)?,
        );
        file.seek(SeekFrom::Start(*offset))?;
        let mut token_count = 0;
        let mut is_in_token = false;
        text.clear();
        while token_count < max_count {
            let buffer = file.fill_buf()?;
            if buffer.is_empty() {
                token_count += usize::from(is_in_token);
                break;
            }
            // A chunk that is too short to pass the last token can be counted without a branch.
            let length = buffer.len().min(2 * (max_count - token_count) - 1);
            let chunk = &buffer[..length];
            let token_ends = chunk
                .iter()
                .zip(&chunk[1..])
                .map(|(a, b)| u32::from(!is_separator(a) & is_separator(b)));
            token_count += usize::from(is_in_token && is_separator(&chunk[0]))
                + token_ends.sum::<u32>() as usize;
            is_in_token = !is_separator(&chunk[length - 1]);
            text.extend_from_slice(chunk);
            file.consume(length);
            if text.len() > MAX_PADDING_BYTES + token_count * MAX_BYTES_PER_NUMBER {
                return Err(Problem::damaged(format!(
                    "no numeric token within 1 MiB of offset {offset}"
                )));
            }
        }
        *offset += text.len() as u64;
        Ok(token_count)
    }

    fn read_block(
        &self,
        offset: &mut u64,
        rows: &Range<usize>,
        text: &mut Vec<u8>,
    ) -> Result<(), Problem> {
        let size = self.size;
        let expected = size.texel_count();
        let token_count = self.read_tokens(offset, rows.len() * size.width, text)?;
        if token_count < rows.len() * size.width {
            let found = rows.start as u64 * size.width as u64 + token_count as u64;
            return Err(Problem::damaged(format!(
                "expected {expected} values for {size}, found {found}"
            )));
        }
        if rows.end == size.height && self.read_tokens(offset, 1, &mut Vec::new())? > 0 {
            return Err(Problem::damaged(format!(
                "expected {expected} values for {size}, found more"
            )));
        }
        Ok(())
    }

    fn parse_block<T: Value>(
        &self,
        first_row: usize,
        text: &[u8],
        out: &mut [T],
    ) -> Result<(), Problem> {
        let mut remainder = text;
        for (index, texel) in out.iter_mut().enumerate() {
            let (token, value) = split_number(&mut remainder);
            let Some(key) = value.and_then(|value| T::SAMPLE.exact_key(value)) else {
                let row = first_row + index / self.size.width + 1;
                let column = index % self.size.width + 1;
                let token = String::from_utf8_lossy(token);
                return Err(Problem::damaged(format!(
                    "row {row}, column {column} is '{token:.40}'; expected a height"
                )));
            };
            *texel = T::from_wide_key(key);
        }
        Ok(())
    }
}

impl Decoder for AsciiDecoder {
    fn requirements(&self) -> DecodeRequirements {
        DecodeRequirements {
            block_rows: Some(1),
            scratch_per_texel: TYPICAL_BYTES_PER_NUMBER,
        }
    }

    fn decode(
        &self,
        rows: Range<usize>,
        text: &mut Vec<u8>,
        out: &mut [u8],
    ) -> Result<(), Problem> {
        self.offset
            .ticket(rows.clone())
            .run(|offset| self.read_block(offset, &rows, text))?;
        with_value!(self.sample, T => self.parse_block::<T>(rows.start, text, cast_slice_mut(out)))
    }
}
