//! A source with another sample type, or with its values scaled.

use std::ops::Range;

use bytemuck::cast_slice_mut;

use super::{BoxedSource, DecodeRequirements, RasterInfo, RasterSource};
use crate::exec::Scratch;
use crate::sample::{AlignedBuffer, Sample, Scaling, Value, with_value};
use crate::{Problem, Result};

/// The value of no-data among 8-bit codes that are held in 16 bits.
pub(crate) const WIDENED_U8_NODATA: f64 = 256.0;

struct ConvertedSource<'a> {
    source: BoxedSource<'a>,
    info: RasterInfo,
    scaling: Scaling,
}

fn convert(source: BoxedSource, info: RasterInfo, scaling: Scaling) -> BoxedSource {
    Box::new(ConvertedSource {
        source,
        info,
        scaling,
    })
}

/// The same values in a type that has a value for no-data.
pub(crate) fn reserve_nodata(source: BoxedSource) -> BoxedSource {
    let mut info = source.info().clone();
    match info.sample {
        _ if info.sample.is_float() || info.strip_nodata.is_some() => return source,
        Sample::U8 => {
            info.sample = Sample::U16;
            info.strip_nodata = Some(WIDENED_U8_NODATA);
        }
        _ => info.sample = Sample::F32,
    }
    convert(source, info, Scaling::IDENTITY)
}

/// Subtracts each code from the largest.
pub(crate) fn invert_codes(source: BoxedSource, largest_code: f64) -> BoxedSource {
    let mut info = source.info().clone();
    let scaling = Scaling {
        scale: -1.0,
        offset: largest_code,
    };
    info.strip_nodata = info.strip_nodata.map(|code| {
        if code > largest_code {
            code
        } else {
            scaling.apply(code)
        }
    });
    convert(source, info, scaling)
}

/// The heights as floats of type `sample`, with any scaling applied.
pub(crate) fn convert_to_floats(source: BoxedSource, sample: Sample) -> BoxedSource {
    let mut info = source.info().clone();
    let scaling = info.scaling.take();
    if scaling.is_none() && info.sample == sample {
        return source;
    }
    info.largest_code = source.info().encoding().largest_code;
    info.applied_scaling = scaling.or(info.applied_scaling);
    info.sample = sample;
    info.strip_nodata = None;
    convert(source, info, scaling.unwrap_or(Scaling::IDENTITY))
}

/// Gives all tiles of a map one encoding, so that they can be counted together.
pub(crate) fn unify_encodings(sources: Vec<BoxedSource>) -> Result<Vec<BoxedSource>> {
    let infos = Vec::from_iter(sources.iter().map(|source| source.info().clone()));
    let first = &infos[0];
    let get_meaning = |info: &RasterInfo| (info.encoding().largest_code, info.metres_per_unit());
    if let Some(other) = infos
        .iter()
        .find(|info| get_meaning(info) != get_meaning(first))
    {
        return Err(other.to_error(Problem::unsuited(format!(
            "the file holds {}, but {} holds {}; tiles must have one kind of heights",
            describe_heights(other),
            first.name(),
            describe_heights(first)
        ))));
    }
    let get_storage =
        |info: &RasterInfo| (info.encoding(), info.stored_sample, info.applied_scaling);
    if infos
        .iter()
        .all(|info| get_storage(info) == get_storage(first))
    {
        return Ok(sources);
    }
    let needs_f64 = infos
        .iter()
        .any(|info| info.scaling.is_some() || info.sample == Sample::F64);
    let sample = if needs_f64 { Sample::F64 } else { Sample::F32 };
    let mut unified = Vec::new();
    for source in sources {
        let source = convert_to_floats(source, sample);
        // No one type or scaling describes the stored values of all tiles.
        let info = RasterInfo {
            stored_sample: sample,
            applied_scaling: None,
            ..source.info().clone()
        };
        unified.push(convert(source, info, Scaling::IDENTITY));
    }
    Ok(unified)
}

fn describe_heights(info: &RasterInfo) -> String {
    match info.encoding().largest_code {
        Some(largest) => format!("{} codes from 0 to {largest}", info.stored_sample),
        None => format!(
            "{} heights in {}",
            info.stored_sample,
            info.unit.map_or("m", |unit| unit.name)
        ),
    }
}

impl ConvertedSource<'_> {
    fn convert_values<I: Value, O: Value>(&self, input: &[I], output: &mut [O]) {
        let encoding = self.source.info().encoding();
        let nodata = O::nearest(self.info.strip_nodata.unwrap_or(f64::NAN));
        for (output, input) in output.iter_mut().zip(input) {
            *output = if encoding.is_nodata(input.wide_key()) {
                nodata
            } else {
                O::nearest(self.scaling.apply(input.to_f64()))
            };
        }
    }
}

impl RasterSource for ConvertedSource<'_> {
    fn info(&self) -> &RasterInfo {
        &self.info
    }

    fn requirements(&self) -> DecodeRequirements {
        let inner = self.source.requirements();
        DecodeRequirements {
            block_rows: inner.block_rows.or(Some(1)),
            scratch_per_texel: inner.scratch_per_texel + self.source.info().sample.bytes(),
        }
    }

    fn read_rows(&self, rows: Range<usize>, scratch: &mut Scratch, out: &mut [u8]) -> Result<()> {
        let inner = self.source.info();
        let mut input = AlignedBuffer::default();
        self.source.read_rows(
            rows.clone(),
            scratch,
            input.resize(rows.len() * inner.row_bytes()),
        )?;
        with_value!(inner.sample, I => with_value!(self.info.sample, O => {
            self.convert_values::<I, O>(input.texels(), cast_slice_mut(out));
        }));
        Ok(())
    }
}
