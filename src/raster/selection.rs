//! Which texels are counted: each once, and only where the mask's weight is at least 0.5.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::{Mosaic, Rect, Strip, ValueTransform};
use crate::Result;
use crate::sample::{AlignedBuffer, Sample, Value, with_value};

const MIN_COUNTED_WEIGHT: f32 = 0.5;
/// Flags that are tested together for being all set or all clear.
const BLOCK: usize = 64;

#[derive(Clone, Copy)]
pub(crate) struct Selection<'a> {
    pub map: &'a Mosaic<'a>,
    pub mask: Option<&'a Mosaic<'a>>,
    /// What a texel of each row of the map adds to a count; empty if every texel adds 1.
    pub row_weights: &'a [u32],
}

/// Per-thread buffers for one strip.
#[derive(Default)]
pub(crate) struct StripBuffers {
    pub texels: AlignedBuffer,
    /// From 0 to 1; empty without a mask.
    pub mask_weights: Vec<f32>,
    /// Empty if every texel is counted.
    pub is_counted: Vec<bool>,
    scratch: AlignedBuffer,
}

impl<'a> Selection<'a> {
    /// Every texel of the map, once.
    pub fn new(map: &'a Mosaic<'a>) -> Self {
        Self {
            map,
            mask: None,
            row_weights: &[],
        }
    }

    pub fn get_weight(&self, row: usize) -> u32 {
        self.row_weights.get(row).copied().unwrap_or(1)
    }

    /// The weight of all texels of `rect`, whether they are counted or not.
    pub fn sum_weights(&self, rect: &Rect) -> u64 {
        rect.rows
            .clone()
            .map(|row| u64::from(self.get_weight(row)))
            .sum::<u64>()
            * rect.columns.len() as u64
    }

    /// Visits the counted ones among the `texels` of `rect`, in runs of one weight.
    pub fn visit_counted(
        &self,
        rect: &Rect,
        (sample, texels): (Sample, &[u8]),
        is_counted: &[bool],
        scratch: &mut AlignedBuffer,
        mut visit: impl FnMut(&[u8], u32),
    ) {
        for (span, weight) in iterate_weight_runs(self.row_weights, rect) {
            let texels = &texels[span.start * sample.bytes()..span.end * sample.bytes()];
            let flags = is_counted.get(span).unwrap_or_default();
            visit(select_texels(sample, texels, flags, scratch), weight);
        }
    }

    /// The texels of a strip, if they are in memory as they are and all are counted.
    pub fn borrow_strip(&self, strip: &Strip) -> Option<&'a [u8]> {
        let tile = &self.map.tiles[strip.tile_index];
        let rows = strip.first_row..strip.first_row + strip.rect.rows.len();
        tile.borrow_rows(rows)
            .filter(|_| self.mask.is_none() && tile.duplicates.is_empty())
    }

    pub fn load_strip(&self, strip: &Strip, buffers: &mut StripBuffers) -> Result<()> {
        let StripBuffers {
            texels,
            mask_weights,
            is_counted,
            scratch,
        } = buffers;
        let rect = &strip.rect;
        let tile = &self.map.tiles[strip.tile_index];
        tile.read(rect, texels)?;
        is_counted.clear();
        if let Some(mask) = self.mask {
            let transform = ValueTransform::to_heights(mask.encoding);
            mask_weights.resize(rect.texel_count(), 0.0);
            mask.read_floats(rect, rect, transform, scratch, mask_weights)?;
            for weight in mask_weights.iter_mut() {
                // NaN fails the comparison, so no-data weighs 0.
                *weight = if *weight > 0.0 { weight.min(1.0) } else { 0.0 };
            }
            is_counted.extend(
                mask_weights
                    .iter()
                    .map(|weight| *weight >= MIN_COUNTED_WEIGHT),
            );
        }
        for duplicate in tile
            .duplicates
            .iter()
            .filter_map(|duplicate| duplicate.intersect(rect))
        {
            is_counted.resize(rect.texel_count(), true);
            for span in rect.row_spans(&duplicate) {
                is_counted[span].fill(false);
            }
        }
        Ok(())
    }
}

/// The texels of each run of rows of `rect` that have one weight, and that weight.
pub(crate) fn iterate_weight_runs(
    row_weights: &[u32],
    rect: &Rect,
) -> impl Iterator<Item = (Range<usize>, u32)> {
    let weights = row_weights.get(rect.rows.clone()).unwrap_or_default();
    let width = rect.columns.len();
    let mut end = 0;
    let runs = weights.chunk_by(u32::eq).map(move |run| {
        end += run.len() * width;
        (end - run.len() * width..end, run[0])
    });
    runs.chain(weights.is_empty().then_some((0..rect.texel_count(), 1)))
}

/// Copies the flagged texels to the start of `out`, and returns how many there are.
fn compact<T: Value>(texels: &[T], flags: &[bool], out: &mut [T]) -> usize {
    let mut length = 0;
    for (texels, flags) in texels.chunks(BLOCK).zip(flags.chunks(BLOCK)) {
        match usize::from(flags.iter().map(|flag| u8::from(*flag)).sum::<u8>()) {
            0 => {}
            BLOCK => {
                out[length..length + BLOCK].copy_from_slice(texels);
                length += BLOCK;
            }
            _ => {
                for (texel, flag) in texels.iter().zip(flags) {
                    out[length] = *texel;
                    length += usize::from(*flag);
                }
            }
        }
    }
    length
}

/// The texels whose flag is set, or all of them if `flags` is empty.
fn select_texels<'a>(
    sample: Sample,
    texels: &'a [u8],
    flags: &[bool],
    scratch: &'a mut AlignedBuffer,
) -> &'a [u8] {
    if flags.is_empty() {
        return texels;
    }
    let out = scratch.resize(texels.len());
    let length =
        with_value!(sample, T => compact::<T>(cast_slice(texels), flags, cast_slice_mut(out)));
    &out[..length * sample.bytes()]
}
