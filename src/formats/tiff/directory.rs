//! The tags of one image, in whichever number type their writer chose.

use tiff::TiffError;
use tiff::decoder::IfdDecoder;
use tiff::decoder::ifd::Value;
use tiff::tags::Tag;

use crate::Problem;
use crate::formats::read::catch_decoder_panic;
use crate::formats::unsupported::advise_gdal;

impl From<TiffError> for Problem {
    fn from(error: TiffError) -> Self {
        match error {
            TiffError::UnsupportedError(feature) => {
                advise_gdal(format_args!("this kind of TIFF ({feature})"))
            }
            TiffError::IoError(error) => error.into(),
            other => Self::from_decoder(other),
        }
    }
}

pub(super) struct Directory<'a> {
    pub tags: IfdDecoder<'a>,
    pub file_bytes: u64,
}

fn append_numbers(value: Value, numbers: &mut Vec<f64>) -> Result<(), TiffError> {
    match value {
        Value::List(values) => {
            for value in values {
                append_numbers(value, numbers)?;
            }
        }
        Value::Float(number) => numbers.push(number.into()),
        Value::Double(number) => numbers.push(number),
        Value::Rational(numerator, denominator) => {
            numbers.push(f64::from(numerator) / f64::from(denominator))
        }
        Value::SRational(numerator, denominator) => {
            numbers.push(f64::from(numerator) / f64::from(denominator))
        }
        Value::SignedByte(_) | Value::SignedShort(_) | Value::Signed(_) | Value::SignedBig(_) => {
            numbers.push(value.into_i64()? as f64)
        }
        _ => numbers.push(value.into_u64()? as f64),
    }
    Ok(())
}

impl Directory<'_> {
    /// How many values the tag has, which cannot exceed the bytes of the file.
    fn count_values(&self, tag: Tag) -> Result<usize, Problem> {
        let count = self.tags.find_entry(tag).map_or(0, |entry| entry.count());
        if count > self.file_bytes {
            Err(Problem::truncated())
        } else {
            Ok(count as usize)
        }
    }

    /// Empty if the tag is absent.
    pub fn read_numbers(&mut self, tag: Tag) -> Result<Vec<f64>, Problem> {
        let mut numbers = Vec::with_capacity(self.count_values(tag)?);
        if let Some(value) = catch_decoder_panic(|| self.tags.find_tag(tag))? {
            append_numbers(value, &mut numbers)?;
        }
        Ok(numbers)
    }

    pub fn read_offsets(&mut self, tag: Tag) -> Result<Vec<u64>, Problem> {
        Ok(self
            .read_numbers(tag)?
            .into_iter()
            .map(|number| number as u64)
            .collect())
    }

    pub fn read_integer(&mut self, tag: Tag) -> Result<Option<u64>, Problem> {
        Ok(self.read_offsets(tag)?.first().copied())
    }

    pub fn read_short(&mut self, tag: Tag, default: u16) -> Result<u16, Problem> {
        Ok(self
            .read_numbers(tag)?
            .first()
            .map_or(default, |number| *number as u16))
    }

    pub fn read_bytes(&mut self, tag: Tag) -> Result<Vec<u8>, Problem> {
        let mut bytes = vec![0; self.count_values(tag)?];
        catch_decoder_panic(|| self.tags.find_tag_bytes(tag, &mut bytes, 0))?;
        Ok(bytes)
    }

    pub fn read_text(&mut self, tag: Tag) -> Result<String, Problem> {
        Ok(String::from_utf8_lossy(&self.read_bytes(tag)?)
            .trim_matches(['\0', ' '])
            .into())
    }
}
