//! A transfer function in the form that a back end applies.

use super::segments::SegmentTable;
use super::{PieceTable, Quantizer, TransferFunction};
use crate::math::SearchCursor;
use crate::sample::{AlignedBuffer, SampleEncoding, get_key, with_value};
use crate::{Sample, Value};

/// From every key of one sample type to a key of another.
#[derive(Debug)]
pub(crate) struct LookupTable {
    pub input: Sample,
    pub output: Sample,
    pub lookup: Lookup,
}

#[derive(Debug)]
pub(crate) enum Lookup {
    /// The output texel of each integer key.
    Direct(AlignedBuffer),
    /// For f32 input.
    Segments(SegmentTable),
    /// For float input if either type is f64, whose keys are too wide for a table.
    Pieces(PieceTable),
}

impl LookupTable {
    pub fn new(function: &TransferFunction, input: SampleEncoding, quantizer: &Quantizer) -> Self {
        let lookup = match (input.sample, quantizer.sample) {
            (Sample::F64, _) | (Sample::F32, Sample::F64) => {
                Lookup::Pieces(PieceTable::new(function, input, quantizer))
            }
            (Sample::F32, _) => Lookup::Segments(SegmentTable::new(function, input, quantizer)),
            (_, output) => {
                let mut buffer = AlignedBuffer::default();
                with_value!(output, T => {
                    let texels = buffer.resize_as::<T>(input.sample.last_key() as usize + 1);
                    fill_integer_table(function, input, quantizer, texels);
                });
                Lookup::Direct(buffer)
            }
        };
        Self {
            input: input.sample,
            output: quantizer.sample,
            lookup,
        }
    }

    /// One output key, without building the index that bulk lookups use.
    pub fn look_up(&self, key: u64) -> u64 {
        match &self.lookup {
            Lookup::Direct(texels) => get_key(self.output, texels.bytes(), key as usize),
            Lookup::Segments(segments) => segments.look_up(key as u32).into(),
            Lookup::Pieces(table) => {
                with_value!(self.output, O => table.look_up::<O>(table.input.key_to_value(key)))
            }
        }
    }
}

fn fill_integer_table<T: Value>(
    function: &TransferFunction,
    input: SampleEncoding,
    quantizer: &Quantizer,
    texels: &mut [T],
) {
    let first_value = input.sample.key_to_value(0);
    let to_height = |key: usize| input.value_to_height(first_value + f64::from(key as u32));
    let mut cursor = SearchCursor::default();
    let mut first = 0;
    while first < texels.len() {
        let (evaluate, end_height) = function.find_segment(to_height(first), &mut cursor);
        // By rank every key is a segment of its own, so that case is tested first.
        let end = if end_height < to_height(first + 2) {
            first + 1
        } else {
            (input.first_key_from(end_height) as usize).max(first + 1)
        };
        for (texel, key) in texels[first..end].iter_mut().zip(first..) {
            *texel = quantizer.quantize_to(evaluate(to_height(key)));
        }
        first = end;
    }
    if let Some(key) = input.nodata_key {
        texels[key as usize] = T::from_wide_key(quantizer.nodata_key.unwrap_or(0));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Histogram, Mapping, Method, Options, Target, Texel};

    fn assert_table_matches_function<T: Texel>(values: &[T]) {
        let bands = Options::new(Target::parse_bands("a=40@0.3,b=0@0.35,c=50@0.8,d=10").unwrap());
        let encoding = SampleEncoding::new(T::SAMPLE);
        for method in [Method::Stretch, Method::Smooth, Method::Rank] {
            for (strength, window) in [(1.0, ":"), (0.6, ":"), (1.0, "0.25:"), (0.6, "0.2:0.6")] {
                let options = bands.clone().method(method).strength(strength);
                let options = options.only(window.parse().unwrap());
                let function = Mapping::fit(&Histogram::of(values), options)
                    .unwrap()
                    .function;
                let quantizer = Quantizer::new(&function, T::SAMPLE, None).unwrap();
                let table = LookupTable::new(&function, encoding, &quantizer);
                for key in 0..=T::SAMPLE.last_key() {
                    let mapped = function
                        .evaluate(encoding.key_to_height(key), &mut SearchCursor::default());
                    let expected = quantizer.quantize(mapped);
                    assert_eq!(
                        table.look_up(key),
                        expected,
                        "key {key}, {method}, {strength}, {window}"
                    );
                }
            }
        }
    }

    #[test]
    fn integer_table_matches_direct_evaluation() {
        // A flat in the middle makes knots coincide, and some keys lie beyond the knots.
        let create_code = |i: u32| {
            if i.is_multiple_of(3) {
                20_000
            } else {
                (3000 + i * i / 431) as u16
            }
        };
        let codes = Vec::from_iter((0..5000).map(create_code));
        assert_table_matches_function(&codes);
        assert_table_matches_function(&Vec::from_iter(codes.iter().map(|code| (code >> 8) as u8)));
        assert_table_matches_function(&Vec::from_iter(
            codes.iter().map(|code| (code / 4) as i16 - 4000),
        ));
    }
}
