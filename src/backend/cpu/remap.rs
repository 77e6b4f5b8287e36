//! Looks every key up in a table. The GPU twin is shaders/remap.wgsl.

use bytemuck::{cast_slice, cast_slice_mut};
use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch};

use super::{BLOCK, NO_ROWS, compute_keys, count_dropped_bits, find_extremes, iterate_columns};
use crate::mapping::{Lookup, LookupTable, PieceTable, SegmentIndex};
use crate::sample::{Keyed, Sample, Texel, Value, is_height, with_texel, with_value};

const MAX_CACHED_SEGMENTS: usize = 512;

/// `width` is the length of the rows that the texels are in, which only affects the speed.
pub(crate) fn remap(table: &LookupTable, input: &[u8], output: &mut [u8], width: usize) {
    // A small table stays in the cache anyway, so the texels go in the order that prefetches best.
    let is_small = matches!(
        &table.lookup,
        Lookup::Segments(table) if table.segments.len() <= MAX_CACHED_SEGMENTS
    );
    let spans = iterate_columns(
        input.len() / table.input.bytes(),
        if is_small { NO_ROWS } else { width },
    );
    match &table.lookup {
        Lookup::Direct(entries) => with_value!(table.output, O => with_texel!(table.input, I => {
            for span in spans {
                let input = &cast_slice(input)[span.clone()];
                remap_direct::<I, O>(entries.texels(), input, &mut cast_slice_mut(output)[span]);
            }
        })),
        Lookup::Segments(segments) => with_texel!(table.output, O => {
            let index = SegmentIndex::new(segments);
            let output: &mut [O] = cast_slice_mut(output);
            dispatch!(Level::new(), simd => for span in spans {
                remap_segments(simd, index, &cast_slice(input)[span.clone()], &mut output[span]);
            });
        }),
        Lookup::Pieces(pieces) if table.input == Sample::F32 => {
            remap_pieces::<f32, f64>(pieces, cast_slice(input), cast_slice_mut(output));
        }
        Lookup::Pieces(pieces) => with_value!(table.output, O => {
            remap_pieces::<f64, O>(pieces, cast_slice(input), cast_slice_mut(output));
        }),
    }
}

fn remap_direct<I: Texel, O: Value>(table: &[O], input: &[I], output: &mut [O]) {
    // A constant length removes the bounds check.
    let table = &table[..=I::SAMPLE.last_key() as usize];
    for (output, input) in output.iter_mut().zip(input) {
        *output = table[input.key() as usize];
    }
}

#[inline(always)]
fn remap_segments<S: Simd, O: Texel>(
    simd: S,
    index: SegmentIndex,
    input: &[f32],
    output: &mut [O],
) {
    let (input_blocks, input_remainder) = input.as_chunks::<BLOCK>();
    let (output_blocks, output_remainder) = output.as_chunks_mut::<BLOCK>();
    for (output, input) in output_blocks.iter_mut().zip(input_blocks) {
        let keys = compute_keys(input);
        let mut results = [0; BLOCK];
        // Neighbours often share a segment, and then the block is plain vector arithmetic.
        let (low, high) = find_extremes(simd, &keys);
        let lowest_segment = *index.find_segment(low, index.find_cell(low));
        if high <= lowest_segment.last {
            for (result, key) in results.iter_mut().zip(&keys) {
                *result = lowest_segment.evaluate(*key);
            }
        } else if let next_segment = *index.find_segment(high, index.find_cell(high))
            && next_segment.first - 1 == lowest_segment.last
        {
            for (result, key) in results.iter_mut().zip(&keys) {
                let [below, above] = [lowest_segment.evaluate(*key), next_segment.evaluate(*key)];
                *result = if *key <= lowest_segment.last {
                    below
                } else {
                    above
                };
            }
        } else {
            // A loop of unknown length becomes vector gathers; a known one, scalar loads.
            for (cell, key) in results.iter_mut().zip(std::hint::black_box(&keys[..])) {
                *cell = index.find_cell(*key);
            }
            for (result, key) in results.iter_mut().zip(&keys) {
                *result = index.find_segment(*key, *result).evaluate(*key);
            }
        }
        for (output, key) in output.iter_mut().zip(&results) {
            *output = O::from_key(*key);
        }
    }
    for (output, input) in output_remainder.iter_mut().zip(input_remainder) {
        let key = input.key();
        *output = O::from_key(index.find_segment(key, index.find_cell(key)).evaluate(key));
    }
}

fn remap_pieces<I: Value, O: Value>(table: &PieceTable, input: &[I], output: &mut [O]) {
    let avoid_nodata = table.quantizer.create_nodata_guard();
    let store = |value: f64| O::from_key(avoid_nodata(O::nearest(value).key()));
    let (input_blocks, input_remainder) = input.as_chunks::<BLOCK>();
    let (output_blocks, output_remainder) = output.as_chunks_mut::<BLOCK>();
    let look_up_each = |input: &[I], output: &mut [O]| {
        for (output, input) in output.iter_mut().zip(input) {
            *output = O::from_wide_key(table.look_up::<O>(input.to_f64()));
        }
    };
    let blocks = output_blocks.iter_mut().zip(input_blocks);
    dispatch!(Level::new(), simd => for (output, input) in blocks {
        let [low, high] = find_bounds::<_, I>(simd, &compute_keys(input));
        if !is_height(low) || !is_height(high) {
            look_up_each(input, output);
            continue;
        }
        let lower = *table.find_piece(low);
        let upper = *table.find_piece(lower.end.min(high));
        let mut values = [0.0; BLOCK];
        if high < upper.end {
            for (value, input) in values.iter_mut().zip(input) {
                let input = input.to_f64();
                let [below, above] = [lower.evaluate(input), upper.evaluate(input)];
                *value = if input < lower.end { below } else { above };
            }
        } else {
            for (value, input) in values.iter_mut().zip(input) {
                *value = table.find_piece(input.to_f64()).evaluate(input.to_f64());
            }
        }
        for (output, value) in output.iter_mut().zip(&values) {
            *output = store(*value);
        }
    });
    look_up_each(input_remainder, output_remainder);
}

/// Values that no value of a block lies outside, from its 32-bit keys.
#[inline(always)]
fn find_bounds<S: Simd, T: Value>(simd: S, keys: &[u32; BLOCK]) -> [f64; 2] {
    let (low, high) = find_extremes(simd, keys);
    let shift = count_dropped_bits(T::SAMPLE);
    let low = T::from_wide_key(u64::from(low) << shift);
    let high = T::from_wide_key(u64::from(high) << shift | ((1 << shift) - 1));
    [low.to_f64(), high.to_f64()]
}
