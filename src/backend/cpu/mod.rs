//! The CPU twins of the shaders.

mod count;
mod refine;
mod remap;

use std::ops::Range;

pub(crate) use count::Counter;
use fearless_simd::prelude::*;
use fearless_simd::u32x16;
pub(crate) use remap::remap;

use super::{ComputeBackend, Remapper};
use crate::exec::{Executor, Scratch, Stage};
use crate::histogram::CountRequest;
use crate::mapping::LookupTable;
use crate::raster::{Mosaic, Selection, Strip, StripBuffers};
use crate::sample::{AlignedBuffer, Sample};
use crate::{Result, Value};

/// Adjacent texels that are tested together for having one bin or segment: two vectors' worth.
const BLOCK: usize = 32;
const COLUMN_TEXELS: usize = 8 * BLOCK;
/// With this few ranges of keys, comparing a block with each is faster than a lookup for each
/// texel.
const MAX_COMPARED_RANGES: usize = 3;
/// The width to give for values that are not in rows.
pub(crate) const NO_ROWS: usize = 0;

pub(crate) struct CpuBackend;

impl ComputeBackend for CpuBackend {
    fn adapter_name(&self) -> Option<String> {
        None
    }

    fn count(
        &self,
        selection: Selection,
        request: &CountRequest,
        executor: Executor,
    ) -> Result<Vec<u64>> {
        let strips = &selection.map.strips;
        let workers = executor.run_pass(
            Stage::Count,
            strips.len(),
            || {
                Ok((
                    Counter::new(request),
                    StripBuffers::default(),
                    AlignedBuffer::default(),
                ))
            },
            |(counter, buffers, scratch), index| {
                let borrowed = selection.borrow_strip(&strips[index]);
                if borrowed.is_none() {
                    selection.load_strip(&strips[index], buffers)?;
                }
                let rect = &strips[index].rect;
                let texels = (request.sample, borrowed.unwrap_or(buffers.texels.bytes()));
                selection.visit_counted(
                    rect,
                    texels,
                    &buffers.is_counted,
                    scratch,
                    |texels, weight| {
                        counter.add(texels, rect.columns.len(), weight);
                    },
                );
                Ok(())
            },
        )?;
        Ok(Counter::sum(
            workers.into_iter().map(|(counter, ..)| counter),
        ))
    }

    fn prepare_remap<'a>(
        &'a self,
        _: &'a Mosaic,
        table: &'a LookupTable,
    ) -> Result<Box<dyn Remapper + 'a>> {
        Ok(Box::new(table))
    }
}

impl Remapper for &LookupTable {
    fn remap(&self, strip: &Strip, input: &[u8], output: &mut [u8], _: &mut Scratch) -> Result<()> {
        remap(self, input, output, strip.rect.columns.len());
        Ok(())
    }
}

/// Spans that cover `texel_count` texels in rows of `width`, down one narrow column after another.
/// Adjacent texels have similar keys, so their counters and table entries stay in the cache.
#[inline(always)]
fn iterate_columns(texel_count: usize, width: usize) -> impl Iterator<Item = Range<usize>> {
    let is_narrow = width < 4 * COLUMN_TEXELS;
    let width = if is_narrow { texel_count.max(1) } else { width };
    let column_width = if is_narrow { width } else { COLUMN_TEXELS };
    (0..width.min(texel_count))
        .step_by(column_width)
        .flat_map(move |left| {
            let span_width = column_width.min(width - left);
            (left..texel_count)
                .step_by(width)
                .map(move |start| start..texel_count.min(start + span_width))
        })
}

/// The low bits of a key that do not fit 32.
const fn count_dropped_bits(sample: Sample) -> u32 {
    (u8::BITS * sample.bytes() as u32).saturating_sub(u32::BITS)
}

/// The upper 32 bits of each key. A plain loop, since `array::map` is not inlined into vectorized
/// code.
#[inline(always)]
fn compute_keys<T: Value>(block: &[T; BLOCK]) -> [u32; BLOCK] {
    let mut keys = [0; BLOCK];
    for (key, texel) in keys.iter_mut().zip(block) {
        *key = (texel.wide_key() >> count_dropped_bits(T::SAMPLE)) as u32;
    }
    keys
}

/// The lowest and highest key. Auto-vectorization rereads the block in loads that stall.
#[inline(always)]
fn find_extremes<S: Simd>(simd: S, keys: &[u32; BLOCK]) -> (u32, u32) {
    let first = u32x16::from_slice(simd, &keys[..BLOCK / 2]);
    let second = u32x16::from_slice(simd, &keys[BLOCK / 2..]);
    (
        first.min(second).reduce_min(),
        first.max(second).reduce_max(),
    )
}

/// A bit for each key in `first..=last`.
#[inline(always)]
fn find_lanes_inside<S: Simd>(simd: S, keys: &[u32; BLOCK], [first, last]: [u32; 2]) -> u32 {
    let mut lanes = 0;
    for keys in keys.as_chunks().0.iter().rev() {
        let is_inside = (u32x16::load_array_ref(simd, keys) - first).simd_le(last - first);
        lanes = lanes << keys.len() | is_inside.to_bitmask() as u32;
    }
    lanes
}

#[cfg(test)]
mod tests {
    #[test]
    fn columns_cover_every_texel_once_with_a_short_last_row() {
        for (texel_count, width) in [
            (0, 0),
            (7, 0),
            (0, 2000),
            (900, 2000),
            (3000, 3),
            (6147, 2049),
            (5000, 1024),
        ] {
            let mut texels: Vec<usize> = super::iterate_columns(texel_count, width)
                .flatten()
                .collect();
            texels.sort_unstable();
            assert_eq!(texels, Vec::from_iter(0..texel_count));
        }
    }
}
