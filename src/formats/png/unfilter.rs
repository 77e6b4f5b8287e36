//! Undoes the filters of grey rows, 16 rows at a time.
//!
//! A texel needs the ones to its left and above, so one row cannot be vectorised. But 16 rows can
//! advance together if each lags one texel behind the row above it: a vector is then a diagonal.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, u8x32, u16x16};

use super::filter::{AVERAGE, PAETH, SUB, UP, average, paeth};
use crate::Problem;
use crate::sample::Texel;

const ROWS: usize = 16;

/// Unfilters `filtered`, whose rows each start with their filter's byte, into native-endian `out`.
/// Rows have `row_length` texels, of which those under `above` are unfiltered, from `first_column`.
/// `above` is part of the row before them, and becomes part of their last.
///
/// Unless `first_column` is 0, that column of `out` must be unfiltered already.
pub(super) fn unfilter<T: Texel>(
    filtered: &[u8],
    row_length: usize,
    first_column: usize,
    above: &mut [T],
    out: &mut [T],
) -> Result<(), Problem> {
    let stride = 1 + row_length * size_of::<T>();
    if filtered
        .iter()
        .step_by(stride)
        .any(|filter| *filter > PAETH)
    {
        return Err(Problem::damaged("a row has an unknown filter"));
    }
    for (filtered, out) in filtered
        .chunks(ROWS * stride)
        .zip(out.chunks_mut(ROWS * row_length))
    {
        dispatch!(Level::new(), simd => {
            unfilter_group(simd, filtered, row_length, first_column, above, out)
        });
        above.copy_from_slice(&out[out.len() - row_length + first_column..][..above.len()]);
    }
    Ok(())
}

#[inline(always)]
fn transpose<S: Simd>(mut vectors: [u16x16<S>; ROWS]) -> [u16x16<S>; ROWS] {
    for _ in 0..ROWS.ilog2() {
        let before = vectors;
        for pair in 0..ROWS / 2 {
            (vectors[2 * pair], vectors[2 * pair + 1]) =
                before[pair].interleave(before[pair + ROWS / 2]);
        }
    }
    vectors
}

/// 16 big-endian texels, one a lane whatever their size.
#[inline(always)]
fn widen<S: Simd, T>(simd: S, bytes: &[u8]) -> u16x16<S> {
    let mut lanes = [0; 16];
    if size_of::<T>() == 1 {
        for (lane, byte) in lanes.iter_mut().zip(&bytes[..16]) {
            *lane = u16::from(*byte);
        }
        return u16x16::load_array(simd, lanes);
    }
    let lanes: u16x16<S> = u8x32::from_slice(simd, &bytes[..32]).bitcast();
    if cfg!(target_endian = "little") {
        lanes.swap_bytes()
    } else {
        lanes
    }
}

#[inline(always)]
fn unfilter_group<S: Simd, T: Texel>(
    simd: S,
    filtered: &[u8],
    row_length: usize,
    first_column: usize,
    above: &[T],
    out: &mut [T],
) {
    let width = above.len();
    let size = size_of::<T>();
    let stride = 1 + row_length * size;
    let rows = out.len() / row_length;
    let filters = u8x32::from_fn(simd, |byte| {
        filtered.get(byte / 2 * stride).copied().unwrap_or(0)
    });
    let filtered = &filtered[first_column * size..];
    let out = &mut out[first_column..];
    let known_column = u16x16::from_fn(simd, |row| {
        out.get(row * row_length)
            .map_or(0, |texel| texel.key() as u16)
    });
    let lane_indices = u16x16::from_fn(simd, |lane| lane as u16);
    let is_sub = filters.simd_eq(SUB);
    let is_up = filters.simd_eq(UP);
    let is_average = filters.simd_eq(AVERAGE);
    let is_paeth = filters.simd_eq(PAETH);
    let zero = u16x16::splat(simd, 0);
    let mut left = zero;
    let mut corner = zero;

    for start in (0..width + rows - 1).step_by(16) {
        let is_inside = rows == ROWS && start >= ROWS && start + 16 <= width;
        // The lanes of a row that lie on the map, and the first one's column.
        let valid_lanes = |row: usize| {
            (
                row.saturating_sub(start)..(width + row).saturating_sub(start).min(16),
                start.saturating_sub(row),
            )
        };
        let mut block = [zero; ROWS];
        let mut top = [0u16; 16];
        if is_inside {
            for (row, vector) in block.iter_mut().enumerate() {
                *vector = widen::<S, T>(simd, &filtered[row * stride + 1 + (start - row) * size..]);
            }
            for (lane, texel) in top.iter_mut().zip(&above[start..start + 16]) {
                *lane = texel.key() as u16;
            }
        } else {
            for (row, vector) in block.iter_mut().enumerate().take(rows) {
                let (lanes, column) = valid_lanes(row);
                let mut padded = [0; 32];
                if !lanes.is_empty() {
                    padded[lanes.start * size..lanes.end * size].copy_from_slice(
                        &filtered[row * stride + 1 + column * size..][..lanes.len() * size],
                    );
                }
                *vector = widen::<S, T>(simd, &padded);
            }
            for (lane, texel) in top.iter_mut().zip(above.iter().skip(start)) {
                *lane = texel.key() as u16;
            }
        }

        let mut diagonals = transpose(block);
        let has_known_column = start == 0 && first_column > 0;
        for ((diagonal, top), index) in diagonals.iter_mut().zip(top).zip(0u16..) {
            let up = left.shift_elements_right::<1>(top);
            let (a, b, c): (u8x32<S>, u8x32<S>, u8x32<S>) =
                (left.bitcast(), up.bitcast(), corner.bitcast());
            let simple = is_average.select(
                average(a, b),
                is_up.select(b, is_sub.select(a, zero.bitcast::<u8x32<S>>())),
            );
            left = (diagonal.bitcast::<u8x32<S>>() + is_paeth.select(paeth(a, b, c), simple))
                .bitcast();
            if has_known_column {
                left = lane_indices.simd_eq(index).select(known_column, left);
            }
            *diagonal = left;
            corner = up;
        }

        let block = transpose(diagonals);
        let store = |out: &mut [T], lanes: &[u16]| {
            for (texel, lane) in out.iter_mut().zip(lanes) {
                *texel = T::from_key((*lane).into());
            }
        };
        if is_inside {
            for (row, vector) in block.iter().enumerate() {
                store(
                    &mut out[row * row_length + start - row..][..16],
                    vector.as_array(),
                );
            }
        } else {
            for (row, vector) in block.iter().enumerate().take(rows) {
                let (lanes, column) = valid_lanes(row);
                if !lanes.is_empty() {
                    store(
                        &mut out[row * row_length + column..],
                        &vector.as_array()[lanes],
                    );
                }
            }
        }
    }
}
